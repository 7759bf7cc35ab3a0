/* Ops that make a tensor from a description, or a description of a tensor. */
#include <inttypes.h>
#include <math.h>

#include "core/graph/ops/families.h"
#include "core/graph/ops/rules.h"
#include "core/graph/ops/tiles.h"

static int64_t clamp_to_rank(int64_t bound, int32_t rank) {
    return ebb_clamp(bound < 0 ? bound + rank : bound, 0, rank);
}

static ebb_status infer_shape(const ebb_inference *inference, ebb_error *error) {
    (void)error;
    const int32_t rank = ebb_input_shape(inference, 0)->rank;
    const ebb_attribute *stated_end = ebb_op_attribute(inference->op, "end");
    const int64_t start = clamp_to_rank(ebb_op_int(inference->op, "start"), rank);
    const int64_t end = stated_end ? clamp_to_rank(stated_end->ints[0], rank) : rank;
    *ebb_output_shape(inference) = (ebb_shape){1, {ebb_max(end - start, 0)}};
    return EBB_OK;
}

static ebb_status infer_constant_of_shape(const ebb_inference *inference, ebb_error *error) {
    EBB_TRY(ebb_require_single(inference, 1, "value", error));
    return ebb_read_input_shape(inference, 0, ebb_output_shape(inference), error);
}

enum { START, LIMIT, DELTA };

/* Exact up to EBB_MAX_DIM, though the distance between two int64 values may not fit one. */
static double count_integers(int64_t start, int64_t limit, int64_t delta) {
    if (delta > 0 ? limit <= start : limit >= start) {
        return 0.0;
    }
    const uint64_t distance = (uint64_t)ebb_max(start, limit) - (uint64_t)ebb_min(start, limit);
    const uint64_t step = delta > 0 ? (uint64_t)delta : 0 - (uint64_t)delta;
    const uint64_t count = (distance - 1) / step + 1;
    return (double)count;
}

static ebb_status infer_range(const ebb_inference *inference, ebb_error *error) {
    static const char *const names[] = {"start", "limit", "delta"};
    const ebb_tensor *const *inputs = inference->inputs;
    ebb_shape *output = ebb_output_shape(inference);
    for (uint32_t i = START; i <= DELTA; i++) {
        EBB_TRY(ebb_require_single(inference, i, names[i], error));
    }
    if (inputs[DELTA]->data && ebb_tensor_double_at(inputs[DELTA], 0) == 0.0) {
        return EBB_REFUSE(error, "delta must not be 0");
    }
    *output = (ebb_shape){1, {EBB_UNKNOWN}};
    if (!inputs[START]->data || !inputs[LIMIT]->data || !inputs[DELTA]->data) {
        return EBB_OK;
    }
    const double start = ebb_tensor_double_at(inputs[START], 0);
    const double limit = ebb_tensor_double_at(inputs[LIMIT], 0);
    const double delta = ebb_tensor_double_at(inputs[DELTA], 0);
    const double count = ebb_dtype_is_float(inputs[START]->dtype)
                             ? ceil((limit - start) / delta)
                             : count_integers(ebb_tensor_int_at(inputs[START], 0),
                                              ebb_tensor_int_at(inputs[LIMIT], 0),
                                              ebb_tensor_int_at(inputs[DELTA], 0));
    if (!(count <= (double)EBB_MAX_DIM)) {
        return EBB_REFUSE(error,
                          "the range from %g to %g by %g does not end within %" PRId64 " elements",
                          start, limit, delta, EBB_MAX_DIM);
    }
    output->dims[0] = count > 0.0 ? (int64_t)count : 0;
    return EBB_OK;
}

static ebb_status infer_non_zero(const ebb_inference *inference, ebb_error *error) {
    (void)error;
    *ebb_output_shape(inference) =
        (ebb_shape){2, {ebb_input_shape(inference, 0)->rank, EBB_UNKNOWN}};
    return EBB_OK;
}

static ebb_cut tile_filling(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                            ebb_window *out_window) {
    (void)out_window;
    (void)whole;
    (void)output;
    (void)out_inputs;
    return EBB_CUT_BY_ORIGIN;
}

const ebb_schema ebb_creation_schemas[] = {
    {EBB_OP("Shape", "T", 1, "l", infer_shape), .flags = EBB_SCHEMA_SHAPE_ONLY,
     .attributes = EBB_ATTRIBUTES(EBB_INT("start", 0), EBB_MAY_HAVE("end", INT))},
    {EBB_OP("Size", "T", 1, "l", ebb_infer_scalar), .flags = EBB_SCHEMA_SHAPE_ONLY},
    {EBB_OP("ConstantOfShape", "lT", 2, "T", infer_constant_of_shape), .tile = tile_filling,
     .host_inputs = EBB_INPUT(0)},
    {EBB_OP("Range", "NNN", 3, "N", infer_range),
     .host_inputs = EBB_INPUT(START) | EBB_INPUT(LIMIT) | EBB_INPUT(DELTA),
     .attributes = EBB_ATTRIBUTES(EBB_INT("stash_type", EBB_FLOAT32))},
    {EBB_OP("NonZero", "T", 1, "l", infer_non_zero), .flags = EBB_SCHEMA_SIZED_BY_DATA},
    {0},
};
