#include "plugins/simd/window.h"

bool simd_window_is_modest(const ebb_step *step) {
    enum { MOST = 1 << 16 };
    static const char *const names[] = {"strides", "dilations", "kernel_shape", "pads"};
    bool modest = true;
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        const ebb_attribute *values = ebb_op_attribute(step->op, names[i]);
        for (int64_t axis = 0; values && axis < values->count; axis++) {
            modest = modest && values->ints[axis] >= 0 && values->ints[axis] <= MOST;
        }
    }
    return modest;
}

simd_window simd_window_of(const ebb_step *step) {
    const ebb_operand *input = step->inputs[0];
    const ebb_window *given = step->window;
    simd_window window = {
        .input = input->data, .images = input->dims[0], .channels = input->dims[1]};
    ptrdiff_t pitch = window.channels;
    int place = SIMD_X;
    for (int32_t i = given->rank - 1; i >= 0; i--) {
        const simd_axis axis = {input->dims[2 + i],  step->outputs[0]->dims[2 + i],
                                given->kernel[i],    given->strides[i],
                                given->dilations[i], given->pads_begin[i],
                                given->pads_end[i],  pitch};
        if (axis.inputs != 1 || axis.outputs != 1 || axis.taps != 1 || axis.pad != 0) {
            window.axes[place--] = axis;
            pitch *= axis.inputs;
        }
    }
    for (; place >= 0; place--) {
        window.axes[place] = (simd_axis){1, 1, 1, 1, 1, 0, 0, pitch};
    }
    window.image_pitch = pitch;
    return window;
}

void simd_copy_pixels(const simd_window *window, const float *line, int64_t start, int64_t step,
                      int64_t count, float *to) {
    const int64_t channels = window->channels;
    const size_t pixel_bytes = channels * sizeof *to;
    const simd_range inside =
        line ? simd_inside(start, step, count, window->axes[SIMD_X].inputs) : (simd_range){0};
    const int64_t end = inside.first + inside.count;
    const int64_t together = step == 1 ? inside.count : 1;
    memset(to, 0, inside.first * pixel_bytes);
    for (int64_t i = inside.first; i < end; i += together) {
        memcpy(to + i * channels, line + (start + i * step) * channels, together * pixel_bytes);
    }
    memset(to + end * channels, 0, (count - end) * pixel_bytes);
}

const float *simd_input_line(const simd_window *window, int64_t image, int64_t z, int64_t y) {
    const simd_axis *axes = window->axes;
    return z < 0 || z >= axes[SIMD_Z].inputs || y < 0 || y >= axes[SIMD_Y].inputs
               ? NULL
               : window->input + image * window->image_pitch + z * axes[SIMD_Z].pitch +
                     y * axes[SIMD_Y].pitch;
}

simd_ahead simd_input_lines(const simd_window *window, int64_t image, int64_t z, simd_range lines) {
    const simd_axis *y = &window->axes[SIMD_Y];
    const simd_range inside = simd_inside(lines.first, 1, lines.count, y->inputs);
    const float *first = simd_input_line(window, image, z, lines.first + inside.first);
    return (simd_ahead){first, first ? inside.count * y->pitch : 0};
}
