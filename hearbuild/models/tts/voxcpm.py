"""OpenBMB's VoxCPM2, which clones a voice and continues its speech. Written against voxcpm 2.0."""

import json
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from hearbuild.audio.io import RATE, Samples, resample
from hearbuild.models import Line, Voice
from hearbuild.models.engines import (
    MAX_REFERENCE_SECONDS,
    EnginePlugin,
    amplified,
    without_directions,
)


class VoxCpmEngine:
    """The `voxcpm` engine. `files` are those that `VOXCPM` lists, in that order."""

    def __init__(self, files: list[Path], device: str, language: str = "en") -> None:
        """`language` is not used, since the model tells it from the text."""
        from voxcpm import VoxCPM  # type: ignore[import-not-found, unused-ignore]

        if str(json.loads(files[0].read_bytes()).get("architecture")).lower() != "voxcpm2":
            raise ValueError("config.json is not VoxCPM2's; earlier ones cannot take a reference")
        # The library takes a folder, and prefers some files to others. It gets only those hashed.
        with tempfile.TemporaryDirectory() as folder:
            for file in files:
                (Path(folder) / file.name).symlink_to(file)
            # The denoiser is a further model that it would download, and compiling needs Triton.
            pipeline = VoxCPM(folder, enable_denoiser=False, optimize=False, device=device)
        self._model = pipeline.tts_model

    def prepare(self, reference: Samples, transcript: str | None) -> Voice:
        """Encodes the reference. With its words, it is also the speech that each take continues."""
        words = without_directions(transcript or "")
        with tempfile.TemporaryDirectory() as folder:
            path = str(Path(folder) / "reference.wav")
            soundfile.write(path, amplified(reference), RATE, subtype="FLOAT")
            # The library puts the line straight after these words.
            continued = {"prompt_wav_path": path, "prompt_text": f"{words} "} if words else {}
            prompt = self._model.build_prompt_cache(reference_wav_path=path, **continued)
        return {name: np.array(value, order="C") for name, value in prompt.items()}

    def speak(self, line: Line, voice: Voice) -> Samples:
        """One take. The model has no speed control, so `line.seconds` is left to the stretch."""
        import torch

        torch.manual_seed(line.seed)
        prompt = {
            name: str(value) if value.dtype.kind == "U" else torch.tensor(value)
            for name, value in voice.items()
        }
        # It returns the new speech alone, without the speech that it continues.
        wave, _, _ = self._model.generate_with_prompt_cache(
            target_text=without_directions(line.text),
            prompt_cache=prompt,
            retry_badcase=False,  # Retries are ours to count.
        )
        return resample(wave.flatten().numpy(), self._model.sample_rate)


VOXCPM = EnginePlugin(
    load=VoxCpmEngine,
    licence="Apache-2.0",
    hub_name="openbmb/VoxCPM2",
    files=(
        "config.json",
        "model.safetensors",
        "audiovae.pth",
        "tokenizer.json",
        "tokenizer_config.json",
        "special_tokens_map.json",
    ),
    packages=("voxcpm",),
    version=2,
    takes_transcript=True,
    max_reference_seconds=MAX_REFERENCE_SECONDS,
    languages=None,
)
