/* Joins a chain of element-wise nodes, each the only reader of the one before, into one node. Its
 * kernel then reads and writes memory once, rather than once for each link. */
#include <stdio.h>

#include "core/passes/activation.h"
#include "core/passes/list.h"
#include "core/passes/rewrite.h"

enum { MOST_LINKS = 7, MOST_NAME_BYTES = 16, SO_FAR = -1 };

typedef struct chain {
    ebb_match match;
    char ops[MOST_LINKS * MOST_NAME_BYTES];
    int64_t left[MOST_LINKS];
    int64_t right[MOST_LINKS];
    float alphas[MOST_LINKS];
    float betas[MOST_LINKS];
    ebb_value *inputs[MOST_LINKS + 1];
    size_t input_count;
} chain;

static bool is_binary(const ebb_node *node) {
    static const char *const ops[] = {"Add", "Sub", "Mul", "Div", "PRelu"};
    bool found = false;
    for (size_t i = 0; i < EBB_COUNT_OF(ops); i++) {
        found = found || ebb_node_is(node, "", ops[i]);
    }
    return found;
}

static int64_t operand_of(chain *self, ebb_value *value, const ebb_value *so_far) {
    if (value == so_far) {
        return SO_FAR;
    }
    size_t index = 0;
    while (index < self->input_count && self->inputs[index] != value) {
        index++;
    }
    self->inputs[index] = value;
    self->input_count += index == self->input_count;
    return (int64_t)index;
}

static bool add_link(chain *self, size_t link, const ebb_node *node, const ebb_value *so_far) {
    ebb_named_activation step = {.name = node->schema->name};
    if (!is_binary(node) && !ebb_read_activation(node, &step)) {
        return false;
    }
    const size_t length = strlen(self->ops);
    snprintf(self->ops + length, sizeof self->ops - length, "%s%s", link ? "," : "", step.name);
    self->left[link] = operand_of(self, node->inputs[0], so_far);
    self->right[link] =
        is_binary(node) ? operand_of(self, node->inputs[1], so_far) : self->left[link];
    self->alphas[link] = step.alpha;
    self->betas[link] = step.beta;
    return true;
}

/* Then the links so far would be computed again for each element that they broadcast to. */
static bool is_enlarged(const ebb_shape *before, const ebb_shape *after) {
    bool enlarged = before->rank != after->rank;
    for (int32_t axis = 0; !enlarged && axis < before->rank; axis++) {
        enlarged = before->dims[axis] == 1 && after->dims[axis] != 1;
    }
    return enlarged;
}

/* The chain runs where its last link is. Several tensors must not wait for that in place of one. */
static bool would_hoard(const chain *self, const ebb_node *next) {
    size_t tensors = 0;
    for (size_t i = 0; i < self->input_count; i++) {
        tensors += !self->inputs[i]->constant;
    }
    enum { MOST_FOLDED_BETWEEN = 16 };
    const ebb_node *after = self->match.root->next;
    for (int i = 0; i < MOST_FOLDED_BETWEEN && after && after != next && after->folded; i++) {
        after = after->next;
    }
    return tensors > 1 && after != next;
}

static bool grow(chain *self) {
    const ebb_value *so_far = self->match.root->outputs[0];
    ebb_node *next = ebb_sole_consumer(so_far);
    return next && self->match.count < MOST_LINKS && !would_hoard(self, next) &&
           add_link(self, self->match.count, next, so_far) &&
           !is_enlarged(&so_far->tensor.shape, &next->outputs[0]->tensor.shape) &&
           ebb_match_extend(&self->match, next);
}

static ebb_status set_floats(ebb_node *node, const char *name, const float *values, size_t count,
                             ebb_error *error) {
    const ebb_attribute attribute = {.struct_size = sizeof attribute,
                                     .kind = EBB_ATTRIBUTE_FLOATS,
                                     .name = name,
                                     .count = (int64_t)count,
                                     .floats = values};
    return ebb_node_set_attribute(node, &attribute, error);
}

static ebb_status fuse(const ebb_placer *placer, ebb_node *first, ebb_error *error) {
    chain self = {.match = ebb_match_begin(first)};
    if (!add_link(&self, 0, first, NULL) || first->outputs[0]->tensor.dtype != EBB_FLOAT32) {
        return EBB_OK;
    }
    for (chain longer = self; grow(&longer);) {
        self = longer;
    }
    const size_t links = self.match.count;
    if (links < 2) {
        return EBB_OK;
    }
    ebb_node *node = ebb_rewrite_create(&self.match, EBB_DOMAIN, "FusedElementwise", self.inputs,
                                        self.input_count, error);
    if (!node) {
        return error->status;
    }
    EBB_TRY(ebb_node_set_string(node, "ops", self.ops, error));
    EBB_TRY(ebb_node_set_ints(node, "left", self.left, links, error));
    EBB_TRY(ebb_node_set_ints(node, "right", self.right, links, error));
    EBB_TRY(set_floats(node, "alphas", self.alphas, links, error));
    EBB_TRY(set_floats(node, "betas", self.betas, links, error));
    return ebb_rewrite_offer(placer, &self.match, node, NULL, error);
}

ebb_status ebb_pass_fuse_elementwise(const ebb_placer *placer, ebb_graph *graph, ebb_error *error) {
    return ebb_rewrite_each(placer, graph, fuse, error);
}
