/* The ops that move elements of any type by strides, and Pad. */
#include "plugins/cuda/ops/copy.h"

enum { TO, FROM };

/* The variant is the input that has the elements. */
static ebb_status run_broadcast(const ebb_step *step, ebb_error *error) {
    return cuda_broadcast(step, step->inputs[cuda_variant(step)], error);
}

static ebb_status run_transpose(const ebb_step *step, ebb_error *error) {
    const ebb_operand *output = step->outputs[0];
    const ebb_attribute *perm = ebb_op_attribute(step->op, "perm");
    int64_t strides[EBB_MAX_RANK];
    ebb_strides(step->inputs[0], strides);
    cuda_walk walk = cuda_walk_over(output->dims, output, output);
    for (int32_t axis = 0; axis < walk.rank; axis++) {
        const int64_t source = perm && perm->count ? perm->ints[axis] : -1 - axis;
        walk.axes[axis].strides[FROM] = strides[ebb_from_end(source, walk.rank)];
    }
    return cuda_copy(step, walk, output, 0, step->inputs[0], 0, error);
}

static ebb_status run_concat(const ebb_step *step, ebb_error *error) {
    const ebb_operand *output = step->outputs[0];
    const int32_t axis = ebb_axis_attribute(step);
    for (int64_t i = 0, position = 0; i < step->input_count;
         position += step->inputs[i++]->dims[axis]) {
        const ebb_operand *part = step->inputs[i];
        const cuda_walk walk = cuda_walk_over(part->dims, output, part);
        CUDA_TRY(
            cuda_copy(step, walk, output, position * walk.axes[axis].strides[TO], part, 0, error));
    }
    return EBB_OK;
}

static ebb_status run_split(const ebb_step *step, ebb_error *error) {
    const ebb_operand *input = step->inputs[0];
    const ebb_operand *sizes = ebb_input_of(step, 1);
    const int32_t axis = ebb_axis_attribute(step);
    int64_t position = 0;
    for (uint32_t i = 0; i < step->output_count; i++) {
        const ebb_operand *part = step->outputs[i];
        if (part) {
            const cuda_walk walk = cuda_walk_over(part->dims, part, input);
            CUDA_TRY(cuda_copy(step, walk, part, 0, input, position * walk.axes[axis].strides[FROM],
                               error));
        }
        position += ebb_length_of(sizes) ? cuda_integer_at(sizes, i)
                                         : ebb_divide_up(input->dims[axis], step->output_count);
    }
    return EBB_OK;
}

static ebb_status run_slice(const ebb_step *step, ebb_error *error) {
    enum { DATA, STARTS, ENDS, AXES, STEPS };
    const ebb_operand *const *inputs = step->inputs;
    const ebb_operand *output = step->outputs[0];
    cuda_walk walk = cuda_walk_over(output->dims, output, inputs[DATA]);
    int64_t offset = 0;
    for (int64_t i = 0; i < ebb_length_of(inputs[STARTS]); i++) {
        const int64_t axis =
            inputs[AXES] ? ebb_from_end(cuda_integer_at(inputs[AXES], i), walk.rank) : i;
        const int64_t size = inputs[DATA]->dims[axis];
        int64_t *stride = &walk.axes[axis].strides[FROM];
        offset += *stride *
                  ebb_clamp(ebb_from_end(cuda_integer_at(inputs[STARTS], i), size), 0, size - 1);
        *stride *= inputs[STEPS] && output->dims[axis] > 1 ? cuda_integer_at(inputs[STEPS], i) : 1;
    }
    return cuda_copy(step, walk, output, 0, inputs[DATA], offset, error);
}

/* The variant is true for DepthToSpace. Either way the walk is over the deep tensor's six axes. */
static ebb_status run_blocks(const ebb_step *step, ebb_error *error) {
    const bool spreads = cuda_variant(step);
    const ebb_operand *output = step->outputs[0];
    const ebb_operand *deep = spreads ? step->inputs[0] : output;
    const ebb_operand *wide = spreads ? output : step->inputs[0];
    const int64_t side = ebb_op_int(step->op, "blocksize");
    const bool channels_outside = strcmp(ebb_op_string(step->op, "mode"), "CRD") == 0;
    int64_t d[4];
    int64_t w[4];
    ebb_strides(deep, d);
    ebb_strides(wide, w);
    const int64_t place = channels_outside ? d[1] : wide->dims[1] * d[1]; /* in a block */
    cuda_walk walk = {
        .rank = 6,
        .axes = {{deep->dims[0], {d[0], w[0]}},
                 {wide->dims[1], {channels_outside ? side * side * d[1] : d[1], w[1]}},
                 {deep->dims[2], {d[2], side * w[2]}},
                 {deep->dims[3], {d[3], side * w[3]}},
                 {side, {side * place, w[2]}},
                 {side, {place, w[3]}}}};
    for (int32_t i = 0; spreads && i < walk.rank; i++) {
        const cuda_walk_axis axis = walk.axes[i];
        walk.axes[i] = (cuda_walk_axis){axis.size, {axis.strides[FROM], axis.strides[TO]}};
    }
    return cuda_copy(step, walk, output, 0, step->inputs[0], 0, error);
}

/* ---- Pad, and Tile, which is padding that wraps ---- */

/* With nothing added or cropped yet. `out_axes` is by logical axis. */
static void describe_padding(const ebb_step *step, cuda_pad_arguments *job,
                             cuda_padded_axis **out_axes) {
    const ebb_operand *input = step->inputs[0];
    const ebb_operand *output = step->outputs[0];
    int64_t strides[EBB_MAX_RANK];
    ebb_strides(input, strides);
    *job = (cuda_pad_arguments){.to = cuda_data(output),
                                .from = cuda_data(input),
                                .count = ebb_length_of(output),
                                .element_bytes = (int32_t)ebb_dtype_bytes(output->dtype),
                                .mode = CUDA_PAD_WRAP,
                                .rank = output->rank};
    for (int32_t i = 0; i < job->rank; i++) {
        const int32_t axis = ebb_stored_axis(output, job->rank - 1 - i);
        job->axes[i] =
            (cuda_padded_axis){output->dims[axis], 0, 0, input->dims[axis], strides[axis]};
        out_axes[axis] = &job->axes[i];
    }
}

static ebb_status run_tile(const ebb_step *step, ebb_error *error) {
    cuda_pad_arguments job;
    cuda_padded_axis *axes[EBB_MAX_RANK];
    describe_padding(step, &job, axes);
    return CUDA_LAUNCH(step, pad, &job, job.count, 1, error);
}

static ebb_status run_pad(const ebb_step *step, ebb_error *error) {
    static const char *const modes[] = {[CUDA_PAD_CONSTANT] = "constant",
                                        [CUDA_PAD_EDGE] = "edge",
                                        [CUDA_PAD_REFLECT] = "reflect",
                                        [CUDA_PAD_WRAP] = "wrap",
                                        NULL};
    const ebb_operand *pads = step->inputs[1];
    const ebb_operand *listed = ebb_input_of(step, 3);
    cuda_pad_arguments job;
    cuda_padded_axis *axes[EBB_MAX_RANK];
    describe_padding(step, &job, axes);
    job.mode = cuda_choice(step, "mode", modes);
    job.filler = ebb_length_of(ebb_input_of(step, 2)) ? cuda_data(step->inputs[2]) : 0;
    const int64_t count = ebb_length_of(pads) / 2;
    for (int64_t i = 0; i < count; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): the core checks the axes
        cuda_padded_axis *axis =
            axes[listed ? ebb_from_end(cuda_integer_at(listed, i), job.rank) : i];
        const int64_t before = cuda_integer_at(pads, i);
        axis->added = ebb_max(before, 0);
        axis->cropped = -ebb_clamp(before, -axis->kept, 0);
        axis->kept += ebb_clamp(cuda_integer_at(pads, count + i), -axis->kept, 0) - axis->cropped;
        axis->kept = ebb_max(axis->kept, 0);
    }
    return CUDA_LAUNCH(step, pad, &job, job.count, 1, error);
}

#define MOVES(name, function) .op = (name), .run = (function), .narrowing = EBB_NARROW_TO_FOLLOW

const cuda_op cuda_movement_ops[] = {
    {{MOVES("Concat", run_concat), .layouts = EBB_ANY_LAYOUT}, 0},
    {{.op = "ConstantOfShape", .run = run_broadcast, .reads_origins = 1}, 1},
    {{MOVES("DepthToSpace", run_blocks), .layouts = EBB_ANY_LAYOUT}, true},
    {{MOVES("Expand", run_broadcast), .in_place_inputs = EBB_INPUT(0), .reads_origins = 1}, 0},
    {{MOVES("Pad", run_pad), .layouts = EBB_ANY_LAYOUT}, 0},
    {{MOVES("Slice", run_slice)}, 0},
    {{MOVES("SpaceToDepth", run_blocks), .layouts = EBB_ANY_LAYOUT}, false},
    {{MOVES("Split", run_split)}, 0},
    {{MOVES("Tile", run_tile)}, 0},
    {{MOVES("Transpose", run_transpose)}, 0},
    {{.domain = "ebb", .op = "Reorder", .run = run_broadcast, .layouts = EBB_ANY_LAYOUT}, 0},
    {{0}, 0},
};
