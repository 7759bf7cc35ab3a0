/* Swish is x * sigmoid(alpha * x), and HardSwish is x * clip(x / 6 + 0.5, 0, 1). */
#include <float.h>
#include <math.h>

#include "core/passes/formula.h"
#include "core/passes/list.h"
#include "core/passes/rewrite.h"

static bool match_swish(ebb_gated *gated, double *out_alpha) {
    const ebb_dtype dtype = gated->input->tensor.dtype;
    const ebb_node *sigmoid = ebb_match_producer(&gated->match, gated->gate, "Sigmoid");
    ebb_polynomial argument;
    if (!sigmoid ||
        !ebb_match_polynomial(&gated->match, sigmoid->inputs[0], gated->input, &argument)) {
        return false;
    }
    *out_alpha = argument.terms[1];
    return fabs(*out_alpha) <= FLT_MAX && ebb_number_is_near(gated->coefficient, 1, dtype) &&
           ebb_polynomial_is_near(&argument, &(ebb_polynomial){{0, *out_alpha}}, dtype);
}

/* The gate may be any multiple of the usual one, such as clip(x + 3, 0, 6). */
static bool match_hard_swish(ebb_gated *gated) {
    const ebb_dtype dtype = gated->input->tensor.dtype;
    ebb_match *match = &gated->match;
    const ebb_node *clip = ebb_match_producer(match, gated->gate, "Clip");
    const ebb_node *gate = clip ? clip : ebb_match_producer(match, gated->gate, "HardSigmoid");
    double low = 0;
    double high = 1;
    ebb_polynomial argument;
    if (!gate || (clip && !ebb_clip_bounds(clip, &low, &high)) ||
        !ebb_match_polynomial(match, gate->inputs[0], gated->input, &argument)) {
        return false;
    }
    if (!clip) {
        for (size_t i = 0; i < EBB_POLYNOMIAL_TERMS; i++) {
            argument.terms[i] *= ebb_op_float(&gate->op, "alpha");
        }
        argument.terms[0] += ebb_op_float(&gate->op, "beta");
    }
    return low == 0 && high > 0 && ebb_number_is_near(gated->coefficient * high, 1, dtype) &&
           ebb_polynomial_is_near(&argument, &(ebb_polynomial){{high / 2, high / 6}}, dtype);
}

static ebb_status fuse(const ebb_placer *placer, ebb_node *root, ebb_error *error) {
    ebb_gated readings[2];
    if (!ebb_match_gated(root, readings)) {
        return EBB_OK;
    }
    for (size_t i = 0; i < EBB_COUNT_OF(readings); i++) {
        ebb_gated *gated = &readings[i];
        double alpha = 0;
        const bool hard = !ebb_node_is(gated->gate->producer, "", "Sigmoid");
        if (!(hard ? match_hard_swish(gated) : match_swish(gated, &alpha)) ||
            !ebb_match_is_replaceable(&gated->match, gated->input)) {
            continue;
        }
        ebb_node *node = ebb_rewrite_create(&gated->match, "", hard ? "HardSwish" : "Swish",
                                            &gated->input, 1, error);
        if (!node) {
            return error->status;
        }
        if (!hard) {
            EBB_TRY(ebb_node_set_float(node, "alpha", (float)alpha, error));
        }
        return ebb_rewrite_offer(placer, &gated->match, node, NULL, error);
    }
    return EBB_OK;
}

ebb_status ebb_pass_fuse_swish(const ebb_placer *placer, ebb_graph *graph, ebb_error *error) {
    return ebb_rewrite_each(placer, graph, fuse, error);
}
