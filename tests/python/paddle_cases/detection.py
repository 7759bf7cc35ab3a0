"""The ops of detectors."""

import paddle
from paddle.vision import ops

from paddle_cases.common import PIR, legacy_op


def multiclass_nms(boxes, scores, counts=None, **changes):
    options = {
        "score_threshold": 0.2,
        "nms_top_k": -1,
        "keep_top_k": -1,
        "nms_threshold": 0.3,
        "normalized": True,
        "nms_eta": 1.0,
        "background_label": -1,
    } | changes
    if PIR:
        return list(paddle._C_ops.multiclass_nms3(boxes, scores, counts, *options.values()))
    inputs = {"BBoxes": boxes, "Scores": scores} | ({} if counts is None else {"RoisNum": counts})
    return legacy_op("multiclass_nms3", inputs, ("Out", "Index", "NmsRoisNum"), **options)


def proposals(objectness, deltas, sizes, anchors, **options):
    variances = paddle.full_like(anchors, 0.7)
    return ops.generate_proposals(
        objectness, deltas, sizes, anchors, variances, return_rois_num=True, **options
    )


CASES = {
    "multiclass_nms": lambda boxes, scores: multiclass_nms(boxes, scores),
    "multiclass_nms_limited": lambda boxes, scores: multiclass_nms(
        boxes, scores, nms_top_k=12, keep_top_k=9, normalized=False, background_label=1
    ),
    "multiclass_nms_adaptive": lambda boxes, scores: multiclass_nms(
        boxes, scores, nms_threshold=0.8, nms_eta=0.8
    ),
    "multiclass_nms_of_regions": lambda region_boxes, region_scores, counts: multiclass_nms(
        region_boxes, region_scores, counts, keep_top_k=5
    ),
    "multiclass_nms_of_nothing": lambda boxes, scores: multiclass_nms(
        boxes, scores, score_threshold=2.0
    ),
    "matrix_nms": lambda boxes, scores: ops.matrix_nms(
        boxes, scores, 0.2, 0.3, 20, 25, return_index=True
    ),
    "matrix_nms_gaussian": lambda boxes, scores: ops.matrix_nms(
        boxes, scores, 0.2, 0.3, -1, -1, True, 1.5, -1, False, True
    ),
    "nms": lambda regions: ops.nms(regions, 0.2),
    "proposals": lambda objectness, deltas, sizes, anchors: proposals(
        objectness, deltas, sizes, anchors, pre_nms_top_n=30, post_nms_top_n=8, min_size=6.0
    ),
    "proposals_in_pixels": lambda objectness, deltas, sizes, anchors: proposals(
        objectness, deltas, sizes, anchors, nms_thresh=0.7, eta=0.9, pixel_offset=True
    ),
    "proposals_of_nothing": lambda objectness, deltas, sizes, anchors: proposals(
        objectness, deltas, sizes, anchors, min_size=999.0
    ),
    "roi_align": lambda image, regions, counts: [
        ops.roi_align(image, regions, counts, (2, 3), 0.125, ratio, aligned)
        for ratio, aligned in ((-1, True), (2, False))
    ],
    "roi_pool": lambda image, regions, counts: ops.roi_pool(image, regions, counts, 2, 0.125),
    "pyramid_levels": lambda regions, counts: [
        part
        for offset in (False, True)
        for part in paddle.utils.flatten(
            ops.distribute_fpn_proposals(regions, 2, 5, 4, 64, offset, counts)
        )
    ],
    "yolo_box": lambda cells, sizes: ops.yolo_box(
        cells, sizes.astype("int32"), [10, 13, 16, 30], 3, 0.4, 8
    ),
    "yolo_box_with_overlaps": lambda cells, sizes: ops.yolo_box(
        cells, sizes.astype("int32"), [10, 13, 16, 30], 2, 0.4, 8, False, None, 1.1, True, 0.3
    ),
    "prior_box": lambda strip, image: ops.prior_box(
        strip, image, [2.0, 3.0], [4.0, 5.0], [2.0, 3.0], flip=True, clip=True
    ),
    "prior_box_square_first": lambda strip, image: ops.prior_box(
        strip, image, [2.0], [4.0], [2.0], steps=[2.0, 3.0], min_max_aspect_ratios_order=True
    ),
    "box_coder": lambda regions, region_boxes: [
        ops.box_coder(regions, variances, region_boxes / 99, "decode_center_size", normalized, 1)
        for variances, normalized in (([0.1, 0.1, 0.2, 0.2], True), (regions / 300, False))
    ],
}
