"""The word gate's faster-whisper back end.

It gets openai-whisper's spectrogram and tokenizer, so the two differ only in their arithmetic.
"""

import ctypes
import logging
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hearbuild.models.asr.checkpoint import english_tokenizer
from hearbuild.models.asr.recognizer import Decoded, WhisperRecognizer

_CUBLAS = "libcublas.so.12"
_FEWEST_LANGUAGES = 99  # An English-only model lists none, yet has their tokens.


class FasterWhisper(WhisperRecognizer):
    """`folder` holds a CTranslate2 model, and `int8` quantises its weights on loading."""

    def __init__(
        self, folder: Path, device: str, threads: int, int8: bool, batch: int | None = None
    ) -> None:
        # Or each layer's 100 MB of attention is mapped afresh, which is a sixth of the encoder.
        os.environ.setdefault("CT2_CPU_ALLOCATOR_CACHE_MB", "512")
        from faster_whisper import WhisperModel

        device = _usable(device)
        kind, _, index = device.partition(":")
        self._whisper = WhisperModel(
            str(folder),
            kind,
            int(index or 0),
            compute_type=_compute_type(kind, int(index or 0), int8),
            cpu_threads=threads,
        )
        model = self._whisper.model
        languages = max(model.num_languages, _FEWEST_LANGUAGES)
        tokenizer = english_tokenizer(model.is_multilingual, languages)
        super().__init__(tokenizer, model.n_mels, device, batch)

    def _encode(self, mel: Any) -> Any:
        return np.array(self._whisper.model.encode(_view(mel.numpy()), to_cpu=True))

    def _decode(self, encoded: Sequence[Any], max_tokens: int) -> list[Decoded]:
        words = self._tokenizer
        special = (words.transcribe, words.translate, words.sot, words.sot_prev, words.sot_lm)
        results = self._whisper.model.generate(
            _view(np.concatenate(encoded)),
            [list(words.sot_sequence_including_notimestamps)] * len(encoded),
            beam_size=1,
            max_length=2 * max_tokens,  # Half is set aside for a prompt.
            suppress_tokens=[*words.non_speech_tokens, *special, words.no_speech],
            return_logits_vocab=len(encoded) > 1,
        )
        return [Decoded(result.sequences_ids[0], _margin(result)) for result in results]

    def _word_ends(self, encoded: Any, tokens: list[int], frames: int) -> list[tuple[str, float]]:
        (timed,) = self._whisper.find_alignment(self._tokenizer, [tokens], _view(encoded), frames)
        return [(timing["word"], timing["end"]) for timing in timed]


def _view(array: Any) -> Any:
    from ctranslate2 import StorageView

    return StorageView.from_array(np.ascontiguousarray(array))


def _margin(result: Any) -> float:
    from ctranslate2 import Device

    steps = result.logits[0] if result.logits else []
    best = (np.partition(np.ravel(step.to_device(Device.cpu)), -2)[-2:] for step in steps)
    return min((float(first) - float(second) for second, first in best), default=math.nan)


def _compute_type(kind: str, index: int, int8: bool) -> str:
    from ctranslate2 import get_supported_compute_types

    half = kind == "cuda" and "float16" in get_supported_compute_types(kind, index)
    return ("int8_" if int8 else "") + ("float16" if half else "float32")


def _usable(device: str) -> str:
    """CTranslate2's wheels need CUDA 12, which a torch built for CUDA 13 does not bring."""
    if device != "cpu":
        try:
            ctypes.CDLL(_CUBLAS)
        except OSError:
            logging.getLogger(__name__).warning(
                "faster-whisper runs on the CPU, since %s is not on the library path. Install "
                "cuBLAS 12, or set models.whisper_backend=openai-whisper.",
                _CUBLAS,
            )
            return "cpu"
    return device
