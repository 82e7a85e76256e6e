"""The manifest, which says how a release was made and has each file's hash, and its versions.

The work folder remembers the versions too, in `History`, so that no number is used twice even if
the release is lost.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import compress
from pathlib import Path, PurePath
from typing import Any, NamedTuple, Self

import pyarrow as pa
from pydantic import BaseModel, Field, ValidationError

from hearbuild import __version__
from hearbuild.corpora import Credit
from hearbuild.corpora.check.findings import Check, coverage
from hearbuild.errors import InputError, NewerFormatError
from hearbuild.gates.gate import Thresholds
from hearbuild.models.engines import engine_plugin
from hearbuild.models.registry import LOCAL_FILES, ModelChoice, Weights, public_name
from hearbuild.models.stock_voices import stock_of
from hearbuild.planning.rows import are_twins, task_names
from hearbuild.plugins import Plugin, load_plugin
from hearbuild.recipes.table import find_recipes
from hearbuild.release.layout import RECORD_SCHEMA, RECORDS_FILE, SPLITS
from hearbuild.rights.lists import (
    RightsFile,
    Withdrawals,
    check_no_takedown_is_open,
    read_stored,
    rights_folder,
)
from hearbuild.rights.traces import SourceFingerprint
from hearbuild.settings import Settings, load_settings
from hearbuild.settings.base import Preset
from hearbuild.settings.groups import SHIPPED_WORDINGS, RightsSettings
from hearbuild.settings.loading import setting_fields
from hearbuild.settings.models import ModelSettings
from hearbuild.storage.files import MEBIBYTE, read_text
from hearbuild.storage.hashing import file_sha256
from hearbuild.storage.workfolder import MANIFEST_FILE, WorkFolder
from hearbuild.table import column, columns

RELEASE_FORMAT_VERSION = 1

# Settings that stay out of the manifest: how the build ran, and lists of speakers and recordings.
_PRIVATE: dict[str, Any] = {
    "runner": True,
    "rights": {*RightsSettings.model_fields} - {"may_clone_custom"},
    "workers": True,
    "plugins": True,  # paths; the manifest names them apart
    "max_hours": True,
    "models": {
        "engine_python",
        "engine_url",
        "engine_requests",
        "engine_timeout",
        "engine_wait",
        "fallback_engines",  # the manifest names the engines apart
        "whisper_batch",
    },
}
_HUB_NAME = re.compile(r"\w[\w.+-]*(/[\w.+-]+)?")
_MAX_MANIFEST_BYTES = 64 * MEBIBYTE


class ModelEntry(BaseModel):
    """A model that made or gated takes, with the hash of each of its files."""

    kind: str
    name: str
    sha256: dict[str, str]

    @classmethod
    def of(cls, weights: Weights) -> "ModelEntry":
        names = (file.name for file in weights.files)
        hashes = dict(zip(names, weights.hashes, strict=True))
        return cls(kind=weights.kind, name=weights.name, sha256=hashes)

    def is_same_model(self, other: "ModelEntry") -> bool:
        """Compares by hashes, wherever the files lie. A server's model is known by its name."""
        return (self.kind, self.sha256 or self.name) == (other.kind, other.sha256 or other.name)


class LossLine(BaseModel):
    """How many swaps or voices of one group the plan had, the build tried, and the gates passed."""

    group: str
    offered: int
    tried: int
    passed: int


class PluginEntry(BaseModel):
    """A plug-in that shaped the rows. Naming it here never loads it."""

    name: str
    sha256: str
    tasks: list[str]
    gates: list[str]
    corpora: dict[str, Credit]

    @classmethod
    def of(cls, plugin: Plugin) -> "PluginEntry":
        readers: list[Any] = [each for each in plugin.extensions if each.kind == "corpus"]
        return cls(
            name=plugin.name,
            sha256=plugin.sha256,
            tasks=plugin.names("task"),
            gates=plugin.names("gate"),
            corpora={each.name: each.credit for each in readers},
        )

    def used_in(self, counts: "Counts") -> "PluginEntry":
        """This entry without the tasks and corpora that gave no row."""
        tasks = [name for name in self.tasks if name in counts.by_task]
        corpora = {name: each for name, each in self.corpora.items() if name in counts.by_corpus}
        return self.model_copy(update={"tasks": tasks, "corpora": corpora})


class Counts(BaseModel):
    """The size of a release, in all and by task, variant and corpus."""

    rows: int
    clips: int
    pairs: int
    swaps: int
    by_task: dict[str, int]
    by_variant: dict[str, int]
    by_corpus: dict[str, int]

    @classmethod
    def of(cls, rows: pa.Table) -> "Counts":
        twins = are_twins(rows)
        swaps = columns(rows, "clip_id", "swap.utterance", "swap.to_speaker")
        return cls(
            rows=len(rows),
            clips=len(set(column(rows, "clip_id"))),
            pairs=len(set(compress(column(rows, "pair_id"), twins))),
            swaps=len(set(compress(swaps, twins))),
            by_task=Counter(sorted(task_names(rows))),
            by_variant=Counter(sorted(column(rows, "variant"))),
            by_corpus=Counter(sorted(column(rows, "source_corpus"))),
        )


class SpeakerGroup(BaseModel):
    """Recordings that share no speaker with those of any other group."""

    recordings: list[str]  # the public keys of those that gave clips
    lent_to: list[str]  # other groups' pairs, or unpaired rows, that hold one of its voices


class Version(BaseModel, frozen=True):
    """One version of a release. The first release of hearbuild did not count the changes."""

    number: int
    records_sha256: str  # when it was made; tells it from another folder's of that number
    rows: int
    added: int | None = None
    removed: int | None = None
    changed: int | None = None
    takedowns: int  # all so far


class Manifest(BaseModel):
    """What `manifest.json` holds. It is published, so it names no speaker, path or address."""

    format_version: int = RELEASE_FORMAT_VERSION
    release_version: int = 1  # raised by a takedown, and by any change to the rows
    history: list[Version] = []
    hearbuild_version: str
    preset: Preset
    split: str
    settings: dict[str, Any]
    models: dict[str, ModelEntry]
    fallback_engines: dict[str, ModelEntry] = {}
    earlier_models: list[ModelEntry] = []  # of takes that were released before a default changed
    engine_licence: str | None = None
    gates: Thresholds
    plugins: list[PluginEntry] = []
    counts: Counts
    losses: list[LossLine] = []
    sources: list[SourceFingerprint]
    speaker_groups: list[SpeakerGroup] = []  # empty where they are not known
    audio_checks: dict[str, Check] = {}  # of each recording that was heard, by its public key
    files: dict[str, str]  # SHA-256, by path in the release
    unedited_card: str | None = None  # the SHA-256 of hearbuild's, where the builder has edited it

    @classmethod
    def of(cls, settings: Settings, models: ModelChoice) -> "Manifest":
        """The manifest of a build with these settings and models, before it has any rows."""
        return cls(
            hearbuild_version=__version__,
            preset=settings.preset,
            split=SPLITS[settings.preset],
            settings=public_settings(settings),
            models=model_entries(models),
            fallback_engines=_fallback_entries(models),
            engine_licence=_licences(settings, models),
            gates=Thresholds.of(settings),
            plugins=[PluginEntry.of(load_plugin(source)) for source in settings.plugins],
            counts=Counts.of(RECORD_SCHEMA.empty_table()),
            sources=[],
            files={},
        )

    @property
    def versions(self) -> list[Version]:
        """Every version up to this one.

        hearbuild's first release wrote no history, and only takedowns raised its number.
        """
        rows, takedowns = self.counts.rows, self.release_version - 1
        changes = {} if takedowns else {"added": rows, "removed": 0, "changed": 0}
        own = Version(
            number=self.release_version,
            records_sha256=self.files.get(RECORDS_FILE, ""),
            rows=rows,
            takedowns=takedowns,
            **changes,
        )
        return self.history or [own]

    @property
    def language(self) -> str:
        """The code of the release's language, such as `en`."""
        return str(self.setting("language") or "en")

    @property
    def audio_coverage(self) -> str:
        """A sentence on how many of its transcripts were checked against their audio."""
        return coverage(self.audio_checks, {source.key for source in self.sources})

    def models_besides(self, models: ModelChoice) -> list[ModelEntry]:
        """The models that made or gated its takes, and that `models` does not include."""
        known = list(now := model_entries(models).values())
        for entry in (*self.earlier_models, *self.models.values()):
            if not any(map(entry.is_same_model, known)):
                known.append(entry)
        return known[len(now) :]

    def setting(self, name: str) -> Any:
        """The value of a dotted setting when the release was made. None if it had no such one."""
        value: Any = self.settings
        for part in name.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        return value

    def model_settings(self, names: Sequence[str], assignments: Sequence[str]) -> ModelSettings:
        """Model settings with `names` as the build had them, unless `assignments` change them."""
        stated = self.settings["models"]
        as_built = [f"models.{name}={stated[name]}" for name in ("set", *names) if stated[name]]
        as_built.append(f"models.whisper_backend={self.models['transcriber'].kind}")
        settings = load_settings(assignments=[*as_built, *assignments]).models
        if settings.verifier != stated["verifier"]:
            # The build's weights are those of its own verifier.
            as_built = [each for each in as_built if "verifier_weights" not in each]
            settings = load_settings(assignments=[*as_built, *assignments]).models
        for name in names:
            if getattr(settings, name) == LOCAL_FILES:
                raise InputError(
                    f"The release was checked with local weights. Add --set models.{name}=DIR."
                )
        return settings


class RowChanges(NamedTuple):
    """How many rows were added, removed and changed from one version to the next."""

    added: int
    removed: int
    changed: int  # the same id with other audio, or another record


class History(RightsFile):
    """A release's versions, oldest first, as the work folder remembers them."""

    versions: list[Version] = Field(default_factory=list)

    @classmethod
    def of(cls, work: WorkFolder, manifest: Manifest | None = None) -> Self:
        """The folder's history or that in its release's `manifest`, whichever goes further."""
        known = [cls(versions=manifest.versions if manifest else [])]
        with suppress(InputError):
            known.append(read_stored(cls, _history_path(work)) or cls())
        return max(known, key=lambda history: history.number)

    def save(self, work: WorkFolder) -> None:
        self.write(_history_path(work))

    @property
    def number(self) -> int:
        """The number of the last version, or 0."""
        return self.versions[-1].number if self.versions else 0

    @property
    def takedowns(self) -> int:
        """How many takedowns there had been by the last version."""
        return self.versions[-1].takedowns if self.versions else 0

    def next_number(self, takedowns: int) -> int:
        """The number of the next version, after so many takedowns in all."""
        # Takedowns count even where the versions that they made are not known.
        return 1 + max(self.number, takedowns)

    def with_release(
        self, records_sha256: str, rows: int, takedowns: int, changes: RowChanges | None = None
    ) -> "History":
        """The history with one more version, or as it is if nothing has changed.

        `changes` is None if the last version's rows are lost, and then all count as replaced.
        """
        if self.versions and takedowns == self.takedowns:
            is_same = records_sha256 == self.versions[-1].records_sha256
            if is_same or changes == RowChanges(0, 0, 0):
                return self
        changes = changes or RowChanges(rows, self.versions[-1].rows if self.versions else 0, 0)
        version = Version(
            number=self.next_number(takedowns),
            records_sha256=records_sha256,
            rows=rows,
            takedowns=takedowns,
            **changes._asdict(),
        )
        return History(versions=[*self.versions, version])


def read_manifest(release: Path) -> Manifest:
    """Reads the manifest in a release's folder, and refuses one that is damaged or too new."""
    path = release / MANIFEST_FILE
    try:
        values = json.loads(read_text(path, _MAX_MANIFEST_BYTES))
        version = values["format_version"]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path}: is not a hearbuild manifest, or is damaged.") from error
    if isinstance(version, int) and version > RELEASE_FORMAT_VERSION:
        raise NewerFormatError(
            f"{path}: has release format {version}, and this hearbuild reads format "
            f"{RELEASE_FORMAT_VERSION}. Upgrade hearbuild."
        )
    try:
        return Manifest.model_validate(values)
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(f"{path}: is damaged: {field} is missing or wrong.") from error


def check_unchanged(release: Path, manifest: Manifest, names: Iterable[str]) -> None:
    """Refuses any of these files that is not as the manifest says."""
    for name in names:
        if not (release / name).is_file():
            raise InputError(f"{release / name}: is missing.")
        if file_sha256(release / name) != manifest.files.get(name):
            raise InputError(f"{release / name}: is damaged: its SHA-256 is not the manifest's.")


def check_takedowns_are_known(work: WorkFolder, manifest: Manifest | None) -> None:
    """Refuses a folder that has lost its takedowns, whose build would bring a voice back."""
    if History.of(work, manifest).takedowns and not Withdrawals.of(work.root).takedowns:
        raise InputError(
            f"{work.root}: has had a takedown, and rights/withdrawn.json no longer says of whom. "
            "Restore that file, or repeat each takedown."
        )


def check_takedowns_are_applied(work: WorkFolder, manifest: Manifest) -> None:
    """Refuses a release from before a takedown in its folder, so that it goes nowhere."""
    check_no_takedown_is_open(work.root)
    if manifest.versions[-1].takedowns < len(Withdrawals.of(work.root).takedowns):
        raise InputError(
            f"{work.release}: is from before a takedown in its folder, and may hold the voice. "
            "Repeat the takedown, or run the build again."
        )


def public_settings(settings: Settings) -> dict[str, Any]:
    """The settings that shaped the rows, without any path of the builder's machine."""
    values = settings.model_dump(exclude=_PRIVATE)
    if not settings.is_transfer:
        del values["transfer"]
    if settings.language is None:
        del values["language"]
    for name, field in setting_fields().items():
        section, _, key = name.rpartition(".")
        # Free text in these sections is a model's hub name or its folder.
        is_model = section in ("models", "reading") and field.annotation in (str, str | None)
        if is_model and values[section].get(key):
            source = values[section][key]
            # A model that the build did not need may be named by a path that is not there.
            values[section][key] = (
                public_name(source) if _HUB_NAME.fullmatch(source) else LOCAL_FILES
            )
    values["swaps"]["recipes"] = [recipe.name for recipe in find_recipes(settings.swaps.recipes)]
    values["questions"]["wordings"] = [
        each if each == SHIPPED_WORDINGS else LOCAL_FILES for each in settings.questions.wordings
    ]
    return {name: _without_paths(value) for name, value in values.items()}


def model_entries(models: ModelChoice) -> dict[str, ModelEntry]:
    """The engine, the verifier and the transcriber, by those roles."""
    roles = ("engine", "verifier", "transcriber")
    return {role: ModelEntry.of(getattr(models, role)) for role in roles}


def _fallback_entries(models: ModelChoice) -> dict[str, ModelEntry]:
    """The fallback engines, by the names that records give them."""
    return dict(zip(models.engine_names[1:], map(ModelEntry.of, models.fallbacks), strict=True))


def _licences(settings: Settings, models: ModelChoice) -> str:
    if settings.is_transfer and not settings.transfer.voice_bank:
        return stock_of(settings.spoken).licence
    licences = {engine.kind: engine_plugin(engine.kind).licence for engine in models.engines}
    if len(licences) == 1:
        return licences[models.engine.kind]
    return "; ".join(f"for {kind}, {licence}" for kind, licence in licences.items())


def _without_paths(value: object) -> object:
    if isinstance(value, Mapping):
        return {name: _without_paths(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_without_paths(inner) for inner in value]
    return LOCAL_FILES if isinstance(value, PurePath) else value


def _history_path(work: WorkFolder) -> Path:
    return rights_folder(work.root) / "versions.json"
