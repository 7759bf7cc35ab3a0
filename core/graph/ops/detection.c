/* Ops that choose a detector's boxes. They have Paddle's meanings, which ONNX's ops cannot spell.
 */
#include "core/graph/ops/families.h"
#include "core/graph/ops/rules.h"

static void set_rows(const ebb_inference *inference, int64_t columns, int64_t images) {
    *ebb_output_shape(inference) = (ebb_shape){2, {EBB_UNKNOWN, columns}};
    ebb_set_optional_shape(inference, 1, &(ebb_shape){2, {EBB_UNKNOWN, 1}});
    ebb_set_optional_shape(inference, 2, &(ebb_shape){1, {images}});
}

/* Rows are numbered and counted in int32. */
static ebb_status check_count(const ebb_shape *scores, ebb_error *error) {
    return ebb_shape_elements(scores) <= INT32_MAX
               ? EBB_OK
               : EBB_REFUSE(error, "scores of shape %s are more than the limit of %d",
                            ebb_shape_text(scores).text, INT32_MAX);
}

static ebb_status infer_multiclass_nms(const ebb_inference *inference, ebb_error *error) {
    enum { BOXES, SCORES, COUNTS };
    ebb_shape boxes = {3, {EBB_UNKNOWN, EBB_UNKNOWN, 4}};
    ebb_shape counts = {1, {EBB_UNKNOWN}};
    EBB_TRY(ebb_require_shape(inference, BOXES, "boxes", &boxes, error));
    EBB_TRY(ebb_require_shape(inference, COUNTS, "the boxes' counts", &counts, error));
    ebb_shape scores = inference->inputs[COUNTS]
                           ? (ebb_shape){2, {boxes.dims[0], boxes.dims[1]}}
                           : (ebb_shape){3, {boxes.dims[0], EBB_UNKNOWN, boxes.dims[1]}};
    EBB_TRY(ebb_require_shape(inference, SCORES, "scores", &scores, error));
    set_rows(inference, 6, inference->inputs[COUNTS] ? counts.dims[0] : scores.dims[0]);
    return check_count(&scores, error);
}

static ebb_status infer_proposals(const ebb_inference *inference, ebb_error *error) {
    enum { SCORES, DELTAS, SIZES, ANCHORS, VARIANCES };
    ebb_shape scores = {2, {EBB_UNKNOWN, EBB_UNKNOWN}};
    EBB_TRY(ebb_require_shape(inference, SCORES, "scores", &scores, error));
    const int64_t images = scores.dims[0];
    ebb_shape deltas = {3, {images, scores.dims[1], 4}};
    ebb_shape anchors = {2, {scores.dims[1], 4}};
    EBB_TRY(ebb_require_shape(inference, DELTAS, "deltas", &deltas, error));
    EBB_TRY(ebb_require_shape(inference, SIZES, "the images' sizes", &(ebb_shape){2, {images, 2}},
                              error));
    EBB_TRY(ebb_require_shape(inference, ANCHORS, "anchors", &anchors, error));
    EBB_TRY(ebb_require_shape(inference, VARIANCES, "variances", &anchors, error));
    set_rows(inference, 4, images);
    return check_count(&scores, error);
}

#define SUPPRESSION                                                                                \
    EBB_FLOAT("iou_threshold", 0.5F), EBB_FLOAT("eta", 1.0F), EBB_INT("pixel_offset", 0),          \
        EBB_INT("most_candidates", -1), EBB_INT("most_results", -1)

const ebb_schema ebb_detection_schemas[] = {
    {EBB_OP("MulticlassNms", "ffl", 2, "fii", infer_multiclass_nms), .domain = EBB_DOMAIN,
     .flags = EBB_SCHEMA_SIZED_BY_DATA,
     .attributes = EBB_ATTRIBUTES(SUPPRESSION, EBB_CHOICE("decay", "none", "linear", "gaussian"),
                                  EBB_FLOAT("score_threshold", 0.0F), EBB_INT("background", -1),
                                  EBB_FLOAT("decayed_threshold", 0.0F), EBB_FLOAT("sigma", 2.0F))},
    {EBB_OP("Proposals", "fffff", 5, "ffi", infer_proposals), .domain = EBB_DOMAIN,
     .flags = EBB_SCHEMA_SIZED_BY_DATA,
     .attributes = EBB_ATTRIBUTES(SUPPRESSION, EBB_FLOAT("least_size", 1.0F))},
    {0},
};
