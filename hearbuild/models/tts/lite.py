"""The `lite` engine: a Piper voice speaks, and is converted to the target's timbre and pitch."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from hearbuild.audio.io import RATE, Samples
from hearbuild.audio.loudness import trim_silence
from hearbuild.models.engines import EnginePlugin
from hearbuild.models.protocols import Line, Voice
from hearbuild.models.tts.piper import PIPER_HUB_NAME, PiperSpeaker, piper_files
from hearbuild.models.tts.voice_conversion import VoiceConverter
from hearbuild.models.weights import fetch_weights, require_packages
from hearbuild.storage.hashing import rng_for

LITE_LICENCE = "Piper and Parselmouth are GPL-3.0; each Piper voice has its own model card"

_LOW_CARRIERS = ("en_US-norman-medium", "en_US-john-medium")
_HIGH_CARRIERS = ("en_US-kristin-medium", "en_US-ljspeech-medium")
_CARRIERS = _LOW_CARRIERS + _HIGH_CARRIERS
_LOW_VOICE_HZ = 155
_FIRST_SCALE = 1.3
_MIN_SCALE, _MAX_SCALE = 0.7, 2.2
_PITCH_SPREAD = 0.06
_MARGIN = RATE // 10


def lite_files(source: str | None, content_source: str) -> list[Path]:
    """wav2vec2's two files, then two for each carrier voice."""
    require_packages("lite", "torch", "transformers", "parselmouth", "pyworld")
    content = ["config.json", "model.safetensors"]
    files = fetch_weights(content_source, content, "models.content_weights")
    return files + [file for name in _CARRIERS for file in piper_files(name, source)]


class LiteEngine:
    """`files` are those of `lite_files`. A carrier is the Piper voice that speaks first."""

    def __init__(self, files: list[Path], device: str) -> None:
        import torch

        self._converter = VoiceConverter(files[:2], device)
        self._carriers = {
            name: PiperSpeaker(files[2 * n : 2 * n + 2], torch.get_num_threads())
            for n, name in enumerate(_CARRIERS, start=1)
        }

    def prepare(self, reference: Samples) -> Voice:
        return self._converter.fit(reference)

    def speak(self, line: Line, voice: Voice) -> Samples:
        pitch = float(voice["pitch"])
        names = _LOW_CARRIERS if pitch < _LOW_VOICE_HZ else _HIGH_CARRIERS
        carrier = self._carriers[names[line.attempt % len(names)]]
        seconds = line.seconds
        if line.attempt >= len(names):
            # Each carrier has had its first try; the same again would fail the same way.
            rng = rng_for(line.seed)
            pitch *= 1 + rng.uniform(-_PITCH_SPREAD, _PITCH_SPREAD)
            seconds *= rng.uniform(0.88, 1.05)
        speech = _say_in(carrier, line.text, seconds)
        if not len(speech):
            return speech
        converted = self._converter.convert(np.pad(speech, _MARGIN), voice, pitch, line.seed)
        return converted[_MARGIN:-_MARGIN]


@lru_cache(maxsize=64)
def _first_reading(carrier: PiperSpeaker, text: str) -> Samples:
    """Every retry with this carrier starts from the same speech."""
    return trim_silence(carrier.say(text, _FIRST_SCALE))


def _say_in(carrier: PiperSpeaker, text: str, seconds: float) -> Samples:
    speech = _first_reading(carrier, text)
    ratio = seconds * RATE / max(len(speech), 1)
    if abs(ratio - 1) > 0.04:
        # Piper rounds each phoneme up to a frame, so length grows more slowly than the scale.
        scale = float(np.clip(_FIRST_SCALE * ratio**1.3, _MIN_SCALE, _MAX_SCALE))
        speech = trim_silence(carrier.say(text, scale))
    return speech


PIPER = EnginePlugin(
    load=LiteEngine,
    licence=LITE_LICENCE,
    hub_name=PIPER_HUB_NAME,
    files=lambda settings: lite_files(settings.engine_weights, settings.content_weights),
)
