#include "core/graph/ops/epilogue.h"

#include "core/graph/ops/rules.h"

ebb_status ebb_check_epilogue(const ebb_inference *inference, int32_t bias_axis, ebb_error *error) {
    ebb_shape *output = ebb_output_shape(inference);
    EBB_TRY(
        ebb_require_vector(inference, EBB_BIAS_INPUT, "the bias", output->dims[bias_axis], error));
    if (inference->input_count > EBB_RESIDUAL_INPUT) {
        EBB_TRY(ebb_require_shape(inference, EBB_RESIDUAL_INPUT, "the residual", output, error));
    }
    if (strcmp(ebb_op_string(inference->op, "activation"), "Clip") == 0) {
        const double alpha = ebb_op_float(inference->op, "alpha");
        const double beta = ebb_op_float(inference->op, "beta");
        if (!(alpha <= beta)) {
            return EBB_REFUSE(error, "the range to clip to, from %g to %g, is empty", alpha, beta);
        }
    }
    return EBB_OK;
}
