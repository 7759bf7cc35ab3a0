/* Ops that pick elements by position. */
#include "core/graph/ops/families.h"
#include "core/graph/ops/rules.h"
#include "core/graph/ops/tiles.h"

enum { DATA, STARTS, ENDS, AXES, STEPS, UPDATES };

static int64_t slice_length(int64_t dim, int64_t start, int64_t end, int64_t step) {
    start += start < 0 ? dim : 0;
    end += end < 0 ? dim : 0;
    if (step > 0) {
        const int64_t distance = ebb_clamp(end, 0, dim) - ebb_clamp(start, 0, dim);
        return distance > 0 ? 1 + (distance - 1) / step : 0;
    }
    /* The step is not negated, since it may be INT64_MIN. */
    const int64_t distance = ebb_clamp(start, 0, dim - 1) - ebb_clamp(end, -1, dim - 1);
    return distance > 0 ? 1 - (distance - 1) / step : 0;
}

static ebb_status slice_dim(const ebb_inference *inference, int64_t start, int64_t end,
                            int64_t step, int64_t *dim, ebb_error *error) {
    if (*dim >= 0) {
        *dim = slice_length(*dim, start, end, step);
        return EBB_OK;
    }
    const bool forwards = step > 0 && start == 0 && end >= EBB_MAX_DIM;
    const bool backwards = step < 0 && start == -1 && end < -EBB_MAX_DIM;
    if (!forwards && !backwards) {
        *dim = EBB_UNKNOWN;
        return EBB_OK;
    }
    const int64_t stride = forwards ? ebb_min(step, EBB_MAX_DIM) : -ebb_max(step, -EBB_MAX_DIM);
    return ebb_map_dim(inference, *dim, 1, stride - 1, stride, dim, error);
}

static ebb_status infer_slice(const ebb_inference *inference, ebb_error *error) {
    static const char *const names[] = {"data", "starts", "ends", "axes", "steps"};
    ebb_list lists[EBB_COUNT_OF(names)];
    int32_t count = EBB_UNKNOWN;
    bool known = true;
    for (uint32_t i = STARTS; i <= STEPS; i++) {
        EBB_TRY(ebb_read_input_list(inference, i, names[i], &lists[i], error));
        if (lists[i].given) {
            EBB_TRY(ebb_require_count(&lists[i], count, error));
            count = count < 0 ? lists[i].count : count;
        }
        known = known && lists[i].known;
    }
    ebb_shape *output = ebb_output_shape(inference);
    *output = *ebb_input_shape(inference, DATA);
    ebb_default_axes(&lists[AXES], count);
    EBB_TRY(ebb_resolve_axes(&lists[AXES], output->rank, error));
    if (ebb_list_has(&lists[STEPS], 0)) {
        return EBB_REFUSE(error, "steps is %s, but no step may be 0",
                          ebb_list_text(&lists[STEPS]).text);
    }
    if (!known) {
        ebb_forget_axes(output, &lists[AXES]);
        return EBB_OK;
    }
    for (int32_t i = 0; i < count; i++) {
        const int64_t step = lists[STEPS].given ? lists[STEPS].values[i] : 1;
        EBB_TRY(slice_dim(inference, lists[STARTS].values[i], lists[ENDS].values[i], step,
                          &output->dims[lists[AXES].values[i]], error));
    }
    return EBB_OK;
}

static ebb_status infer_set_slice(const ebb_inference *inference, ebb_error *error) {
    EBB_TRY(infer_slice(inference, error));
    EBB_TRY(ebb_require_broadcast_to(inference, UPDATES, "the value", ebb_output_shape(inference),
                                     error));
    return ebb_infer_same_shape(inference, error);
}

static ebb_status infer_gather(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *data = ebb_input_shape(inference, 0);
    const ebb_shape *indices = ebb_input_shape(inference, 1);
    ebb_shape *output = ebb_output_shape(inference);
    int32_t axis = 0;
    EBB_TRY(ebb_read_axis(inference, data->rank, &axis, error));
    EBB_TRY(ebb_set_rank(output, data->rank - 1 + indices->rank, error));
    for (int32_t i = 0; i < output->rank; i++) {
        if (i < axis) {
            output->dims[i] = data->dims[i];
        } else if (i < axis + indices->rank) {
            output->dims[i] = indices->dims[i - axis];
        } else {
            output->dims[i] = data->dims[i - indices->rank + 1];
        }
    }
    return EBB_OK;
}

static ebb_cut tile_slice(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                          ebb_window *out_window) {
    (void)out_window;
    const ebb_tensor *starts = whole->inputs[STARTS];
    const int64_t place = ebb_place_of_axis(whole, whole->inputs[AXES],
                                            ebb_shape_elements(&starts->shape), output.axis);
    out_inputs[DATA] = output;
    if (place < 0) {
        return EBB_CUT;
    }
    const int64_t step = whole->inputs[STEPS] ? ebb_tensor_int_at(whole->inputs[STEPS], place) : 1;
    if (step < 0) {
        return EBB_NO_CUT;
    }
    const int64_t size = ebb_input_shape(whole, DATA)->dims[output.axis];
    const int64_t given = ebb_tensor_int_at(starts, place);
    const int64_t start = ebb_max(given < 0 ? given + size : given, 0);
    out_inputs[DATA].begin = start + output.begin * step;
    out_inputs[DATA].end = start + (output.end - 1) * step + 1;
    return ebb_output_shape(whole)->dims[output.axis] == size ? EBB_CUT : EBB_CUT_BY_ORIGIN;
}

static ebb_cut tile_gather(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                           ebb_window *out_window) {
    (void)out_window;
    const int32_t first = ebb_checked_axis(whole);
    const int32_t count = ebb_input_shape(whole, 1)->rank;
    const bool is_of_indices = output.axis >= first && output.axis < first + count;
    output.axis -= is_of_indices ? first : output.axis < first ? 0 : count - 1;
    out_inputs[is_of_indices] = output;
    return EBB_CUT;
}

#define BOUNDS (EBB_INPUT(STARTS) | EBB_INPUT(ENDS) | EBB_INPUT(AXES) | EBB_INPUT(STEPS))

const ebb_schema ebb_indexing_schemas[] = {
    {EBB_OP("Slice", "TIIII", 3, "T", infer_slice), .tile = tile_slice, .host_inputs = BOUNDS},
    {EBB_OP("SetSlice", "TIIIIT", 6, "T", infer_set_slice), .domain = EBB_DOMAIN,
     .host_inputs = BOUNDS},
    {EBB_OP("Gather", "TI", 2, "T", infer_gather), .tile = tile_gather,
     .attributes = EBB_ATTRIBUTES(EBB_INT("axis", 0))},
    {0},
};
