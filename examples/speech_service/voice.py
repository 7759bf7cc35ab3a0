"""From phonemes to sound, by one of Piper's models on Ebb."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import ebb
from speech_service.phonemes import Phonemizer


class Voice:
    """Any number of threads may use it at once. It lasts until its runtime is closed."""

    def __init__(self, runtime: ebb.Runtime, path: Path) -> None:
        """`path` is the model, with its description beside it as NAME.onnx.json."""
        try:
            description = json.loads(Path(f"{path}.json").read_bytes())
            inference = description["inference"]
            self.sample_rate: int = description["audio"]["sample_rate"]
            self._ids: dict[str, list[int]] = description["phoneme_id_map"]
            self._scales = [inference[key] for key in ("noise_scale", "length_scale", "noise_w")]
            language = description["espeak"]["voice"]
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path}.json does not describe a voice: {error!r}") from error
        self._phonemizer = Phonemizer(language)
        self._model = runtime.load(path, name=path.stem)
        self.say("a")  # a voice that cannot speak fails now, and not for its first client

    def sentences(self, text: str) -> list[str]:
        """The phonemes of each. One run for each makes memory follow the longest, not the text."""
        return self._phonemizer.sentences(text)

    def say(self, sentence: str, cancel: ebb.CancelToken | None = None) -> NDArray[np.int16]:
        """Like Piper, it leaves out phonemes that the voice does not have."""
        symbols = "_".join(["^", *(one for one in sentence if one in self._ids), "$"])
        ids = [number for symbol in symbols for number in self._ids[symbol]]
        inputs = {
            "input": np.array([ids], np.int64),
            "input_lengths": np.array([len(ids)], np.int64),
            "scales": np.array(self._scales, np.float32),
        }
        (sound,) = self._model.run(inputs, cancel=cancel)
        sound *= 32767
        samples: NDArray[np.int16] = sound.clip(-32767, 32767, out=sound).astype("<i2").ravel()
        return samples
