"""The steps of `Xtts.inference`, which can neither batch nor aim at a length."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from TTS.tts.configs.xtts_config import XttsConfig
from TTS.tts.models.xtts import Xtts, _legacy_safe_globals

from hearbuild.audio.clean_speech import MIN_STRETCH
from hearbuild.audio.io import RATE, Samples, resample
from hearbuild.models.batching import ShrinkingBatches, free_memory
from hearbuild.models.protocols import EngineFailedError, Line, Voice
from hearbuild.models.tts.xtts import CONDITIONING_SECONDS
from hearbuild.models.tts.xtts.sampler import CodeRequest, Sampler
from hearbuild.models.tts.xtts.vocoder import FASTEST, Latents, Vocoder

_REFERENCE_RATE = 22_050
_CPU_BATCH, _GPU_BATCH = 16, 128
_MEMORY_SHARE = 0.5  # of what is free, for the keys and values; the rest is for work and the gates
# The vocoder needs up to this many times the sampler's memory for a take.
_VOCODER_MEMORY = 4
_GPU_VOCODER_BATCH = 16
_SPARE_SECONDS = 2.0  # for silence at a take's ends, and in its slot


def load_xtts(files: Sequence[Path]) -> Any:
    """The library's model, on the CPU."""
    config_file, checkpoint, vocabulary = files
    config = XttsConfig()
    config.load_json(str(config_file))
    model = Xtts(config)
    model._load_checkpoint = _read_checkpoint
    model.load_checkpoint(config, checkpoint_path=checkpoint, vocab_path=str(vocabulary), eval=True)
    return model


def _read_checkpoint(path: Path) -> Any:
    """Coqui's own reader rewrites an old checkpoint in place, under the other workers' feet."""
    with _legacy_safe_globals():
        return torch.load(path, map_location="cpu", weights_only=True)["model"]


class XttsEngine(ShrinkingBatches):
    """Takes over the `model` of `load_xtts`. With `half`, its GPT multiplies in half precision."""

    def __init__(self, model: Any, device: str, half: bool, language: str = "en") -> None:
        self._language = language
        self.batch_size = _CPU_BATCH if device == "cpu" else _GPU_BATCH
        self.sampler = Sampler(model.gpt, model.config, torch.float16 if half else torch.float32)
        self.vocoder = Vocoder(model.hifigan_decoder)
        self._model, self._device = model.to(device), device

    def prepare(self, reference: Samples) -> Voice:
        peak = max(float(np.abs(reference).max()), 1e-6)
        # Meeting audio is far quieter than what XTTS was trained on.
        audio = torch.from_numpy(resample(reference * (0.75 / peak), RATE, _REFERENCE_RATE))[None]
        latents = self._model.get_gpt_cond_latents(
            audio,
            _REFERENCE_RATE,
            length=CONDITIONING_SECONDS,
            chunk_length=self._model.config.gpt_cond_chunk_len,
        )
        embedding = self._model.get_speaker_embedding(audio, _REFERENCE_RATE)
        return {"latents": latents.cpu().numpy(), "embedding": embedding.cpu().numpy()}

    def speak(self, line: Line, voice: Voice) -> Samples:
        [take] = self.speak_batch([line], [voice])
        if isinstance(take, EngineFailedError):
            raise take
        return take

    def speak_batch(
        self, lines: Sequence[Line], voices: Sequence[Voice]
    ) -> list[Samples | EngineFailedError]:
        """As many of the first lines as memory holds."""
        asked: list[tuple[CodeRequest, Line, Voice]] = []
        for line, voice in list(zip(lines, voices, strict=True))[: self.batch_size]:
            prompt = self.prompt(line, voice)
            if len(prompt.tokens) >= self._model.args.gpt_max_text_tokens:
                break
            asked.append((prompt, line, voice))
        if not asked:  # The first text is more than XTTS can read.
            return [np.zeros(0, dtype=np.float32) for _ in lines[:1]]
        room = _MEMORY_SHARE * free_memory(self._device)
        fitting = self.sampler.count_within([prompt for prompt, _, _ in asked], room)
        return self.run_first_batch(self._speak_together, asked[: max(1, fitting)])

    def prompt(self, line: Line, voice: Voice) -> CodeRequest:
        text = (
            re.sub(r'["“”«»「」『』]', "", line.text).strip().lower()
        )  # It babbles on quotation marks.
        # A take that runs on from here cannot be made to fit, and would hold up its batch.
        longest = line.seconds * FASTEST / MIN_STRETCH + _SPARE_SECONDS
        codes = math.ceil(longest / self.vocoder.seconds_a_code)
        return CodeRequest(
            tokens=self._model.tokenizer.encode(text, lang=self._language),
            style=voice["latents"][0],
            seed=line.seed,
            max_codes=min(codes, self._model.gpt.max_gen_mel_tokens),
        )

    def _speak_together(
        self, asked: Sequence[tuple[CodeRequest, Line, Voice]]
    ) -> list[Samples | EngineFailedError]:
        drawn = self.sampler.sample([prompt for prompt, _, _ in asked])
        speeches = [
            Latents(take.latents, voice["embedding"], line.seconds)
            for take, (_, line, voice) in zip(drawn, asked, strict=True)
        ]
        # On a CPU one take already keeps the vocoder's convolutions busy.
        most = 1 if self._device == "cpu" else _GPU_VOCODER_BATCH
        takes = self.vocoder.vocode(speeches, min(most, math.ceil(len(asked) / _VOCODER_MEMORY)))
        return [take if np.isfinite(take).all() else self._overflow() for take in takes]

    def _overflow(self) -> EngineFailedError:
        is_half = self.sampler.dtype == torch.float16
        remedy = "Set models.engine=xtts-fp32" if is_half else "Check its weights"
        return EngineFailedError(f"XTTS gave samples that are not numbers. {remedy}.")
