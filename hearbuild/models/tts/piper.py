"""Piper's stock voices."""

import json
from pathlib import Path

import numpy as np

from hearbuild.audio.io import Samples, resample
from hearbuild.models.weights import fetch_weights, require_packages

PIPER_HUB_NAME = "rhasspy/piper-voices"


def piper_files(name: str, source: str | None = None) -> list[Path]:
    """The model and its configuration, for a name such as `en_US-norman-medium`."""
    require_packages("lite", "piper", "onnxruntime")
    locale, speaker, quality = name.split("-")
    model = f"{locale[:2]}/{locale}/{speaker}/{quality}/{name}.onnx"
    return fetch_weights(
        source or PIPER_HUB_NAME, [model, f"{model}.json"], "models.engine_weights"
    )


class PiperSpeaker:
    """One Piper voice, from the two files of `piper_files`."""

    def __init__(self, files: list[Path], threads: int = 1) -> None:
        import onnxruntime
        from piper import PiperConfig, PiperVoice

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._voice = PiperVoice(
            session=onnxruntime.InferenceSession(
                str(files[0]), options, providers=["CPUExecutionProvider"]
            ),
            config=PiperConfig.from_dict(json.loads(files[1].read_bytes())),
        )

    def say(self, text: str, length_scale: float = 1.0) -> Samples:
        """A larger `length_scale` speaks more slowly."""
        from piper import SynthesisConfig

        # A session's noise cannot be seeded again, so with noise a take would depend on those
        # before it.
        config = SynthesisConfig(length_scale=length_scale, noise_scale=0.0, noise_w_scale=0.0)
        # Piper reads [[...]] as phonemes.
        chunks = self._voice.synthesize(text.replace("[", " ").replace("]", " "), config)
        waves = [chunk.audio_float_array for chunk in chunks] or [np.zeros(1, dtype=np.float32)]
        return resample(0.7 * np.concatenate(waves), self._voice.config.sample_rate)
