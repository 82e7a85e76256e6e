"""Stock synthetic voices: Piper's for English, and Kokoro's for Mandarin.

Playing a voice slower or faster moves its pitch and formants together. That gives enough voices
of one sex, which a verifier tells apart, for the largest cast.
"""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from hearbuild.audio.io import RATE, Samples, resample
from hearbuild.audio.measures import trim_silence
from hearbuild.errors import InputError
from hearbuild.languages import Language
from hearbuild.models import Engine, Line, Voice
from hearbuild.models.registry import (
    Model,
    ModelChoice,
    Weights,
    find_transcriber,
    find_verifier,
    hash_weights,
)
from hearbuild.models.runtime import Guarded, choose_device, running
from hearbuild.models.tts.onnx_speakers import (
    FASTEST_SCALE,
    PIPER_HUB_NAME,
    SLOWEST_SCALE,
    Kokoro,
    PiperSpeaker,
    kokoro_files,
    piper_files,
)
from hearbuild.settings.models import ModelSettings
from hearbuild.storage.hashing import digest, rng_for

_VERSION = 1  # in cache keys
_RETRY_SPREAD = 0.1  # by which a retry's pace may differ
_CLOSE_ENOUGH = 0.08  # a take that misses its length by less is left to the time stretch
_PIPER_SCALES, _KOKORO_SCALES = (0.6, 2.2), (FASTEST_SCALE, SLOWEST_SCALE)


class StockVoice(NamedTuple):
    """A model's voice, and how it is played."""

    model: str
    sex: Literal["female", "male"]
    shift: float  # of pitch and formants
    scale: float  # the length scale for an ordinary pace, before the shift


class Stock(NamedTuple):
    """A language's stock voices."""

    voices: dict[str, StockVoice]
    passage: str  # which each says, to be known by
    licence: str


# Each Piper model with its sex, the shifts of its low and high voice, and its length scale.
_PIPER_MODELS: tuple[tuple[str, Literal["female", "male"], tuple[float, ...], float], ...] = (
    ("en_US-john-medium", "male", (0.94, 1.12), 1.1),
    ("en_US-bryce-medium", "male", (0.88, 1.06), 0.8),
    ("en_US-norman-medium", "male", (0.82, 1.06), 1.45),
    ("en_US-kristin-medium", "female", (0.94,), 1.1),  # raised, she is too like cori
    ("en_GB-cori-high", "female", (0.94, 1.18), 1.25),
    ("en_US-ljspeech-medium", "female", (0.94, 1.18), 1.05),
)
_PIPER_VOICES = {
    f"{model.split('-')[1]}-{form}": StockVoice(model, sex, shift, scale)
    for model, sex, shifts, scale in _PIPER_MODELS
    for form, shift in zip(("low", "high"), shifts, strict=False)
}
# Shifted to lie furthest apart. zm_yunxia is left out: the verifier takes him for zf_xiaoyi.
_KOKORO_VOICES = {
    "xiaobei": StockVoice("zf_xiaobei", "female", 1.0, 0.87),
    "xiaoni": StockVoice("zf_xiaoni", "female", 1.0, 0.99),
    "xiaoxiao-low": StockVoice("zf_xiaoxiao", "female", 0.84, 1.04),
    "xiaoyi-high": StockVoice("zf_xiaoyi", "female", 1.16, 1.07),
    "yunjian-low": StockVoice("zm_yunjian", "male", 0.92, 0.99),
    "yunxi-low": StockVoice("zm_yunxi", "male", 0.92, 1.12),
    "yunxi-high": StockVoice("zm_yunxi", "male", 1.16, 1.12),
    "yunyang-high": StockVoice("zm_yunyang", "male", 1.08, 1.09),
}
_KOKORO_MODELS = list(dict.fromkeys(voice.model for voice in _KOKORO_VOICES.values()))

STOCK = {
    "en": Stock(
        _PIPER_VOICES,
        "The morning train was late again, so we walked along the river and talked about the "
        "weather. Would you rather take the bus tomorrow? Just bring a warm jacket and a few good "
        "books.",
        "Piper is GPL-3.0. Its voices john, bryce, norman, kristin, cori and ljspeech are "
        "published as public domain; each has a MODEL_CARD in rhasspy/piper-voices",
    ),
    "zh": Stock(
        _KOKORO_VOICES,
        "早上的火车又晚点了，我们就沿着河边走，一路聊着天气。你明天想坐公共汽车吗？记得带一件外套和几本好书。",  # noqa: RUF001
        "Kokoro and its voices are Apache-2.0",
    ),
}


def stock_of(language: Language) -> Stock:
    """The language's stock voices. Raises `InputError` if it has none."""
    if language.name not in STOCK:
        raise InputError(
            f"language={language.name}: the scripted benchmarks are not in {language}. Leave it "
            "out for English; decisions is also in Mandarin, with language=zh."
        )
    return STOCK[language.name]


@cache
def find_stock_models(settings: ModelSettings, language: Language) -> ModelChoice:
    """As `find_models`, with the stock voices in place of the engine that clones."""
    device = choose_device(settings)
    find_engine = _find_piper if stock_of(language).voices is _PIPER_VOICES else _find_kokoro
    return ModelChoice(
        engine=find_engine(settings),
        verifier=find_verifier(settings),
        transcriber=find_transcriber(settings),
        device=device,
        threads=settings.threads,
    )


def _find_piper(settings: ModelSettings) -> Weights:
    source = settings.engine_weights if settings.engine == "piper" else None
    files = [file for model, *_ in _PIPER_MODELS for file in piper_files(model, source)]
    return hash_weights("piper", source or PIPER_HUB_NAME, files)


def _find_kokoro(settings: ModelSettings) -> Weights:
    files = kokoro_files(_KOKORO_MODELS, settings.kokoro_weights, settings.kokoro_voices)
    return hash_weights("kokoro", settings.kokoro_weights, files)


def stock_engine(models: ModelChoice, name: str) -> Model[Engine]:
    """An engine that speaks only in the stock voice of that name."""
    voice, weights = (_PIPER_VOICES | _KOKORO_VOICES)[name], models.engine
    # Only this voice's own files go into its fingerprint.
    if name in _KOKORO_VOICES:
        own = [0, 1, 2 + _KOKORO_MODELS.index(voice.model)]
    else:
        first = 2 * [model for model, *_ in _PIPER_MODELS].index(voice.model)
        own = [first, first + 1]
    fingerprint = digest("stock", _VERSION, [weights.hashes[n] for n in own], voice)
    files = tuple(weights.files[n] for n in own)
    return Model(fingerprint, partial(_load, weights.kind, files, voice, models.threads))


def _load(kind: str, files: tuple[Path, ...], voice: StockVoice, threads: int) -> Any:
    with running(kind, "loading"):
        if kind == "kokoro":
            kokoro = _kokoro(files[0], files[1], threads)
            engine = _StockEngine(
                lambda text, scale: kokoro.say(text, files[2], scale), voice, _KOKORO_SCALES
            )
        else:
            engine = _StockEngine(_piper(files, threads).say, voice, _PIPER_SCALES)
        return Guarded(engine, kind, tf32=False)


@cache
def _piper(files: tuple[Path, ...], threads: int) -> PiperSpeaker:
    return PiperSpeaker(list(files), threads)


@cache
def _kokoro(model: Path, tokenizer: Path, threads: int) -> Kokoro:
    return Kokoro(model, tokenizer, threads)


class _StockEngine:
    """An `Engine` that ignores the reference. `say` takes a text and a length scale."""

    def __init__(
        self, say: Callable[[str, float], Samples], voice: StockVoice, scales: tuple[float, float]
    ) -> None:
        self._model_says, self._voice, self._scales = say, voice, scales

    def prepare(self, reference: Samples) -> Voice:
        return {}

    def speak(self, line: Line, voice: Voice) -> Samples:
        # Neither model is random here, so a retry at the same pace would fail in the same way.
        pace = 1 + rng_for(line.seed).uniform(-1, 1) * _RETRY_SPREAD if line.attempt else 1
        scale = self._within_range(self._voice.scale * self._voice.shift * pace)
        speech = self._say(line.text, scale)
        ratio = line.seconds * pace * RATE / max(len(speech), 1)
        # Each phoneme is rounded to frames, so length grows more slowly than the scale.
        better = self._within_range(scale * ratio**1.3)
        if min(abs(ratio - 1), abs(better / scale - 1)) > _CLOSE_ENOUGH:
            speech = self._say(line.text, better)
        return speech

    def _within_range(self, scale: float) -> float:
        fastest, slowest = self._scales
        return min(max(scale, fastest), slowest)

    def _say(self, text: str, scale: float) -> Samples:
        speech = trim_silence(self._model_says(text, scale))
        return resample(speech, round(RATE * self._voice.shift))
