"""openai-whisper: the published word gate, and the transcriber of whole recordings."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hearbuild.audio.io import RATE, Samples
from hearbuild.languages.readings import has_characters
from hearbuild.models.asr import Decoded, WhisperRecognizer
from hearbuild.models.asr.checkpoint import (
    embedded,
    keeping_threads,
    load_whisper,
    tokenizer_for,
)
from hearbuild.timeline import Word

# Telling a recording's language.
_WINDOWS = 3  # the loudest stretches of 30 s are heard
_SURE = 0.8  # the mean chance there that a language other than English needs


class OpenAiWhisper(WhisperRecognizer):
    """The published gate. `half` computes in half precision; unset, it does so on a GPU."""

    def __init__(
        self,
        files: list[Path],
        device: str,
        batch: int | None = None,
        half: bool | None = None,
        language: str = "en",
    ) -> None:
        import torch

        self._language = language
        self._model = model = load_whisper(files, "cpu")
        self._half = device != "cpu" if half is None else half
        if self._half:
            # Whisper would cast these on every call. Its layer norms need full precision.
            for module in model.modules():
                if isinstance(module, torch.nn.Linear | torch.nn.Conv1d):
                    module.half()
        model.to(device)
        tokenizer = tokenizer_for(model.is_multilingual, model.num_languages, language)
        super().__init__(tokenizer, model.dims.n_mels, device, batch)

    def _encode(self, mel: Any) -> Any:
        import torch

        encoder = self._model.encoder
        mel = mel.to(self._model.device, torch.float16 if self._half else torch.float32)
        with torch.no_grad():
            states = embedded(encoder, mel)
            for block in encoder.blocks:
                states = block(states)
            return encoder.ln_post(states)

    def _decode(self, encoded: Sequence[Any], max_tokens: int) -> list[Decoded]:
        import torch
        from whisper.decoding import DecodingOptions, DecodingTask

        options = DecodingOptions(
            language=self._language,
            temperature=0.0,
            without_timestamps=True,
            sample_len=max_tokens,
            fp16=self._half,
        )
        task, margins = DecodingTask(self._model, options), _Margins()
        task._get_audio_features = lambda features: features  # It would encode a short window.
        task.logit_filters.append(margins)
        results = task.run(torch.cat(list(encoded)))
        by_take = torch.stack(margins.by_step, dim=1).cpu()
        return [
            Decoded(result.tokens, float(own[: len(result.tokens) + 1].min()))
            for result, own in zip(results, by_take, strict=True)
        ]

    def _word_ends(self, encoded: Any, tokens: list[int], frames: int) -> list[tuple[str, float]]:
        from whisper.timing import find_alignment

        with keeping_threads():
            timed = find_alignment(
                _Encoded(self._model), self._tokenizer, tokens, encoded[0], frames
            )
        return [(timing.word, timing.end) for timing in timed]


class _Margins:
    """A logit filter that changes nothing, and notes how far the best token led at each step."""

    def __init__(self) -> None:
        self.by_step: list[Any] = []

    def apply(self, logits: Any, tokens: Any) -> None:
        best = logits.topk(2).values
        self.by_step.append(best[:, 0] - best[:, 1])


class _Encoded:
    """A Whisper that is called with encoded audio, so that aligning skips the costly encoder."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def __call__(self, features: Any, tokens: Any) -> Any:
        return self._model.decoder(tokens, features)


class LongFormWhisper:
    """Transcribes a recording that has no transcript. `files` are from `whisper_files`."""

    def __init__(self, files: list[Path], device: str) -> None:
        self._model = load_whisper(files, device)
        self._half = device != "cpu"

    def language_of(self, samples: Samples) -> str:
        """Whisper's code for the language that is spoken.

        It is English unless Whisper is sure of another, since it takes some accents for other
        languages.
        """
        import whisper

        if not self._model.is_multilingual:
            return "en"
        windows = np.array_split(samples, len(samples) // whisper.audio.N_SAMPLES + 1)
        loudest = sorted(windows, key=lambda window: -float(np.square(window).sum()))[:_WINDOWS]
        chances: dict[str, float] = defaultdict(float)
        for window in loudest:
            mel = whisper.log_mel_spectrogram(whisper.pad_or_trim(window), self._model.dims.n_mels)
            for name, chance in self._model.detect_language(mel.to(self._model.device))[1].items():
                chances[name] += chance / len(loudest)
        return next((name for name, chance in chances.items() if chance >= _SURE), "en")

    def words(self, samples: Samples, language: str = "en") -> list[Word]:
        """The recording's words with their times. The same audio always gives the same ones."""
        with keeping_threads():
            result = self._model.transcribe(
                samples,
                language=language,
                # Its fallback samples, and would label the same audio differently.
                temperature=0.0,
                word_timestamps=True,
                condition_on_previous_text=False,  # One invented line would seed the next.
                fp16=self._half,
            )
        words: list[Word] = []
        seconds = len(samples) / RATE
        for timed in (word for segment in result["segments"] for word in segment["words"]):
            text, end = timed["word"], min(float(timed["end"]), seconds)
            if words and not (text.startswith(" ") or has_characters(text)):
                # Whisper parts "mm-hmm" and "3.5" at the sign.
                words[-1] = Word(words[-1].text + text, words[-1].start, max(end, words[-1].end))
            elif text.strip():
                words.append(Word(text.strip(), min(float(timed["start"]), end), end))
        return words
