"""What models have found in the audio: files that `analyse` writes and the readers read."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, TypeAdapter

from hearbuild.corpora.documents import checked, read_json
from hearbuild.corpora.folders import walk
from hearbuild.corpora.source import MissingError
from hearbuild.corpora.times import Seconds
from hearbuild.errors import InputError
from hearbuild.settings import Settings
from hearbuild.storage.files import expand_home, write_json
from hearbuild.storage.hashing import digest, file_sha256
from hearbuild.timeline import Track

Kind = Literal["words", "speakers", "overlap"]
Stretch = tuple[float, float, str]
"""Start, end, and a word or a speaker. An overlap has no label."""

_STAGE_VERSIONS: dict[Kind, int] = {"words": 1, "speakers": 1, "overlap": 1}
_WEIGHT_SUFFIXES = (".bin", ".json", ".npz", ".safetensors", ".yaml")


class _Stored(BaseModel):
    stretches: list[tuple[Seconds, Seconds, str]]


_STORED = TypeAdapter(_Stored)


@dataclass(frozen=True)
class Job:
    kind: Kind
    recording: str  # a `Recording.key`
    tracks: tuple[Track, ...]


class MissingAnalysisError(MissingError):
    def __init__(self, cause: str, jobs: list[Job]) -> None:
        super().__init__(
            "missing_analysis",
            f"{cause} Run `hearbuild analyse` with the same --corpus, settings and --out.",
        )
        self.jobs = jobs


class Findings:
    def __init__(self, settings: Settings, work: Path | None) -> None:
        reading = settings.reading
        self.screens_overlap = reading.screen_overlap
        self.models: dict[Kind, str] = {
            "words": reading.transcriber or settings.models.whisper,
            "speakers": reading.diarizer,
            "overlap": reading.overlap_model,
        }
        self._folder = work and expand_home(work) / "analysis"

    def load(self, jobs: list[Job], cause: str) -> dict[Kind, list[Stretch]]:
        """`cause` says why they are needed, for the message if any is missing."""
        if missing := [job for job in jobs if not (self._folder and self._path(job).is_file())]:
            raise MissingAnalysisError(cause, missing)
        return {job.kind: self._read(self._path(job)) for job in jobs}

    def save(self, job: Job, stretches: list[Stretch]) -> None:
        rounded = [(round(start, 3), round(end, 3), label) for start, end, label in stretches]
        content = {"recording": job.recording, "model": self.models[job.kind], "stretches": rounded}
        write_json(self._path(job), content)

    def _path(self, job: Job) -> Path:
        assert self._folder
        audio = [(_content_hash(track.path), track.channel) for track in job.tracks]
        key = digest(_STAGE_VERSIONS[job.kind], _model_identity(self.models[job.kind]), audio)
        return self._folder / job.kind / f"{key}.json"

    @staticmethod
    def _read(path: Path) -> list[Stretch]:
        try:
            return checked(_STORED, read_json(path), path).stretches
        except InputError as error:
            raise InputError(f"{path}: is damaged. Delete it, and analyse again.") from error


def _model_identity(source: str) -> object:
    """A hub name stands for itself. Local weights are known by content, wherever they lie."""
    path = expand_home(source)
    if path.is_dir():
        return [_content_hash(file) for file in walk(path) if file.suffix in _WEIGHT_SUFFIXES]
    return _content_hash(path) if path.is_file() else source


def _content_hash(path: Path) -> str:
    status = path.stat()
    return _hash_once(path, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=65536)
def _hash_once(path: Path, size: int, modified: int) -> str:
    return file_sha256(path)
