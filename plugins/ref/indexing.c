/* Gather, Tile and Pad: where each output comes from. */
#include "plugins/ref/indices.h"
#include "plugins/ref/remap.h"
#include "plugins/ref/values.h"

/* ---- Gather ---- */

typedef struct gather_rule {
    const ebb_operand *indices;
    int64_t size;
} gather_rule;

static int64_t gather_source(const void *argument, int32_t axis, int64_t index) {
    (void)axis;
    const gather_rule *rule = argument;
    return ref_from_end(ref_integer_at(rule->indices, index), rule->size);
}

static ebb_status run_gather(const ebb_step *step, ebb_error *error) {
    const ebb_operand *data = step->inputs[0];
    int32_t axis = ref_axis_attribute(step);
    gather_rule rule = {step->inputs[1], data->dims[axis]};
    int64_t count = ebb_operand_elements(rule.indices);
    ebb_status status =
        ref_check_indices(step, ref_span_of(rule.indices, 0, 1), count, axis, error);
    if (status != EBB_OK) {
        return status;
    }
    const ref_split all = ref_split_at(data, axis);
    const int64_t input_dims[] = {all.before, all.length, all.after};
    const int64_t output_dims[] = {all.before, count, all.after};
    ebb_operand input = ref_reshaped(data, 3, input_dims);
    ebb_operand output = ref_reshaped(step->outputs[0], 3, output_dims);
    ref_remap(step, &(ref_mapping){&output, &input, 1U << 1, gather_source, &rule, {0}});
    return EBB_OK;
}

/* ---- Tile ---- */

static int64_t tile_source(const void *input, int32_t axis, int64_t index) {
    return index % ((const ebb_operand *)input)->dims[axis];
}

static ebb_status run_tile(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *input = step->inputs[0];
    ref_mapping mapping = {step->outputs[0], input, 0, tile_source, input, {0}};
    for (int32_t axis = 0; axis < input->rank; axis++) {
        if (mapping.output->dims[axis] != input->dims[axis]) {
            mapping.mapped_axes |= 1U << axis;
        }
    }
    ref_remap(step, &mapping);
    return EBB_OK;
}

/* ---- Pad ---- */

enum { PAD_CONSTANT, PAD_EDGE, PAD_REFLECT, PAD_WRAP };
static const char *const pad_modes[] = {"constant", "edge", "reflect", "wrap", NULL};

/* Negative widths crop first, and what is kept is then padded. */
typedef struct pad_rule {
    int mode;
    struct padded_axis {
        int64_t added;   /* at the beginning */
        int64_t cropped; /* at the beginning */
        int64_t kept;
    } axes[EBB_MAX_RANK];
} pad_rule;

static int64_t pad_source(const void *argument, int32_t axis, int64_t index) {
    const pad_rule *rule = argument;
    const struct padded_axis *padded = &rule->axes[axis];
    int64_t last = padded->kept - 1;
    index -= padded->added;
    if (index < 0 || index > last) {
        if (rule->mode == PAD_CONSTANT || last < 0) {
            return REF_NO_SOURCE;
        }
        if (rule->mode == PAD_EDGE || last == 0) {
            index = ref_clamp(index, 0, last);
        } else if (rule->mode == PAD_WRAP) {
            index = ref_wrap(index, padded->kept);
        } else {
            index = ref_wrap(index, 2 * last);
            index = ref_min(index, 2 * last - index);
        }
    }
    return index + padded->cropped;
}

/* How much of `size` a width takes away. */
static int64_t cropped_by(int64_t width, int64_t size) {
    return -ref_clamp(width, -size, 0);
}

static ebb_status run_pad(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *input = step->inputs[0];
    const ebb_operand *pads = step->inputs[1];
    const ebb_operand *value = ref_input(step, 2);
    const ebb_operand *axes = ref_input(step, 3);
    pad_rule rule = {.mode = ref_choice(step, "mode", pad_modes)};
    ref_mapping mapping = {step->outputs[0], input, 0, pad_source, &rule, {0}};
    if (ref_length(value) > 0) {
        memcpy(&mapping.filler, value->data, ebb_dtype_bytes(value->dtype));
    }
    int64_t count = ref_length(pads) / 2;
    for (int64_t i = 0; i < count; i++) {
        int32_t axis = (int32_t)(axes ? ref_from_end(ref_integer_at(axes, i), input->rank) : i);
        int64_t size = ebb_extent(input, axis);
        int64_t before = ref_integer_at(pads, i);
        int64_t after = ref_integer_at(pads, count + i);
        int64_t cropped = cropped_by(before, size);
        rule.axes[axis] = (struct padded_axis){ref_max(before, 0), cropped,
                                               size - cropped - cropped_by(after, size)};
        if (before != 0 || after != 0) {
            mapping.mapped_axes |= 1U << axis;
        }
    }
    ref_remap(step, &mapping);
    return EBB_OK;
}

const ebb_kernel ref_indexing_kernels[] = {
    {.op = "Gather", .run = run_gather},
    {.op = "Pad", .run = run_pad, .layouts = REF_ANY_LAYOUT, .reads_origins = 1},
    {.op = "Tile", .run = run_tile},
    {0},
};
