"""Whisper, for the word gate and for recordings that have no transcript.

This file holds what the word gate's back ends share: greedy decoding with no prompt, and batching.
`openai_whisper.py` is the published gate, `faster_whisper.py` has the quicker ones, and
`checkpoint.py` finds, loads and converts the weights.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from hearbuild.audio.io import RATE, Samples
from hearbuild.models import Transcription
from hearbuild.models.runtime import ShrinkingBatches

_MAX_TOKENS = 128  # of a take's transcript
_MIN_FRAMES = 20
_FRAME = RATE // 100
_FULL_WINDOW = 30 * RATE  # to which Whisper pads all audio
_SCREEN_STEP = RATE // 2
_SCREEN_SILENCE = 3 * RATE // 4  # Without some, Whisper says the sentence again and again.
_GPU_BATCH = 8
# In logits. Well above what rounding moves them by, also in half precision and int8.
_CLOSE_CALL = 0.25


class Decoded(NamedTuple):
    """The decoder's output for one take."""

    tokens: list[int]
    margin: float  # the least by which a chosen token beat the next best


class WhisperRecognizer(ShrinkingBatches, ABC):
    """The base of the back ends. A take gets the same transcription whatever else is in its batch.

    A batch's shape changes the last bits of its sums. So only the decoder, which gains most, runs
    on a batch, and a take with a close call there is decoded again alone. `batch` is the most takes
    in a batch; None leaves it to the device.
    """

    def __init__(self, tokenizer: Any, mel_bands: int, device: str, batch: int | None) -> None:
        self._tokenizer, self._mel_bands = tokenizer, mel_bands
        self.batch_size = batch or (1 if device == "cpu" else _GPU_BATCH)

    @abstractmethod
    def _encode(self, mel: Any) -> Any: ...

    @abstractmethod
    def _decode(self, encoded: Sequence[Any], max_tokens: int) -> list[Decoded]: ...

    @abstractmethod
    def _word_ends(self, encoded: Any, tokens: list[int], frames: int) -> list[tuple[str, float]]:
        """Each word or sign, with its end in seconds."""

    def hear(self, samples: Samples) -> Transcription:
        return self.hear_batch([samples])[0]

    def hear_batch(self, takes: Sequence[Samples]) -> list[Transcription]:
        """Transcribes as many of the first takes as fit in a batch, and in memory."""
        return self.run_first_batch(self._transcribe_batch, takes)

    def skim(self, samples: Samples, max_tokens: int) -> str:
        """The screen's rough transcript. It is cheap, since the take is not padded to 30 s."""
        window = math.ceil((len(samples) + _SCREEN_SILENCE) / _SCREEN_STEP) * _SCREEN_STEP
        encoded = self._encode(self._mel(samples, min(window, _FULL_WINDOW)))
        return self._text(self._decode([encoded], min(max_tokens, _MAX_TOKENS))[0].tokens)

    def _encode_take(self, take: Samples) -> Any:
        return self._encode(self._mel(take, _FULL_WINDOW))

    def _transcribe_batch(self, takes: Sequence[Samples]) -> list[Transcription]:
        encoded = list(map(self._encode_take, takes))
        transcriptions = []
        together = self._decode(encoded, _MAX_TOKENS)
        for take, own, decoded in zip(takes, encoded, together, strict=True):
            if len(takes) > 1 and not decoded.margin > _CLOSE_CALL:
                decoded = self._decode([own], _MAX_TOKENS)[0]
            transcriptions.append(self._with_word_ends(own, decoded.tokens, len(take)))
        return transcriptions

    def _with_word_ends(self, encoded: Any, tokens: list[int], length: int) -> Transcription:
        spoken = [token for token in tokens if token < self._tokenizer.eot]
        frames = max(min(length, _FULL_WINDOW) // _FRAME, _MIN_FRAMES)
        timed = self._word_ends(encoded, spoken, frames) if spoken else []
        words = [(word, float(end)) for word, end in timed if any(map(str.isalnum, word))]
        return Transcription(
            self._text(tokens), tuple(w for w, _ in words), tuple(e for _, e in words)
        )

    def _text(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens)).strip()

    def _mel(self, samples: Samples, window: int) -> Any:
        import whisper

        padded = whisper.pad_or_trim(samples, window)
        return whisper.log_mel_spectrogram(padded, self._mel_bands)[None]
