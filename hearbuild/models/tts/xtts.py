"""Coqui XTTS-v2: the `full` engine."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from hearbuild.audio.io import RATE, Samples, resample
from hearbuild.audio.loudness import trim_silence
from hearbuild.errors import InputError
from hearbuild.models.engines import EnginePlugin
from hearbuild.models.protocols import Line, Voice
from hearbuild.models.weights import fetch_weights, require_packages
from hearbuild.settings.models import ModelSettings

XTTS_HUB_NAME = "coqui/XTTS-v2"
XTTS_LICENCE = "Coqui Public Model License 1.0.0 (non-commercial)"

_FILES = ("config.json", "model.pth", "vocab.json")
_REFERENCE_RATE = 22_050
_CONDITIONING_SECONDS = 30
_SLOWEST, _FASTEST = 0.7, 1.4


def check_xtts_licence(accepted: bool) -> None:
    if not accepted and os.environ.get("COQUI_TOS_AGREED") != "1":
        raise InputError(
            f"XTTS-v2 is under the {XTTS_LICENCE}: https://coqui.ai/cpml. If you accept it, add "
            "--set models.accept_xtts_licence=true. To try hearbuild without it, use --models lite."
        )


def _find_files(settings: ModelSettings) -> list[Path]:
    check_xtts_licence(settings.accept_xtts_licence)
    require_packages("full", "torch", "TTS")
    return fetch_weights(settings.engine_weights or XTTS_HUB_NAME, _FILES, "models.engine_weights")


class XttsEngine:
    """On a GPU, it draws several takes of one pass in half precision."""

    def __init__(self, files: list[Path], device: str) -> None:
        from TTS.tts.configs.xtts_config import XttsConfig
        from TTS.tts.models.xtts import Xtts

        config_file, checkpoint, vocabulary = files
        self._config = XttsConfig()
        self._config.load_json(str(config_file))
        self._model = Xtts(self._config)
        self._model._load_checkpoint = _read_checkpoint
        self._model.load_checkpoint(
            self._config, checkpoint_path=checkpoint, vocab_path=str(vocabulary), eval=True
        )
        self._model.to(device)
        self._half = device != "cpu"

    def prepare(self, reference: Samples) -> Voice:
        import torch

        peak = max(float(np.abs(reference).max()), 1e-6)
        # Meeting audio is far quieter than what XTTS was trained on.
        audio = torch.from_numpy(resample(reference * (0.75 / peak), RATE, _REFERENCE_RATE))[None]
        latents = self._model.get_gpt_cond_latents(
            audio,
            _REFERENCE_RATE,
            length=_CONDITIONING_SECONDS,
            chunk_length=self._config.gpt_cond_chunk_len,
        )
        embedding = self._model.get_speaker_embedding(audio, _REFERENCE_RATE)
        return {"latents": latents.cpu().numpy(), "embedding": embedding.cpu().numpy()}

    def speak(self, line: Line, voice: Voice) -> Samples:
        return self.speak_several(line, voice, 1)[0]

    def speak_several(self, line: Line, voice: Voice, count: int) -> list[Samples]:
        """The steps of `Xtts.inference`, which can neither batch nor aim at a length."""
        import torch

        model = self._model
        text = re.sub(r'["“”]', "", line.text).strip().lower()  # It babbles on quotation marks.
        tokens = model.tokenizer.encode(text, lang="en")
        if len(tokens) >= model.args.gpt_max_text_tokens:
            return [np.zeros(0, dtype=np.float32)] * count
        words = torch.IntTensor([tokens]).to(model.device)
        style, speaker = (
            torch.from_numpy(voice[name]).to(model.device) for name in ("latents", "embedding")
        )
        torch.manual_seed(line.seed)  # the only seed that XTTS obeys
        with torch.no_grad():
            return [
                self._vocode(self._latents(words, style, codes), speaker, line.seconds)
                for codes in self._sample(words, style, count)
            ]

    def _sample(self, words: Any, style: Any, count: int) -> list[Any]:
        """Only this runs in half precision: it draws codes, and the audio is made from those."""
        import torch

        config, gpt = self._config, self._model.gpt
        # One take a pass stays in full precision, as a way out on a GPU that garbles half.
        with torch.autocast(words.device.type, torch.float16, enabled=self._half and count > 1):
            drawn = gpt.generate(
                cond_latents=style,
                text_inputs=words,
                do_sample=True,
                num_beams=1,
                num_return_sequences=count,
                output_attentions=False,
                temperature=config.temperature,
                length_penalty=config.length_penalty,
                repetition_penalty=float(config.repetition_penalty),
                top_k=config.top_k,
                top_p=config.top_p,
            )
        # Takes that end early are padded with stop codes, which would be voiced.
        lengths = ((drawn == gpt.stop_audio_token).cumsum(dim=1) == 0).sum(dim=1) + 1
        return [codes[None, :length] for codes, length in zip(drawn, lengths.tolist(), strict=True)]

    def _latents(self, words: Any, style: Any, codes: Any) -> Any:
        import torch

        gpt = self._model.gpt
        return gpt(
            words,
            torch.tensor([words.shape[-1]], device=words.device),
            codes,
            torch.tensor([codes.shape[-1] * gpt.code_stride_len], device=words.device),
            cond_latents=style,
            return_latent=True,
        )

    def _vocode(self, latents: Any, speaker: Any, seconds: float) -> Samples:
        import torch

        def wave(frames: Any) -> Samples:
            audio = self._model.hifigan_decoder(frames, g=speaker).flatten().cpu().numpy()
            return resample(audio, self._config.model_args.output_sample_rate)

        natural = trim_silence(wave(latents))
        if not len(natural):
            return natural
        speed = float(np.clip(len(natural) / RATE / seconds, _SLOWEST, _FASTEST))
        by_time = latents.transpose(1, 2)
        scaled = torch.nn.functional.interpolate(by_time, scale_factor=1 / speed, mode="linear")
        return wave(scaled.transpose(1, 2))


def _read_checkpoint(path: Path) -> Any:
    """Coqui's own reader rewrites an old checkpoint in place, under the other workers' feet."""
    import torch
    from TTS.tts.models.xtts import _legacy_safe_globals

    with _legacy_safe_globals():
        return torch.load(path, map_location="cpu", weights_only=True)["model"]


XTTS = EnginePlugin(
    load=XttsEngine,
    licence=XTTS_LICENCE,
    hub_name=XTTS_HUB_NAME,
    files=_find_files,
    several_takes=True,
)
