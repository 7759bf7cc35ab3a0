/* Exporters spell x.reshape(batch, length, 12, 32) with Shape, Gather and Concat, which hides the
 * result's dims until a run. Where each entry is a number or the input's own dim, the constant
 * [0, 0, 12, 32] says the same, and the fusions can then prove what they need. */
#include "core/graph/verify.h"
#include "core/passes/list.h"

/* The most nodes between a Shape and a Reshape. */
#define MAX_STEPS 12

/* One element of a list of integers. */
typedef struct element {
    const ebb_value *list;
    int64_t index;
} element;

static bool is_index_type(const ebb_value *value) {
    return value->tensor.dtype == EBB_INT64 || value->tensor.dtype == EBB_INT32;
}

static int64_t length_of(const ebb_value *list) {
    return list->tensor.shape.rank <= 1 ? ebb_shape_elements(&list->tensor.shape) : EBB_UNKNOWN;
}

/* Where a slice begins, for a start that may count from the end or lie before the first. */
static int64_t first_index(int64_t start, int64_t length) {
    if (start >= 0) {
        return start;
    }
    return start < -length ? 0 : start + length;
}

static bool step_through_concat(const ebb_node *node, element *at) {
    for (uint32_t i = 0; i < node->input_count && i < EBB_MAX_RANK; i++) {
        const int64_t length = length_of(node->inputs[i]);
        if (length == EBB_UNKNOWN || at->index < length) {
            at->list = node->inputs[i];
            return length != EBB_UNKNOWN;
        }
        at->index -= length;
    }
    return false;
}

/* Moves to the element that `node` copied. */
static bool step_back(const ebb_node *node, element *at) {
    if (ebb_node_is(node, "", "Concat")) {
        return step_through_concat(node, at);
    }
    if (node->input_count == 0 || !node->inputs[0] || length_of(node->inputs[0]) == EBB_UNKNOWN) {
        return false;
    }
    const int64_t length = length_of(node->inputs[0]);
    if (ebb_node_is(node, "", "Gather") && node->inputs[1]->tensor.data) {
        const int64_t index = ebb_tensor_int_at(&node->inputs[1]->tensor, at->index);
        at->index = index < 0 ? index + length : index;
    } else if (ebb_node_is(node, "", "Slice")) {
        const ebb_value *starts = node->inputs[1];
        const ebb_value *steps = node->inputs[4];
        if (!starts->tensor.data || length_of(starts) != 1 ||
            (steps && (!steps->tensor.data || ebb_tensor_int_at(&steps->tensor, 0) != 1))) {
            return false;
        }
        at->index += first_index(ebb_tensor_int_at(&starts->tensor, 0), length);
    } else if (!ebb_node_is(node, "", "Cast") && !(node->schema->flags & EBB_SCHEMA_VIEW)) {
        return false;
    }
    at->list = node->inputs[0];
    return true;
}

/* The entry that says, in a constant target, what Shape's element `index` says at `axis`. */
static bool entry_from_shape(const ebb_node *shape_node, int64_t index, const ebb_value *reshaped,
                             int32_t axis, int64_t *out_entry) {
    const ebb_value *source = shape_node->inputs[0];
    const ebb_shape *shape = &source->tensor.shape;
    if (shape->rank == EBB_UNKNOWN) {
        return false;
    }
    index += first_index(ebb_op_int(&shape_node->op, "start"), shape->rank);
    const int64_t dim = shape->dims[index];
    *out_entry = dim > 0 ? dim : 0;
    if (dim > 0 || (source == reshaped && index == axis)) {
        return true;
    }
    return dim != EBB_UNKNOWN && axis < reshaped->tensor.shape.rank &&
           dim == reshaped->tensor.shape.dims[axis];
}

static bool find_entry(const ebb_node *reshape, int32_t axis, int64_t *out_entry) {
    element at = {reshape->inputs[1], axis};
    for (int step = 0; step <= MAX_STEPS; step++) {
        if (!is_index_type(at.list) || at.index < 0 || at.index >= length_of(at.list)) {
            return false;
        }
        if (at.list->tensor.data) {
            *out_entry = ebb_tensor_int_at(&at.list->tensor, at.index);
            /* A Cast on the way may have cut a larger number down. */
            return *out_entry >= -1 && *out_entry <= INT32_MAX &&
                   (*out_entry != 0 || !ebb_op_int(&reshape->op, "allowzero"));
        }
        const ebb_node *node = at.list->producer;
        if (ebb_node_is(node, "", "Shape")) {
            return entry_from_shape(node, at.index, reshape->inputs[0], axis, out_entry);
        }
        if (!node || !step_back(node, &at)) {
            return false;
        }
    }
    return false;
}

static void remove_if_unused(ebb_value *list, int steps) {
    ebb_node *node = list ? list->producer : NULL;
    if (!node || list->use_count > 0 || node->output_count != 1 || steps > MAX_STEPS) {
        return;
    }
    for (uint32_t i = 0; i < node->input_count; i++) {
        ebb_value *input = node->inputs[i];
        ebb_node_set_input(node, i, NULL);
        remove_if_unused(input, steps + 1);
    }
    ebb_node_remove(node);
}

static ebb_status fold_target(ebb_node *reshape, ebb_error *error) {
    ebb_value *computed = reshape->inputs[1];
    const int64_t rank = length_of(computed);
    if (computed->tensor.data || rank == EBB_UNKNOWN || rank > EBB_MAX_RANK) {
        return EBB_OK;
    }
    int64_t entries[EBB_MAX_RANK] = {0};
    for (int32_t axis = 0; axis < rank; axis++) {
        if (!find_entry(reshape, axis, &entries[axis])) {
            return EBB_OK;
        }
    }
    ebb_value *target = ebb_constant_list(reshape->graph->module, EBB_INT64, entries, rank, error);
    if (!target) {
        return error->status;
    }
    ebb_node_set_input(reshape, 1, target);
    remove_if_unused(computed, 0);
    return ebb_node_set_int(reshape, "allowzero", 0, error);
}

ebb_status ebb_pass_fold_reshape_targets(const ebb_placer *placer, ebb_graph *graph,
                                         ebb_error *error) {
    (void)placer;
    bool learned = false;
    for (ebb_node *node = graph->first; node; node = node->next) {
        if (!node->folded && ebb_node_is(node, "", "Reshape")) {
            const ebb_value *target = node->inputs[1];
            EBB_TRY(fold_target(node, error));
            learned |= node->inputs[1] != target;
        }
        if (!node->folded && learned) {
            EBB_TRY(ebb_node_verify(node, error));
        }
    }
    return EBB_OK;
}
