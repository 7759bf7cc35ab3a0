/* RNN, GRU and LSTM. */
#include "core/graph/ops/recurrent.h"

#include <inttypes.h>
#include <math.h>

#include "core/graph/ops/families.h"
#include "core/graph/ops/rules.h"

enum { X, W, R, B, SEQUENCE_LENS, INITIAL_H, INITIAL_C, PEEPHOLES };

typedef struct cell {
    int64_t gates;
    int64_t functions; /* activations, for each direction */
} cell;

static ebb_status check_activations(const ebb_inference *inference, int64_t count,
                                    ebb_error *error) {
    static const char *const lists[] = {"activations", "activation_alpha", "activation_beta"};
    for (size_t i = 0; i < EBB_COUNT_OF(lists); i++) {
        const int64_t given = ebb_op_attribute(inference->op, lists[i])->count;
        if (given != count) {
            return EBB_REFUSE(error, "%s must have %" PRId64 " entries, but has %" PRId64, lists[i],
                              count, given);
        }
    }
    ebb_list functions;
    EBB_TRY(ebb_read_attribute_list(inference, lists[0], &functions, error));
    EBB_TRY(ebb_require_range(&functions, 0, EBB_GATE_FUNCTIONS - 1, error));
    const float clip = ebb_op_float(inference->op, "clip");
    return clip > 0 ? EBB_OK : EBB_REFUSE(error, "clip must be above 0, not %g", (double)clip);
}

/* Checks the weights, and learns the hidden size from them. */
static ebb_status check_weights(const ebb_inference *inference, int64_t directions,
                                int64_t *out_hidden, ebb_error *error) {
    const cell *kind = inference->schema->data;
    const ebb_attribute *stated = ebb_op_attribute(inference->op, "hidden_size");
    if (stated && stated->ints[0] < 0) {
        return EBB_REFUSE(error, "hidden_size is negative: %" PRId64, stated->ints[0]);
    }
    EBB_TRY(ebb_require_rank(ebb_input_shape(inference, R), "R", 3, 3, error));
    const int64_t hidden = stated ? stated->ints[0] : ebb_input_shape(inference, R)->dims[2];
    int64_t rows = 0;
    ebb_shape biases = {2, {directions}};
    EBB_TRY(ebb_map_dim(inference, hidden, kind->gates, 0, 1, &rows, error));
    EBB_TRY(ebb_map_dim(inference, hidden, 2 * kind->gates, 0, 1, &biases.dims[1], error));
    const int64_t inputs = ebb_input_shape(inference, X)->dims[2];
    EBB_TRY(
        ebb_require_shape(inference, R, "R", &(ebb_shape){3, {directions, rows, hidden}}, error));
    EBB_TRY(
        ebb_require_shape(inference, W, "W", &(ebb_shape){3, {directions, rows, inputs}}, error));
    EBB_TRY(ebb_require_shape(inference, B, "B", &biases, error));
    if (inference->input_count > PEEPHOLES) {
        ebb_shape peepholes = {2, {directions}};
        EBB_TRY(ebb_map_dim(inference, hidden, 3, 0, 1, &peepholes.dims[1], error));
        EBB_TRY(ebb_require_shape(inference, PEEPHOLES, "P", &peepholes, error));
    }
    *out_hidden = hidden;
    return EBB_OK;
}

static ebb_status infer_recurrent(const ebb_inference *inference, ebb_error *error) {
    const cell *kind = inference->schema->data;
    const ebb_shape *input = ebb_input_shape(inference, X);
    const int64_t directions =
        strcmp(ebb_op_string(inference->op, "direction"), "bidirectional") == 0 ? 2 : 1;
    bool batch_first = false;
    int64_t hidden = 0;
    EBB_TRY(ebb_read_flag(inference, "layout", &batch_first, error));
    EBB_TRY(check_activations(inference, directions * kind->functions, error));
    EBB_TRY(ebb_require_rank(input, "X", 3, 3, error));
    EBB_TRY(check_weights(inference, directions, &hidden, error));

    const int64_t steps = input->dims[batch_first];
    const int64_t batch = input->dims[!batch_first];
    ebb_shape state = batch_first ? (ebb_shape){3, {batch, directions, hidden}}
                                  : (ebb_shape){3, {directions, batch, hidden}};
    EBB_TRY(ebb_require_vector(inference, SEQUENCE_LENS, "sequence_lens", batch, error));
    EBB_TRY(ebb_require_shape(inference, INITIAL_H, "initial_h", &state, error));
    if (inference->input_count > INITIAL_C) {
        EBB_TRY(ebb_require_shape(inference, INITIAL_C, "initial_c", &state, error));
    }
    *ebb_output_shape(inference) = batch_first ? (ebb_shape){4, {batch, steps, directions, hidden}}
                                               : (ebb_shape){4, {steps, directions, batch, hidden}};
    for (uint32_t i = 1; i < inference->output_count; i++) {
        ebb_set_optional_shape(inference, i, &state);
    }
    return EBB_OK;
}

#define RECURRENT_ATTRIBUTES                                                                       \
    EBB_CHOICE("direction", "forward", "reverse", "bidirectional"), EBB_INT("layout", 0),          \
        EBB_MAY_HAVE("hidden_size", INT), EBB_FLOAT("clip", INFINITY),                             \
        EBB_MUST_HAVE("activations", INTS), EBB_MUST_HAVE("activation_alpha", FLOATS),             \
        EBB_MUST_HAVE("activation_beta", FLOATS)

const ebb_schema ebb_recurrent_schemas[] = {
    {EBB_OP("RNN", "FFFFiF", 3, "FF", infer_recurrent), .data = &(const cell){1, 1},
     .attributes = EBB_ATTRIBUTES(RECURRENT_ATTRIBUTES)},
    {EBB_OP("GRU", "FFFFiF", 3, "FF", infer_recurrent), .data = &(const cell){3, 2},
     .attributes = EBB_ATTRIBUTES(RECURRENT_ATTRIBUTES, EBB_INT("linear_before_reset", 0))},
    {EBB_OP("LSTM", "FFFFiFFF", 3, "FFF", infer_recurrent), .data = &(const cell){4, 3},
     .attributes = EBB_ATTRIBUTES(RECURRENT_ATTRIBUTES, EBB_INT("input_forget", 0))},
    {0},
};
