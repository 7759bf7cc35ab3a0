"""Exports one of PaddleDetection's architectures with seeded weights, as its own tool would.

    paddle_detection.py FOLDER NAME WHEEL

The weights are scaled so that a model behaves like a trained one: scores are spread out and far
from saturation, so that a photograph gives detections that seldom tie.
"""

import builtins
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import paddle
import yaml

# What its package imports for training and tracking, and would otherwise have to be installed.
UNUSED = """cv2 ppdet.data ppdet.data.transform ppdet.data.transform.atss_assigner
    ppdet.data.transform.op_helper ppdet.engine
    ppdet.metrics ppdet.model_zoo ppdet.modeling.mot ppdet.modeling.mot.utils ppdet.optimizer
    ppdet.slim pycocotools pycocotools.mask scipy scipy.optimize six typeguard"""
SIDES = (320, 480)

# Its last release is older than Paddle's 0-D tensors, and takes an element to be a list of one.
EDITED_FILES = ("layers.py", "post_process.py", "proposal_generator/rpn_head.py")
EDITS = {
    "paddle.slice(paddle.shape(im_shape), [0], [0], [1])": "paddle.shape(im_shape)[0]",
    "append(paddle.shape(topk_rois)[0])": "append(paddle.shape(topk_rois)[0:1].astype('int32'))",
    "bbox_num_i = bbox_num[i]": "bbox_num_i = bbox_num[i:i + 1]",
    "scale_factor[i][0], scale_factor[i][1]": "scale_factor[i, 0:1], scale_factor[i, 1:2]",
    "_int) + 0.5": "_int).astype('float32') + 0.5",
}


def multiclass_nms(boxes: Any, scores: Any, rois_num: Any = None, **options: Any) -> Any:
    names = "score_threshold nms_top_k keep_top_k nms_threshold normalized nms_eta background_label"
    options = {"background_label": -1} | options
    rows, index, counts = paddle._C_ops.multiclass_nms3(
        boxes, scores, rois_num, *(options[name] for name in names.split())
    )
    return rows, counts, index


def import_workspace(wheel: Path, folder: Path) -> Any:
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    for name in EDITED_FILES:
        source = folder / "ppdet/modeling" / name
        for old, new in EDITS.items():
            source.write_text(source.read_text().replace(old, new))
    sys.path.append(str(folder))
    sys.modules.update({module: MagicMock() for module in UNUSED.split()})
    sys.modules["six.moves"] = builtins
    from ppdet.core import workspace
    from ppdet.modeling import ops

    ops.matrix_nms, ops.prior_box = paddle.vision.ops.matrix_nms, paddle.vision.ops.prior_box
    if paddle.__version__ >= "3":
        ops.multiclass_nms = paddle.jit.not_to_static(multiclass_nms)
    return workspace


def set_spreads(model: Any, spreads: dict[str, float], sides: tuple[int, int]) -> None:
    """Scales each layer, as it is first reached, to give a standard deviation of 1, or
    the one that `spreads` has for a part of its name."""
    seen = set()

    def scaler(name: str) -> Any:
        def scale(layer: Any, inputs: Any, result: Any) -> Any:
            if name in seen or result.size < 2:
                return result
            seen.add(name)
            wanted = next((value for part, value in spreads.items() if part in name), 1.0)
            layer.weight.set_value(paddle.randn(layer.weight.shape))
            layer.weight.set_value(layer.weight * wanted / layer.forward(*inputs).std())
            return layer.forward(*inputs)

        return scale

    kinds = (paddle.nn.Conv2D, paddle.nn.Conv2DTranspose, paddle.nn.Linear)
    hooks = [
        layer.register_forward_post_hook(scaler(name))
        for name, layer in model.named_sublayers()
        if isinstance(layer, kinds)
    ]
    size = paddle.to_tensor([sides], "float32")
    blotches = paddle.nn.functional.interpolate(paddle.randn([1, 3, 12, 12]), sides, mode="bicubic")
    image = 1.5 * blotches + 0.2 * paddle.randn([1, 3, *sides])  # smooth, as a photograph is
    model({"image": image, "im_shape": size, "scale_factor": size / size})
    for hook in hooks:
        hook.remove()


def export(prefix: str, name: str, workspace: Any) -> None:
    config = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())[name]
    workspace.merge_config(config)
    paddle.seed(0)
    model = workspace.create(config["architecture"])
    model.eval()
    sides = config.get("eval_size")
    with paddle.no_grad():
        set_spreads(model, config.get("spreads", {}), sides or SIDES)
    for layer in model.sublayers():
        if hasattr(layer, "convert_to_deploy"):
            layer.convert_to_deploy()
    shapes = {
        "image": [None, 3, *(sides or (None, None))],
        "im_shape": [None, 2],
        "scale_factor": [None, 2],
    }
    inputs = [{key: paddle.static.InputSpec(shape, name=key) for key, shape in shapes.items()}]
    used = [{key: spec for key, spec in inputs[0].items() if key not in config.get("unused", ())}]
    paddle.jit.save(paddle.jit.to_static(model, inputs, full_graph=True), prefix, used)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as unpacked:
        workspace = import_workspace(Path(sys.argv[3]), Path(unpacked))
        export(f"{sys.argv[1]}/model", sys.argv[2], workspace)
