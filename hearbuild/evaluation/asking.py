"""How `evaluate` asks a model: its options, the text for each row, and what replies."""

import json
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from os import PathLike, fspath
from os.path import isfile
from string import ascii_uppercase
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, Field, JsonValue, ValidationError

from hearbuild.audio.io import Samples
from hearbuild.errors import InputError
from hearbuild.evaluation.predictions import TRACKS, Subset
from hearbuild.languages.language import Instructions
from hearbuild.planning.rows import RowRecord
from hearbuild.release.export.rows import (
    REPLY_FORMATS,
    instruction_of,
    instructions_in,
    question_text,
)
from hearbuild.release.layout import DEFINITIONS_FILE
from hearbuild.release.manifest import check_unchanged
from hearbuild.release.reading import Release, ReleaseRow
from hearbuild.storage.files import MEBIBYTE, JsonLine, expand_home, read_text
from hearbuild.storage.hashing import digest

Function = Callable[[str, Samples | None], str]

_ERROR_CHARACTERS = 240


# The prompt that is used unless --prompt names another.
_DEFAULT = "harness"
_NAMES = (_DEFAULT, *REPLY_FORMATS, TRACKS)
_PLACEHOLDER = re.compile(r"\{(question|options)\}")  # Other braces stay, as in an example of JSON.
_DEFAULT_TOKENS, _TOKENS_FOR_TRACKS = 2048, 8192


class Options(BaseModel, frozen=True, allow_inf_nan=False):
    """The flags of `evaluate`, checked."""

    base_url: str | None = Field(repr=False)
    input: Literal["audio", "transcript"]
    concurrency: int = Field(ge=1, le=256)
    retries: int = Field(ge=0, le=100)
    timeout: float = Field(gt=0, le=86_400)
    temperature: float = Field(ge=0)
    max_tokens: int = Field(ge=1)
    extra_body: dict[str, JsonValue] = Field(repr=False)
    allow_remote_audio: bool
    subset: Subset

    @classmethod
    def of(cls, values: Mapping[str, object]) -> Self:
        """Checks the flags. Raises an `InputError` that names the first wrong one."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            names = (name for name in fault["loc"] if name != "subset")
            flag = str(next(names)).replace("_", "-")
            raise InputError(f"--{flag}: {fault['msg']}.") from None  # Its chain has the values.


class Reply(NamedTuple):
    """A model's reply to one row, with what its server says about it."""

    text: str
    finish_reason: str | None = None
    prompt_tokens: int | None = None


class RequestFailedError(Exception):
    """One row got no reply. The message is fit for the file of predictions."""


class Respondent(ABC):
    """A model that is being evaluated: on a server, or a Python function.

    `settings` has its name and all else that decides a reply, so that only the same run resumes.
    """

    def __init__(self, options: Options, settings: JsonLine) -> None:
        self.options, self.settings = options, {"input": options.input, **settings}

    @abstractmethod
    def reply(self, text: str, audio: Samples | None) -> Reply:
        """Asks one question. `audio` is None where the model gets only a transcript.

        Raises `RequestFailedError` if this row got no reply, or a `HearbuildError` if none can.
        """

    def hears_past_30_s(self) -> bool | None:
        """Whether the model hears more than the first 30 s of audio. None if that is unknown."""
        return None


class FunctionModel(Respondent):
    """A Python function that takes the text and the samples, and returns the reply."""

    def __init__(self, function: Function, name: str | None, options: Options) -> None:
        name = name or getattr(function, "__name__", "<lambda>")
        if name == "<lambda>":  # One cannot be told from another, so none may resume.
            name = f"unnamed-{uuid.uuid4().hex[:6]}"
        super().__init__(options, {"model": name})
        self._function = function

    def reply(self, text: str, audio: Samples | None) -> Reply:
        """Calls the function. An exception in it fails this row only."""
        try:
            reply = self._function(text, audio)
        except Exception as error:
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            raise RequestFailedError(cause[:_ERROR_CHARACTERS]) from error
        if not isinstance(reply, str):
            raise InputError(f"The function must return a str, and gave {type(reply).__name__}.")
        return Reply(reply)


@dataclass(frozen=True)
class PromptTemplate:
    """How a row is worded: an export's prompt by its name, or a user's own template."""

    name: str
    template: str | None = None

    @classmethod
    def of(cls, given: str | PathLike[str]) -> Self:
        """Reads `--prompt`, which is a prompt's name, a template, or a file that holds one."""
        if (template := fspath(given)) in _NAMES:
            return cls(template)
        if not _PLACEHOLDER.search(template):
            if not isfile(path := expand_home(template)):  # noqa: PTH113  Path's raises on long text
                raise InputError(
                    f"--prompt: choose {', '.join(_NAMES)}, or give a text with {{question}} and "
                    f"{{options}}, or a file that holds one. There is no file {template!r:.80}."
                )
            template = read_text(path, MEBIBYTE).strip()
        if lacking := sorted({"question", "options"}.difference(_PLACEHOLDER.findall(template))):
            raise InputError(f"--prompt: has no {{{lacking[0]}}}. Write that where it should go.")
        return cls(f"own-{digest(template, length=12)}", template)

    def for_release(self, release: Release) -> Self:
        """Completes the `tracks` prompt with the release's own instruction and labels.

        Any other prompt is returned as it is.
        """
        if self.name != TRACKS:
            return self
        if release.preset != "decisions":
            raise InputError(f"--prompt {TRACKS}: is only for a release of decisions.")
        check_unchanged(release.folder, release.manifest, [DEFINITIONS_FILE])
        labels = json.loads((release.folder / DEFINITIONS_FILE).read_bytes())
        task = labels.pop("instruction")
        return replace(self, template=f"{task}\n\n{json.dumps(labels, ensure_ascii=False)}")

    def max_tokens(self, given: int) -> int:
        """The limit on a reply. For tracks the default is raised, to fit a long meeting."""
        return _TOKENS_FOR_TRACKS if self.name == TRACKS and given == _DEFAULT_TOKENS else given

    @property
    def settings(self) -> JsonLine:
        """What the file of replies records of the prompt: its name, unless it is the default."""
        return {} if self.name == _DEFAULT else {"prompt": self.name}

    def text(self, row: ReleaseRow) -> str:
        """The text that the model is given for a row, beside its audio."""
        if self.template:
            values = {"question": _question(row), "options": _lettered(row)}
            return _PLACEHOLDER.sub(lambda found: values[found[1]], self.template)
        own = row.columns["instruction"] if "benchmark" in row.columns else None
        if self.name == _DEFAULT:
            return own or instruction_of(_as_record(row))
        return REPLY_FORMATS[self.name].ask(
            own or question_text(_as_record(row)), _instructions(row)
        )


def with_transcript(row: ReleaseRow, prompt: PromptTemplate) -> str:
    """The text for `--input transcript`: the clip's words, and then the question.

    No speaker is named or decides the order of the lines, so both twins get the same text.
    """
    if (record := row.record) is None:
        raise InputError(
            f"--input transcript: {row.question_id} has no row record to take its words from. "
            "The published HEAR has none; for other releases, copy meta/rows.parquet too."
        )
    turns = record.get("timeline") or record["turns"]
    in_order = sorted((turn["start"], turn["end"], turn["text"]) for turn in turns)
    words = "\n".join(
        f"[{start * 1000:.0f}-{end * 1000:.0f} ms] {text}" if prompt.name == TRACKS else text
        for start, end, text in in_order
    )
    return f"{_instructions(row).no_audio}\n\n{words}\n\n{prompt.text(row)}"


def _instructions(row: ReleaseRow) -> Instructions:
    return instructions_in((row.record or {}).get("language"))


def _question(row: ReleaseRow) -> str:
    """The row's question. A scripted benchmark's is mostly spoken, so its instruction stands in."""
    if "benchmark" in row.columns:
        return str(row.columns["instruction"]).removesuffix(f"\n{_lettered(row)}")
    return row.question


def _lettered(row: ReleaseRow) -> str:
    lettered = zip(ascii_uppercase, row.options, strict=False)
    return "\n".join(f"({letter}) {option}" for letter, option in lettered)


def _as_record(row: ReleaseRow) -> RowRecord:
    kind = row.columns["subtaxonomy"]
    # The published HEAR has no records, but no plug-in's task either.
    published = {"option_speakers": kind == "CVA", "reference_speaker": kind in ("VL", "VCA")}
    fields = row.record or {"question": row.question, "options": row.options, **published}
    return RowRecord.model_construct(**fields)
