"""What `evaluate` asks of a model, and a Python function as one."""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, Field, JsonValue, ValidationError

from hearbuild.audio.io import Samples
from hearbuild.errors import InputError
from hearbuild.evaluation.scoring.subset import Subset
from hearbuild.storage.files import JsonLine

Function = Callable[[str, Samples | None], str]

_ERROR_CHARACTERS = 240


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
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            names = (name for name in fault["loc"] if name != "subset")
            flag = str(next(names)).replace("_", "-")
            raise InputError(f"--{flag}: {fault['msg']}.") from None  # Its chain has the values.


class Reply(NamedTuple):
    text: str
    finish_reason: str | None = None
    prompt_tokens: int | None = None


class RequestFailedError(Exception):
    """One row got no reply. The message is fit for the file of predictions."""


class Respondent(ABC):
    """On a server, or a function. `settings` has its name, and all else that decides a reply."""

    def __init__(self, options: Options, settings: JsonLine) -> None:
        self.options, self.settings = options, {"input": options.input, **settings}

    @abstractmethod
    def reply(self, text: str, audio: Samples | None) -> Reply:
        """Raises `RequestFailedError`, or a `HearbuildError` if no row can be answered."""

    def hears_past_30_s(self) -> bool | None:
        """None where that cannot be told."""
        return None


class FunctionModel(Respondent):
    def __init__(self, function: Function, name: str | None, options: Options) -> None:
        name = name or getattr(function, "__name__", "<lambda>")
        if name == "<lambda>":  # One cannot be told from another, so none may resume.
            name = f"unnamed-{uuid.uuid4().hex[:6]}"
        super().__init__(options, {"model": name})
        self._function = function

    def reply(self, text: str, audio: Samples | None) -> Reply:
        try:
            reply = self._function(text, audio)
        except Exception as error:
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            raise RequestFailedError(cause[:_ERROR_CHARACTERS]) from error
        if not isinstance(reply, str):
            raise InputError(f"The function must return a str, and gave {type(reply).__name__}.")
        return Reply(reply)
