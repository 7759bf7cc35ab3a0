#include "core/graph/ops/window.h"

#include <inttypes.h>

#include "core/graph/ops/rules.h"

/* For kernel sizes, strides, dilations and pads, so that kernels can multiply any two of them. */
#define MAX_SETTING INT32_MAX

/* Resolves the padding of spatial axis `index`, and turns `dim` from the input's to the output's.
 */
typedef ebb_status (*axis_rule)(const ebb_inference *inference, ebb_window *window, int32_t index,
                                int64_t *dim, ebb_error *error);

ebb_status ebb_require_spatial_input(const ebb_inference *inference, ebb_error *error) {
    return ebb_require_rank(ebb_input_shape(inference, 0), "the input", EBB_FIRST_SPATIAL_AXIS + 1,
                            EBB_FIRST_SPATIAL_AXIS + EBB_MAX_SPATIAL_RANK, error);
}

/* An attribute of `count` values from `least` up, which is also their default. */
static ebb_status read_settings(const ebb_inference *inference, const char *name, int32_t count,
                                int64_t least, ebb_list *out_list, ebb_error *error) {
    EBB_TRY(ebb_read_attribute_list(inference, name, out_list, error));
    if (out_list->given) {
        EBB_TRY(ebb_require_count(out_list, count, error));
        return ebb_require_range(out_list, least, MAX_SETTING, error);
    }
    for (int32_t i = 0; i < count; i++) {
        out_list->values[i] = least;
    }
    return EBB_OK;
}

static bool auto_pad_is(const ebb_inference *inference, const char *value) {
    return strcmp(ebb_op_string(inference->op, "auto_pad"), value) == 0;
}

static bool pads_to_same(const ebb_inference *inference) {
    return auto_pad_is(inference, "SAME_UPPER") || auto_pad_is(inference, "SAME_LOWER");
}

/* The kernel size comes from the weights, if there are any, and from kernel_shape. */
static ebb_status read_kernel(const ebb_inference *inference, const int64_t *from_weights,
                              ebb_window *window, ebb_error *error) {
    ebb_list stated;
    EBB_TRY(read_settings(inference, "kernel_shape", window->rank, 1, &stated, error));
    for (int32_t i = 0; i < window->rank; i++) {
        int64_t *size = &window->kernel[i];
        *size = from_weights ? from_weights[i] : EBB_UNKNOWN;
        if (stated.given && !ebb_merge_dim(size, stated.values[i])) {
            return EBB_REFUSE(error, "kernel_shape is %s, but the weights have shape %s",
                              ebb_list_text(&stated).text,
                              ebb_shape_text(ebb_input_shape(inference, 1)).text);
        }
        if (*size == 0 || *size > MAX_SETTING) {
            return EBB_REFUSE(error, "the kernel's size must be from 1 to %d, not %" PRId64,
                              MAX_SETTING, *size);
        }
    }
    int64_t taps = 0;
    if (ebb_multiply_dims(inference, window->kernel, window->rank, 1, &taps, error) != EBB_OK) {
        return EBB_REFUSE(error, "the kernel has more than %" PRId64 " taps", EBB_MAX_DIM);
    }
    return EBB_OK;
}

static ebb_status read_window(const ebb_inference *inference, const int64_t *kernel,
                              ebb_window *window, ebb_error *error) {
    ebb_list strides;
    ebb_list dilations;
    ebb_list pads;
    EBB_TRY(read_kernel(inference, kernel, window, error));
    EBB_TRY(read_settings(inference, "strides", window->rank, 1, &strides, error));
    EBB_TRY(read_settings(inference, "dilations", window->rank, 1, &dilations, error));
    EBB_TRY(read_settings(inference, "pads", 2 * window->rank, 0, &pads, error));
    const bool explicit_pads = !pads_to_same(inference) && !auto_pad_is(inference, "VALID");
    for (int32_t i = 0; i < window->rank; i++) {
        window->strides[i] = strides.values[i];
        window->dilations[i] = dilations.values[i];
        window->pads_begin[i] = explicit_pads ? pads.values[i] : 0;
        window->pads_end[i] = explicit_pads ? pads.values[window->rank + i] : 0;
        if (window->kernel[i] > 0 && ebb_window_reach(window, i) > MAX_SETTING) {
            return EBB_REFUSE(error, "the dilated kernel spans %" PRId64 ", and the limit is %d",
                              ebb_window_reach(window, i), MAX_SETTING);
        }
    }
    return EBB_OK;
}

static ebb_status infer_window(const ebb_inference *inference, const int64_t *kernel,
                               axis_rule rule, ebb_error *error) {
    ebb_shape *output = ebb_output_shape(inference);
    *output = *ebb_input_shape(inference, 0);
    ebb_window window = {.struct_size = sizeof window,
                         .rank = output->rank - EBB_FIRST_SPATIAL_AXIS};
    EBB_TRY(read_window(inference, kernel, &window, error));
    bool known = true;
    for (int32_t i = 0; i < window.rank; i++) {
        int64_t *dim = &output->dims[EBB_FIRST_SPATIAL_AXIS + i];
        if (window.kernel[i] < 0) {
            known = false;
            *dim = EBB_UNKNOWN;
        } else if (*dim > EBB_MAX_DIM) {
            return EBB_REFUSE(error, "the input, of shape %s, is too large",
                              ebb_shape_text(ebb_input_shape(inference, 0)).text);
        } else {
            EBB_TRY(rule(inference, &window, i, dim, error));
        }
    }
    if (known) {
        *inference->window = window;
    }
    return EBB_OK;
}

/* An odd position goes to the end only under SAME_UPPER; a negative total always does. */
static void split_padding(const ebb_inference *inference, ebb_window *window, int32_t index,
                          int64_t total) {
    const int64_t odd = auto_pad_is(inference, "SAME_UPPER") ? 0 : 1;
    window->pads_begin[index] = total > 0 ? (total + odd) / 2 : 0;
    window->pads_end[index] = total - window->pads_begin[index];
}

static ebb_status slide_to_same(const ebb_inference *inference, ebb_window *window, int32_t index,
                                int64_t *dim, ebb_error *error) {
    const int64_t stride = window->strides[index];
    /* What the last window finds of the input; with a stride of 1 the guess for a symbol is exact.
     */
    const int64_t covered = *dim > 0 ? (*dim - 1) % stride + 1 : 1;
    split_padding(inference, window, index, ebb_max(ebb_window_reach(window, index) - covered, 0));
    return ebb_map_dim(inference, *dim, 1, stride - 1, stride, dim, error);
}

/* The input's size plus this is how far a window can move within the padded input. */
static int64_t slack(const ebb_window *window, int32_t index) {
    return window->pads_begin[index] + window->pads_end[index] - ebb_window_reach(window, index);
}

static ebb_status refuse_small_input(const ebb_inference *inference, const ebb_window *window,
                                     int32_t index, ebb_error *error) {
    return EBB_REFUSE(error,
                      "the input, of shape %s, is too small on axis %d for a window of %" PRId64
                      " with pads of %" PRId64 " and %" PRId64,
                      ebb_shape_text(ebb_input_shape(inference, 0)).text,
                      EBB_FIRST_SPATIAL_AXIS + index, ebb_window_reach(window, index),
                      window->pads_begin[index], window->pads_end[index]);
}

/* Counts the windows that start no more than `*dim + last_start` into the padded input. */
static ebb_status count_windows(const ebb_inference *inference, const ebb_window *window,
                                int32_t index, int64_t last_start, int64_t *dim, ebb_error *error) {
    const int64_t stride = window->strides[index];
    if (*dim >= 0 && *dim + last_start + stride < 0) {
        return refuse_small_input(inference, window, index, error);
    }
    return ebb_map_dim(inference, *dim, 1, last_start + stride, stride, dim, error);
}

static ebb_status convolve_axis(const ebb_inference *inference, ebb_window *window, int32_t index,
                                int64_t *dim, ebb_error *error) {
    if (pads_to_same(inference)) {
        return slide_to_same(inference, window, index, dim, error);
    }
    if (*dim > 0 && *dim + slack(window, index) < 0) {
        return refuse_small_input(inference, window, index, error);
    }
    return count_windows(inference, window, index, slack(window, index), dim, error);
}

static ebb_status pool_axis(const ebb_inference *inference, ebb_window *window, int32_t index,
                            int64_t *dim, ebb_error *error) {
    bool ceil_mode = false;
    EBB_TRY(ebb_read_flag(inference, "ceil_mode", &ceil_mode, error));
    if (pads_to_same(inference)) {
        return slide_to_same(inference, window, index, dim, error);
    }
    const int64_t stride = window->strides[index];
    int64_t last_start = slack(window, index);
    if (ceil_mode) {
        /* The last window may overhang, but not start in the padding at the end. */
        last_start = ebb_min(last_start + stride - 1, window->pads_begin[index] - 1);
    } else if (*dim > 0 && *dim + last_start < 0) {
        /* ONNX Runtime divides towards zero, so a window that overhangs the padded input by less
         * than a stride still counts. Exported models depend on it. */
        last_start += stride - 1;
    } else if (*dim < 0 && stride > 1 && last_start < -1) {
        /* For that reason, the size is not a plain function of the input's. */
        *dim = EBB_UNKNOWN;
    }
    return count_windows(inference, window, index, last_start, dim, error);
}

/* Chooses the padding that crops, or extends, the full result to the output_shape attribute. */
static ebb_status spread_to_size(const ebb_inference *inference, ebb_window *window, int32_t index,
                                 int64_t excess, int64_t size, int64_t *dim, ebb_error *error) {
    int64_t full = size;
    if (*dim >= 0) {
        EBB_TRY(ebb_map_dim(inference, *dim, window->strides[index], excess, 1, &full, error));
    }
    split_padding(inference, window, index, full - size);
    *dim = size;
    return EBB_OK;
}

static ebb_status spread_axis(const ebb_inference *inference, ebb_window *window, int32_t index,
                              int64_t *dim, ebb_error *error) {
    ebb_list extras;
    ebb_list sizes;
    EBB_TRY(read_settings(inference, "output_padding", window->rank, 0, &extras, error));
    EBB_TRY(read_settings(inference, "output_shape", window->rank, 0, &sizes, error));
    const int64_t stride = window->strides[index];
    /* Before padding, the result's size is the input's times the stride, plus this. */
    const int64_t excess = ebb_window_reach(window, index) + extras.values[index] - stride;
    if (sizes.given) {
        EBB_TRY(spread_to_size(inference, window, index, excess, sizes.values[index], dim, error));
    } else {
        if (pads_to_same(inference)) {
            /* Like ONNX's own shape inference, this crops but never extends. */
            split_padding(inference, window, index, ebb_max(excess, 0));
        }
        const int64_t pads = window->pads_begin[index] + window->pads_end[index];
        EBB_TRY(ebb_map_dim(inference, *dim, stride, excess - pads, 1, dim, error));
    }
    window->pads_end[index] -= extras.values[index];
    return EBB_OK;
}

ebb_status ebb_infer_pooling_window(const ebb_inference *inference, ebb_error *error) {
    return infer_window(inference, NULL, pool_axis, error);
}

ebb_status ebb_infer_convolution_window(const ebb_inference *inference, const int64_t *kernel,
                                        ebb_error *error) {
    return infer_window(inference, kernel, convolve_axis, error);
}

ebb_status ebb_infer_transposed_window(const ebb_inference *inference, const int64_t *kernel,
                                       ebb_error *error) {
    return infer_window(inference, kernel, spread_axis, error);
}
