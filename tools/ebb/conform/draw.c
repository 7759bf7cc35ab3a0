#include "tools/ebb/conform/draw.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/ebb/conform/sizes.h"
#include "tools/ebb/elements.h"
#include "tools/ebb/ranges.h"

enum { IR_VERSION = 11, OPSET = 27 };
enum { USUAL_CASES = 8, LARGE_CASES = 2, EMPTY_CASES = 5, MOST_WORDS = 64 };

/* The numbers of the fields in onnx.proto. */
enum { MODEL_IR_VERSION = 1, MODEL_GRAPH = 7, MODEL_OPSET = 8, OPSET_VERSION = 2 };
enum { GRAPH_NODE = 1, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12 };
enum { NODE_INPUT = 1, NODE_OUTPUT = 2, NODE_OP = 4, NODE_ATTRIBUTE = 5 };
enum { TENSOR_DIMS = 1, TENSOR_TYPE = 2, TENSOR_NAME = 8, TENSOR_DATA = 9 };
enum { VALUE_NAME = 1, VALUE_TYPE = 2, TYPE_TENSOR = 1, TYPE_ELEMENT = 1, TYPE_SHAPE = 2 };
enum { SHAPE_DIM = 1, DIM_VALUE = 1, DIM_NAME = 2 };
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_KIND = 20 };
/* An attribute's kind; its value is in the field after that number. */
enum { KIND_FLOAT = 1, KIND_INT = 2, KIND_STRING = 3, KIND_TENSOR = 4, KIND_INTS = 7 };

static const ebb_dtype TYPES[] = {EBB_FLOAT32, EBB_FLOAT16, EBB_BFLOAT16, EBB_FLOAT64, EBB_INT32,
                                  EBB_INT64,   EBB_UINT8,   EBB_INT8,     EBB_INT16,   EBB_UINT16,
                                  EBB_UINT32,  EBB_UINT64,  EBB_BOOL};

typedef enum constancy { ALL_BUT_THE_FIRST, NONE, SOME } constancy;

typedef struct drawer {
    drawing *made;
    uint64_t random;
    sizes sizes;
    constancy constants;
    bool has_open_dims;
    size_t operand_count, node_count;
} drawer;

/* ---- Which case a number stands for ---- */

static size_t list_types(const recipe *row, ebb_dtype out_types[COUNT_OF(TYPES)]) {
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        if (row->types & TYPE_BIT(TYPES[i])) {
            out_types[count++] = TYPES[i];
        }
    }
    return count;
}

/* For each type after the first. */
static size_t cases_for_a_type(size_t type_count) {
    return type_count > 4 ? 1 : 2;
}

size_t drawing_count(const recipe *row) {
    ebb_dtype types[COUNT_OF(TYPES)];
    const size_t count = list_types(row, types);
    return row->traits & LARGE ? LARGE_CASES
                               : USUAL_CASES + (count - 1) * cases_for_a_type(count) + EMPTY_CASES;
}

/* The next '|' or ')' that is in no inner group, or the end. */
static const char *end_of_alternative(const char *text) {
    for (int depth = 0; *text && (depth > 0 || !strchr("|)", *text)); text++) {
        depth += (*text == '(') - (*text == ')');
    }
    return text;
}

/* Copies one alternative, and picks one from each group in it. */
static void expand(const char *text, const char *op, uint64_t *random, phrase *out_text) {
    for (const char *end = end_of_alternative(text); text < end; text++) {
        if (*text != '(') {
            phrase_add(out_text, "%s", *text == '$' ? op : (char[]){*text, '\0'});
            continue;
        }
        const char *picked = text + 1;
        for (uint64_t seen = 1; seen == 1 || *text == '|'; seen++) {
            picked = next_random(random) % seen == 0 ? text + 1 : picked;
            text = end_of_alternative(text + 1);
        }
        expand(picked, op, random, out_text);
    }
}

/* ---- Tensors ---- */

static void store(elements all, size_t index, double value) {
    if (is_floating(all.dtype)) {
        element_set(all, index, value);
        return;
    }
    const int64_t whole = (int64_t)value;
    const size_t width = ebb_dtype_bytes(all.dtype);
    memcpy((char *)all.data + index * width, &whole, width); /* little-endian */
}

/* `bounds` has the least, the most and perhaps a step; or nothing, to count down. */
static void fill(elements all, const number_list *bounds, uint64_t *random) {
    double least = bounds->at[0], most = bounds->at[1], step = bounds->at[2];
    if (!is_floating(all.dtype)) {
        const bool is_signed = ebb_dtype_name(all.dtype)[0] == 'i';
        least = is_signed ? ceil(least) : fmax(ceil(least), 0);
        most = fmin(most, all.dtype == EBB_BOOL ? 1 : all.dtype == EBB_INT8 ? INT8_MAX : most);
        step = 1;
    }
    for (size_t i = 0; i < all.count; i++) {
        const double share = (double)(next_random(random) >> 11) * 0x1p-53;
        const double offset = step > 0 ? floor(share * (floor((most - least) / step) + 1)) * step
                                       : share * (most - least);
        store(all, i, bounds->count ? least + offset : (double)(all.count - 1 - i));
    }
}

static ebb_dtype read_type(const drawer *self, const char **cursor) {
    const char *name = *cursor;
    const size_t length = strcspn(name, "[{");
    *cursor += length;
    for (size_t i = 0; length && i < COUNT_OF(TYPES); i++) {
        if (strncmp(name, ebb_dtype_name(TYPES[i]), length) == 0) {
            return TYPES[i];
        }
    }
    return length == 0 && *name == '{' ? EBB_INT64 : self->made->dtype;
}

static void describe_list(drawer *self, const char *brackets, const number_list *list) {
    phrase_add(&self->made->text, "%c", brackets[0]);
    for (size_t i = 0; i < list->count; i++) {
        phrase_add(&self->made->text, "%s%g", i ? "," : "", list->at[i]);
    }
    phrase_add(&self->made->text, "%c", brackets[1]);
}

static ebb_status draw_tensor(drawer *self, const char *word, ebb_tensor **out_tensor,
                              phrase *out_dim_names, ebb_error *error) {
    const ebb_dtype dtype = read_type(self, &word);
    const bool is_literal = *word == '{';
    const number_list list = sizes_read_list(&self->sizes, &word);
    phrase_add(&self->made->text, "%s", ebb_dtype_name(dtype));
    describe_list(self, is_literal ? "{}" : "[]", &list);
    int64_t dims[MOST_NUMBERS] = {(int64_t)list.count};
    for (size_t i = 0; !is_literal && i < list.count; i++) {
        dims[i] = (int64_t)list.at[i];
    }
    TRY(ebb_tensor_create(dtype, dims, is_literal ? 1 : list.count, out_tensor, error));
    const elements all = elements_of(*out_tensor);
    for (size_t i = 0; is_literal && i < list.count; i++) {
        store(all, i, list.at[i]);
    }
    if (!is_literal) {
        const char *text = *word == '<' ? word : is_floating(dtype) ? "<-2,2>" : "<-9,9>";
        const number_list bounds = sizes_read_list(&self->sizes, &text);
        fill(all, &bounds, &self->random);
    }
    *out_dim_names = is_literal || !self->has_open_dims ? (phrase){0} : list.names;
    return EBB_OK;
}

static void write_tensor(wire *out, int field, const char *name, const ebb_tensor *tensor) {
    const size_t begun = wire_begin(out, field);
    for (size_t i = 0; i < ebb_tensor_rank(tensor); i++) {
        wire_int(out, TENSOR_DIMS, ebb_tensor_dims(tensor)[i]);
    }
    wire_int(out, TENSOR_TYPE, ebb_tensor_dtype(tensor));
    wire_text(out, TENSOR_NAME, name);
    wire_bytes(out, TENSOR_DATA, ebb_tensor_data(tensor), ebb_tensor_bytes(tensor));
    wire_end(out, begun);
}

static void write_input(wire *out, const char *name, const ebb_tensor *tensor,
                        const char *dim_names) {
    const size_t value = wire_begin(out, GRAPH_INPUT);
    wire_text(out, VALUE_NAME, name);
    const size_t type = wire_begin(out, VALUE_TYPE);
    const size_t tensor_type = wire_begin(out, TYPE_TENSOR);
    wire_int(out, TYPE_ELEMENT, ebb_tensor_dtype(tensor));
    const size_t dims = wire_begin(out, TYPE_SHAPE);
    for (size_t i = 0; i < ebb_tensor_rank(tensor); i++) {
        const size_t dim = wire_begin(out, SHAPE_DIM);
        const size_t length = strcspn(dim_names, ",");
        if (length) {
            wire_bytes(out, DIM_NAME, dim_names, length);
        } else {
            wire_int(out, DIM_VALUE, ebb_tensor_dims(tensor)[i]);
        }
        dim_names += length + (dim_names[length] == ',');
        wire_end(out, dim);
    }
    wire_end(out, dims);
    wire_end(out, tensor_type);
    wire_end(out, type);
    wire_end(out, value);
}

/* ---- Nodes ---- */

static phrase operand_name(size_t index) {
    phrase name = {0};
    phrase_add(&name, "x%zu", index);
    return name;
}

static phrase result_name(size_t node, size_t output) {
    phrase name = {0};
    phrase_add(&name, "y%zu_%zu", node, output);
    return name;
}

static bool is_operand(const char *word) {
    return !strchr(word, '=') && strpbrk(word, "[{");
}

static ebb_status draw_operand(drawer *self, const char *word, ebb_error *error) {
    drawing *made = self->made;
    const bool is_constant =
        *word == '!' || (self->operand_count > 0 && self->constants != NONE &&
                         (self->constants != SOME || next_random(&self->random) % 2));
    const phrase name = operand_name(self->operand_count++);
    phrase_add(&made->text, "%s", is_constant ? "const:" : "");
    ebb_tensor *tensor = NULL;
    phrase dim_names;
    TRY(draw_tensor(self, word + (*word == '!'), &tensor, &dim_names, error));
    if (is_constant) {
        write_tensor(&made->model, GRAPH_INITIALIZER, name.text, tensor);
        ebb_tensor_release(tensor);
    } else {
        write_input(&made->model, name.text, tensor, dim_names.text);
        made->inputs[made->input_count++] = tensor;
    }
    return EBB_OK;
}

static ebb_status write_attribute(drawer *self, const char *word, ebb_error *error) {
    wire *out = &self->made->model;
    const char *value = strchr(word, '=') + 1;
    const int kind = *value == '\''       ? KIND_STRING
                     : *value == '['      ? KIND_INTS
                     : strchr(value, '{') ? KIND_TENSOR
                     : strchr(value, '.') ? KIND_FLOAT
                                          : KIND_INT;
    const size_t begun = wire_begin(out, NODE_ATTRIBUTE);
    wire_bytes(out, ATTRIBUTE_NAME, word, (size_t)(value - 1 - word));
    wire_int(out, ATTRIBUTE_KIND, kind);
    phrase_add(&self->made->text, " %.*s", (int)(value - word), word);
    if (kind == KIND_STRING) {
        wire_bytes(out, kind + 1, value + 1, strlen(value) - 2);
        phrase_add(&self->made->text, "%s", value);
    } else if (kind == KIND_INTS) {
        const number_list list = sizes_read_list(&self->sizes, &value);
        for (size_t i = 0; i < list.count; i++) {
            wire_int(out, kind + 1, (int64_t)list.at[i]);
        }
        describe_list(self, "[]", &list);
    } else if (kind == KIND_TENSOR) {
        ebb_tensor *tensor = NULL;
        TRY(draw_tensor(self, value, &tensor, &(phrase){0}, error));
        write_tensor(out, kind + 1, "", tensor);
        ebb_tensor_release(tensor);
    } else {
        const double number = sizes_read(&self->sizes, &value);
        if (kind == KIND_FLOAT) {
            wire_float(out, kind + 1, (float)number);
        } else {
            wire_int(out, kind + 1, (int64_t)number);
        }
        phrase_add(&self->made->text, "%g", number);
    }
    wire_end(out, begun);
    return EBB_OK;
}

/* The operands are written first, since they are no part of the node's message. */
static ebb_status write_node(drawer *self, char *text, ebb_error *error) {
    drawing *made = self->made;
    char *words[MOST_WORDS + 1] = {0};
    for (size_t count = 0; count < MOST_WORDS && (words[count] = strtok_r(text, " ", &text));) {
        count++;
    }
    size_t operand = self->operand_count;
    phrase_add(&made->text, "%s%s", self->node_count ? "; " : "", words[0]);
    for (char **word = words + 1; *word; word++) {
        if (!strchr(*word, '=') && **word != '>') {
            phrase_add(&made->text, " %s", is_operand(*word) ? "" : *word);
        }
        TRY(is_operand(*word) ? draw_operand(self, *word, error) : EBB_OK);
    }
    const size_t begun = wire_begin(&made->model, GRAPH_NODE);
    wire_text(&made->model, NODE_OP, words[0]);
    made->output_count = 1;
    for (char **word = words + 1; *word; word++) {
        if (strchr(*word, '=')) {
            TRY(write_attribute(self, *word, error));
        } else if (**word == '>') {
            made->output_count = strtoul(*word + 1, NULL, 10);
        } else {
            const phrase name = is_operand(*word) ? operand_name(operand++)
                                : **word == '@'   ? operand_name(0)
                                : **word == '_'   ? result_name(self->node_count - 1, 0)
                                                  : (phrase){0};
            wire_text(&made->model, NODE_INPUT, name.text);
        }
    }
    for (size_t i = 0; i < made->output_count; i++) {
        wire_text(&made->model, NODE_OUTPUT, result_name(self->node_count, i).text);
    }
    wire_end(&made->model, begun);
    self->node_count++;
    return EBB_OK;
}

static ebb_status write_model(drawer *self, char *text, ebb_error *error) {
    wire *out = &self->made->model;
    wire_int(out, MODEL_IR_VERSION, IR_VERSION);
    const size_t opset = wire_begin(out, MODEL_OPSET);
    wire_int(out, OPSET_VERSION, OPSET);
    wire_end(out, opset);
    const size_t graph = wire_begin(out, MODEL_GRAPH);
    for (char *node = NULL; (node = strtok_r(text, ";", &text));) {
        TRY(write_node(self, node, error));
    }
    for (size_t i = 0; i < self->made->output_count; i++) {
        const size_t output = wire_begin(out, GRAPH_OUTPUT);
        wire_text(out, VALUE_NAME, result_name(self->node_count - 1, i).text);
        wire_end(out, output);
    }
    wire_end(out, graph);
    phrase_add(&self->made->text, "%s", self->has_open_dims ? " (sizes unknown at load)" : "");
    return out->ran_out ? OUT_OF_MEMORY(error) : EBB_OK;
}

static uint64_t mix_in(uint64_t seed, const char *text) {
    for (; *text; text++) {
        seed = next_random(&seed) + (unsigned char)*text;
    }
    return seed;
}

ebb_status drawing_make(const recipe *row, const char *op, size_t number, uint64_t seed,
                        drawing *out_drawing, ebb_error *error) {
    static const constancy constants[] = {ALL_BUT_THE_FIRST, NONE, ALL_BUT_THE_FIRST, SOME};
    ebb_dtype types[COUNT_OF(TYPES)] = {0};
    const size_t each = cases_for_a_type(list_types(row, types));
    const size_t first_empty = drawing_count(row) - (row->traits & LARGE ? 0 : EMPTY_CASES);
    const bool is_usual = number < USUAL_CASES, is_empty = number >= first_empty;
    *out_drawing = (drawing){
        .dtype = types[is_usual || is_empty ? 0 : 1 + (number - USUAL_CASES) / each],
        .must_be_valid = is_usual,
    };
    drawer self = {.made = out_drawing, .random = mix_in(mix_in(seed, op), row->text) + number};
    self.sizes = sizes_draw(&self.random);
    self.constants = is_empty ? ALL_BUT_THE_FIRST : constants[number % COUNT_OF(constants)];
    self.has_open_dims = number % 3 == 1;
    phrase text = {0};
    expand(row->text, op, &self.random, &text);
    if (is_empty && !sizes_make_empty(&self.sizes, text.text, number - first_empty)) {
        return EBB_OK;
    }
    return write_model(&self, text.text, error);
}

void drawing_release(drawing *made) {
    free(made->model.bytes);
    tensors_release(made->inputs, made->input_count);
}
