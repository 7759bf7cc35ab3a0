/* Convolutions and poolings. A convolution takes a long tensor to a short one, and a transposed one
 * goes back by the same taps, so three formulas serve them all. */
#include "eager/gradients/rules.h"

enum { DATA, WEIGHTS, BIAS };
#define SPATIAL 2 /* the first such axis */

typedef struct geometry {
    ebb_algebra *algebra;
    ebb_window window;
    int64_t groups;
    ebb_shape long_shape;
    ebb_shape short_shape;
    /* Those at the beginnings, then at the ends, with which the windows cover the padded long
     * tensor exactly. A negative one leaves part of it out. */
    int64_t pads[2 * EBB_MAX_SPATIAL_RANK];
} geometry;

static geometry geometry_of(const ebb_derivation *self, bool is_transposed) {
    geometry result = {
        .algebra = self->algebra,
        .window = *self->record->recipe->node->window,
        .groups = ebb_op_attribute(self->op, "group") ? ebb_op_int(self->op, "group") : 1,
        .long_shape = *(is_transposed ? ebb_shape_of_output(self) : ebb_shape_of_input(self, DATA)),
        .short_shape =
            *(is_transposed ? ebb_shape_of_input(self, DATA) : ebb_shape_of_output(self))};
    const ebb_window *window = &result.window;
    for (int32_t i = 0; i < window->rank; i++) {
        const int64_t covered = (result.short_shape.dims[SPATIAL + i] - 1) * window->strides[i] +
                                (window->kernel[i] - 1) * window->dilations[i] + 1;
        result.pads[i] = window->pads_begin[i];
        result.pads[window->rank + i] =
            covered - result.pads[i] - result.long_shape.dims[SPATIAL + i];
    }
    return result;
}

/* Applies the negative pads, as a crop or else as zeros, and leaves the others in `out_rest`. */
static ebb_variable *apply_negative_pads(const geometry *self, ebb_variable *input, bool crops,
                                         int64_t *out_rest) {
    const int32_t rank = self->window.rank;
    int64_t pads[2 * (SPATIAL + EBB_MAX_SPATIAL_RANK)] = {0};
    bool has_any = false;
    for (int32_t i = 0; i < 2 * rank; i++) {
        const int64_t negative = self->pads[i] < 0 ? self->pads[i] : 0;
        pads[i + SPATIAL * (i < rank ? 1 : 2)] = crops ? negative : -negative;
        out_rest[i] = self->pads[i] - negative;
        has_any |= negative != 0;
    }
    return has_any ? ebb_op2(self->algebra, "Pad", input,
                             ebb_integers(self->algebra, pads, 2 * (int64_t)(SPATIAL + rank)))
                   : input;
}

static ebb_variable *convolve(const geometry *self, const char *op, ebb_variable *input,
                              ebb_variable *weights, const int64_t *pads, bool swaps_steps) {
    const ebb_window *window = &self->window;
    return EBB_OP_WITH(self->algebra, op,
                       EBB_WITH(EBB_INT_ATTRIBUTE("group", self->groups),
                                EBB_INTS_ATTRIBUTE("pads", pads, 2 * (int64_t)window->rank),
                                EBB_INTS_ATTRIBUTE(swaps_steps ? "dilations" : "strides",
                                                   window->strides, window->rank),
                                EBB_INTS_ATTRIBUTE(swaps_steps ? "strides" : "dilations",
                                                   window->dilations, window->rank)),
                       input, weights);
}

static ebb_variable *gather(const geometry *self, ebb_variable *long_tensor,
                            ebb_variable *weights) {
    int64_t pads[2 * EBB_MAX_SPATIAL_RANK];
    ebb_variable *cropped = apply_negative_pads(self, long_tensor, true, pads);
    return convolve(self, "Conv", cropped, weights, pads, false);
}

static ebb_variable *spread(const geometry *self, ebb_variable *short_tensor,
                            ebb_variable *weights) {
    int64_t pads[2 * EBB_MAX_SPATIAL_RANK];
    for (int32_t i = 0; i < 2 * self->window.rank; i++) {
        pads[i] = self->pads[i] < 0 ? 0 : self->pads[i];
    }
    return apply_negative_pads(
        self, convolve(self, "ConvTranspose", short_tensor, weights, pads, false), false, pads);
}

/* Within each group, the channels become the batch and the batch the channels. */
static ebb_variable *exchange(ebb_algebra *algebra, ebb_variable *input, int64_t groups) {
    if (!input) {
        return NULL;
    }
    ebb_shape shape = input->description.shape;
    const ebb_shape split = {4,
                             {shape.dims[0], groups, shape.dims[1] / groups,
                              ebb_dims_product(&shape, SPATIAL, shape.rank)}};
    shape.dims[0] = split.dims[2];
    shape.dims[1] = groups * split.dims[0];
    return ebb_reshape(
        algebra,
        ebb_transpose(algebra, ebb_reshape(algebra, input, &split), (int64_t[]){2, 1, 0, 3}, 4),
        &shape);
}

/* The weights' gradient is a convolution too: the batch is its channels, the short tensor is its
 * kernel, and strides and dilations change places. */
static ebb_variable *correlate(const geometry *self, ebb_variable *long_tensor,
                               ebb_variable *short_tensor) {
    ebb_algebra *algebra = self->algebra;
    int64_t pads[2 * EBB_MAX_SPATIAL_RANK];
    ebb_variable *cropped = apply_negative_pads(self, long_tensor, true, pads);
    return exchange(algebra,
                    convolve(self, "Conv", exchange(algebra, cropped, self->groups),
                             exchange(algebra, short_tensor, 1), pads, true),
                    1);
}

static bool is_empty(const ebb_derivation *self) {
    return ebb_shape_elements(ebb_shape_of_input(self, DATA)) == 0 ||
           ebb_shape_elements(ebb_shape_of_output(self)) == 0;
}

static ebb_variable *zeros(const ebb_derivation *self) {
    return ebb_filled(self->algebra, ebb_shape_of_input(self, self->input), 0);
}

static ebb_variable *convolution(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    if (self->input == BIAS) {
        const ebb_shape channels = ebb_channel_shape(ebb_shape_of_output(self));
        return ebb_reshape(algebra, ebb_sum_to(algebra, self->grad, &channels),
                           ebb_shape_of_input(self, BIAS));
    }
    if (is_empty(self)) {
        return zeros(self);
    }
    const bool is_transposed = strcmp(self->op->name, "ConvTranspose") == 0;
    const geometry taps = geometry_of(self, is_transposed);
    if (self->input == DATA) {
        return (is_transposed ? gather : spread)(&taps, self->grad, ebb_saved_input(self, WEIGHTS));
    }
    ebb_variable *data = ebb_saved_input(self, DATA);
    return is_transposed ? correlate(&taps, self->grad, data) : correlate(&taps, data, self->grad);
}

/* Windows at an edge have divisors of their own. The op itself tells them: on a plane of ones it
 * gives each window's sum over its divisor. */
static ebb_variable *average_pool(const ebb_derivation *self) {
    if (is_empty(self)) {
        return zeros(self);
    }
    ebb_algebra *algebra = self->algebra;
    geometry taps = geometry_of(self, false);
    ebb_shape plane = taps.long_shape;
    ebb_shape kernel = {plane.rank, {1, 1}};
    plane.dims[0] = plane.dims[1] = 1;
    memcpy(&kernel.dims[SPATIAL], taps.window.kernel, (size_t)taps.window.rank * sizeof(int64_t));
    ebb_variable *ones = ebb_filled(algebra, &plane, 1);
    ebb_variable *counts = gather(&taps, ones, ebb_filled(algebra, &kernel, 1));
    ebb_variable *shares = ebb_div(algebra, ebb_same_op(self, &ones, 1),
                                   ebb_op2(algebra, "Max", counts, ebb_number(algebra, 1)));
    taps.groups = kernel.dims[0] = taps.long_shape.dims[1];
    return spread(&taps, ebb_mul(algebra, self->grad, shares), ebb_filled(algebra, &kernel, 1));
}

static ebb_variable *max_pool(const ebb_derivation *self) {
    if (ebb_op_int(self->op, "storage_order") != 0) {
        return ebb_algebra_refuse(self->algebra, "it has a gradient only with storage_order 0");
    }
    return ebb_scatter_flat(self->algebra, ebb_shape_of_input(self, DATA),
                            ebb_saved_output(self, 1), self->grad);
}

static ebb_variable *global_average_pool(const ebb_derivation *self) {
    const ebb_shape *shape = ebb_shape_of_input(self, DATA);
    const double share = 1 / (double)ebb_dims_product(shape, SPATIAL, shape->rank);
    return ebb_expand(self->algebra, ebb_scale(self->algebra, self->grad, share), shape);
}

static ebb_variable *global_max_pool(const ebb_derivation *self) {
    return ebb_share_extreme(self->algebra, ebb_saved_input(self, DATA), ebb_saved_output(self, 0),
                             self->grad);
}

const ebb_gradient ebb_window_gradients[] = {
    {"Conv", convolution, .saves_for = {EBB_INPUT(WEIGHTS), EBB_INPUT(DATA)}},
    {"ConvTranspose", convolution, .saves_for = {EBB_INPUT(WEIGHTS), EBB_INPUT(DATA)}},
    {"AveragePool", .rule = average_pool},
    {"MaxPool", max_pool, .saves = EBB_SAVES_SECOND},
    {"GlobalAveragePool", .rule = global_average_pool},
    {"GlobalMaxPool", global_max_pool, .saves = EBB_INPUT(DATA) | EBB_SAVES_OUTPUT},
    {0},
};
