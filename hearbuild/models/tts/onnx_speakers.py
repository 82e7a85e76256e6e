"""Piper and Kokoro, which speak in voices of their own and clone nobody."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hearbuild.audio.io import Samples, resample
from hearbuild.errors import InputError
from hearbuild.models.runtime import fetch_weights, require_packages
from hearbuild.settings.models import KOKORO_HUB_NAME

PIPER_HUB_NAME = "rhasspy/piper-voices"

# Kokoro swallows syllables if it is any faster, and may utter a vowel first if any slower.
FASTEST_SCALE, SLOWEST_SCALE = 0.85, 1.1
_KOKORO_RATE = 24_000
_KOKORO_STYLES = (510, 1, 256)  # a voice is one vector for each number of phonemes


def piper_files(name: str, source: str | None = None) -> list[Path]:
    """Finds or downloads the model and configuration of a voice such as `en_US-norman-medium`."""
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
        """Speaks the text, always in the same way. A larger `length_scale` is slower."""
        from piper import SynthesisConfig

        # A session's noise cannot be seeded again, so with noise a take would depend on those
        # before it.
        config = SynthesisConfig(length_scale=length_scale, noise_scale=0.0, noise_w_scale=0.0)
        # Piper reads [[...]] as phonemes.
        chunks = self._voice.synthesize(text.replace("[", " ").replace("]", " "), config)
        waves = [chunk.audio_float_array for chunk in chunks] or [np.zeros(1, dtype=np.float32)]
        return resample(0.7 * np.concatenate(waves), self._voice.config.sample_rate)


def kokoro_files(
    voices: Sequence[str], model_source: str = KOKORO_HUB_NAME, voice_source: str = KOKORO_HUB_NAME
) -> list[Path]:
    """Finds or downloads the model, its vocabulary, and each voice's file, such as `zf_xiaobei`."""
    require_packages("kokoro", "misaki", "onnxruntime")
    # The voices first: they are small, so a mistake in them costs no download.
    styles = fetch_weights(
        voice_source, [f"voices/{name}.bin" for name in voices], "models.kokoro_voices"
    )
    for path in styles:
        if path.stat().st_size != np.prod(_KOKORO_STYLES) * np.float32().itemsize:
            raise InputError(f"{path}: is not a voice of Kokoro 1.0. Download it again.")
    model = ["onnx/model.onnx", "tokenizer.json"]
    return fetch_weights(model_source, model, "models.kokoro_weights") + styles


class Kokoro:
    """Speaks Mandarin in any of its voices. It draws no random numbers."""

    def __init__(self, model: Path, tokenizer: Path, threads: int = 1) -> None:
        import jieba
        import onnxruntime
        from misaki.zh import ZHG2P

        jieba.setLogLevel(logging.WARNING)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(
            str(model), options, providers=["CPUExecutionProvider"]
        )
        self._ids: dict[str, int] = json.loads(tokenizer.read_bytes())["model"]["vocab"]
        self._phonemes = ZHG2P()

    def say(self, text: str, voice: Path, length_scale: float = 1.0) -> Samples:
        """Speaks the text in the voice whose file is given. A larger `length_scale` is slower."""
        ids = [self._ids[sign] for sign in self._phonemes(text)[0] if sign in self._ids]
        styles = np.fromfile(voice, dtype=np.float32).reshape(_KOKORO_STYLES)
        if len(ids) >= len(styles):
            raise InputError(f"`{text[:20]}...` is too long for Kokoro. Divide it.")
        inputs = {
            "input_ids": np.array([[0, *ids, 0]], dtype=np.int64),
            "style": styles[len(ids)],
            "speed": np.array([1 / length_scale], dtype=np.float32),
        }
        return resample(self._session.run(None, inputs)[0][0], _KOKORO_RATE)
