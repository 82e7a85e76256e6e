"""pyannote.audio: who speaks when, and where two speak at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from hearbuild.audio.io import RATE, Samples
from hearbuild.errors import InputError
from hearbuild.models.runtime import (
    causes_of,
    fetch_weights,
    is_out_of_memory,
    one_line,
    require_packages,
)
from hearbuild.storage.files import expand_home
from hearbuild.timeline import Span

_PIPELINE_FILES = (
    "config.yaml",
    "segmentation/pytorch_model.bin",
    "embedding/pytorch_model.bin",
    "plda/plda.npz",
    "plda/xvec_transform.npz",
)


class Diarizer:
    """Finds who speaks when, with a pyannote pipeline from the files of `diarizer_files`."""

    def __init__(self, files: list[Path], device: str) -> None:
        import torch
        from pyannote.audio import Pipeline

        with _loading(files[0]):
            self._pipeline = Pipeline.from_pretrained(files[0].parent)
        self._pipeline.to(torch.device(device))

    def turns(self, samples: Samples) -> list[tuple[float, float, str]]:
        """Each turn's start and end in seconds, and its speaker's label."""
        output = self._pipeline(_as_file(samples))
        # A pipeline in its legacy mode returns the annotation itself.
        annotation = getattr(output, "speaker_diarization", output)
        seconds = len(samples) / RATE
        return [
            (max(0.0, float(turn.start)), min(float(turn.end), seconds), str(speaker))
            for turn, _, speaker in annotation.itertracks(yield_label=True)
            if turn.start < seconds and turn.end > 0
        ]


class OverlapDetector:
    """Finds where two or more people speak, with pyannote's segmentation model."""

    def __init__(self, files: list[Path], device: str) -> None:
        import torch
        from pyannote.audio import Inference, Model

        with _loading(files[0]):
            model = Model.from_pretrained(files[0])
        # Speakers are numbered anew in each window, so count them before windows are averaged.
        self._inference = Inference(
            model, pre_aggregation_hook=_two_or_more, device=torch.device(device)
        )

    def overlaps(self, samples: Samples) -> list[Span]:
        """The spans in which two or more people speak."""
        scores = self._inference(_as_file(samples))
        is_overlap = np.concatenate([[False], scores.data[:, 0] > 0.5, [False]])
        edges = np.flatnonzero(np.diff(is_overlap)).reshape(-1, 2)
        frames = scores.sliding_window
        return [
            Span(max(0.0, float(frames[int(first)].start)), float(frames[int(stop) - 1].end))
            for first, stop in edges
        ]


def diarizer_files(source: str) -> list[Path]:
    """Finds or downloads the pipeline. A folder needs only `config.yaml`, which names the rest."""
    is_local = expand_home(source).is_dir()
    return _files(source, _PIPELINE_FILES[:1] if is_local else _PIPELINE_FILES, "reading.diarizer")


def overlap_files(source: str) -> list[Path]:
    """Finds or downloads the segmentation model."""
    return _files(source, ("pytorch_model.bin",), "reading.overlap_model")


def _files(source: str, names: tuple[str, ...], setting: str) -> list[Path]:
    require_packages("diarize", "torch", "pyannote", "pyannote.audio")
    try:
        return fetch_weights(source, names, setting)
    except InputError as error:
        from huggingface_hub import errors

        causes = list(causes_of(error))
        if any(isinstance(cause, errors.RemoteEntryNotFoundError) for cause in causes):
            raise InputError(
                f"{setting}={source}: is of another layout, since it does not hold all of "
                f"{', '.join(names)}. Leave the setting out, or name a folder with a whole model."
            ) from error
        if any(isinstance(cause, errors.GatedRepoError) for cause in causes):
            raise InputError(
                f"{setting}={source}: is gated. Accept its terms on the hub and set HF_TOKEN, or "
                "name a folder that holds it."
            ) from error
        raise


@contextmanager
def _loading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # pickle, YAML, torch and pyannote each raise their own.
        if is_out_of_memory(error):
            raise
        raise InputError(
            f"{path}: pyannote.audio cannot load it ({one_line(error)}). "
            "Use a whole copy of a model made for pyannote.audio 4."
        ) from error


def _as_file(samples: Samples) -> dict[str, Any]:
    """The audio as pyannote takes it in memory. Given a path, it would decode through FFmpeg."""
    import torch

    return {"waveform": torch.from_numpy(samples)[None], "sample_rate": RATE}


def _two_or_more(activity: Any) -> Any:
    """From (window, frame, speaker) activity, 1 in each frame where several are active."""
    return ((activity > 0.5).sum(axis=-1, keepdims=True) >= 2).astype(np.float32)
