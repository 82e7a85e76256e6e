"""The groups that a row is scored in, from a release's records or its published columns."""

import re

from hearbuild.release.export.prompts import speaker_lines
from hearbuild.release.pairs import ReleaseRow, rows_of
from hearbuild.release.reading import Release
from hearbuild.settings.transfer import Condition

# Published ids start with the name of an ICSI or AMI meeting.
_MEETING = re.compile(r"(B[a-z]{2}\d{3}|[A-Z]{2}\d{4}[a-z]?)(?![A-Za-z0-9])")


def read_gold(release: Release) -> list[ReleaseRow]:
    return rows_of(release, ["options"] if release.is_benchmark else ["clip_id", "taxonomy"])


def transcript(row: ReleaseRow) -> str:
    """Empty where the release has no records."""
    record = row.record or {}
    turns = record.get("timeline") or record.get("turns") or ()
    return speaker_lines((turn["speaker"], turn["text"]) for turn in turns)


def axis(row: ReleaseRow) -> str:
    return str(row.columns.get("taxonomy") or "Reasoning")


def unit(row: ReleaseRow) -> str:
    """Shared by an original and its twins."""
    return row.pair_id or row.question_id


def recording(row: ReleaseRow) -> str:
    """The clip, where the release does not name it. A cast's items share their voices and lines."""
    values = row.columns
    if "benchmark" in values:
        return values.get("cast_id") or unit(row)
    if not (name := values.get("recording_id")):
        meeting = _MEETING.match(row.question_id) or _MEETING.match(values["clip_id"])
        name = meeting[1] if meeting else values["clip_id"]
    return f"{corpus(row)}/{name}"


def sub_dimension(row: ReleaseRow) -> str | None:
    return row.columns.get("subtaxonomy")


def overlap(row: ReleaseRow) -> str | None:
    return _named(row.columns.get("overlap"))


def corpus(row: ReleaseRow) -> str | None:
    return row.columns.get("source_corpus")


def recipe(row: ReleaseRow) -> str | None:
    return row.columns.get("recipe") or _named(row.columns.get("hn_version"))


def condition(row: ReleaseRow) -> str | None:
    kind = row.columns.get("condition")
    return kind and str(Condition(kind, row.columns.get("level_db")))


GROUPS = (axis, unit, recording, sub_dimension, overlap, corpus, recipe, condition)


def _named(value: str | None) -> str | None:
    return None if value in (None, "", "none") else value
