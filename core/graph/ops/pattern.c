/* Ops that draw a pattern on a plain ground: a triangle, a diagonal, or one mark in each line. */
#include "core/graph/ops/families.h"
#include "core/graph/ops/rules.h"

static ebb_status infer_trilu(const ebb_inference *inference, ebb_error *error) {
    bool upper = false;
    EBB_TRY(ebb_read_flag(inference, "upper", &upper, error));
    EBB_TRY(ebb_require_rank(ebb_input_shape(inference, 0), "the input", 2, EBB_MAX_RANK, error));
    EBB_TRY(ebb_require_single(inference, 1, "k", error));
    return ebb_infer_same_shape(inference, error);
}

static ebb_status infer_eye_like(const ebb_inference *inference, ebb_error *error) {
    EBB_TRY(ebb_require_rank(ebb_input_shape(inference, 0), "the input", 2, 2, error));
    return ebb_infer_same_shape(inference, error);
}

static ebb_status infer_one_hot(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *indices = ebb_input_shape(inference, 0);
    ebb_shape *output = ebb_output_shape(inference);
    int32_t axis = 0;
    ebb_list depth;
    EBB_TRY(ebb_require_single(inference, 1, "depth", error));
    EBB_TRY(ebb_read_input_list(inference, 1, "depth", &depth, error));
    EBB_TRY(ebb_require_range(&depth, 0, EBB_MAX_DIM, error));
    EBB_TRY(ebb_require_vector(inference, 2, "values", 2, error));
    EBB_TRY(ebb_set_rank(output, indices->rank + 1, error));
    EBB_TRY(ebb_read_axis(inference, output->rank, &axis, error));
    for (int32_t i = 0; i < output->rank; i++) {
        output->dims[i] = i == axis ? depth.values[0] : indices->dims[i - (i > axis)];
    }
    return EBB_OK;
}

const ebb_schema ebb_pattern_schemas[] = {
    {EBB_OP("Trilu", "Tl", 1, "T", infer_trilu), .attributes = EBB_ATTRIBUTES(EBB_INT("upper", 1))},
    {EBB_OP("EyeLike", "T", 1, "*", infer_eye_like), .infer_types = ebb_infer_stated_dtype,
     .attributes = EBB_ATTRIBUTES(EBB_MAY_HAVE("dtype", INT), EBB_INT("k", 0))},
    {EBB_OP("OneHot", "NUT", 3, "T", infer_one_hot), .host_inputs = EBB_INPUT(1),
     .attributes = EBB_ATTRIBUTES(EBB_INT("axis", -1))},
    {0},
};
