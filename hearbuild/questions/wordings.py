"""How a question is put into words: its template, and the way in which it names its speaker.

A wording is a template from a language's `wordings.yaml` or from a user's file. It names a speaker
by a quote, by a voice, by a moment at which they speak, or by when they first do.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from math import ceil, floor
from pathlib import Path
from string import Formatter
from typing import Any, Literal

import yaml

from hearbuild.errors import InputError, abridged
from hearbuild.languages import Language
from hearbuild.questions.transcript import transcript_of
from hearbuild.timeline import Timeline

Naming = Literal["quote", "voice", "time", "order"]
"""How a question says which speaker it is about."""
PUBLISHED: tuple[Naming, ...] = ("quote", "voice")  # the ways of the published datasets
LAST_PLACE = 5  # in an order or a ranking

# A listener's clock is not exact, so nobody else speaks this near a named moment.
_CLEAR_SECONDS = 1.0
# Two people who begin closer than this have no clear order.
_LEAD_SECONDS = 0.5
_PLAINLY_HEARD_WORDS = 3

PRESETS = ("cash", "hear")
WHO = "who"
"""The entry, and the placeholder, of the phrases that name a speaker by a time or by order."""

_MOST_CHARACTERS = 1000  # in one wording
_NAMINGS: dict[str, Naming] = {"time": "time", "order": "order"}

Entries = dict[str, list[str]]
"""Wordings by a task's name, and the phrases under `WHO`."""


@cache
def shipped(language: Language, *presets: str) -> Entries:
    """The language's own wordings for these presets."""
    return entries_of(_shipped_tree(language.wordings), presets, language.wordings)


@cache
def every_shipped(task: str, language: Language) -> tuple[str, ...]:
    """A task's own wordings for both presets, with `{who}` filled in."""
    entries = shipped(language, *PRESETS)
    return tuple(with_phrases(entries.get(task, ()), entries.get(WHO, ())))


@cache
def _shipped_tree(file: Path) -> Any:
    return yaml.safe_load(file.read_bytes())


def entries_of(tree: Mapping[str, Any], presets: Iterable[str], where: object) -> Entries:
    """The wordings for these presets in a parsed YAML file. `where` names the file in errors."""
    entries: Entries = {}
    for name, given in tree.items():
        is_by_preset = isinstance(given, dict) and given.keys() <= set(PRESETS)
        for own in [given.get(preset) for preset in presets] if is_by_preset else [given]:
            for wording in own if isinstance(own, list) else [own] if own else []:
                if not (isinstance(wording, str) and 0 < len(wording.strip()) <= _MOST_CHARACTERS):
                    raise InputError(
                        f"{where}: {abridged(str(name), 60)} must be a list of wordings, or have "
                        f"one under `cash` or `hear`. Each is text of up to {_MOST_CHARACTERS:,} "
                        "characters, in quotes if it starts with { or holds a colon."
                    )
                entries.setdefault(name, []).append(" ".join(wording.split()))
    return entries


def with_phrases(wordings: Iterable[str], phrases: Sequence[str]) -> Iterator[str]:
    """The wordings, with one for each phrase in place of any that holds `{who}`."""
    for wording in wordings:
        if (mark := f"{{{WHO}}}") in wording:
            yield from (wording.replace(mark, phrase) for phrase in phrases)
        else:
            yield wording


def placeholders(wording: str) -> frozenset[str] | None:
    """The names in a wording's braces, or None if a brace is unpaired or holds more than a name."""
    try:
        fields = [each for each in Formatter().parse(wording) if each[1] is not None]
    except ValueError:
        return None
    if any(spec or conversion for _, _, spec, conversion in fields):
        return None
    return frozenset(str(name) for _, name, _, _ in fields)


@cache
def naming_in(wording: str) -> Naming:
    """How a wording names its speaker. One that names nobody counts as `quote`."""
    held = placeholders(wording) or ()
    return next((naming for name, naming in _NAMINGS.items() if name in held), "quote")


def naming_of(second: int | None, place: int | None) -> Naming:
    """The naming of a question with this second or place. With neither, it counts as `quote`."""
    if second is not None:
        return "time"
    return "quote" if place is None else "order"


def names_for(
    anchor: int, timelines: Sequence[Timeline], allowed: Collection[Naming], language: Language
) -> dict[Naming, int]:
    """The allowed ways to name the anchor's speaker that hold in every timeline.

    Each comes with its second or its place.
    """
    names: dict[Naming, int] = {"quote": 0} if "quote" in allowed else {}
    speaker, start, end, _ = timelines[0][anchor]
    if "time" in allowed:
        seconds = range(ceil(start + _CLEAR_SECONDS), floor(end - _CLEAR_SECONDS) + 1)
        if clear := [second for second in seconds if speaker_at(timelines[0], second)]:
            names["time"] = clear[len(clear) // 2]
    if "order" in allowed:
        place = list(dict.fromkeys(turn.speaker for turn in timelines[0])).index(speaker) + 1
        if place <= LAST_PLACE and all(
            speaker_in_place(each, place, language) == each[anchor].speaker for each in timelines
        ):
            names["order"] = place
    return names


def speaker_at(timeline: Timeline, second: int) -> str | None:
    """Who speaks at this second, or None unless one utterance alone fills the time round it."""
    start, end = second - _CLEAR_SECONDS, second + _CLEAR_SECONDS
    near = [turn for turn in timeline if turn.start < end and turn.end > start]
    is_clear = len(near) == 1 and near[0].start <= start and near[0].end >= end
    return near[0].speaker if is_clear else None


def speaker_in_place(timeline: Timeline, place: int, language: Language) -> str | None:
    """The n-th to speak, from 1. None if that hangs on whether a "yeah" or a "So." is counted."""
    transcript, found = transcript_of(timeline, language), set[str | None]()
    remarks = [not brief for brief in transcript.is_backchannel]
    plain = [len(said) >= _PLAINLY_HEARD_WORDS for said in transcript.said]
    for counts in ([True] * len(timeline), remarks, list(map(min, remarks, plain))):
        starts: dict[str, float] = {}
        for turn, is_counted in zip(timeline, counts, strict=True):
            if is_counted:
                starts.setdefault(turn.speaker, turn.start)
        own = list(starts)[place - 1] if 0 < place <= len(starts) else None
        if own and sum(abs(each - starts[own]) < _LEAD_SECONDS for each in starts.values()) > 1:
            return None
        found.add(own)
    return found.pop() if len(found) == 1 else None
