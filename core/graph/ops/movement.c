/* Ops that rearrange, join, part or repeat whole tensors. */
#include <inttypes.h>

#include "core/graph/ops/families.h"
#include "core/graph/ops/rules.h"
#include "core/graph/ops/tiles.h"

static ebb_status infer_transpose(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *input = ebb_input_shape(inference, 0);
    ebb_list perm;
    EBB_TRY(ebb_read_attribute_list(inference, "perm", &perm, error));
    if (perm.given) {
        EBB_TRY(ebb_require_count(&perm, input->rank, error));
        EBB_TRY(ebb_require_range(&perm, 0, input->rank - 1, error));
        EBB_TRY(ebb_resolve_axes(&perm, input->rank, error));
    }
    ebb_shape *output = ebb_output_shape(inference);
    output->rank = input->rank;
    for (int32_t axis = 0; axis < input->rank; axis++) {
        output->dims[axis] = input->dims[perm.given ? perm.values[axis] : input->rank - 1 - axis];
    }
    return EBB_OK;
}

static ebb_status infer_concat(const ebb_inference *inference, ebb_error *error) {
    ebb_shape *output = ebb_output_shape(inference);
    *output = *ebb_input_shape(inference, 0);
    int32_t axis = 0;
    EBB_TRY(ebb_read_axis(inference, output->rank, &axis, error));
    /* The joined size is symbol * repeats + known, unless two symbols differ. */
    int64_t symbol = 0;
    int64_t repeats = 0;
    int64_t known = 0;
    for (uint32_t i = 0; i < inference->input_count; i++) {
        if (!inference->inputs[i]) {
            return EBB_REFUSE(error, "input %u is missing", i);
        }
        output->dims[axis] = EBB_UNKNOWN;
        EBB_TRY(ebb_require_shape(inference, i, "each input", output, error));
        const int64_t dim = output->dims[axis];
        if (dim >= 0) {
            EBB_TRY(ebb_map_dim(inference, dim, 1, known, 1, &known, error));
        } else {
            symbol = repeats == 0 || symbol == dim ? dim : EBB_UNKNOWN;
            repeats++;
        }
    }
    return ebb_map_dim(inference, symbol, repeats, known, 1, &output->dims[axis], error);
}

static void set_part(const ebb_inference *inference, uint32_t index, int32_t axis, int64_t size) {
    ebb_tensor *part = inference->outputs[index];
    if (part) {
        part->shape = *ebb_input_shape(inference, 0);
        part->shape.dims[axis] = size;
    }
}

static ebb_status split_by_sizes(const ebb_inference *inference, int32_t axis, ebb_error *error) {
    const int64_t whole = ebb_input_shape(inference, 0)->dims[axis];
    const ebb_tensor *sizes = inference->inputs[1];
    EBB_TRY(ebb_require_vector(inference, 1, "split", inference->output_count, error));
    int64_t total = 0;
    for (uint32_t i = 0; i < inference->output_count; i++) {
        const int64_t size = sizes->data ? ebb_tensor_int_at(sizes, i) : EBB_UNKNOWN;
        if (sizes->data && (size < 0 || size > EBB_MAX_DIM - total)) {
            return EBB_REFUSE(error, "part %u cannot have the size %" PRId64, i, size);
        }
        total += size;
        set_part(inference, i, axis, size);
    }
    if (sizes->data && whole >= 0 && total != whole) {
        return EBB_REFUSE(error, "the parts add up to %" PRId64 ", but axis %d has size %" PRId64,
                          total, axis, whole);
    }
    return EBB_OK;
}

/* Parts are rounded up, and the last takes what is left. */
static ebb_status split_evenly(const ebb_inference *inference, int32_t axis, ebb_error *error) {
    const int64_t whole = ebb_input_shape(inference, 0)->dims[axis];
    const uint32_t count = inference->output_count;
    int64_t size = 0;
    int64_t last = EBB_UNKNOWN;
    EBB_TRY(ebb_map_dim(inference, whole, 1, count - 1, count, &size, error));
    if (count <= 2) {
        EBB_TRY(ebb_map_dim(inference, whole, 1, 0, count, &last, error));
    } else if (whole >= 0) {
        last = whole - size * (count - 1);
        if (last < 0) {
            return EBB_REFUSE(error, "an axis of size %" PRId64 " cannot be split into %u parts",
                              whole, count);
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        set_part(inference, i, axis, i + 1 < count ? size : last);
    }
    return EBB_OK;
}

static ebb_status infer_split(const ebb_inference *inference, ebb_error *error) {
    int32_t axis = 0;
    EBB_TRY(ebb_read_axis(inference, ebb_input_shape(inference, 0)->rank, &axis, error));
    const ebb_attribute *count = ebb_op_attribute(inference->op, "num_outputs");
    if (count && inference->inputs[1]) {
        return EBB_REFUSE(error, "only one of split and num_outputs may be given");
    }
    if (count && count->ints[0] != inference->output_count) {
        return EBB_REFUSE(error, "num_outputs is %" PRId64 ", but the node has %u outputs",
                          count->ints[0], inference->output_count);
    }
    return inference->inputs[1] ? split_by_sizes(inference, axis, error)
                                : split_evenly(inference, axis, error);
}

static ebb_status infer_expand(const ebb_inference *inference, ebb_error *error) {
    ebb_shape wanted;
    EBB_TRY(ebb_read_input_shape(inference, 1, &wanted, error));
    if (wanted.rank < 0) {
        return EBB_OK;
    }
    *ebb_output_shape(inference) = *ebb_input_shape(inference, 0);
    return ebb_broadcast(ebb_output_shape(inference), &wanted, error);
}

static ebb_status infer_tile(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *input = ebb_input_shape(inference, 0);
    ebb_shape *output = ebb_output_shape(inference);
    ebb_list repeats;
    EBB_TRY(ebb_read_input_list(inference, 1, "repeats", &repeats, error));
    EBB_TRY(ebb_require_count(&repeats, input->rank, error));
    EBB_TRY(ebb_require_range(&repeats, 0, EBB_MAX_DIM, error));
    EBB_TRY(ebb_set_rank(output, input->rank, error));
    for (int32_t axis = 0; repeats.known && axis < input->rank; axis++) {
        EBB_TRY(ebb_map_dim(inference, input->dims[axis], repeats.values[axis], 0, 1,
                            &output->dims[axis], error));
    }
    return EBB_OK;
}

/* Negative widths crop, before the others pad. Sets `emptied` if they leave nothing. */
static ebb_status pad_dim(const ebb_inference *inference, int64_t before, int64_t after,
                          int64_t *dim, bool *emptied, ebb_error *error) {
    const int64_t cropped = -ebb_min(before, 0) - ebb_min(after, 0);
    if (*dim >= 0 && cropped > *dim) {
        return EBB_REFUSE(error,
                          "pads of %" PRId64 " and %" PRId64 " crop more than the %" PRId64
                          " that the axis has",
                          before, after, *dim);
    }
    *emptied = *emptied || cropped == *dim;
    return ebb_map_dim(inference, *dim, 1, before + after, 1, dim, error);
}

static ebb_status infer_pad(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *input = ebb_input_shape(inference, 0);
    ebb_list pads;
    ebb_list axes;
    EBB_TRY(ebb_read_input_list(inference, 1, "pads", &pads, error));
    EBB_TRY(ebb_require_single(inference, 2, "constant_value", error));
    EBB_TRY(ebb_read_input_list(inference, 3, "axes", &axes, error));
    ebb_default_axes(&axes, input->rank);
    EBB_TRY(ebb_resolve_axes(&axes, input->rank, error));
    EBB_TRY(ebb_require_count(&pads, 2 * axes.count, error));
    EBB_TRY(ebb_require_range(&pads, -EBB_MAX_DIM, EBB_MAX_DIM, error));

    ebb_shape *output = ebb_output_shape(inference);
    *output = *input;
    if (!pads.known || !axes.known) {
        ebb_forget_axes(output, &axes);
        return EBB_OK;
    }
    bool emptied = false;
    for (int32_t i = 0; i < axes.count; i++) {
        EBB_TRY(pad_dim(inference, pads.values[i], pads.values[axes.count + i],
                        &output->dims[axes.values[i]], &emptied, error));
    }
    const char *mode = ebb_op_string(inference->op, "mode");
    if (emptied && strcmp(mode, "constant") != 0 && ebb_shape_elements(output) > 0) {
        return EBB_REFUSE(error, "mode '%s' has no element to copy with shape %s and pads %s", mode,
                          ebb_shape_text(input).text, ebb_list_text(&pads).text);
    }
    return EBB_OK;
}

static ebb_cut tile_transpose(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                              ebb_window *out_window) {
    (void)out_window;
    const ebb_attribute *perm = ebb_op_attribute(whole->op, "perm");
    out_inputs[0] = output;
    out_inputs[0].axis =
        perm ? (int32_t)perm->ints[output.axis] : ebb_output_shape(whole)->rank - 1 - output.axis;
    return EBB_CUT;
}

static ebb_cut tile_concat(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                           ebb_window *out_window) {
    (void)out_window;
    const bool is_joined = output.axis == ebb_checked_axis(whole);
    int64_t offset = 0;
    for (uint32_t i = 0; i < whole->input_count; i++) {
        const int64_t size = ebb_input_shape(whole, i)->dims[output.axis];
        out_inputs[i] = (ebb_span){output.axis, ebb_clamp(output.begin - offset, 0, size),
                                   ebb_clamp(output.end - offset, 0, size)};
        offset += is_joined ? size : 0;
    }
    return EBB_CUT;
}

static ebb_cut tile_expand(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                           ebb_window *out_window) {
    (void)out_window;
    out_inputs[0] = ebb_broadcast_span(whole->inputs[0], ebb_output_shape(whole)->rank, output);
    return EBB_CUT_BY_ORIGIN;
}

/* What the end reflects is part of every span from there on, so that none begins before the last.
 */
static ebb_cut tile_pad(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                        ebb_window *out_window) {
    (void)out_window;
    const ebb_tensor *pads = whole->inputs[1];
    const int64_t count = ebb_shape_elements(&pads->shape) / 2;
    const int64_t place = ebb_place_of_axis(whole, whole->inputs[3], count, output.axis);
    const int64_t before = place < 0 ? 0 : ebb_tensor_int_at(pads, place);
    const int64_t after = place < 0 ? 0 : ebb_tensor_int_at(pads, count + place);
    out_inputs[0] = output;
    if (before == 0 && after == 0) {
        return EBB_CUT;
    }
    const char *mode = ebb_op_string(whole->op, "mode");
    const int64_t first = ebb_max(-before, 0);
    const int64_t end = ebb_input_shape(whole, 0)->dims[output.axis] + ebb_min(after, 0);
    const bool reflects = strcmp(mode, "reflect") == 0;
    const int64_t begin =
        ebb_min(output.begin - before, end - 1 - (reflects ? ebb_max(after, 0) : 0));
    const int64_t mirrored = reflects && output.begin < before ? first + before + 1 : 0;
    out_inputs[0].begin = ebb_max(begin, first);
    out_inputs[0].end = ebb_min(ebb_max(ebb_max(output.end - before, mirrored), first + 1), end);
    return strcmp(mode, "wrap") == 0 ? EBB_NO_CUT : EBB_CUT_BY_ORIGIN;
}

const ebb_schema ebb_movement_schemas[] = {
    {EBB_OP("Transpose", "T", 1, "T", infer_transpose), .tile = tile_transpose,
     .attributes = EBB_ATTRIBUTES(EBB_MAY_HAVE("perm", INTS))},
    {EBB_OP("Concat", "T", 1, "T", infer_concat), .tile = tile_concat,
     .flags = EBB_SCHEMA_VARIADIC_INPUTS, .layout_inputs = EBB_ALL_INPUTS,
     .attributes = EBB_ATTRIBUTES(EBB_MUST_HAVE("axis", INT))},
    {EBB_OP("Split", "Tl", 1, "T", infer_split), .tile = ebb_tile_beside_axis,
     .flags = EBB_SCHEMA_VARIADIC_OUTPUTS, .host_inputs = EBB_INPUT(1),
     .attributes = EBB_ATTRIBUTES(EBB_INT("axis", 0), EBB_MAY_HAVE("num_outputs", INT))},
    {EBB_OP("Expand", "Tl", 2, "T", infer_expand), .tile = tile_expand,
     .host_inputs = EBB_INPUT(1)},
    {EBB_OP("Tile", "Tl", 2, "T", infer_tile), .host_inputs = EBB_INPUT(1)},
    {EBB_OP("Pad", "TlTI", 2, "T", infer_pad), .tile = tile_pad,
     .host_inputs = EBB_INPUT(1) | EBB_INPUT(3), .layout_inputs = EBB_INPUT(0),
     .attributes = EBB_ATTRIBUTES(EBB_CHOICE("mode", "constant", "reflect", "edge", "wrap"))},
    {0},
};
