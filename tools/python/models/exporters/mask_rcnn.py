"""Writes torchvision's Mask R-CNN R50-FPN with seeded weights.

The weights are scaled so that it behaves like a trained one: a photograph gives the full 100
detections, with scores and masks far from saturation, and an image of the mean colour gives none.
"""

import sys

import torch
from torchvision.models.detection import maskrcnn_resnet50_fpn
from torchvision.models.resnet import Bottleneck


def set_spread(model: torch.nn.Module, layer: torch.nn.Module, spread: float) -> None:
    """Scales the layer's weights until its results on noise have that standard deviation."""
    results = []
    hook = layer.register_forward_hook(lambda _layer, _inputs, result: results.append(result))
    model([torch.rand(3, 180, 320)])
    hook.remove()
    layer.weight *= spread / results[0].std()


def seeded() -> torch.nn.Module:
    torch.manual_seed(0)
    model = maskrcnn_resnet50_fpn(weights=None, weights_backbone=None).eval()
    for layer in model.modules():
        if isinstance(layer, Bottleneck):
            layer.bn3.weight.fill_(0.25)  # or else each block would double the variance
        if isinstance(layer, torch.nn.Linear):
            layer.bias.zero_()
    # Coarse levels have fewer anchors, and would otherwise never win a place.
    for level, block in enumerate(model.backbone.fpn.layer_blocks):
        set_spread(model, block[0], 1 + level / 8)
    set_spread(model, model.rpn.head.cls_logits, 1)
    set_spread(model, model.rpn.head.bbox_pred, 0.2)
    set_spread(model, model.roi_heads.box_predictor.cls_score, 1.5)
    set_spread(model, model.roi_heads.box_predictor.bbox_pred, 1)
    set_spread(model, model.roi_heads.mask_predictor.mask_fcn_logits, 1)
    return model


if __name__ == "__main__":
    with torch.no_grad():
        torch.onnx.export(
            seeded(),
            ([torch.rand(3, 360, 640)],),
            sys.argv[1],
            dynamo=False,
            opset_version=17,
            input_names=["image"],
            output_names=["boxes", "labels", "scores", "masks"],
            dynamic_axes={"image": {1: "height", 2: "width"}},
        )
