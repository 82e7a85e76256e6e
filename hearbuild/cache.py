"""Costly results, each stored under a hash of just what decides it."""

import hashlib
import io
import time
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearbuild.audio.io import Samples, decode_flac, encode_flac, to_pcm
from hearbuild.storage.files import replacing

Arrays = dict[str, NDArray[Any]]

# The array in each entry that names the recordings and voices that it was made from.
SOURCES = "_sources"


class Cache:
    """One `.npz` file a result, in a folder for each stage, such as `takes`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.calls: Counter[str] = Counter()  # results computed, however many a batch held
        self.stage_seconds: defaultdict[str, float] = defaultdict(float)

    def fetch(
        self, stage: str, key: str, sources: Sequence[str], compute: Callable[[], Arrays]
    ) -> Arrays:
        """The result under `key`, which is computed and stored if it is not there yet.

        `sources` names the recordings and voices in the result, so that a takedown can delete it.
        """
        return self.fetch_many(stage, {key: sources}, lambda _: [compute()])[key]

    def fetch_many(
        self,
        stage: str,
        sources: Mapping[str, Sequence[str]],
        compute: Callable[[list[str]], Iterable[Arrays | None]],
    ) -> dict[str, Arrays]:
        """A result for each key of `sources`.

        `compute` gets the keys that are missing, and answers the first one or more. Those are
        stored before it is asked again, so a crash loses one batch at most. A key that it
        answers with None gets no result.
        """
        found = {key: stored for key in sources if (stored := self.read(stage, key)) is not None}
        missing = [key for key in sources if key not in found]
        while missing:
            started = time.perf_counter()
            try:
                batch = list(compute(missing))
            finally:
                self.stage_seconds[stage] += time.perf_counter() - started
            assert batch, "a model answered none of its inputs"
            for key, arrays in zip(missing[: len(batch)], batch, strict=True):
                if arrays is not None:
                    self.calls[stage] += 1
                    self._write(stage, key, sources[key], arrays)
                    found[key] = arrays
            missing = missing[len(batch) :]
        return found

    def fetch_audio(
        self, stage: str, key: str, sources: Sequence[str], compute: Callable[[], Samples]
    ) -> Samples:
        """As `fetch`, for audio, which is stored as FLAC."""
        return self.fetch_many_audio(stage, {key: sources}, lambda _: [compute()])[key]

    def fetch_many_audio(
        self,
        stage: str,
        sources: Mapping[str, Sequence[str]],
        compute: Callable[[list[str]], Iterable[Samples | None]],
    ) -> dict[str, Samples]:
        """As `fetch_many`, for audio.

        It always gives the 16-bit samples that are stored, so a first run equals a resumed one.
        """
        found = self.fetch_many(stage, sources, lambda keys: map(_encoded, compute(keys)))
        return {key: _decoded(stored) for key, stored in found.items()}

    def read(self, stage: str, key: str) -> Arrays | None:
        """A stored result. None if it is absent or damaged: either way it must be made again."""
        stored = read_entry(self._path(stage, key))
        return stored and {name: stored[name] for name in stored if name != SOURCES}

    def read_audio(self, stage: str, key: str) -> Samples | None:
        """As `read`, for a result of `fetch_audio`."""
        stored = self.read(stage, key)
        return None if stored is None else _decoded(stored)

    def _write(self, stage: str, key: str, sources: Sequence[str], arrays: Arrays) -> None:
        contents: dict[str, Any] = {**arrays, SOURCES: np.array(sorted(set(sources)), dtype=str)}
        with replacing(self._path(stage, key)) as temporary, temporary.open("wb") as file:
            np.savez(file, **contents)

    def _path(self, stage: str, key: str) -> Path:
        return self._folder / stage / key[:2] / f"{key}.npz"


def read_entry(file: Path, only: str | None = None) -> Arrays | None:
    """Reads a cache file's arrays, or `only` the one of that name. None if absent or damaged."""
    try:
        with zipfile.ZipFile(file) as archive:
            names = [f"{only}.npy"] if only else archive.namelist()
            # Whole, since `np.load` can stop short of the end, where the checksum is tested.
            members = {name.removesuffix(".npy"): archive.read(name) for name in names}
    except (PermissionError, MemoryError):
        raise
    except Exception:  # By where the damage lies, zipfile raises any of a dozen kinds.
        return None
    # It is written last, so it is missing if damage has cut the list of arrays short.
    if SOURCES not in members:
        return None
    return {name: np.load(io.BytesIO(data)) for name, data in members.items()}


def audio_digest(samples: Samples) -> str:
    """A hash of the 16-bit samples, so that audio keeps it when it is stored."""
    return hashlib.sha256(to_pcm(samples).tobytes()).hexdigest()[:32]


def _encoded(samples: Samples | None) -> Arrays | None:
    if samples is None:
        return None
    return {"flac": np.frombuffer(encode_flac(samples) if len(samples) else b"", dtype=np.uint8)}


def _decoded(stored: Arrays) -> Samples:
    data = stored["flac"].tobytes()
    return decode_flac(data) if data else np.zeros(0, dtype=np.float32)
