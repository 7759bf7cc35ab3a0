/* The whole rules that several families use. */
#include "core/graph/ops/rules.h"

ebb_status ebb_infer_same_shape(const ebb_inference *inference, ebb_error *error) {
    (void)error;
    *ebb_output_shape(inference) = *ebb_input_shape(inference, 0);
    return EBB_OK;
}

ebb_status ebb_infer_along_axis(const ebb_inference *inference, ebb_error *error) {
    int32_t axis = 0;
    EBB_TRY(ebb_read_axis(inference, ebb_input_shape(inference, 0)->rank, &axis, error));
    return ebb_infer_same_shape(inference, error);
}

ebb_status ebb_infer_scalar(const ebb_inference *inference, ebb_error *error) {
    return ebb_set_rank(ebb_output_shape(inference), 0, error);
}

ebb_status ebb_infer_stated_dtype(const ebb_inference *inference, ebb_error *error) {
    return ebb_set_output_type(inference, "dtype", error);
}
