/* Detectors paste each mask into the image by a GridSample whose grid is one row of x and one
 * column of y, both expanded and stacked. For 100 masks of 720x1280 that takes 1.4 GiB. Sampling
 * along one axis and then the other needs only the row and the column. */
#include "core/graph/verify.h"
#include "core/passes/list.h"
#include "core/passes/rewrite.h"

enum { GRID_RANK = 4, ROWS_AXIS = 1, COLUMNS_AXIS = 2 };

static bool is_last_axis(int64_t axis) {
    return axis == -1 || axis == GRID_RANK - 1;
}

/* The Expand that repeats one coordinate along `axis`, or NULL. */
static ebb_node *match_repeated(ebb_match *match, const ebb_value *coordinate, int32_t axis) {
    const ebb_node *unsqueeze = ebb_match_producer(match, coordinate, "Unsqueeze");
    const ebb_tensor *axes = unsqueeze ? &unsqueeze->inputs[1]->tensor : NULL;
    if (!axes || !axes->data || ebb_shape_elements(&axes->shape) != 1 ||
        !is_last_axis(ebb_tensor_int_at(axes, 0))) {
        return NULL;
    }
    ebb_node *expand = ebb_match_producer(match, unsqueeze->inputs[0], "Expand");
    const ebb_shape *source = expand ? &expand->inputs[0]->tensor.shape : NULL;
    return source && source->rank == GRID_RANK - 1 && source->dims[axis] == 1 &&
                   ebb_shape_equal(&expand->inputs[1]->tensor.shape,
                                   &(ebb_shape){1, {source->rank}})
               ? expand
               : NULL;
}

/* Puts a node before the GridSample, unverified. NULL if that fails, or if an input is NULL. */
static ebb_node *add(const ebb_match *match, const char *domain, const char *op,
                     ebb_value *const *inputs, size_t count, ebb_error *error) {
    for (size_t i = 0; i < count; i++) {
        if (!inputs[i]) {
            return NULL;
        }
    }
    ebb_node *node = ebb_rewrite_create(match, domain, op, inputs, count, error);
    if (node) {
        ebb_node_insert(node, match->root);
    }
    return node;
}

static ebb_value *result_of(ebb_node *node, ebb_error *error) {
    return node && ebb_node_verify(node, error) == EBB_OK ? node->outputs[0] : NULL;
}

/* What `expand` gives, but once along `repeated_axis`, as a matrix. */
static ebb_value *coordinates_of(const ebb_match *match, const ebb_node *expand,
                                 int32_t repeated_axis, ebb_error *error) {
    ebb_module *module = expand->graph->module;
    uint8_t repeats[GRID_RANK - 1] = {0};
    repeats[repeated_axis] = 1;
    ebb_value *inputs[] = {ebb_constant_list(module, EBB_BOOL, repeats, GRID_RANK - 1, error),
                           ebb_constant_list(module, EBB_INT64, &(int64_t){1}, 1, error),
                           expand->inputs[1]};
    inputs[1] = result_of(add(match, "", "Where", inputs, 3, error), error);
    inputs[0] = expand->inputs[0];
    inputs[0] = result_of(add(match, "", "Expand", inputs, 2, error), error);
    return result_of(add(match, "", "Flatten", inputs, 1, error), error);
}

static ebb_value *sample_along(const ebb_match *match, ebb_value *image, const ebb_node *expand,
                               int32_t grid_axis, ebb_error *error) {
    const int32_t repeated_axis = grid_axis == ROWS_AXIS ? COLUMNS_AXIS : ROWS_AXIS;
    ebb_value *inputs[] = {image,
                           image ? coordinates_of(match, expand, repeated_axis, error) : NULL};
    ebb_node *node = add(match, EBB_DOMAIN, "SampleAxis", inputs, 2, error);
    return node && ebb_rewrite_copy_attributes(node, match->root, error) == EBB_OK &&
                   ebb_node_set_int(node, "axis", grid_axis + 1, error) == EBB_OK
               ? result_of(node, error)
               : NULL;
}

static ebb_status split(const ebb_placer *placer, ebb_node *node, ebb_error *error) {
    (void)placer;
    if (!ebb_node_is(node, "", "GridSample") || node->inputs[0]->tensor.dtype != EBB_FLOAT32) {
        return EBB_OK;
    }
    ebb_match match = ebb_match_begin(node);
    const ebb_node *stack = ebb_match_producer(&match, node->inputs[1], "Concat");
    if (!stack || stack->input_count != 2 || !is_last_axis(ebb_op_int(&stack->op, "axis"))) {
        return EBB_OK;
    }
    const ebb_node *row = match_repeated(&match, stack->inputs[0], ROWS_AXIS);
    const ebb_node *column = match_repeated(&match, stack->inputs[1], COLUMNS_AXIS);
    if (!row || !column || !ebb_match_is_replaceable(&match, node->inputs[0])) {
        return EBB_OK;
    }
    ebb_value *wide = sample_along(&match, node->inputs[0], row, COLUMNS_AXIS, error);
    ebb_value *whole = sample_along(&match, wide, column, ROWS_AXIS, error);
    if (!whole) {
        return error->status;
    }
    ebb_node_unlist(whole->producer);
    ebb_rewrite_commit(&match, whole->producer);
    return EBB_OK;
}

ebb_status ebb_pass_split_grid_sample(const ebb_placer *placer, ebb_graph *graph,
                                      ebb_error *error) {
    return ebb_rewrite_each(placer, graph, split, error);
}
