"""Recipes choose the utterance to re-voice and its new voice. They know nothing of tasks."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from hearbuild.errors import InputError

__all__ = ["Candidate", "Recipe"]

Sex = Literal["f", "m"]
Need = Literal["sex", "similarity"]

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,39}")


@dataclass(frozen=True)
class Candidate:
    """One utterance of a clip, and one voice that could say it instead."""

    utterance: int  # timeline index
    text: str
    seconds: float
    is_only_utterance: bool  # its speaker says nothing else in the clip
    speaker: str  # timeline labels
    target: str
    target_in_clip: bool
    target_in_recording: bool
    # None unless the recipe needs them, and where a voice has too little speech to tell.
    speaker_sex: Sex | None = None
    target_sex: Sex | None = None
    similarity: float | None = None  # of the two voices, by the speaker gate's model


@dataclass(frozen=True)
class Recipe:
    """A rule for which utterance is re-voiced, and in whose voice."""

    name: str  # goes into `hn_version` and ids
    choose: Callable[[Sequence[Candidate]], Iterable[Candidate]]
    """Given all of a clip's candidates, gives those that the recipe allows."""
    needs: Collection[Need] = ()
    slots: Literal["clear", "overlapped"] = "clear"
    audio: Literal["engine", "real"] = "engine"

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise InputError(
                f"The recipe name {self.name!r} goes into file names. Use up to 40 letters, "
                "digits, _ or -, starting with a letter."
            )
