/* The ops that move elements by strides alone. */
#include <stdlib.h>

#include "plugins/ref/copy.h"
#include "plugins/ref/values.h"

/* The walk over `dims`, with axes as they are numbered and each operand's own strides. */
static ebb_walk walk_of(const ebb_operand *to, const ebb_operand *from, const int64_t *dims) {
    int64_t to_strides[EBB_MAX_RANK];
    int64_t from_strides[EBB_MAX_RANK];
    ebb_strides(to, to_strides);
    ebb_strides(from, from_strides);
    ebb_walk walk = {0};
    for (int32_t axis = 0; axis < to->rank; axis++) {
        ebb_walk_add(&walk, dims[axis], to_strides[axis], from_strides[axis]);
    }
    return walk;
}

static ebb_status run_broadcast(const ebb_step *step, ebb_error *error) {
    (void)error;
    ref_broadcast(step, step->outputs[0], step->inputs[0]);
    return EBB_OK;
}

static ebb_status run_constant_of_shape(const ebb_step *step, ebb_error *error) {
    (void)error;
    ebb_operand value = ref_reshaped(step->inputs[1], 0, NULL);
    ref_broadcast(step, step->outputs[0], &value);
    return EBB_OK;
}

static ebb_status run_transpose(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *input = step->inputs[0];
    const ebb_operand *output = step->outputs[0];
    const ebb_attribute *perm = ebb_op_attribute(step->op, "perm");
    const ebb_walk straight = walk_of(output, input, output->dims);
    ebb_walk walk = straight;
    for (int32_t axis = 0; axis < walk.rank; axis++) {
        int64_t source = perm && perm->count > 0 ? ref_from_end(perm->ints[axis], walk.rank)
                                                 : walk.rank - 1 - axis;
        walk.axes[axis].from = straight.axes[source].from;
    }
    ref_copy(step, &walk, output, 0, input, 0);
    return EBB_OK;
}

static ebb_status run_concat(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *output = step->outputs[0];
    int32_t axis = ref_axis_attribute(step);
    int64_t position = 0;
    for (uint32_t i = 0; i < step->input_count; i++) {
        const ebb_operand *input = step->inputs[i];
        ebb_walk walk = walk_of(output, input, input->dims);
        if (i > 0 || input->data != output->data) {
            ref_copy(step, &walk, output, position * walk.axes[axis].to, input, 0);
        }
        position += input->dims[axis];
    }
    return EBB_OK;
}

static ebb_status run_split(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *input = step->inputs[0];
    const ebb_operand *sizes = ref_input(step, 1);
    int32_t axis = ref_axis_attribute(step);
    int64_t even_size = ref_divide_up(input->dims[axis], step->output_count);
    int64_t position = 0;
    for (uint32_t i = 0; i < step->output_count; i++) {
        const ebb_operand *output = step->outputs[i];
        if (output) {
            ebb_walk walk = walk_of(output, input, output->dims);
            ref_copy(step, &walk, output, 0, input, position * walk.axes[axis].from);
        }
        position += ref_length(sizes) ? ref_integer_at(sizes, i) : even_size;
    }
    return EBB_OK;
}

/* Leads the walk's source through the slice of input 0, and returns where that starts. */
static int64_t enter_slice(const ebb_step *step, ebb_walk *walk) {
    const ebb_operand *input = step->inputs[0];
    const ebb_operand *starts = step->inputs[1];
    const ebb_operand *axes = ref_input(step, 3);
    const ebb_operand *steps = ref_input(step, 4);
    int64_t offset = 0;
    for (int64_t i = 0; i < ref_length(starts); i++) {
        int32_t axis = (int32_t)(axes ? ref_from_end(ref_integer_at(axes, i), input->rank) : i);
        int64_t size = ebb_extent(input, axis);
        int64_t stride = steps ? ref_integer_at(steps, i) : 1;
        int64_t start = ref_from_end(ref_integer_at(starts, i), size);
        int64_t end = ref_from_end(ref_integer_at(step->inputs[2], i), size);
        start = ref_clamp(start, 0, stride > 0 ? size : size - 1);
        int64_t distance =
            stride > 0 ? ref_clamp(end, 0, size) - start : start - ref_clamp(end, -1, size - 1);
        /* The step is not negated, since it may be INT64_MIN. */
        walk->axes[axis].size = distance > 0 ? 1 + llabs((distance - 1) / stride) : 0;
        if (input->origin) {
            walk->axes[axis].size = step->outputs[0]->dims[axis];
            start += ebb_origin(step->outputs[0], axis) * stride - input->origin[axis];
        }
        offset += start * walk->axes[axis].from;
        /* A step that is never taken may be too large to multiply. */
        walk->axes[axis].from *= walk->axes[axis].size > 1 ? stride : 1;
    }
    return offset;
}

static ebb_status run_slice(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *input = step->inputs[0];
    const ebb_operand *output = step->outputs[0];
    ebb_walk walk = walk_of(output, input, output->dims);
    int64_t offset = enter_slice(step, &walk);
    ref_copy(step, &walk, output, 0, input, offset);
    return EBB_OK;
}

static ebb_status run_set_slice(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *output = step->outputs[0];
    const ebb_operand *value = step->inputs[5];
    if (output->data != step->inputs[0]->data) {
        ref_broadcast(step, output, step->inputs[0]);
    }
    ebb_walk walk = walk_of(output, output, output->dims);
    int64_t offset = enter_slice(step, &walk);
    int64_t value_offset = 0;
    int64_t value_strides[EBB_MAX_RANK];
    ebb_strides(value, value_strides);
    for (int32_t axis = 0; axis < walk.rank; axis++) {
        int32_t own = axis - (walk.rank - value->rank);
        ebb_walk_axis *along = &walk.axes[axis];
        along->to = along->from;
        along->from = own >= 0 && value->dims[own] > 1 ? value_strides[own] : 0;
        if (along->to < 0) { /* a destination only goes forwards */
            offset += (along->size - 1) * along->to;
            value_offset += (along->size - 1) * along->from;
            *along = (ebb_walk_axis){along->size, -along->to, -along->from};
        }
    }
    ref_copy(step, &walk, output, offset, value, value_offset);
    return EBB_OK;
}

const ebb_kernel ref_movement_kernels[] = {
    {.op = "Concat", .run = run_concat, .layouts = REF_ANY_LAYOUT, .in_place_inputs = REF_INPUT(0)},
    {.op = "ConstantOfShape", .run = run_constant_of_shape, .reads_origins = 1},
    {.op = "Expand", .run = run_broadcast, .in_place_inputs = REF_INPUT(0), .reads_origins = 1},
    {.op = "Slice", .run = run_slice, .reads_origins = 1},
    {.op = "Split", .run = run_split},
    {.op = "Transpose", .run = run_transpose},
    {.domain = "ebb", .op = "Reorder", .run = run_broadcast, .layouts = REF_ANY_LAYOUT},
    {.domain = "ebb", .op = "SetSlice", .run = run_set_slice, .in_place_inputs = REF_INPUT(0)},
    {0},
};
