#include "core/graph/ops/tiles.h"

#include "core/graph/ops/rules.h"

ebb_span ebb_broadcast_span(const ebb_tensor *input, int32_t rank, ebb_span output) {
    output.axis -= input ? rank - input->shape.rank : rank;
    return input && output.axis >= 0 && input->shape.dims[output.axis] != 1 ? output
                                                                            : EBB_WHOLE_SPAN;
}

ebb_cut ebb_tile_broadcast(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                           ebb_window *out_window) {
    (void)out_window;
    for (uint32_t i = 0; i < whole->input_count; i++) {
        out_inputs[i] = ebb_broadcast_span(whole->inputs[i], ebb_output_shape(whole)->rank, output);
    }
    return EBB_CUT;
}

static ebb_cut follow_if(bool can, ebb_span output, ebb_span *out_inputs) {
    out_inputs[0] = output;
    return can ? EBB_CUT : EBB_NO_CUT;
}

ebb_cut ebb_tile_batch(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                       ebb_window *out_window) {
    (void)whole;
    (void)out_window;
    return follow_if(output.axis == 0, output, out_inputs);
}

ebb_cut ebb_tile_beside_channels(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                                 ebb_window *out_window) {
    (void)whole;
    (void)out_window;
    return follow_if(output.axis != 1, output, out_inputs);
}

ebb_cut ebb_tile_beside_axis(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                             ebb_window *out_window) {
    (void)out_window;
    return follow_if(output.axis != ebb_checked_axis(whole), output, out_inputs);
}

static int64_t from_front(const ebb_inference *whole, int64_t axis) {
    return axis < 0 ? axis + ebb_input_shape(whole, 0)->rank : axis;
}

int32_t ebb_checked_axis(const ebb_inference *whole) {
    return (int32_t)from_front(whole, ebb_op_int(whole->op, "axis"));
}

int64_t ebb_place_of_axis(const ebb_inference *whole, const ebb_tensor *axes, int64_t count,
                          int32_t axis) {
    if (!axes) {
        return axis < count ? axis : -1;
    }
    int64_t place = ebb_shape_elements(&axes->shape) - 1;
    while (place >= 0 && from_front(whole, ebb_tensor_int_at(axes, place)) != axis) {
        place--;
    }
    return place;
}
