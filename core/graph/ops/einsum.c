/* Einsum. As in NumPy, an axis of size 1 broadcasts against the others with its label. */
#include "core/graph/ops/einsum.h"

#include <inttypes.h>

#include "core/graph/ops/families.h"
#include "core/graph/ops/rules.h"

enum { LABELS = 'z' + 1 };

/* A term as it is written. */
typedef struct spelling {
    ebb_term letters;
    int32_t ellipsis_at; /* the number of letters before it, or -1 */
} spelling;

static bool is_letter(int character) {
    return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z');
}

/* Stops at the first character that cannot go on with the term. */
static ebb_status read_spelling(const char **cursor, spelling *out_spelling, ebb_error *error) {
    *out_spelling = (spelling){.ellipsis_at = -1};
    ebb_term *letters = &out_spelling->letters;
    for (;; ++*cursor) {
        if (is_letter(**cursor)) {
            if (letters->rank == EBB_MAX_RANK) {
                return EBB_REFUSE(error, "a term has more letters than the rank limit of %d",
                                  EBB_MAX_RANK);
            }
            letters->labels[letters->rank++] = **cursor;
        } else if (strncmp(*cursor, "...", 3) == 0 && out_spelling->ellipsis_at < 0) {
            out_spelling->ellipsis_at = letters->rank;
            *cursor += 2;
        } else if (**cursor != ' ') {
            return EBB_OK;
        }
    }
}

static ebb_status spell_out(const spelling *written, int32_t ellipsis_rank, ebb_term *out_term,
                            ebb_error *error) {
    const int32_t at = written->ellipsis_at;
    const int32_t added = at < 0 ? 0 : ellipsis_rank;
    if (written->letters.rank + added > EBB_MAX_RANK) {
        return EBB_REFUSE(error, "the result would be past the rank limit of %d", EBB_MAX_RANK);
    }
    out_term->rank = written->letters.rank + added;
    for (int32_t axis = 0, letter = 0; axis < out_term->rank; axis++) {
        const bool within = axis >= at && axis < at + added;
        out_term->labels[axis] =
            (char)(within ? at + added - 1 - axis : written->letters.labels[letter++]);
    }
    return EBB_OK;
}

/* What the inputs' terms have between them. */
typedef struct census {
    int32_t uses[LABELS];
    int32_t ellipsis_rank;
} census;

static ebb_status read_input_term(const char **cursor, const ebb_shape *shape, uint32_t index,
                                  census *seen, ebb_term *out_term, ebb_error *error) {
    spelling written;
    EBB_TRY(read_spelling(cursor, &written, error));
    if (**cursor && **cursor != ',' && strncmp(*cursor, "->", 2) != 0) {
        return EBB_REFUSE(error, "term %u is not made of letters and at most one ellipsis", index);
    }
    const int32_t rest = shape->rank - written.letters.rank;
    if (rest < 0 || (rest > 0 && written.ellipsis_at < 0)) {
        return EBB_REFUSE(error, "term %u has %d letters, but its input has shape %s", index,
                          written.letters.rank, ebb_shape_text(shape).text);
    }
    for (int32_t i = 0; i < written.letters.rank; i++) {
        seen->uses[(int)written.letters.labels[i]]++;
    }
    seen->ellipsis_rank = (int32_t)ebb_max(seen->ellipsis_rank, rest);
    return spell_out(&written, rest, out_term, error);
}

/* The ellipsis, then in ASCII's order each letter that is used once. */
static ebb_status imply_output(const census *seen, spelling *out_spelling, ebb_error *error) {
    char text[LABELS] = "...";
    for (int label = 0, length = 3; label < LABELS; label++) {
        if (seen->uses[label] == 1) {
            text[length++] = (char)label;
        }
    }
    return read_spelling(&(const char *){text}, out_spelling, error);
}

static ebb_status read_output(const char *text, const census *seen, spelling *out_spelling,
                              ebb_error *error) {
    EBB_TRY(read_spelling(&text, out_spelling, error));
    if (*text) {
        return EBB_REFUSE(error, "the output is not made of letters and at most one ellipsis");
    }
    const ebb_term *letters = &out_spelling->letters;
    for (int32_t i = 0; i < letters->rank; i++) {
        const char letter = letters->labels[i];
        if (ebb_term_find(letters, letter) < i || !seen->uses[(int)letter]) {
            return EBB_REFUSE(error, "the output has '%c' %s", letter,
                              seen->uses[(int)letter] ? "twice" : "and no input does");
        }
    }
    return EBB_OK;
}

static ebb_status read_terms(const char *cursor, const ebb_tensor *const *inputs, uint32_t count,
                             ebb_equation *out_equation, ebb_error *error) {
    census seen = {{0}, 0};
    for (uint32_t i = 0; i < count; i++) {
        EBB_TRY(
            read_input_term(&cursor, &inputs[i]->shape, i, &seen, &out_equation->inputs[i], error));
        if ((*cursor == ',') != (i + 1 < count)) {
            return EBB_REFUSE(error, "it must have one term for each of the %u inputs", count);
        }
        cursor += *cursor == ',';
    }
    spelling output;
    EBB_TRY(*cursor ? read_output(cursor + strlen("->"), &seen, &output, error)
                    : imply_output(&seen, &output, error));
    return spell_out(&output, seen.ellipsis_rank, &out_equation->output, error);
}

ebb_status ebb_read_equation(const ebb_op *op, const ebb_tensor *const *inputs,
                             uint32_t input_count, ebb_equation *out_equation, ebb_error *error) {
    if (input_count > EBB_MAX_EINSUM_INPUTS) {
        return EBB_REFUSE(error, "it has %u inputs, and the limit is %d", input_count,
                          EBB_MAX_EINSUM_INPUTS);
    }
    const char *text = ebb_op_string(op, "equation");
    const ebb_status status = read_terms(text, inputs, input_count, out_equation, error);
    if (status != EBB_OK) {
        ebb_error_append(error, ", in the equation '%.160s'", text);
    }
    return status;
}

/* `sizes` has each label's so far. */
static ebb_status learn_sizes(const ebb_term *term, const ebb_shape *shape, uint32_t index,
                              int64_t *sizes, ebb_error *error) {
    for (int32_t axis = 0; axis < term->rank; axis++) {
        const char label = term->labels[axis];
        int64_t dim = shape->dims[axis];
        if (!ebb_merge_dim(&dim, shape->dims[ebb_term_find(term, label)])) {
            return EBB_REFUSE(error, "input %u has shape %s, which has no diagonal over '%c'",
                              index, ebb_shape_text(shape).text, label);
        }
        ebb_shape size = {1, {sizes[(int)label]}};
        if (ebb_broadcast(&size, &(ebb_shape){1, {dim}}, error) != EBB_OK) {
            return EBB_REFUSE(error,
                              "input %u has shape %s, but axis %d has the size %" PRId64
                              " in an earlier input",
                              index, ebb_shape_text(shape).text, axis, sizes[(int)label]);
        }
        sizes[(int)label] = size.dims[0];
    }
    return EBB_OK;
}

static ebb_status infer_einsum(const ebb_inference *inference, ebb_error *error) {
    ebb_equation equation;
    EBB_TRY(ebb_read_equation(inference->op, inference->inputs, inference->input_count, &equation,
                              error));
    int64_t sizes[LABELS];
    for (int label = 0; label < LABELS; label++) {
        sizes[label] = 1;
    }
    for (uint32_t i = 0; i < inference->input_count; i++) {
        EBB_TRY(learn_sizes(&equation.inputs[i], ebb_input_shape(inference, i), i, sizes, error));
    }
    ebb_shape *output = ebb_output_shape(inference);
    output->rank = 0;
    for (int32_t axis = 0; axis < equation.output.rank; axis++) {
        ebb_append_dim(output, sizes[(int)equation.output.labels[axis]]);
    }
    return EBB_OK;
}

const ebb_schema ebb_einsum_schemas[] = {
    {EBB_OP("Einsum", "N", 1, "N", infer_einsum), .flags = EBB_SCHEMA_VARIADIC_INPUTS,
     .attributes = EBB_ATTRIBUTES(EBB_MUST_HAVE("equation", STRING))},
    {0},
};
