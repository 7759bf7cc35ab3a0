/* NegativeLogLikelihoodLoss. */
#include <inttypes.h>

#include "plugins/ref/values.h"

enum { LOGARITHMS, TARGETS, WEIGHTS };

static ebb_status run_likelihood_loss(const ebb_step *step, ebb_error *error) {
    enum { MEAN, SUM, NONE };
    int reduction =
        ebb_choice(step, "reduction", (const char *const[]){"mean", "sum", "none", NULL});
    const ebb_attribute *ignored = ebb_op_attribute(step->op, "ignore_index");
    const ebb_operand *input = step->inputs[LOGARITHMS];
    const ebb_operand *weights = step->inputs[WEIGHTS];
    int64_t classes = input->dims[1];
    int64_t stride = ebb_dims_product(input, 2, input->rank);
    double total = 0;
    double total_weight = 0;
    for (int64_t sample = 0; sample < input->dims[0] * stride; sample++) {
        int64_t target = ref_integer_at(step->inputs[TARGETS], sample);
        double loss = 0;
        if (!ignored || target != ignored->ints[0]) {
            if (target < 0 || target >= classes) {
                return step->host->fail(error, EBB_ERROR_INPUT,
                                        "target %" PRId64 " is not one of the %" PRId64 " classes",
                                        target, classes);
            }
            double weight = weights ? ref_real_at(weights, target) : 1;
            loss = -weight *
                   ref_real_at(input, ref_line_offset(sample, classes, stride) + target * stride);
            total += loss;
            total_weight += weight;
        }
        if (reduction == NONE) {
            ref_fill(ref_span_of(step->outputs[0], sample, 1), loss, 1);
        }
    }
    if (reduction != NONE) {
        ref_fill(ref_span_of(step->outputs[0], 0, 1),
                 reduction == MEAN ? total / total_weight : total, 1);
    }
    return EBB_OK;
}

const ebb_kernel ref_loss_kernels[] = {
    {.op = "NegativeLogLikelihoodLoss", .run = run_likelihood_loss},
    {0},
};
