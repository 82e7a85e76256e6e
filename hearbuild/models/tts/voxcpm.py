"""OpenBMB's VoxCPM2, which clones a voice from audio alone. Written against voxcpm 2.0."""

import json
import re
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from hearbuild.audio.io import RATE, Samples, resample
from hearbuild.models.engines import EnginePlugin
from hearbuild.models.protocols import Line, Voice

_REFERENCE_PEAK = 0.75


class VoxCpmEngine:
    """`files` are those that `VOXCPM` lists, in that order."""

    def __init__(self, files: list[Path], device: str) -> None:
        from voxcpm import VoxCPM  # type: ignore[import-not-found, unused-ignore]

        if str(json.loads(files[0].read_bytes()).get("architecture")).lower() != "voxcpm2":
            raise ValueError("config.json is not VoxCPM2's; earlier ones need a transcript")
        # The library takes a folder, and prefers some files to others. It gets only those hashed.
        with tempfile.TemporaryDirectory() as folder:
            for file in files:
                (Path(folder) / file.name).symlink_to(file)
            # The denoiser is a further model that it would download, and compiling needs Triton.
            pipeline = VoxCPM(folder, enable_denoiser=False, optimize=False, device=device)
        self._model = pipeline.tts_model

    def prepare(self, reference: Samples) -> Voice:
        # Meeting audio is very quiet, and fitting sets the take's level afterwards.
        louder = reference * (_REFERENCE_PEAK / max(float(np.abs(reference).max()), 1e-6))
        with tempfile.TemporaryDirectory() as folder:
            path = str(Path(folder) / "reference.wav")
            soundfile.write(path, louder, RATE, subtype="FLOAT")
            prompt = self._model.build_prompt_cache(reference_wav_path=path)
        return {"latents": np.ascontiguousarray(prompt["ref_audio_feat"].numpy())}

    def speak(self, line: Line, voice: Voice) -> Samples:
        """It has no speed control, so `line.seconds` is left to the stretch that follows."""
        import torch

        torch.manual_seed(line.seed)
        wave, _, _ = self._model.generate_with_prompt_cache(
            # Words in parentheses would be read as directions, and not spoken.
            target_text=" ".join(re.sub(r"[()]", " ", line.text).split()),
            prompt_cache={"mode": "reference", "ref_audio_feat": torch.tensor(voice["latents"])},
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
)
