#include "plugins/ref/window.h"

#include "plugins/common/walk.h"
#include "plugins/ref/parallel.h"

void ref_window_describe(const ebb_step *step, const ebb_operand *weights, ref_window *out_window) {
    const ebb_window *given = step->window;
    const ebb_operand *input = step->inputs[0];
    const ebb_operand *output = step->outputs[0];
    int64_t input_strides[EBB_MAX_RANK];
    int64_t output_strides[EBB_MAX_RANK];
    int64_t weight_strides[EBB_MAX_RANK] = {0};
    ebb_strides(input, input_strides);
    ebb_strides(output, output_strides);
    if (weights) {
        ebb_strides(weights, weight_strides);
    }
    *out_window = (ref_window){.input = input,
                               .output = output,
                               .input_pitches = {input_strides[0], input_strides[1]},
                               .output_pitches = {output_strides[0], output_strides[1]}};
    int32_t lacking = REF_AXES - given->rank;
    for (int32_t i = 0; i < lacking; i++) {
        out_window->axes[i] =
            (ref_window_axis){.inputs = 1, .outputs = 1, .taps = 1, .stride = 1, .dilation = 1};
    }
    for (int32_t i = 0; i < given->rank; i++) {
        out_window->axes[lacking + i] = (ref_window_axis){
            .inputs = input->dims[2 + i],
            .outputs = output->dims[2 + i],
            .taps = given->kernel[i],
            .start = -given->pads_begin[i],
            .stride = given->strides[i],
            .dilation = given->dilations[i],
            .pad_end = given->pads_end[i],
            .input_pitch = input_strides[2 + i],
            .output_pitch = output_strides[2 + i],
            .weight_pitch = weight_strides[2 + i],
        };
    }
}

ref_range ref_inside(int64_t first, int64_t step, int64_t size, ref_range within) {
    /* Most windows are far from the edges, and need no division. */
    int64_t begin = within.first;
    int64_t end = within.first + within.count;
    if (first + begin * step < 0) {
        begin = ebb_divide_up(-first, step);
    }
    if (first + (end - 1) * step >= size) {
        end = ebb_divide_up(size - first, step);
    }
    return (ref_range){begin, ebb_max(end - begin, 0)};
}

/* ---- Lanes ---- */

typedef struct visiting {
    ref_lanes_visitor *visit;
    const void *job;
    bool across_channels;
    ebb_walk outputs; /* the spatial axes from the last, with the channels before or after them */
} visiting;

static void visit_outputs(void *argument, int64_t begin, int64_t end) {
    const visiting *all = argument;
    int32_t last_axis_place = all->across_channels ? 1 : 0;
    ref_lanes lanes = {.across_channels = all->across_channels,
                       .output_stride = all->outputs.axes[0].to};
    ebb_cursor at;
    ebb_cursor_seek(&all->outputs, begin, &at);
    for (; begin < end; begin += lanes.count) {
        lanes.count = ebb_cursor_run(&all->outputs, &at, ebb_min(REF_BLOCK, end - begin));
        lanes.batch = at.index[REF_AXES + 1];
        lanes.channel = at.index[all->across_channels ? 0 : REF_AXES];
        for (int32_t axis = 0; axis < REF_AXES; axis++) {
            lanes.position[axis] = at.index[last_axis_place + REF_LAST_AXIS - axis];
        }
        lanes.output_offset = at.to;
        all->visit(all->job, &lanes);
        ebb_cursor_advance(&all->outputs, &at, lanes.count);
    }
}

void ref_window_visit_lanes(const ebb_step *step, const ref_window *window,
                            ref_lanes_visitor *visit, const void *job) {
    enum { MANY_LANES = 16, TYPICAL_TAPS = 8 };
    int64_t channels = window->output->dims[1];
    int64_t width = window->axes[REF_LAST_AXIS].outputs;
    bool both_long = channels >= MANY_LANES && width >= MANY_LANES;
    visiting all = {.visit = visit,
                    .job = job,
                    .across_channels =
                        both_long ? window->input_pitches[1] == 1 : channels > width};
    if (all.across_channels) {
        ebb_walk_add(&all.outputs, channels, window->output_pitches[1], 0);
    }
    for (int32_t axis = REF_LAST_AXIS; axis >= 0; axis--) {
        ebb_walk_add(&all.outputs, window->axes[axis].outputs, window->axes[axis].output_pitch, 0);
    }
    if (!all.across_channels) {
        ebb_walk_add(&all.outputs, channels, window->output_pitches[1], 0);
    }
    ebb_walk_add(&all.outputs, window->output->dims[0], window->output_pitches[0], 0);
    ref_parallel(step, ebb_walk_elements(&all.outputs), TYPICAL_TAPS, visit_outputs, &all);
}

/* ---- Taps ---- */

typedef struct tapping {
    const ref_window *window;
    const ref_lanes *lanes;
    ref_tap_visitor *visit;
    void *state;
} tapping;

/* Goes through the taps of one axis and those after it. `tap` has the offsets so far. */
static void visit_axis(const tapping *job, int32_t index, ref_tap tap) {
    const ref_window_axis *axis = &job->window->axes[index];
    bool has_lanes = index == REF_LAST_AXIS && !job->lanes->across_channels;
    int64_t first = axis->start + job->lanes->position[index] * axis->stride;
    int64_t spread = has_lanes ? (job->lanes->count - 1) * axis->stride : 0;
    ref_range taps = ref_inside(first + spread, axis->dilation, axis->inputs + spread,
                                (ref_range){0, axis->taps});

    for (int64_t k = taps.first; k < taps.first + taps.count; k++) {
        int64_t input = first + k * axis->dilation;
        ref_tap next = tap;
        if (has_lanes) {
            next.lanes = ref_inside(input, axis->stride, axis->inputs, tap.lanes);
            if (next.lanes.count == 0) {
                continue;
            }
            input += next.lanes.first * axis->stride;
            next.input_stride = ebb_min(axis->stride, axis->inputs) * axis->input_pitch;
        }
        next.input_offset += input * axis->input_pitch;
        next.weight_offset += k * axis->weight_pitch;
        if (index < REF_LAST_AXIS) {
            visit_axis(job, index + 1, next);
        } else {
            double values[REF_BLOCK];
            ref_load_reals(values,
                           ref_span_of(job->window->input, next.input_offset, next.input_stride),
                           next.lanes.count);
            next.values = values;
            job->visit(job->state, &next);
        }
    }
}

void ref_window_visit_taps(const ref_window *window, const ref_lanes *lanes, ref_tap_visitor *visit,
                           void *state) {
    ref_tap tap = {.lanes = {0, lanes->count},
                   .input_offset = lanes->batch * window->input_pitches[0] +
                                   lanes->channel * window->input_pitches[1],
                   .input_stride = window->input_pitches[1],
                   .weight_offset = window->weight_offset};
    visit_axis(&(tapping){window, lanes, visit, state}, 0, tap);
}
