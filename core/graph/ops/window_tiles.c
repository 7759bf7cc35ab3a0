/* What a piece of a convolution's or pooling's output needs of its inputs. */
#include "core/graph/ops/epilogue.h"
#include "core/graph/ops/rules.h"
#include "core/graph/ops/window.h"

/* Turns `span` from the output's into that of an input of `size`, and sets the tile's padding. */
typedef void (*span_rule)(ebb_window *window, int32_t index, int64_t size, ebb_span *span);

static void slide_span(ebb_window *window, int32_t index, int64_t size, ebb_span *span) {
    const int64_t stride = window->strides[index];
    const int64_t first = span->begin * stride - window->pads_begin[index];
    const int64_t last_start = (span->end - 1) * stride - window->pads_begin[index];
    /* Taps past the whole op's padding must not become padding, which an average may count. */
    const int64_t end =
        ebb_min(last_start + ebb_window_reach(window, index), size + window->pads_end[index]);
    span->begin = ebb_clamp(first, 0, size);
    span->end = ebb_clamp(end, 0, size);
    window->pads_begin[index] = ebb_clamp(0, first, end) - first;
    window->pads_end[index] = end - ebb_clamp(size, first, end);
}

static void spread_span(ebb_window *window, int32_t index, int64_t size, ebb_span *span) {
    const int64_t stride = window->strides[index];
    const int64_t reach = ebb_window_reach(window, index);
    /* The tile's bounds in the result before it is cropped. */
    const int64_t first = span->begin + window->pads_begin[index];
    const int64_t end = span->end + window->pads_begin[index];
    span->begin = ebb_clamp(ebb_floor_divide(first - reach, stride) + 1, 0, size);
    span->end = ebb_clamp(ebb_floor_divide(end - 1, stride) + 1, span->begin, size);
    window->pads_begin[index] = first - span->begin * stride;
    window->pads_end[index] = (span->end - 1) * stride + reach - end;
}

static ebb_cut tile(const ebb_inference *whole, ebb_span output, span_rule rule,
                    ebb_span *out_inputs, ebb_window *out_window) {
    const ebb_shape *shape = ebb_output_shape(whole);
    if (output.axis == EBB_CHANNEL_AXIS || output.axis >= shape->rank) {
        return EBB_NO_CUT;
    }
    if (output.axis >= 0 &&
        (output.begin < 0 || output.begin >= output.end || output.end > shape->dims[output.axis])) {
        return EBB_NO_CUT;
    }
    for (uint32_t i = 0; i < whole->input_count; i++) {
        const bool follows = whole->inputs[i] && (i == 0 || i == EBB_RESIDUAL_INPUT);
        out_inputs[i] = follows ? output : EBB_WHOLE_SPAN;
    }
    *out_window = *whole->window;
    if (output.axis >= EBB_FIRST_SPATIAL_AXIS) {
        rule(out_window, output.axis - EBB_FIRST_SPATIAL_AXIS,
             ebb_input_shape(whole, 0)->dims[output.axis], &out_inputs[0]);
    }
    return EBB_CUT;
}

ebb_cut ebb_tile_window(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                        ebb_window *out_window) {
    return tile(whole, output, slide_span, out_inputs, out_window);
}

ebb_cut ebb_tile_transposed_window(const ebb_inference *whole, ebb_span output,
                                   ebb_span *out_inputs, ebb_window *out_window) {
    return tile(whole, output, spread_span, out_inputs, out_window);
}
