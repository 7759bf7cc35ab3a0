/* Convolutions, poolings and others that slide a window. */
#include "formats/paddle/translations.h"

typedef struct window {
    int32_t rank;
    const char *auto_pad;
    pd_list strides;
    pd_list dilations;
    pd_list pads; /* all the beginnings, and then all the ends */
} window;

/* Paddle gives one pad for each axis, or else each axis's two side by side. */
static window read_window(pd_builder *self, const ebb_value *input) {
    window result = {pd_rank(self, input) - 2,
                     "NOTSET",
                     pd_ints(self, "strides"),
                     pd_ints(self, "dilations"),
                     {0}};
    const pd_list paddings = pd_ints(self, "paddings");
    if (pd_text_is(self, "padding_algorithm", "SAME")) {
        result.auto_pad = "SAME_UPPER";
        result.dilations.count = 0;
    } else if (!pd_text_is(self, "padding_algorithm", "VALID") && paddings.count > 0) {
        const int32_t each = paddings.count == 2 * result.rank ? 2 : 1;
        if (paddings.count != each * result.rank || result.rank > EBB_MAX_SPATIAL_RANK) {
            PD_REFUSE(self, "%d paddings do not suit an input of rank %d", paddings.count,
                      result.rank + 2);
            return result;
        }
        result.pads.count = 2 * result.rank;
        for (int32_t axis = 0, given = 0; axis < result.rank; axis++, given += each) {
            result.pads.at[axis] = paddings.at[given];
            result.pads.at[result.rank + axis] = paddings.at[given + each - 1];
        }
    }
    return result;
}

#define WINDOW(of)                                                                                 \
    PD_INTS("strides", (of).strides), PD_INTS("dilations", (of).dilations),                        \
        PD_INTS("pads", (of).pads)

void pd_conv(pd_builder *self) {
    ebb_value *x = pd_channels_first(self, pd_input(self, 0));
    const window sliding = read_window(self, x);
    pd_give(self, 0,
            pd_channels_back(
                self, PD_OP_WITH(self, "Conv",
                                 PD_WITH(WINDOW(sliding), PD_STRING("auto_pad", sliding.auto_pad),
                                         PD_INT("group", pd_int(self, "groups", 1))),
                                 x, pd_input(self, 1))));
}

/* A stated size is cut from the largest that the strides allow. */
void pd_conv_transpose(pd_builder *self) {
    ebb_value *x = pd_channels_first(self, pd_input(self, 0));
    const window sliding = read_window(self, x);
    if (pd_text_is(self, "padding_algorithm", "SAME")) {
        PD_DECLINE(self, "SAME padding is not supported");
    }
    ebb_value *size = pd_list_setting(self, 2, "output_size");
    const bool sized = ebb_shape_elements(&size->tensor.shape) != 0;
    pd_list extra = sized ? sliding.strides : pd_ints(self, "output_padding");
    pd_list starts = {.count = extra.count};
    pd_list axes = starts;
    for (int32_t i = 0; sized && i < extra.count; i++) {
        extra.at[i] -= extra.at[i] > 0;
        axes.at[i] = 2 + i;
    }
    x = PD_OP_WITH(self, "ConvTranspose",
                   PD_WITH(WINDOW(sliding), PD_INTS("output_padding", extra),
                           PD_INT("group", pd_int(self, "groups", 1))),
                   x, pd_input(self, 1));
    x = sized ? PD_OP(self, "Slice", x, pd_constant_list(self, &starts), size,
                      pd_constant_list(self, &axes))
              : x;
    pd_give(self, 0, pd_channels_back(self, x));
}

void pd_deformable_conv(pd_builder *self) {
    enum { X, OFFSETS, FILTER, MASK };
    ebb_value *x = pd_input(self, X);
    const window sliding = read_window(self, x);
    pd_give(self, 0,
            PD_OP_WITH(self, "DeformConv",
                       PD_WITH(WINDOW(sliding), PD_INT("group", pd_int(self, "groups", 1)),
                               PD_INT("offset_group", pd_int(self, "deformable_groups", 1))),
                       x, pd_input(self, FILTER), pd_input(self, OFFSETS), NULL,
                       pd_optional(self, MASK)));
}

static ebb_value *pool_adaptively(pd_builder *self, ebb_value *x, bool takes_max) {
    ebb_value *sizes = pd_list_setting(self, 1, "kernel_size|ksize");
    pd_list known;
    bool to_one = pd_read_list(sizes, &known);
    for (int32_t i = 0; i < known.count; i++) {
        to_one = to_one && known.at[i] == 1;
    }
    if (to_one || pd_int(self, "global_pooling", false)) {
        return PD_OP(self, takes_max ? "GlobalMaxPool" : "GlobalAveragePool", x);
    }
    for (int32_t axis = 2, rank = pd_rank(self, x); axis < rank; axis++) {
        x = PD_OP_WITH(self, "ebb.AdaptivePool",
                       PD_WITH(PD_INT("axis", axis), PD_STRING("mode", takes_max ? "max" : "avg")),
                       x, pd_slice(self, sizes, 0, axis - 2, axis - 1));
    }
    return x;
}

/* Paddle counts as much padding after an axis as there is before it. */
static bool pads_evenly(const window *sliding, const pd_list *kernel) {
    const bool to_same = strcmp(sliding->auto_pad, "NOTSET") != 0;
    bool even = true;
    for (int32_t axis = 0; axis < sliding->rank; axis++) {
        even = even && (to_same ? sliding->strides.at[axis] == 1 && kernel->at[axis] % 2 == 1
                                : sliding->pads.at[axis] == sliding->pads.at[sliding->rank + axis]);
    }
    return even;
}

void pd_pool(pd_builder *self) {
    ebb_value *x = pd_channels_first(self, pd_input(self, 0));
    const bool takes_max = !pd_text_is(self, "pooling_type", "avg");
    if (pd_is_wanted(self, 1)) {
        PD_DECLINE(self, "the places of the maxima are not supported");
    }
    if (pd_int(self, "adaptive", false) || pd_int(self, "global_pooling", false)) {
        pd_give(self, 0, pd_channels_back(self, pool_adaptively(self, x, takes_max)));
        return;
    }
    const window sliding = read_window(self, x);
    const pd_list kernel = pd_fixed_list(self, 1, "kernel_size|ksize");
    if (!takes_max && !pd_int(self, "exclusive", true) && !pads_evenly(&sliding, &kernel)) {
        PD_DECLINE(self, "an average that counts uneven padding is not supported");
    }
    const ebb_attribute attributes[] = {
        WINDOW(sliding),
        PD_STRING("auto_pad", sliding.auto_pad),
        PD_INTS("kernel_shape", kernel),
        PD_INT("ceil_mode", pd_int(self, "ceil_mode", false)),
        PD_INT(takes_max ? NULL : "count_include_pad", !pd_int(self, "exclusive", true)),
        {0}};
    pd_give(self, 0,
            pd_channels_back(
                self, PD_OP_WITH(self, takes_max ? "MaxPool" : "AveragePool", attributes, x)));
}

void pd_fold(pd_builder *self) {
    const window sliding = {.strides = pd_ints(self, "strides"),
                            .dilations = pd_ints(self, "dilations"),
                            .pads = pd_ints(self, "paddings")};
    pd_give(self, 0,
            PD_OP_WITH(self, "Col2Im", PD_WITH(WINDOW(sliding)), pd_input(self, 0),
                       pd_list_setting(self, PD_NO_OPERAND, "output_sizes"),
                       pd_list_setting(self, PD_NO_OPERAND, "kernel_sizes")));
}

/* For each tap, the positions on that axis that it visits. */
static ebb_value *tap_positions(pd_builder *self, ebb_value *padded, int32_t axis) {
    const int64_t taps = pd_ints(self, "kernel_sizes").at[axis - 2];
    const double dilation = (double)pd_ints(self, "dilations").at[axis - 2];
    const double stride = (double)pd_ints(self, "strides").at[axis - 2];
    ebb_value *end = pd_with_number(self, "Sub", pd_dims(self, padded, axis, axis + 1),
                                    ((double)taps - 1) * dilation);
    ebb_value *starts = PD_OP(self, "Range", pd_scalar(self, EBB_INT64, 0),
                              pd_at_rank(self, end, 0), pd_scalar(self, EBB_INT64, stride));
    ebb_value *offsets =
        pd_with_number(self, "Mul", pd_count_to(self, PD_CONSTANTS(self, taps)), dilation);
    return PD_OP(self, "Add", pd_unsqueeze(self, offsets, 1), starts);
}

void pd_unfold(pd_builder *self) {
    const pd_list pads = pd_ints(self, "paddings"); /* top, left, bottom, right */
    ebb_value *x = PD_OP(self, "Pad", pd_input(self, 0), pd_constant_list(self, &pads), NULL,
                         PD_CONSTANTS(self, 2, 3));
    ebb_value *rows = pd_gather(self, x, 2, tap_positions(self, x, 2));
    x = pd_transpose(self, pd_gather(self, rows, 4, tap_positions(self, x, 3)),
                     PD_LIST(0, 1, 2, 4, 3, 5));
    x = PD_RESHAPE(self, x, 0, 0, 0, 0, -1);
    pd_give(
        self, 0,
        pd_reshape(self, x, PD_CONCAT(self, 0, PD_CONSTANTS(self, 0, -1), pd_dims(self, x, 4, 5))));
}
