"""The word gate's back ends on faster-whisper.

They get openai-whisper's spectrogram and tokenizer, so they differ from it only in arithmetic.
"""

import ctypes
import logging
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hearbuild.audio.announcements import announcement
from hearbuild.audio.io import RATE, Samples
from hearbuild.models.asr import Decoded, WhisperRecognizer
from hearbuild.models.asr.checkpoint import embedded, load_whisper, tokenizer_for

_CUBLAS = "libcublas.so.12"
_FEWEST_LANGUAGES = 99  # An English-only model lists none, yet has their tokens.
_SAMPLES_A_STATE = RATE // 50
_OWN_PADDING = 30  # states after a take that are encoded with it, as they depend on it most
# The padding after a little speech is nearer to a take's than pure silence is.
_PRIMER_SAMPLES = 3 * RATE // 2
_PRIMER_GAIN = np.float32(0.2)  # between the levels of read speech and of meetings
_FEWEST_STATES = _PRIMER_SAMPLES // _SAMPLES_A_STATE + _OWN_PADDING  # no take attends to the primer
_KeysAndValues = list[tuple[Any, Any]]


class FasterWhisper(WhisperRecognizer):
    """Whisper on CTranslate2. `folder` holds the model, and `int8` quantises it on loading."""

    def __init__(
        self,
        folder: Path,
        device: str,
        threads: int,
        int8: bool,
        batch: int | None = None,
        language: str = "en",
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
        tokenizer = tokenizer_for(model.is_multilingual, languages, language)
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
    """The device, or the CPU with a warning if cuBLAS 12 is missing.

    CTranslate2's wheels need CUDA 12, which a torch built for CUDA 13 does not bring.
    """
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


class QuickWhisper(FasterWhisper):
    """Encodes with torch in full precision, and decodes with faster-whisper in int8.

    Whisper pads a take to 30 s, and most of its encoder's work is on that silence. Cutting it off
    changes the transcript, since speech attends to it. But the padding's own states hardly depend
    on the speech, so they are worked out once, and each take attends to those.

    `files` are the checkpoint's, and `folder` holds its conversion.
    """

    def __init__(
        self,
        files: list[Path],
        folder: Path,
        device: str,
        threads: int,
        batch: int | None = None,
        language: str = "en",
    ) -> None:
        self._encoder = load_whisper(files, "cpu").encoder.to(device)
        super().__init__(folder, device, threads, int8=True, batch=batch, language=language)
        self._device, self._window = device, len(self._encoder.positional_embedding)
        primer = announcement("reference")[:_PRIMER_SAMPLES] * _PRIMER_GAIN
        self._padding, self._padding_by_layer = self._run(primer, self._window, [])

    def _encode_take(self, take: Samples) -> Any:
        own = max(len(take) // _SAMPLES_A_STATE + _OWN_PADDING, _FEWEST_STATES)
        states, _ = self._run(take, min(own, self._window), self._padding_by_layer)
        return np.concatenate([states, self._padding[:, own:]], axis=1)

    def _run(self, take: Samples, count: int, rest: _KeysAndValues) -> tuple[Any, _KeysAndValues]:
        """Encodes the first `count` states, which attend to the padding's `rest` from there on."""
        import torch
        from torch.nn.functional import scaled_dot_product_attention

        # A little longer, so that the convolutions do not meet the edge.
        mel = self._mel(take, min(count + 2, self._window) * _SAMPLES_A_STATE).to(self._device)
        by_layer = []
        with torch.no_grad():
            states = embedded(self._encoder, mel)[:, :count]
            for layer, block in enumerate(self._encoder.blocks):
                attention, normed = block.attn, block.attn_ln(states)
                query, key, value = (
                    project(normed).unflatten(2, (attention.n_head, -1)).transpose(1, 2)
                    for project in (attention.query, attention.key, attention.value)
                )
                by_layer.append((key, value))
                if rest:
                    key, value = (
                        torch.cat([own, padding[:, :, count:]], dim=2)
                        for own, padding in zip((key, value), rest[layer], strict=True)
                    )
                attended = scaled_dot_product_attention(query, key, value)
                states = states + attention.out(attended.transpose(1, 2).flatten(2))
                states = states + block.mlp(block.mlp_ln(states))
            return self._encoder.ln_post(states).cpu().numpy(), by_layer
