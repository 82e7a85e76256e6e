"""The groups of settings, such as `clips.*` and `gates.*`, and the defaults that presets change.

The types that clean up their values come first. Settings only name a recipe or a list file: nothing
here reads or runs one. The docstring under a field is what `hearbuild settings` prints.
"""

import os
import re
from collections.abc import Collection
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, cast

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)

from hearbuild.errors import InputError, abridged
from hearbuild.plugins import is_file
from hearbuild.questions.question import Task
from hearbuild.questions.tasks import tasks_named
from hearbuild.questions.wordings import PUBLISHED, Naming
from hearbuild.settings.base import Count, Preset, Section
from hearbuild.storage.files import expand_home

PUBLIC_CORPORA = ("ami", "icsi", "voxmm")
"""Any other corpus is the user's own: its names may be private, and cloning needs their word."""
SHIPPED_CORPORA = (*PUBLIC_CORPORA, "custom")
SHIPPED_WORDINGS = "shipped"
LIST_SUFFIX = ".txt"

# The rows of each task in the published HEAR.
_HEAR_MIX: dict[str, float] = {"VC": 190, "VL": 237, "VCD": 200, "CVA": 307, "VCA": 301}
_HEAR_MIX |= {"IR": 370, "QR": 560, "TR": 230}
PRESET_DEFAULTS: dict[Preset, dict[str, dict[str, Any]]] = {
    "hear": {},
    "cash": {
        "questions": {
            "mix": {"Attribution": 52, "Reasoning": 34, "Discrimination": 14},
            "per_task": 3,
        },
        "swaps": {"per_clip": 2, "min_questions": 4},
    },
}
"""What a preset changes, by section and key. The user's own value wins."""

# So that a sum of weights, and a count over a share, stay finite.
_LEAST_WEIGHT, _MOST_WEIGHT = 1e-9, 1e12
# Beyond these, the mix would clip, or the quieter part would be lost in 16 bits.
_LEVELS = {"noise": (-5, 40), "babble": (-5, 40), "gain": (-40, 3)}
_CONDITION = re.compile(r"(noise|babble|gain) ?: ?([-+]?\d{1,3}(?:\.\d)?) ?(?:db)?")
_LEAST_RANGE_SECONDS = 10  # a meeting grows by whole lines

AmiPartition = Literal["full-corpus", "full-corpus-asr", "scenario-only"]
Microphone = Literal["mix", "headsets", "far"]
SpeakerFiles = Literal["name", "folder"]
ConditionKind = Literal["clean", "noise", "babble", "gain"]
_Weight = Annotated[float, Field(ge=_LEAST_WEIGHT, le=_MOST_WEIGHT)]
_Line = Annotated[str, Field(max_length=1000)]
_Players = Annotated[int, Field(ge=3, le=6)]
_Seconds = Annotated[float, Field(ge=30, le=600)]


def as_list(given: Any) -> Any:
    """Makes a list of one entry or several, with ids and paths as text.

    One entry needs no brackets, and TOML and JSON give an id such as 1089 as a number.
    """
    entries = given if isinstance(given, list | tuple) else () if given is None else [given]
    return [str(entry) if isinstance(entry, int | Path) else entry for entry in entries]


def _as_names(given: Any) -> Any:
    return given.lower().replace(",", " ").split() if isinstance(given, str) else given


def _is_weight(value: Any) -> bool:
    try:
        return 0 <= float(value) < float("inf")
    except (TypeError, ValueError, OverflowError):
        return False


def _wordings_from_any_folder(source: str) -> str:
    return source if source == SHIPPED_WORDINGS else str(expand_home(source).absolute())


def _list_from_any_folder(entry: str) -> str:
    """Saved settings must find a list file again from any folder."""
    return str(expand_home(entry).absolute()) if entry.lower().endswith(LIST_SUFFIX) else entry


_WordingsSource = Annotated[str, AfterValidator(_wordings_from_any_folder)]
_Names = Annotated[
    tuple[Annotated[str, AfterValidator(_list_from_any_folder)], ...], BeforeValidator(as_list)
]


class RecipeObject(str):
    """A user's object among settings that are otherwise text. Saved or pickled, it is its label.

    The object may hold what cannot be copied or should not be stored, and only planning calls it.
    """

    held: object

    def __new__(cls, held: object) -> Self:
        label = super().__new__(cls, f"<object {getattr(held, 'name', 'unnamed')}>")
        label.held = held
        return label

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def saved_object_name(source: str) -> str | None:
    """The recipe's name, if `source` is the label of a `RecipeObject`."""
    found = re.fullmatch("<object (.*)>", source)
    return found and found[1]


def is_yaml(source: str) -> bool:
    """Whether a recipe's source is a YAML file, and not a name or code."""
    return source.lower().endswith((".yaml", ".yml"))


def code_and_name(source: str) -> tuple[str, str]:
    """The parts of `FILE.py:NAME` or `MODULE:NAME`. One that is missing is empty."""
    code, _, name = (source, "", "") if is_file(source) else source.rpartition(":")
    return code.strip(), name.strip()


def labelled(value: object) -> object:
    """Wraps a recipe that is an object in a `RecipeObject`, and leaves any other value as it is.

    A class or a function is wrapped too, and refused later with a better message.
    """
    chooses = hasattr(value, "choose") and not isinstance(value, np.ndarray | np.generic)
    return RecipeObject(value) if chooses or callable(value) else value


def _recipe_from_any_folder(given: object, as_text: ValidatorFunctionWrapHandler) -> str:
    if isinstance(given := labelled(given), RecipeObject):
        return given
    if not isinstance(given, str | os.PathLike):
        raise ValueError(
            "give a recipe's name, a .yaml file, FILE.py:NAME with no space, or a Recipe"
        )
    source: str = as_text(os.fspath(given))
    if is_yaml(source) or is_file(code_and_name(source)[0]):
        return str(expand_home(source).absolute())
    return source


RecipeSource = Annotated[str, WrapValidator(_recipe_from_any_folder)]


class ReadingSettings(Section):
    """How corpora are read."""

    strict: bool = False
    """Stop at the first broken recording, instead of skipping it."""
    check_audio: bool = True
    """Check transcripts against their audio, and leave out the stretches that do not match."""
    microphone: Microphone = "mix"
    """AMI and ICSI: `mix` (the owners' headset mix), `headsets` (summed here) or `far`."""
    ami_partition: AmiPartition = "full-corpus"
    """Which of AMI's standard partitions `split` refers to."""
    icsi_form: Literal["auto", "nxt", "mrt"] = "auto"
    """ICSI's transcripts: `nxt`, `mrt`, or `auto`, which prefers NXT for its word times."""
    voxmm_allow_noise: bool = False
    """VoxMM: also swap, and clone from, segments marked `background_noise`."""
    speaker_files: SpeakerFiles | None = None
    """`custom`, with a file per speaker: join them by `name` (call_ann, call_bob) or `folder`."""
    global_speakers: bool = False
    """`custom`: one speaker name means the same person in every recording."""
    screen_overlap: bool = False
    """Have pyannote look for unmarked overlap in transcripts that have no word times."""
    transcriber: str | None = None
    """Whisper for audio without a transcript: hub name, folder or file. Unset: `models.whisper`."""
    diarizer: str = "pyannote/speaker-diarization-community-1"
    """Hub name or folder of the pyannote pipeline for audio without speaker labels."""
    overlap_model: str = "pyannote/segmentation-3.0"
    """Hub name or folder of the pyannote segmentation model that screens for overlap."""


class ClipSettings(Section):
    """How recordings are cut into clips."""

    min_seconds: PositiveFloat = 30
    """Shortest clip."""
    max_seconds: PositiveFloat = 150
    """Longest clip."""
    min_speakers: Annotated[int, Field(ge=2)] = 2
    """Fewest speakers in a clip."""
    max_speakers: Annotated[int, Field(ge=2)] = 12
    """Most speakers in a clip."""
    stride: PositiveFloat | None = None
    """Seconds from one clip's start to the next. Unset: each starts after the last ends."""
    layers: Annotated[int, Field(ge=1, le=4)] | None = None
    """`cash`: how often a recording is cut into clips, at different points. Unset: as needed."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.min_seconds > self.max_seconds:
            raise ValueError("min_seconds must not be above max_seconds")
        if self.min_speakers > self.max_speakers:
            raise ValueError("min_speakers must not be above max_speakers")
        if self.stride and (self.layers or 1) > 1:
            raise ValueError("give stride or layers, not both")
        return self


class QuestionSettings(Section):
    """Which questions are asked about a clip."""

    mix: dict[str, float] | Literal["all"] = _HEAR_MIX
    """Each task's share of the rows, e.g. `{IR: 2, TR: 1}`, or `all` for every valid question."""
    naming: Annotated[tuple[Naming, ...], BeforeValidator(_as_names), Field(min_length=1)] = (
        PUBLISHED
    )
    """How a question may name its speaker: `quote`, `voice`, `time` or `order`."""
    wordings: Annotated[tuple[_WordingsSource, ...], BeforeValidator(as_list)] = (SHIPPED_WORDINGS,)
    """Files of question wordings, which replace ours. List `shipped` too, to keep ours."""
    per_clip: PositiveInt | None = None
    """Most questions about one clip. Twins count as one."""
    per_task: PositiveInt = 2
    """Most questions of one task for each swap, or each clip if the task has no twins."""
    overlap_share: Annotated[float, Field(ge=0, le=1)] | None = None
    """Share of rows labelled `overlap`, in tasks that have both kinds. Unset: as they come."""
    keep_unpaired: bool = False
    """`cash`: keep a question even if none of its hard negatives could be made."""
    balance: bool = True
    """Choose questions and options so that none can be guessed. Off gives random wrong options."""

    @field_validator("mix", mode="before")
    @classmethod
    def _check_mix(cls, mix: Any) -> Any:
        if mix == "all":
            return mix
        if not isinstance(mix, dict):
            raise ValueError("write `all`, or weights such as {IR: 2, TR: 1}")
        for name, weight in mix.items():
            if not _is_weight(weight):
                raise ValueError(f"the weight of {name} must be a number, 0 or more")
            if float(weight) and not _LEAST_WEIGHT <= float(weight) <= _MOST_WEIGHT:
                raise ValueError(
                    f"the weight of {name} must be 0, or from {_LEAST_WEIGHT:g} to "
                    f"{_MOST_WEIGHT:g}. Only the weights' ratios matter"
                )
        if not any(float(weight) for weight in mix.values()):
            raise ValueError("give at least one task a weight above 0")
        return mix

    def tasks_among(self, known: Collection[Task]) -> tuple[Task, ...]:
        """The tasks that the mix asks for. It may name only known ones, and each once."""
        if self.mix == "all":
            return tuple(known)
        weights: dict[Task, float] = {}
        for name, weight in self.mix.items():
            if not (named := tasks_named(name, known)):
                raise InputError(
                    f"Setting questions.mix: {abridged(name, 60)} is no task. Use "
                    f"{', '.join(map(str, known))}, or a group's name, or add its --plugin."
                )
            if twice := [task for task in named if task in weights]:
                raise InputError(
                    f"Setting questions.mix: {twice[0]} is weighted twice. Name it or its group, "
                    "not both."
                )
            weights |= dict.fromkeys(named, weight)
        return tuple(task for task in known if weights.get(task))


class SwapSettings(Section):
    """How utterances are given to other voices."""

    recipes: Annotated[tuple[RecipeSource, ...], Field(min_length=1)] = ("any_participant",)
    """Rules for which utterance gets which voice: names, YAML files or `FILE.py:NAME`."""
    recipe_shares: dict[str, _Weight] | None = None
    """Each recipe's share of the twins, e.g. `{same_sex: 3, newcomer: 1}`. Unset: equal."""
    matched_control: bool = False
    """Also re-synthesise the original's utterance in its own voice, so both twins are spliced."""
    per_clip: PositiveInt = 1
    """Swaps wanted in a clip. Unless you set this, a target size may raise it."""
    min_questions: NonNegativeFloat = 0
    """Plan only swaps expected to change this many answers. A small build keeps them all."""
    spares: NonNegativeInt = 11
    """Backup swaps for each clip, tried in turn when one fails."""
    max_takes: Count = 6
    """Takes that an engine gets for one swap. `full` has 24, and `lite` 6."""
    give_up_after: PositiveInt = 4
    """An engine stops trying a voice after this many failed swaps, if none has passed."""
    min_pass_rate: Annotated[float, Field(ge=0, le=1)] = 0.05
    """Stop the build if a smaller share of its first 60 swaps passes. 0 never stops it."""

    @field_validator("recipes", mode="before")
    @classmethod
    def _allow_one(cls, recipes: Any) -> Any:
        return [recipes] if isinstance(labelled(recipes), str | PathLike) else recipes

    def lacks_control_for(self, task: Task) -> bool:
        """Whether the task can have no twins, since their splice would give the answer away."""
        return task.needs_control and not self.matched_control


class GateSettings(Section):
    """What a synthesised take must pass."""

    similarity: Annotated[float, Field(ge=0, lt=1)] | None = None
    """Speaker similarity that a take must exceed. Unset: 0.7 for `ecapa`, 0.75 for `ge2e`."""
    similarity_to: Literal["reference", "held_out"] = "reference"
    """Compare a take with the `reference` it was cloned from, or with `held_out` real speech."""
    min_margin: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """How much nearer a take must be to its target voice than to any other in the clip."""
    max_wer: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Highest word error rate that passes."""
    max_tail_seconds: Annotated[float, Field(ge=0)] = 0.1
    """Most sound allowed after the last word, so that a click does not fail a take."""


class ReleaseSettings(Section):
    """What is released, and what its dataset card says."""

    shard_megabytes: PositiveFloat = 500
    """Audio in each parquet file, roughly."""
    synthetic_source: bool = False
    """The recordings are the demo's, so the card credits no corpus."""
    keep_rows: bool = True
    """Keep this folder's released rows when building again. Off starts afresh."""
    require_review: bool = False
    """Ship only the rows that a person has approved in `hearbuild review`."""
    title: _Line | None = None
    """The dataset's name on the card."""
    contact: _Line | None = None
    """Where a speaker asks to be taken down: an address or a page, printed on the card."""
    licence: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.+-]*$")] = "cc-by-nc-4.0"
    """The release's licence, by its identifier on the Hub."""
    custom_credit: _Line | None = None
    """Whom the card credits for a `custom` corpus."""
    custom_licence: _Line | None = None
    """The terms under which the `custom` recordings are used."""


class RightsSettings(Section):
    """Whose voices and which recordings may be used."""

    may_clone_custom: bool = False
    """You confirm that you may clone the voices of the `custom` corpus."""
    do_not_clone: _Names = ()
    """Speakers who may be heard, but are never cloned. Ids, or .txt files of ids."""
    exclude_speakers: _Names = ()
    """Speakers who are heard nowhere. Ids, or .txt files."""
    exclude_recordings: _Names = ()
    """Recordings that are not read. Names, or .txt files."""
    allow_unmatched: bool = False
    """Only warn when a speaker or recording in those three lists is not found."""
    blocklist: _Names = ()
    """Fail if any of these is used: corpora, recordings, `*` patterns, SHA-256s, .txt files."""
    disjoint_from: Annotated[tuple[Path, ...], BeforeValidator(as_list)] = ()
    """Releases or work folders with which the build must share no recording."""

    lift: _Names = ()
    """Entries to remove from the lists above, which a folder otherwise remembers between runs."""
    follows: Annotated[tuple[Path, ...], BeforeValidator(as_list)] = ()
    """Work folders or `withdrawn.json` files whose takedowns also apply. Saved settings set it."""

    @field_validator("disjoint_from", "follows")
    @classmethod
    def _from_any_folder(cls, paths: tuple[Path, ...]) -> tuple[Path, ...]:
        return tuple(expand_home(path).absolute() for path in paths)


class Condition(NamedTuple):
    """What is done to the audio of a scripted item, such as `noise:10`."""

    kind: ConditionKind
    level_db: float | None  # speech over noise or babble; or the gain

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads `clean`, `noise:SNR`, `babble:SNR` or `gain:DB`."""
        if (typed := text.strip().lower()) == "clean":
            return cls("clean", None)
        if not (found := _CONDITION.fullmatch(typed)):
            raise ValueError(
                f"`{text}` is no condition. Write clean, noise:10, babble:5 or gain:-20"
            )
        low, high = _LEVELS[found[1]]
        if not low <= float(found[2]) <= high:
            raise ValueError(f"the level of {found[1]} must be from {low} to {high} dB")
        return cls(cast(ConditionKind, found[1]), float(found[2]))

    def __str__(self) -> str:
        return self.kind if self.level_db is None else f"{self.kind}:{self.level_db:g}"


class TransferSettings(Section):
    """The scripted benchmarks."""

    scripts: Path | None = None
    """A file of dialogues that replace ours (`exam`), or of more scenarios (`decisions`)."""
    voice_bank: Path | None = None
    """A table of consenting speakers, whom the engine clones. Unset: stock synthetic voices."""
    conditions: Annotated[tuple[str, ...], Field(min_length=1)] = ("clean",)
    """Audio conditions, given to the items in turn: `clean`, `noise:SNR`, `babble:SNR`, `gain:DB`.
    """
    items_per_cast: Annotated[int, Field(ge=1, le=100)] = 4
    """Items that share their voices and some lines, except in `exam`. Fewer cost more takes."""
    min_players: _Players = 3
    """`fts`: the smallest game."""
    max_players: _Players = 6
    """`fts`: the largest game."""
    min_seconds: _Seconds = 60
    """`decisions`: the shortest meeting."""
    max_seconds: _Seconds = 300
    """`decisions`: the longest meeting."""

    @field_validator("scripts", "voice_bank")
    @classmethod
    def _from_any_folder(cls, path: Path | None) -> Path | None:
        return path and expand_home(path).absolute()

    @field_validator("conditions", mode="before")
    @classmethod
    def _in_one_form(cls, given: Any) -> Any:
        entries = given.split(",") if isinstance(given, str) else given
        if not isinstance(entries, list | tuple):
            return given
        # With a space after its colon, YAML reads `noise: 10` as a mapping.
        texts = (
            " ".join(f"{kind}:{level}" for kind, level in entry.items())
            if isinstance(entry, dict)
            else str(entry)
            for entry in entries
        )
        return [str(Condition.parse(text)) for text in texts]

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        if self.min_players > self.max_players:
            raise ValueError("min_players is above max_players")
        if self.max_seconds < self.min_seconds + _LEAST_RANGE_SECONDS:
            raise ValueError(
                f"max_seconds must be {_LEAST_RANGE_SECONDS} or more above min_seconds"
            )
        return self
