/* Ops that resample an image, or trade its channels for its size. */
#include "formats/paddle/translations.h"

enum { X, SIZE, SIZE_LIST, SCALE };

/* One for each axis, from one for each spatial axis or one for all of those. */
static ebb_value *all_scales(pd_builder *self, ebb_value *scales, int32_t rank) {
    const int64_t count = ebb_shape_elements(&scales->tensor.shape);
    if (scales->tensor.data && count > 0) {
        ebb_number numbers[EBB_MAX_RANK];
        for (int32_t axis = 0; axis < rank; axis++) {
            numbers[axis] = ebb_number_of_real(
                axis < 2 ? 1 : ebb_tensor_double_at(&scales->tensor, (axis - 2) % count));
        }
        return pd_constant(self, EBB_FLOAT32, &(ebb_shape){1, {rank}}, numbers);
    }
    return PD_CONCAT(
        self, 0, pd_cast(self, PD_CONSTANTS(self, 1, 1), EBB_FLOAT32),
        PD_OP(self, "Expand", pd_cast(self, scales, EBB_FLOAT32), PD_CONSTANTS(self, rank - 2)));
}

static ebb_value *stated_sizes(pd_builder *self, int32_t rank) {
    if (pd_length(self, SIZE_LIST) || pd_length(self, SIZE)) {
        return pd_list_setting(self, pd_length(self, SIZE_LIST) ? SIZE_LIST : SIZE, "");
    }
    if (pd_length(self, SCALE) || pd_real(self, "scale", 0) > 0) {
        return NULL;
    }
    ebb_value *sizes = PD_CONSTANTS(self, pd_int(self, "out_d", 0), pd_int(self, "out_h", 0),
                                    pd_int(self, "out_w", 0));
    return pd_slice(self, sizes, 0, 5 - rank, 3);
}

static const char *coordinates_of(pd_builder *self, const char *mode) {
    if (pd_int(self, "align_corners", true)) {
        return "align_corners";
    }
    const bool from_corner = strcmp(mode, "nearest") == 0 ||
                             (strcmp(mode, "linear") == 0 && pd_int(self, "align_mode", 1) == 1);
    if (from_corner) {
        return "asymmetric";
    }
    return strcmp(mode, "linear") == 0 ? "pytorch_half_pixel" : "half_pixel";
}

void pd_interpolate(pd_builder *self) {
    const char *mode = self->op->kind->detail;
    ebb_value *x = pd_channels_first(self, pd_input(self, X));
    const int32_t rank = pd_rank(self, x);
    ebb_value *sizes = stated_sizes(self, rank);
    ebb_value *scales = NULL;
    pd_list axes = {0};
    for (int32_t axis = 2; sizes && axis < rank; axis++) {
        axes.at[axes.count++] = axis;
    }
    if (!sizes) {
        scales = all_scales(
            self, pd_length(self, SCALE) ? pd_input(self, SCALE) : pd_floats(self, "scale"), rank);
    }
    /* These two go by the result's whole size, and not by the scale that gave it. */
    if (scales && (pd_int(self, "align_corners", true) || pd_is_from_paddle_1(self))) {
        ebb_value *dims = pd_cast(self, PD_OP(self, "Shape", x), EBB_FLOAT32);
        sizes = pd_cast(self, PD_OP(self, "Mul", dims, scales), EBB_INT64);
        scales = NULL;
    }
    const char *rounding = pd_int(self, "align_corners", true) ? "round_prefer_ceil" : "floor";
    x = PD_OP_WITH(self, "Resize",
                   PD_WITH(PD_STRING("mode", mode),
                           PD_STRING("coordinate_transformation_mode", coordinates_of(self, mode)),
                           PD_STRING("nearest_mode", rounding), PD_INTS("axes", axes)),
                   x, NULL, scales, sizes);
    pd_give(self, 0, pd_channels_back(self, x));
}

void pd_grid_sample(pd_builder *self) {
    const char *mode = pd_text(self, "mode", "bilinear");
    pd_give(self, 0,
            PD_OP_WITH(self, "GridSample",
                       PD_WITH(PD_STRING("mode", strcmp(mode, "bilinear") == 0 ? "linear" : mode),
                               PD_STRING("padding_mode", pd_text(self, "padding_mode", "zeros")),
                               PD_INT("align_corners", pd_int(self, "align_corners", true))),
                       pd_input(self, 0), pd_input(self, 1)));
}

void pd_affine_grid(pd_builder *self) {
    pd_give(self, 0,
            PD_OP_WITH(self, "AffineGrid",
                       PD_WITH(PD_INT("align_corners", pd_int(self, "align_corners", true))),
                       pd_input(self, 0), pd_list_setting(self, 1, "output_shape")));
}

void pd_pixel_shuffle(pd_builder *self) {
    ebb_value *x = pd_channels_first(self, pd_input(self, 0));
    x = PD_OP_WITH(
        self, "DepthToSpace",
        PD_WITH(PD_INT("blocksize", pd_int(self, "upscale_factor", 1)), PD_STRING("mode", "CRD")),
        x);
    pd_give(self, 0, pd_channels_back(self, x));
}

/* Channels that were `groups` runs are dealt out in turn. */
static ebb_value *interleave_channels(pd_builder *self, ebb_value *x, ebb_value *groups) {
    ebb_value *order = pd_count_to(self, pd_dims(self, x, 1, 2));
    order = pd_transpose(
        self, pd_reshape(self, order, PD_CONCAT(self, 0, groups, PD_CONSTANTS(self, -1))),
        PD_LIST(1, 0));
    return pd_gather(self, x, 1, pd_at_rank(self, order, 1));
}

void pd_pixel_unshuffle(pd_builder *self) {
    ebb_value *x = pd_channels_first(self, pd_input(self, 0));
    const int64_t factor = pd_int(self, "downscale_factor", 1);
    x = PD_OP_WITH(self, "SpaceToDepth", PD_WITH(PD_INT("blocksize", factor)), x);
    x = interleave_channels(
        self, x, pd_with_number(self, "Mul", PD_CONSTANTS(self, factor), (double)factor));
    pd_give(self, 0, pd_channels_back(self, x));
}

void pd_channel_shuffle(pd_builder *self) {
    ebb_value *x = pd_channels_first(self, pd_input(self, 0));
    pd_give(self, 0,
            pd_channels_back(
                self,
                interleave_channels(self, x, PD_CONSTANTS(self, pd_int(self, "groups|group", 1)))));
}
