"""The manifest: how a release was made, and the hash of each of its files."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

from pydantic import BaseModel, ValidationError

from hearbuild.errors import InputError
from hearbuild.files import MEBIBYTE, read_text
from hearbuild.hashing import digest, file_sha256
from hearbuild.models.registry import LOCAL_FILES, Weights, public_name
from hearbuild.recipes.finding import find_recipes
from hearbuild.records import RowRecord
from hearbuild.settings import Settings
from hearbuild.settings.base import Preset
from hearbuild.settings.loading import setting_fields
from hearbuild.swapping.gates import Thresholds
from hearbuild.timeline import Recording

RELEASE_FORMAT_VERSION = 1
MANIFEST_FILE = "manifest.json"

_HOW_IT_RAN: dict[str, Any] = {
    "workers": True,
    "max_hours": True,
    "models": {"engine_python", "engine_timeout"},
}
_MAX_MANIFEST_BYTES = 64 * MEBIBYTE


class ModelEntry(BaseModel):
    kind: str
    name: str
    sha256: dict[str, str]

    @classmethod
    def of(cls, weights: Weights) -> "ModelEntry":
        names = (file.name for file in weights.files)
        hashes = dict(zip(names, weights.hashes, strict=True))
        return cls(kind=weights.kind, name=weights.name, sha256=hashes)


class Counts(BaseModel):
    rows: int
    clips: int
    pairs: int
    swaps: int
    by_task: dict[str, int]
    by_variant: dict[str, int]
    by_corpus: dict[str, int]

    @classmethod
    def of(cls, records: Sequence[RowRecord]) -> "Counts":
        twins = [(record, record.swap) for record in records if record.swap]
        return cls(
            rows=len(records),
            clips=len({record.clip_id for record in records}),
            pairs=len({record.pair_id for record, _ in twins}),
            swaps=len({(r.clip_id, swap.utterance, swap.to_speaker) for r, swap in twins}),
            by_task=Counter(sorted(str(record.task) for record in records)),
            by_variant=Counter(sorted(record.variant for record in records)),
            by_corpus=Counter(sorted(record.source_corpus for record in records)),
        )


class Source(BaseModel):
    corpus: str
    recording_id: str
    fingerprint: str

    @classmethod
    def of(cls, recording: Recording) -> "Source":
        hashes = sorted({file_sha256(track.path) for track in recording.audio})
        fingerprint = hashes[0] if len(hashes) == 1 else digest(hashes, length=64)
        return cls(corpus=recording.corpus, recording_id=recording.id, fingerprint=fingerprint)


class Manifest(BaseModel):
    format_version: int = RELEASE_FORMAT_VERSION
    hearbuild_version: str
    preset: Preset
    split: str
    settings: dict[str, Any]
    models: dict[str, ModelEntry]
    gates: Thresholds
    counts: Counts
    sources: list[Source]
    files: dict[str, str]  # SHA-256, by path in the release


def public_settings(settings: Settings) -> dict[str, Any]:
    """The settings that shaped the rows, without any path of the builder's machine."""
    values = settings.model_dump(exclude=_HOW_IT_RAN)
    for name, field in setting_fields().items():
        section, _, key = name.rpartition(".")
        # Free text in a section is a model's hub name or its folder.
        if section and field.annotation in (str, str | None) and values[section].get(key):
            values[section][key] = public_name(values[section][key])
    values["swaps"]["recipes"] = [recipe.name for recipe in find_recipes(settings.swaps.recipes)]
    return {name: _without_paths(value) for name, value in values.items()}


def _without_paths(value: object) -> object:
    if isinstance(value, Mapping):
        return {name: _without_paths(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_without_paths(inner) for inner in value]
    return LOCAL_FILES if isinstance(value, PurePath) else value


def read_manifest(release: Path) -> Manifest:
    path = release / MANIFEST_FILE
    try:
        values = json.loads(read_text(path, _MAX_MANIFEST_BYTES))
        version = values["format_version"]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path}: is not a hearbuild manifest, or is damaged.") from error
    if version != RELEASE_FORMAT_VERSION:
        raise InputError(
            f"{path}: has release format {version}, and this hearbuild reads format "
            f"{RELEASE_FORMAT_VERSION}. Upgrade hearbuild."
        )
    try:
        return Manifest.model_validate(values)
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(f"{path}: is damaged: {field} is missing or wrong.") from error
