"""`Settings`: all the groups together, the checks across them, and which values the user chose."""

from collections.abc import Iterator, Mapping
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    ModelWrapValidatorHandler,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from hearbuild.errors import InputError
from hearbuild.languages import LANGUAGES, Language, find_language
from hearbuild.plugins import is_file
from hearbuild.questions.question import Task
from hearbuild.questions.tasks import TASKS, find_tasks
from hearbuild.settings.base import BENCHMARKS, Count, Preset, Section
from hearbuild.settings.groups import (
    PRESET_DEFAULTS,
    SHIPPED_CORPORA,
    ClipSettings,
    GateSettings,
    QuestionSettings,
    ReadingSettings,
    ReleaseSettings,
    RightsSettings,
    SwapSettings,
    TransferSettings,
    as_list,
)
from hearbuild.settings.models import SIMILARITY_THRESHOLDS, ModelSettings
from hearbuild.storage.files import expand_home

# `full` is for a GPU. By the set and not the device, so that `pack` on a CPU finds the same takes.
_MAX_TAKES_IN_FULL = 24

CHOSEN = "chosen"
"""Saved settings state every value. Under this key, they list those that the user gave."""
SAVED_UNDER = "saved_under"
"""The preset and model set whose defaults the other values are, also if someone edits those two."""
# Files without these keys are known by stating all of these, as nobody does by hand.
_ALWAYS_SAVED = {
    *("preset", "corpora", "split", "seed", "limit_clips", "target_rows", "workers", "max_hours"),
    *("reading", "clips", "questions", "swaps", "gates", "models", "release", "rights", "runner"),
}

COMMON_SETTINGS = frozenset(
    {
        "preset", "plugins", "corpora", "language", "split", "seed", "limit_clips", "target_rows",
        "target_negatives", "workers", "max_hours",
        "reading.microphone", "clips.min_seconds", "clips.max_seconds", "questions.mix",
        "swaps.recipes", "swaps.max_takes", "gates.similarity",
        "models.set", "models.engine", "models.fallback_engines", "models.device",
        "models.accept_xtts_licence",
        "release.require_review", "release.title", "release.contact",
        "rights.may_clone_custom", "rights.do_not_clone", "rights.exclude_speakers",
        "rights.exclude_recordings", "runner.dask_address",
    }
)  # fmt: skip
"""The settings that people change. `hearbuild settings` shows the others only with `--all`."""


def is_saved(values: Mapping[str, object]) -> bool:
    """Whether hearbuild wrote these values, so that most of them are nobody's choice."""
    return CHOSEN in values or values.keys() >= _ALWAYS_SAVED


def _defaults(preset: Preset, models: Any) -> dict[str, dict[str, Any]]:
    """What the preset and the model set change, by section and key. `models` is as it was given."""
    defaults = PRESET_DEFAULTS[preset]
    chosen = models.get("set") if isinstance(models, dict) else getattr(models, "set", models)
    if chosen not in (None, "full"):
        return defaults
    return defaults | {"swaps": defaults.get("swaps", {}) | {"max_takes": _MAX_TAKES_IN_FULL}}


class RunnerSettings(Section):
    """Where the work runs."""

    dask_address: str | None = None
    """A Dask scheduler, such as `tcp://10.0.0.5:8786`. Unset: local worker processes."""
    wait_seconds: PositiveFloat = 600
    """How long to wait while the Dask cluster has no worker that can do the work."""
    cpu_workers: PositiveInt | None = None
    """Local processes that plan and pack, beside GPU workers. Unset: as cores and memory allow."""
    check_disk: bool = True
    """Refuse to start where the free disk is less than the build is estimated to need."""


class Settings(Section):
    """Everything that decides a build. `load_settings` makes one from a file and assignments."""

    preset: Preset = "hear"
    """What to build: `hear` (a benchmark), `cash` (training data), or a scripted benchmark."""
    plugins: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """Your own tasks, gates, corpus readers and languages: `.py` files, or the names of modules."""
    corpora: dict[str, Path] = Field(default_factory=dict)
    """Each corpus's folder, by name."""
    language: str | None = None
    """`en`, `ar`, `es`, `zh` or a plug-in's. Unset: the transcripts', or English for scripts."""
    split: str | None = None
    """`train`, `dev`, `test` or `all`. Unset: the preset's own choice."""
    seed: int = 0
    """Decides every random choice."""
    limit_clips: PositiveInt | None = None
    """Use at most this many clips."""
    target_rows: Count | None = None
    """Size of the release, in rows. Unset: as many as `questions.mix` allows."""
    target_negatives: Count | None = None
    """Size of the release in hard negatives, which in `hear` are its pairs."""
    workers: PositiveInt | None = None
    """Local worker processes. Unset: one per GPU; on a CPU, as cores and memory allow."""
    max_hours: PositiveFloat | None = None
    """Stop making swaps after this long, and release what is finished."""
    reading: ReadingSettings = ReadingSettings()
    clips: ClipSettings = ClipSettings()
    questions: QuestionSettings = QuestionSettings()
    transfer: TransferSettings = TransferSettings()
    swaps: SwapSettings = SwapSettings()
    gates: GateSettings = GateSettings()
    models: ModelSettings = ModelSettings()
    release: ReleaseSettings = ReleaseSettings()
    rights: RightsSettings = RightsSettings()
    runner: RunnerSettings = RunnerSettings()

    @field_validator("plugins")
    @classmethod
    def _from_any_folder(cls, sources: tuple[str, ...]) -> tuple[str, ...]:
        found = (str(expand_home(each).absolute()) if is_file(each) else each for each in sources)
        return tuple(dict.fromkeys(found))

    @field_validator("corpora")
    @classmethod
    def _have_readers(cls, corpora: dict[str, Path], given: ValidationInfo) -> dict[str, Path]:
        # With plug-ins the table of corpora checks it, since reading settings must not run them.
        unknown = [name for name in corpora if name not in SHIPPED_CORPORA]
        if unknown and not given.data.get("plugins"):
            known = ", ".join(SHIPPED_CORPORA)
            raise ValueError(f"no reader is named {unknown[0]}. Use {known}, or add its --plugin")
        return corpora

    @field_validator("language")
    @classmethod
    def _is_a_language(cls, name: str | None, given: ValidationInfo) -> str | None:
        # As for corpora, the table checks a plug-in's.
        if name not in (None, *LANGUAGES.shipped) and not given.data.get("plugins"):
            known = ", ".join(LANGUAGES.shipped)
            raise ValueError(f"hearbuild lacks that language. Use {known}, or add its --plugin")
        return name

    @model_validator(mode="wrap")
    @classmethod
    def _fill_from_preset(cls, given: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(given, dict):
            return handler(given)
        preset = given.get("preset", cls.model_fields["preset"].default)
        if preset not in tuple(PRESET_DEFAULTS):
            return handler(given)
        filled, chosen = dict(given), {}
        for section, defaults in _defaults(preset, given.get("models")).items():
            values = given.get(section, {})
            if isinstance(values, Section):
                values = {name: getattr(values, name) for name in values.model_fields_set}
            if isinstance(values, dict):
                filled[section], chosen[section] = defaults | values, values
        settings = handler(filled)
        # Those defaults count as unset, so that choosing another model set replaces them.
        for section, values in chosen.items():
            getattr(settings, section).model_fields_set.intersection_update(values)
        return settings

    @model_validator(mode="wrap")
    @classmethod
    def _recall_choices(cls, given: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        """A saved value is a choice if it is listed as one, or is not the default."""
        if not (isinstance(given, dict) and is_saved(given)):
            return handler(given)
        values = {
            name: value.model_copy() if isinstance(value, Section) else value  # it is changed below
            for name, value in given.items()
            if name not in (CHOSEN, SAVED_UNDER)
        }
        settings = handler(values)
        defaults = Settings.model_validate(given.get(SAVED_UNDER) or settings._basis)
        chosen = {"preset", "models.set", *map(str, as_list(given.get(CHOSEN)))}
        if settings.models.describes_a_server:
            chosen.add("models.engine")  # or the build would have been refused
        for name, section, key in list(settings._given()):
            if name not in chosen and attrgetter(name)(settings) == attrgetter(name)(defaults):
                section.model_fields_set.discard(key)
        return settings

    @model_validator(mode="after")
    def _refuse_what_the_preset_ignores(self) -> Self:
        if not self.is_transfer:
            if self.transfer != TransferSettings():
                raise InputError(
                    f"The transfer.* settings do not apply to {self.preset}. Add --preset wdyl, "
                    "exam, fts or decisions, or leave them out."
                )
        elif self.corpora or self.split:
            raise InputError(
                f"--preset {self.preset} speaks new text, so it never uses a corpus or its "
                "speakers. Leave out --corpus and --split; for your own speakers, see "
                "transfer.voice_bank."
            )
        elif self.models.fallback_engines:
            raise InputError(f"models.fallback_engines is for hear and cash, not {self.preset}.")
        elif self.release.require_review:
            raise InputError(f"{self.preset} has no review. Leave out release.require_review.")
        elif self.transfer.scripts and self.preset not in ("exam", "decisions"):
            raise InputError(
                f"transfer.scripts is for --preset exam or decisions, not {self.preset}."
            )
        return self

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if self.target_negatives and self.is_transfer:
            raise InputError(f"--target-negatives is not for {self.preset}. Use --target-rows.")
        if self.target_negatives and self.target_rows:
            raise InputError("Give target_rows or target_negatives, and not both.")
        if (self.clips.layers or 1) > 1 and self.preset != "cash":
            raise InputError(f"clips.layers is for cash, since {self.preset} keeps clips apart.")
        return self

    @model_validator(mode="after")
    def _check_mix(self) -> Self:
        # With plug-ins, `tasks` checks it: reading a work folder's settings must not run them.
        if not self.plugins:
            self.questions.tasks_among(TASKS.shipped.values())
        return self

    @property
    def tasks(self) -> tuple[Task, ...]:
        """The tasks that the mix asks for. This loads the plug-ins."""
        tasks = self.questions.tasks_among(find_tasks(self.plugins).values())
        for task in tasks:
            if self.swaps.lacks_control_for(task) and not task.stands_alone:
                raise InputError(
                    f"The task {task} is asked only with twins, and their splice gives the answer "
                    "away. Set swaps.matched_control=true, or leave it out of questions.mix."
                )
        return tasks

    @property
    def spoken(self) -> Language:
        """The language that `language` names, or English. This may load the plug-ins."""
        return find_language(self.language, self.plugins)

    @property
    def chosen(self) -> list[str]:
        """The dotted names of the settings that the user gave, even at their defaults."""
        return sorted(name for name, _, _ in self._given())

    def _given(self) -> Iterator[tuple[str, Section, str]]:
        for name in self.model_fields_set:
            if isinstance(value := getattr(self, name), Section):
                yield from ((f"{name}.{key}", value, key) for key in value.model_fields_set)
            else:
                yield name, self, name

    @property
    def planning_workers(self) -> int | None:
        """The processes that the user allows for planning, or None for as many as fit."""
        return self.runner.cpu_workers or self.workers

    @property
    def is_transfer(self) -> bool:
        """Whether the preset is a scripted benchmark, and so reads no corpus."""
        return self.preset in BENCHMARKS

    @property
    def _basis(self) -> dict[str, object]:
        return {"preset": self.preset, "models": {"set": self.models.set}}

    def in_language(self, name: str | None) -> Self:
        """A copy with the language that the transcripts turned out to be in."""
        return self if name == self.language else self.model_copy(update={"language": name})

    def with_rights(self, **changes: object) -> Self:
        """A copy with these `rights.*` settings changed."""
        rights = self.rights.model_copy(update=changes)
        return self.model_copy(update={"rights": rights}) if changes else self

    def with_choices(self) -> dict[str, Any]:
        """Every value, from which the same settings are loaded again with the same choices."""
        return self.model_dump() | {CHOSEN: self.chosen}

    def for_saving(self) -> dict[str, Any]:
        """The settings as JSON, with the user's choices listed and the corpora's full paths."""
        folders = {name: str(expand_home(path).resolve()) for name, path in self.corpora.items()}
        about = {"corpora": folders, CHOSEN: self.chosen, SAVED_UNDER: self._basis}
        values = self.model_dump(mode="json")
        values["rights"]["lift"] = []  # or it would lift a name that is listed again later
        if self.language is None:
            del values["language"]
        return values | about

    @property
    def similarity_threshold(self) -> float:
        """`gates.similarity`, or else the default of the speaker model in use."""
        if self.gates.similarity is None:
            return SIMILARITY_THRESHOLDS[self.models.verifier]
        return self.gates.similarity
