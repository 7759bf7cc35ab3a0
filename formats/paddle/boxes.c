/* Making and decoding the boxes of one-stage detectors, in standard ops. Pairs are x, then y. */
#include <math.h>

#include "formats/paddle/translations.h"

enum { MOST_RATIOS = 64 };

/* For an image of N x C x H x W: its width and height, as floats. */
static ebb_value *size_of(pd_builder *self, ebb_value *image) {
    return pd_cast(self, PD_CONCAT(self, 0, pd_dims(self, image, 3, 4), pd_dims(self, image, 2, 3)),
                   EBB_FLOAT32);
}

/* H x W x 2: where each of its pixels is. */
static ebb_value *pixels_of(pd_builder *self, ebb_value *image) {
    ebb_value *columns = pd_unsqueeze(self, pd_count_to(self, pd_dims(self, image, 3, 4)), 1);
    ebb_value *rows = PD_RESHAPE(self, pd_count_to(self, pd_dims(self, image, 2, 3)), -1, 1, 1);
    return pd_cast(self,
                   PD_OP(self, "Add", PD_OP(self, "Mul", columns, PD_CONSTANTS(self, 1, 0)),
                         PD_OP(self, "Mul", rows, PD_CONSTANTS(self, 0, 1))),
                   EBB_FLOAT32);
}

static ebb_value *part(pd_builder *self, ebb_value *rows, int64_t start, int64_t end) {
    return pd_slice(self, rows, -1, start, end);
}

/* ---- YOLO ---- */

/* N x anchors x H x W x numbers, from channels that have each anchor's numbers together. */
static ebb_value *by_anchor(pd_builder *self, ebb_value *channels, int64_t anchors) {
    ebb_value *dims =
        PD_CONCAT(self, 0, PD_CONSTANTS(self, 0, anchors, -1), pd_dims(self, channels, 2, 4));
    return pd_move_axis(self, pd_reshape(self, channels, dims), 2, -1);
}

static ebb_value *yolo_corners(pd_builder *self, ebb_value *x, ebb_value *cells) {
    const double scale = pd_real(self, "scale_x_y", 1);
    ebb_value *grid = size_of(self, x);
    ebb_value *image =
        pd_gather(self, pd_cast(self, pd_input(self, 1), EBB_FLOAT32), 1, PD_CONSTANTS(self, 1, 0));
    image = PD_RESHAPE(self, image, 0, 1, 1, 1, 2);
    ebb_value *shifts =
        pd_with_number(self, "Mul", PD_OP(self, "Sigmoid", part(self, cells, 0, 2)), scale);
    ebb_value *centres = pd_with_number(self, "Sub", PD_OP(self, "Add", pixels_of(self, x), shifts),
                                        (scale - 1) / 2);
    centres = PD_OP(self, "Div", PD_OP(self, "Mul", centres, image), grid);
    ebb_value *sizes = PD_OP(self, "Mul", PD_OP(self, "Exp", part(self, cells, 2, 4)),
                             PD_RESHAPE(self, pd_floats(self, "anchors"), -1, 1, 1, 2));
    ebb_value *halves =
        PD_OP(self, "Div", PD_OP(self, "Mul", sizes, image),
              pd_with_number(self, "Mul", grid, 2 * pd_real(self, "downsample_ratio", 32)));
    ebb_value *low = PD_OP(self, "Sub", centres, halves);
    ebb_value *high = PD_OP(self, "Add", centres, halves);
    if (pd_int(self, "clip_bbox", true)) {
        low = PD_OP(self, "Relu", low);
        high = PD_OP(self, "Min", high, pd_with_number(self, "Sub", image, 1));
    }
    return PD_CONCAT(self, -1, low, high);
}

void pd_yolo_box(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    const int64_t anchors = ebb_shape_elements(&pd_floats(self, "anchors")->tensor.shape) / 2;
    const bool has_overlaps = pd_int(self, "iou_aware", false);
    ebb_value *cells =
        by_anchor(self, has_overlaps ? pd_slice(self, x, 1, anchors, INT64_MAX) : x, anchors);
    ebb_value *confidence = PD_OP(self, "Sigmoid", part(self, cells, 4, 5));
    if (has_overlaps) {
        const double share = pd_real(self, "iou_aware_factor", 0.5);
        ebb_value *overlaps =
            PD_OP(self, "Sigmoid", by_anchor(self, pd_slice(self, x, 1, 0, anchors), anchors));
        confidence = PD_OP(self, "Mul", pd_with_number(self, "Pow", confidence, 1 - share),
                           pd_with_number(self, "Pow", overlaps, share));
    }
    ebb_value *is_weak =
        pd_with_number(self, "Less", confidence, pd_real(self, "conf_thresh", 0.01));
    ebb_value *zero = pd_scalar(self, EBB_FLOAT32, 0);
    ebb_value *scores = PD_OP(self, "Mul", PD_OP(self, "Sigmoid", part(self, cells, 5, INT64_MAX)),
                              PD_OP(self, "Where", is_weak, zero, confidence));
    pd_give(self, 0,
            PD_RESHAPE(self, PD_OP(self, "Where", is_weak, zero, yolo_corners(self, x, cells)), 0,
                       -1, 4));
    pd_give(self, 1, PD_RESHAPE(self, scores, 0, -1, pd_int(self, "class_num", 1)));
}

/* ---- SSD ---- */

typedef struct ratios {
    size_t count;
    double at[2 * MOST_RATIOS + 1];
} ratios;

/* 1, and then each that is new, with its inverse under `flip`. */
static ratios read_ratios(pd_builder *self) {
    const pd_attribute *stated = pd_attribute_named(self, "aspect_ratios");
    ratios result = {1, {1}};
    if (stated && stated->count > MOST_RATIOS) {
        PD_DECLINE(self, "there are more aspect ratios than the limit of %d", MOST_RATIOS);
    }
    for (size_t i = 0; stated && i < stated->count && !self->status; i++) {
        const double ratio = stated->numbers[i].real;
        bool is_new = true;
        for (size_t earlier = 0; earlier < result.count; earlier++) {
            is_new = is_new && fabs(ratio - result.at[earlier]) >= 1e-6;
        }
        if (is_new) {
            result.at[result.count++] = ratio;
        }
        if (is_new && pd_int(self, "flip", true)) {
            result.at[result.count++] = 1 / ratio;
        }
    }
    return result;
}

static ebb_number *add_prior(ebb_number *next, double size, double ratio) {
    next[0] = ebb_number_of_real(size * sqrt(ratio) / 2);
    next[1] = ebb_number_of_real(size / sqrt(ratio) / 2);
    return next + 2;
}

/* Half the width and height of each prior of one pixel. */
static ebb_value *prior_halves(pd_builder *self) {
    const ratios shapes = read_ratios(self);
    const pd_attribute *least = pd_attribute_named(self, "min_sizes");
    const pd_attribute *most = pd_attribute_named(self, "max_sizes");
    if (!least || (most && most->count != least->count)) {
        PD_REFUSE(self, "it needs min_sizes, and as many max_sizes or none");
        return &self->stand_in;
    }
    const size_t count = least->count * (shapes.count + (most != NULL));
    const size_t square_follows =
        pd_int(self, "min_max_aspect_ratios_order", false) ? 0 : shapes.count - 1;
    ebb_number *halves = pd_scratch(self, 2 * count, sizeof *halves);
    ebb_number *next = halves;
    for (size_t size = 0; next && size < least->count; size++) {
        for (size_t i = 0; i < shapes.count; i++) {
            next = add_prior(next, least->numbers[size].real, shapes.at[i]);
            if (most && i == square_follows) {
                next =
                    add_prior(next, sqrt(least->numbers[size].real * most->numbers[size].real), 1);
            }
        }
    }
    return pd_constant(self, EBB_FLOAT32, &(ebb_shape){2, {(int64_t)count, 2}}, halves);
}

void pd_prior_box(pd_builder *self) {
    ebb_value *features = pd_input(self, 0);
    ebb_value *image = size_of(self, pd_input(self, 1));
    const ebb_number stated[] = {ebb_number_of_real(pd_real(self, "step_w", 0)),
                                 ebb_number_of_real(pd_real(self, "step_h", 0))};
    ebb_value *steps = stated[0].real != 0 && stated[1].real != 0
                           ? pd_constant(self, EBB_FLOAT32, &(ebb_shape){1, {2}}, stated)
                           : PD_OP(self, "Div", image, size_of(self, features));
    ebb_value *centres =
        pd_with_number(self, "Add", pixels_of(self, features), pd_real(self, "offset", 0.5));
    centres = pd_unsqueeze(self, PD_OP(self, "Mul", centres, steps), 2);
    ebb_value *halves = prior_halves(self);
    ebb_value *boxes =
        PD_CONCAT(self, -1, PD_OP(self, "Div", PD_OP(self, "Sub", centres, halves), image),
                  PD_OP(self, "Div", PD_OP(self, "Add", centres, halves), image));
    if (pd_int(self, "clip", true)) {
        boxes = PD_OP(self, "Clip", boxes, pd_scalar(self, EBB_FLOAT32, 0),
                      pd_scalar(self, EBB_FLOAT32, 1));
    }
    pd_give(self, 0, boxes);
    pd_give(self, 1,
            PD_OP(self, "Expand", pd_floats(self, "variances"), PD_OP(self, "Shape", boxes)));
}

void pd_box_coder(pd_builder *self) {
    enum { PRIORS, VARIANCES, DELTAS };
    if (!pd_text_is(self, "code_type", "decode_center_size")) {
        PD_DECLINE(self, "only decoding is supported");
    }
    const double offset = pd_int(self, "box_normalized", true) ? 0 : 1;
    const int64_t shared_axis = pd_int(self, "axis", 0);
    ebb_value *priors = pd_unsqueeze(self, pd_input(self, PRIORS), shared_axis);
    ebb_value *deltas = pd_input(self, DELTAS);
    if (pd_length(self, VARIANCES) || pd_attribute_named(self, "variance")) {
        deltas = PD_OP(self, "Mul", deltas,
                       pd_length(self, VARIANCES)
                           ? pd_unsqueeze(self, pd_input(self, VARIANCES), shared_axis)
                           : pd_floats(self, "variance"));
    }
    ebb_value *sizes = pd_with_number(
        self, "Add", PD_OP(self, "Sub", part(self, priors, 2, 4), part(self, priors, 0, 2)),
        offset);
    ebb_value *centres =
        PD_OP(self, "Add", part(self, priors, 0, 2), pd_with_number(self, "Div", sizes, 2));
    centres = PD_OP(self, "Add", centres, PD_OP(self, "Mul", part(self, deltas, 0, 2), sizes));
    ebb_value *halves = pd_with_number(
        self, "Div", PD_OP(self, "Mul", PD_OP(self, "Exp", part(self, deltas, 2, 4)), sizes), 2);
    pd_give(self, 0,
            PD_CONCAT(self, -1, PD_OP(self, "Sub", centres, halves),
                      pd_with_number(self, "Sub", PD_OP(self, "Add", centres, halves), offset)));
}
