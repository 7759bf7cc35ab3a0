/* Choosing a detector's boxes, and reading features under them. The boxes of a batch are one list,
 * beside a count for each image. */
#include <math.h>

#include "formats/paddle/translations.h"

static void give_all(pd_builder *self, const ebb_node *node) {
    for (size_t i = 0; i < PD_MOST_OUTPUTS; i++) {
        pd_give(self, i, pd_result(self, node, i));
    }
}

static ebb_value *counts_of(pd_builder *self, size_t operand) {
    return pd_length(self, operand) ? pd_list_setting(self, operand, "") : NULL;
}

void pd_multiclass_nms(pd_builder *self) {
    const bool is_matrix = strcmp(self->op->type, "matrix_nms") == 0;
    const char *decay = pd_int(self, "use_gaussian", false) ? "gaussian" : "linear";
    ebb_value *scores = pd_input(self, 1);
    if (pd_rank(self, scores) == 2 && !pd_length(self, 2)) {
        PD_DECLINE(self, "boxes that are counted by a LoD are not supported");
    }
    const ebb_attribute attributes[] = {
        PD_STRING("decay", is_matrix ? decay : "none"),
        PD_FLOAT("score_threshold", pd_real(self, "score_threshold", 0)),
        PD_FLOAT("iou_threshold", pd_real(self, "nms_threshold", 0.3)),
        PD_FLOAT("eta", pd_real(self, "nms_eta", 1)),
        PD_FLOAT("decayed_threshold", pd_real(self, "post_threshold", 0)),
        PD_FLOAT("sigma", pd_real(self, "gaussian_sigma", 2)),
        PD_INT("pixel_offset", !pd_int(self, "normalized", true)),
        PD_INT("background", pd_int(self, "background_label", 0)),
        PD_INT("most_candidates", pd_int(self, "nms_top_k", -1)),
        PD_INT("most_results", pd_int(self, "keep_top_k", -1)),
        {0}};
    give_all(self, pd_node(self, "ebb.MulticlassNms", attributes,
                           PD_VALUES(pd_input(self, 0), scores,
                                     pd_rank(self, scores) == 2 ? counts_of(self, 2) : NULL),
                           PD_MOST_OUTPUTS));
}

/* The boxes come best first, and all of one class. */
void pd_nms(pd_builder *self) {
    ebb_value *boxes = pd_input(self, 0);
    ebb_value *places = pd_cast(self, pd_count_to(self, pd_dims(self, boxes, 0, 1)), EBB_FLOAT32);
    ebb_value *scores = pd_unsqueeze(self, pd_unsqueeze(self, PD_OP(self, "Neg", places), 0), 0);
    ebb_value *kept =
        PD_OP(self, "NonMaxSuppression", pd_unsqueeze(self, boxes, 0), scores,
              PD_CONSTANTS(self, INT64_MAX),
              pd_scalar(self, EBB_FLOAT32, pd_real(self, "threshold|iou_threshold", 1)));
    pd_give(self, 0, pd_gather(self, kept, 1, pd_scalar(self, EBB_INT64, 2)));
}

/* To Paddle, a limit of 0 is none. */
static int64_t limit_of(pd_builder *self, const char *names) {
    const int64_t limit = pd_int(self, names, 0);
    return limit > 0 ? limit : -1;
}

void pd_generate_proposals(pd_builder *self) {
    enum { SCORES, DELTAS, SIZES, ANCHORS, VARIANCES };
    const double threshold = pd_real(self, "nms_thresh", 0.5);
    const ebb_attribute attributes[] = {
        PD_FLOAT("iou_threshold", threshold > 0 ? threshold : INFINITY),
        PD_FLOAT("eta", pd_real(self, "eta", 1)),
        PD_FLOAT("least_size", fmax(pd_real(self, "min_size", 0), 1)),
        PD_INT("pixel_offset", pd_int(self, "pixel_offset", true)),
        PD_INT("most_candidates", limit_of(self, "pre_nms_top_n|pre_nms_topN")),
        PD_INT("most_results", threshold > 0 ? limit_of(self, "post_nms_top_n|post_nms_topN") : -1),
        {0}};
    ebb_value *inputs[] = {
        PD_RESHAPE(self, pd_move_axis(self, pd_input(self, SCORES), 1, -1), 0, -1),
        PD_RESHAPE(self, pd_move_axis(self, pd_input(self, DELTAS), 1, -1), 0, -1, 4),
        pd_input(self, SIZES), PD_RESHAPE(self, pd_input(self, ANCHORS), -1, 4),
        PD_RESHAPE(self, pd_input(self, VARIANCES), -1, 4)};
    give_all(self, pd_node(self, "ebb.Proposals", attributes, inputs, EBB_COUNT_OF(inputs),
                           PD_MOST_OUTPUTS));
}

/* The image that each box is in. Without counts, there is one. */
static ebb_value *images_of(pd_builder *self, ebb_value *boxes, ebb_value *counts) {
    ebb_value *rows = pd_dims(self, boxes, 0, 1);
    if (!counts) {
        return PD_OP(self, "ConstantOfShape", rows, pd_scalar(self, EBB_INT64, 0));
    }
    ebb_value *ends = PD_OP(self, "CumSum", counts, pd_scalar(self, EBB_INT64, 0));
    ebb_value *is_past =
        PD_OP(self, "GreaterOrEqual", pd_unsqueeze(self, pd_count_to(self, rows), 1), ends);
    return pd_reduce(self, "ReduceSum", pd_cast(self, is_past, EBB_INT64), 1, false);
}

void pd_roi_align(pd_builder *self) {
    ebb_value *boxes = pd_input(self, 1);
    const int64_t ratio = pd_int(self, "sampling_ratio", -1);
    pd_give(self, 0,
            PD_OP_WITH(self, "RoiAlign",
                       PD_WITH(PD_STRING("coordinate_transformation_mode",
                                         pd_int(self, "aligned", false) ? "half_pixel"
                                                                        : "output_half_pixel"),
                               PD_INT("output_height", pd_int(self, "pooled_height", 1)),
                               PD_INT("output_width", pd_int(self, "pooled_width", 1)),
                               PD_INT("sampling_ratio", ratio > 0 ? ratio : 0),
                               PD_FLOAT("spatial_scale", pd_real(self, "spatial_scale", 1))),
                       pd_input(self, 0), boxes, images_of(self, boxes, counts_of(self, 2))));
}

void pd_roi_pool(pd_builder *self) {
    ebb_value *boxes = pd_input(self, 1);
    ebb_value *images =
        pd_cast(self, pd_unsqueeze(self, images_of(self, boxes, counts_of(self, 2)), 1),
                boxes->tensor.dtype);
    const pd_list size = {2, {pd_int(self, "pooled_height", 1), pd_int(self, "pooled_width", 1)}};
    pd_give(self, 0,
            PD_OP_WITH(self, "MaxRoiPool",
                       PD_WITH(PD_INTS("pooled_shape", size),
                               PD_FLOAT("spatial_scale", pd_real(self, "spatial_scale", 1))),
                       pd_input(self, 0), PD_CONCAT(self, 1, images, boxes)));
}

/* The pyramid's level for each box, counted from its first: each doubling of a side is one more. */
static ebb_value *levels_of(pd_builder *self, ebb_value *boxes, size_t level_count) {
    ebb_value *sides =
        PD_OP(self, "Sub", pd_slice(self, boxes, 1, 2, 4), pd_slice(self, boxes, 1, 0, 2));
    ebb_value *counted =
        pd_with_number(self, "Add", sides, (double)pd_int(self, "pixel_offset", true));
    sides = PD_OP(self, "Where", pd_with_number(self, "Less", sides, 0),
                  pd_scalar(self, sides->tensor.dtype, 0), counted);
    ebb_value *size = PD_OP(self, "Sqrt", pd_reduce(self, "ReduceProd", sides, 1, false));
    size = pd_with_number(
        self, "Add", pd_with_number(self, "Div", size, pd_real(self, "refer_scale", 224)), 1e-6);
    ebb_value *levels = pd_filled_like(self, size, pd_scalar(self, EBB_INT64, 0));
    const double first = pd_real(self, "min_level", 2) - pd_real(self, "refer_level", 4);
    for (size_t level = 1; level < level_count; level++) {
        ebb_value *reaches =
            pd_with_number(self, "GreaterOrEqual", size, exp2(first + (double)level));
        levels = PD_OP(self, "Add", levels, pd_cast(self, reaches, EBB_INT64));
    }
    return levels;
}

/* The places that would put it in rising order, with equal elements as they were. */
static ebb_value *order_of(pd_builder *self, ebb_value *list) {
    return pd_result(self,
                     pd_node(self, "TopK", PD_WITH(PD_INT("largest", false)),
                             PD_VALUES(list, PD_OP(self, "Shape", list)), 2),
                     1);
}

void pd_distribute_fpn_proposals(pd_builder *self) {
    enum { BOXES, COUNTS, RESTORING };
    const size_t level_count = self->op->outputs[BOXES].count;
    ebb_value *boxes = pd_input(self, BOXES);
    ebb_value *counts = counts_of(self, COUNTS);
    ebb_value *levels = levels_of(self, boxes, level_count);
    ebb_value *images = images_of(self, boxes, counts);
    ebb_value *none = pd_filled_like(self, counts ? counts : PD_CONSTANTS(self, 0),
                                     pd_scalar(self, EBB_INT32, 0));
    for (size_t level = 0; level < level_count; level++) {
        ebb_value *is_here = pd_with_number(self, "Equal", levels, (double)level);
        pd_give_member(self, BOXES, level,
                       PD_OP_WITH(self, "Compress", PD_WITH(PD_INT("axis", 0)), boxes, is_here));
        pd_give_member(self, COUNTS, level,
                       PD_OP_WITH(self, "ScatterElements", PD_WITH(PD_STRING("reduction", "add")),
                                  none, images, pd_cast(self, is_here, EBB_INT32)));
    }
    pd_give(
        self, RESTORING,
        pd_unsqueeze(self, pd_cast(self, order_of(self, order_of(self, levels)), EBB_INT32), 1));
}
