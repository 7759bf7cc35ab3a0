/* 0.5 * x * (1 + curve(polynomial(x))), in any order and grouping. */
#include "core/passes/formula.h"
#include "core/passes/list.h"
#include "core/passes/rewrite.h"

#define ROOT_OF_HALF 0.70710678118654752
#define ROOT_OF_2_OVER_PI 0.79788456080286536

typedef struct gelu_form {
    const char *approximate;
    const char *curve;
    ebb_polynomial argument;
} gelu_form;

static const gelu_form forms[] = {
    {"none", "Erf", {{0, ROOT_OF_HALF}}},
    {"tanh", "Tanh", {{0, ROOT_OF_2_OVER_PI, 0, 0.044715 * ROOT_OF_2_OVER_PI}}},
};

static const gelu_form *match_form(ebb_gated *gated) {
    ebb_match *match = &gated->match;
    const ebb_dtype dtype = gated->input->tensor.dtype;
    const ebb_node *sum = ebb_match_producer(match, gated->gate, "Add");
    double one = 0;
    const ebb_value *curved = sum ? ebb_match_beside_scalar(match, sum, &one) : NULL;
    if (one != 1 || !ebb_number_is_near(gated->coefficient, 0.5, dtype)) {
        return NULL;
    }
    for (size_t i = 0; i < EBB_COUNT_OF(forms); i++) {
        const ebb_node *curve = ebb_match_producer(match, curved, forms[i].curve);
        ebb_polynomial argument;
        if (curve && ebb_match_polynomial(match, curve->inputs[0], gated->input, &argument) &&
            ebb_polynomial_is_near(&argument, &forms[i].argument, dtype)) {
            return &forms[i];
        }
    }
    return NULL;
}

static ebb_status fuse(const ebb_placer *placer, ebb_node *root, ebb_error *error) {
    ebb_gated readings[2];
    if (!ebb_match_gated(root, readings)) {
        return EBB_OK;
    }
    for (size_t i = 0; i < EBB_COUNT_OF(readings); i++) {
        ebb_gated *gated = &readings[i];
        const gelu_form *form = match_form(gated);
        if (form && ebb_match_is_replaceable(&gated->match, gated->input)) {
            ebb_node *node = ebb_rewrite_create(&gated->match, "", "Gelu", &gated->input, 1, error);
            if (!node) {
                return error->status;
            }
            EBB_TRY(ebb_node_set_string(node, "approximate", form->approximate, error));
            return ebb_rewrite_offer(placer, &gated->match, node, NULL, error);
        }
    }
    return EBB_OK;
}

ebb_status ebb_pass_fuse_gelu(const ebb_placer *placer, ebb_graph *graph, ebb_error *error) {
    return ebb_rewrite_each(placer, graph, fuse, error);
}
