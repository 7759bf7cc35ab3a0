/* Losses. */
#include "core/graph/ops/families.h"
#include "core/graph/ops/rules.h"

static ebb_status infer_likelihood_loss(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *input = ebb_input_shape(inference, 0);
    EBB_TRY(ebb_require_rank(input, "the input", 2, EBB_MAX_RANK, error));
    ebb_shape samples = {1, {input->dims[0]}};
    for (int32_t axis = 2; axis < input->rank; axis++) {
        ebb_append_dim(&samples, input->dims[axis]);
    }
    EBB_TRY(ebb_require_shape(inference, 1, "the target", &samples, error));
    EBB_TRY(ebb_require_vector(inference, 2, "the weights", input->dims[1], error));
    const bool reduces = strcmp(ebb_op_string(inference->op, "reduction"), "none") != 0;
    *ebb_output_shape(inference) = reduces ? (ebb_shape){0} : samples;
    return EBB_OK;
}

const ebb_schema ebb_loss_schemas[] = {
    {EBB_OP("NegativeLogLikelihoodLoss", "FIF", 2, "F", infer_likelihood_loss),
     .attributes = EBB_ATTRIBUTES(EBB_CHOICE("reduction", "mean", "sum", "none"),
                                  EBB_MAY_HAVE("ignore_index", INT))},
    {0},
};
