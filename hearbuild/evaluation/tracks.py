"""Scoring decision tracks, against a release or a folder of gold files.

A predicted track is right only if all its events match. See docs/scripted-benchmarks.md.
"""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, Self

from pydantic import BaseModel, JsonValue, NonNegativeInt, ValidationError, model_validator

from hearbuild.errors import InputError
from hearbuild.evaluation.predictions import TrackReplies
from hearbuild.release.layout import GOLD_FOLDER, GOLD_SUFFIX
from hearbuild.storage.files import MEBIBYTE, read_text
from hearbuild.table import first_fault

_MAX_GOLD_BYTES = 16 * MEBIBYTE
_LEAST_INSIDE = Fraction(4, 5)  # of a predicted event's window, within the gold event's
_SCALES = {"": 1, "千": 10**3, "万": 10**4, "百万": 10**6, "亿": 10**8}
_SCALES |= {"thousand ": 10**3, "million ": 10**6}
_MONEY = re.compile(f"({'|'.join(_SCALES)})([美港欧]?元|英镑|dollars|euros|pounds|(?<=[万亿]))")
_AMOUNT = re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?")
_ANSWER_OPENING = re.compile(r'\{\s*"(?:tracks|sample_id)"')
_MOST_OPENINGS = 20  # that are tried in one reply, since each try may parse all the rest of it


class _WrittenEvent(BaseModel):
    """One event of a track. Its id and its predecessor's are left out: the order says the same."""

    action: Literal["start", "advance", "hold", "settle"]
    speaker_id: JsonValue = None
    scope_id: str
    value: JsonValue = None
    result: str | None = None
    start_ms: NonNegativeInt
    end_ms: int

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        if self.end_ms <= self.start_ms:
            raise ValueError("it ends before it starts")
        return self

    def matches(self, gold: Self, by_speaker: bool) -> bool:
        inside = min(self.end_ms, gold.end_ms) - max(self.start_ms, gold.start_ms)
        return (
            (self.action, self.scope_id, self.result) == (gold.action, gold.scope_id, gold.result)
            and (self.speaker_id == gold.speaker_id or not by_speaker)
            and inside >= _LEAST_INSIDE * (self.end_ms - self.start_ms)
            and _in_base_units(self.value) == _in_base_units(gold.value)
        )


class _Cycle(BaseModel):
    events: list[_WrittenEvent]


class _DecisionTrack(BaseModel):
    entity_id: str
    field_id: str
    cycles: list[_Cycle]

    def matches(self, gold: Self, by_speaker: bool) -> bool:
        return self._outline() == gold._outline() and all(
            own.matches(right, by_speaker)
            for cycle, gold_cycle in zip(self.cycles, gold.cycles, strict=True)
            for own, right in zip(cycle.events, gold_cycle.events, strict=True)
        )

    def _outline(self) -> tuple[str, str, list[int]]:
        return self.entity_id, self.field_id, [len(cycle.events) for cycle in self.cycles]


class _Gold(BaseModel):
    tracks: list[_DecisionTrack]


@dataclass(frozen=True)
class TrackScore:
    """A model's figures on decision tracks. Each F1 is the mean of the recordings' own."""

    track_f1: float
    track_f1_speakers_ignored: float
    recordings: int  # in those means
    missing: tuple[str, ...]
    unreadable: tuple[str, ...]
    failed: tuple[str, ...]  # requests; they are in no figure
    unknown: tuple[str, ...]
    rows: list[dict[str, Any]] = field(repr=False)  # each recording's result

    def as_dict(self) -> dict[str, Any]:
        """The figures as `score --json` prints them, which is without `rows`."""
        return {k: v for k, v in asdict(replace(self, rows=[])).items() if k != "rows"}


def score_tracks(gold: Mapping[str, Path], replies: TrackReplies) -> TrackScore:
    """Scores a model's tracks. `gold` has the file of each recording that was asked."""
    if gold.keys().isdisjoint(replies.answers.keys() | replies.failed):
        first, file = next(iter(gold.items()))
        raise InputError(
            f"{replies.path}: none of its ids is in {file.parent}, whose first is {first}. Check "
            "that they belong together."
        )
    rows = [_result(name, _read_gold(file), replies) for name, file in gold.items()]
    if not (counted := [row for row in rows if row["outcome"] != "failed"]):
        raise InputError(f"{replies.path}: every recording has a failed request. Ask again.")

    def ids_of(outcome: str) -> tuple[str, ...]:
        return tuple(row["sample_id"] for row in rows if row["outcome"] == outcome)

    return TrackScore(
        track_f1=fmean(row["track_f1"] for row in counted),
        track_f1_speakers_ignored=fmean(row["track_f1_speakers_ignored"] for row in counted),
        recordings=len(counted),
        missing=ids_of("missing"),
        unreadable=ids_of("unreadable"),
        failed=ids_of("failed"),
        unknown=tuple(sorted((replies.answers.keys() | replies.failed) - gold.keys())),
        rows=rows,
    )


def _result(name: str, gold: Sequence[_DecisionTrack], replies: TrackReplies) -> dict[str, Any]:
    predicted = _tracks_in(replies.answers.get(name))
    if name not in replies.answers:
        outcome = "failed" if name in replies.failed else "missing"
    else:
        outcome = "unreadable" if predicted is None else "read"
    return {
        "sample_id": name,
        "outcome": outcome,
        "gold_tracks": len(gold),
        "predicted_tracks": len(predicted or ()),
        "track_f1": _f1(predicted, gold, by_speaker=True),
        "track_f1_speakers_ignored": _f1(predicted, gold, by_speaker=False),
    }


def _tracks_in(answer: object) -> list[_DecisionTrack | None] | None:
    """The tracks in an answer, with None for a malformed one. None if it is unreadable.

    In a reply in words the last object with tracks counts, since a model may think aloud before it.
    """
    if isinstance(answer, str):
        text, answer = answer, None
        for opening in list(_ANSWER_OPENING.finditer(text))[-_MOST_OPENINGS:]:
            with suppress(ValueError, RecursionError):
                answer = json.JSONDecoder().raw_decode(text, opening.start())[0]
    tracks = answer.get("tracks") if isinstance(answer, dict) else answer
    if not isinstance(tracks, list):
        return None
    read = list(map(_as_track, tracks))
    return read if any(read) or not read else None


def _as_track(given: object) -> _DecisionTrack | None:
    with suppress(ValidationError):
        return _DecisionTrack.model_validate(given)
    return None


def _f1(
    predicted: Sequence[_DecisionTrack | None] | None,
    gold: Sequence[_DecisionTrack],
    by_speaker: bool,
) -> float:
    """One recording's F1. A gold track is found once at most, and a malformed track is wrong."""
    if not (predicted and gold):
        return float(predicted == [] and not gold)
    unfound = list(gold)
    for track in filter(None, predicted):
        if found := next((each for each in unfound if track.matches(each, by_speaker)), None):
            unfound.remove(found)
    return 2 * (len(gold) - len(unfound)) / (len(gold) + len(predicted))


def _read_gold(file: Path) -> list[_DecisionTrack]:
    try:
        return _Gold.model_validate_json(read_text(file, _MAX_GOLD_BYTES)).tracks
    except ValidationError as error:
        raise InputError(f"{file}: is not a gold file ({first_fault(error)}).") from error


def gold_files_in(folder: Path) -> dict[str, Path]:
    """The gold files in a folder, or in its `gold` subfolder, by sample id."""
    files = (file for place in (folder, folder / GOLD_FOLDER) for file in place.glob("[!.]*.json"))
    named = (file for file in sorted(files) if file.name.endswith(GOLD_SUFFIX))
    return {file.name.removesuffix(GOLD_SUFFIX): file for file in named}


def _in_base_units(value: JsonValue) -> object:
    """A value as it is compared: 5 万元 equals 50000 元.

    As in the published scorer, only money is converted.
    """
    if isinstance(value, list):
        return list(map(_in_base_units, value))
    if not isinstance(value, dict):
        return isinstance(value, bool), value  # or true would equal 1
    parts = {name: _in_base_units(part) for name, part in value.items()}
    match value:
        case {"number": str(number), "unit": str(unit)} if money := _MONEY.fullmatch(unit):
            if _AMOUNT.fullmatch(figures := number.replace(",", "")):
                parts |= {"number": Fraction(figures) * _SCALES[money[1]], "unit": money[2] or "元"}
    return parts
