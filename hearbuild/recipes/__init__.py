"""Recipes choose the utterance to re-voice and its new voice. They know nothing of tasks.

`Recipe` and `Candidate` are all that a recipe of your own needs: see docs/extend.md. `table.py` has
the shipped recipes, finds those that a setting names, and measures the voices for them. A recipe
can only narrow what the planner offers, and changes no gate.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from hearbuild.errors import InputError

__all__ = ["Candidate", "Recipe"]

Sex = Literal["f", "m"]
Need = Literal["sex", "similarity"]
Slots = Literal["clear", "overlapped"]
Audio = Literal["engine", "real"]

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


@dataclass(eq=False)
class Recipe:
    """A rule for which utterance is re-voiced, and in whose voice.

    Any object with a `name` and a `choose` serves as one, whether or not its class is this.
    """

    name: str  # goes into `hn_version` and ids
    choose: Callable[[Sequence[Candidate]], Iterable[Candidate]]
    """Given all of a clip's candidates, gives those that the recipe allows."""
    needs: Collection[Need] = ()
    """What must be measured for its candidates: their sexes, their similarity, or both."""
    slots: Slots = "clear"
    """Whether it is offered the utterances that nobody talks over, or those that someone does."""
    audio: Audio = "engine"
    """Whether the new speech is synthesised, or is the target's own recording of the words."""

    def __init_subclass__(cls) -> None:
        """A subclass that has `choose` as a method is made with no arguments, as a task is."""
        if hasattr(cls, "choose") and cls.__init__ is Recipe.__init__:
            cls.__init__ = object.__init__  # type: ignore[assignment, method-assign]

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not _NAME.fullmatch(self.name):
            raise InputError(
                f"The recipe name {self.name!r} goes into file names. Use up to 40 letters, "
                "digits, _ or -, starting with a letter."
            )
        needs = self.needs if isinstance(self.needs, Collection) else [None]
        rules = {
            "`choose` must be a function of the candidates": callable(self.choose),
            "`needs` must be a list of sex, similarity or both": set(needs) <= {*get_args(Need)},
            "`slots` must be clear or overlapped": self.slots in get_args(Slots),
            "`audio` must be engine or real": self.audio in get_args(Audio),
        }
        if broken := [rule for rule in rules if not rules[rule]]:
            raise InputError(f"The recipe {self.name}: {broken[0]}.")
