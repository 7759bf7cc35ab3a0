"""Plans the peak of a sentence that takes a given time to say, without running it.

Ebb's plan of a voice ends in its duration predictor, since the later shapes depend on the
durations. So this plans a copy in which they are a constant, and which is never run.
"""

import argparse
import json
import math
from pathlib import Path

import numpy as np
import onnx

import ebb

SAMPLES_PER_FRAME = 256
FRAMES_PER_ID = 2  # at a length_scale of 1. Speech has more, and so fewer ids than are planned for
MARGIN = 1.02  # the voice itself has more plans to keep, and values that cross their stages


def with_durations(voice: Path, ids: int, frames: int) -> bytes:
    model = onnx.load(voice)
    rounding = [node for node in model.graph.node if node.op_type == "Ceil"]
    if len(rounding) != 1:
        raise ValueError(f"{voice} has {len(rounding)} Ceil nodes, and Piper's voices have one")
    durations = np.zeros((1, 1, ids), np.float32)
    durations[..., 0] = frames  # only their sum decides a shape
    value = onnx.numpy_helper.from_array(durations)
    rounding[0].CopyFrom(onnx.helper.make_node("Constant", [], rounding[0].output, value=value))
    return bytes(model.SerializeToString())


def planned_peak(voice: Path, seconds: float) -> int:
    """The `memory.limit` under which such a sentence fits, with the environment's settings."""
    if not 0 < seconds <= 600:
        raise ValueError(f"a sentence takes more than 0 and at most 600 seconds, not {seconds}")
    description = json.loads(Path(f"{voice}.json").read_bytes())
    frames = math.ceil(seconds * description["audio"]["sample_rate"] / SAMPLES_PER_FRAME)
    ids = math.ceil(frames / max(FRAMES_PER_ID * description["inference"]["length_scale"], 1))

    with ebb.Runtime(memory_limit="none", environment=True) as runtime:
        with runtime.load(voice):
            voice_bytes = runtime.memory().current_bytes
        copy = runtime.load(with_durations(voice, ids, frames))
        predictor_bytes = voice_bytes - runtime.memory().current_bytes  # the copy has none
        plan = copy.plan({"input": (1, ids), "input_lengths": (1,), "scales": (3,)})
    if plan.unknown_from_node:
        raise ValueError(f"{voice}: shapes depend on data at {plan.unknown_from_node.name!r} too")
    return math.ceil((plan.peak_bytes + predictor_bytes) * MARGIN)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m speech_service.peak", description=__doc__)
    parser.add_argument("voice", type=Path)
    parser.add_argument("seconds", type=float, help="how long the longest sentence takes to say")
    options = parser.parse_args()
    try:
        print(f"{math.ceil(planned_peak(options.voice, options.seconds) / 2**20)}M")
    except (ebb.Error, OSError, ValueError) as error:
        parser.exit(1, f"speech_service.peak: {error}\n")


if __name__ == "__main__":
    main()
