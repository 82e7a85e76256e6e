"""The rows and pairs of any release, or of the published HEAR. Audio is read when it is used."""

import base64
import html
import io
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import soundfile

from hearbuild.audio.io import Samples, encode_flac, resample
from hearbuild.errors import InputError
from hearbuild.questions.question import name_of
from hearbuild.release.reading import Release

_NEEDED = ("question_id", "answer_idx")
_ENDING = re.compile(r"(.+)_(original|hallucinated)")
_TRANSFER_ENDING = re.compile(r"(.+)_([ab])")
_TWIN_VARIANTS = ("hallucinated", "hard_negative", "b")


@dataclass(frozen=True)
class ReleaseRow:
    """One question of a release. `columns` has its plain values, by name."""

    question_id: str
    task: str
    question: str = field(repr=False)
    options: tuple[str, ...] = field(repr=False)
    answer_idx: int
    variant: str | None = field(repr=False)
    pair_id: str | None = field(repr=False)
    columns: Mapping[str, Any] = field(repr=False, compare=False)
    _release: Release = field(repr=False, compare=False)
    _place: int = field(repr=False, compare=False)  # in its table

    @property
    def is_twin(self) -> bool:
        return self.variant in _TWIN_VARIANTS

    @property
    def answer(self) -> str:
        """The text of the right option."""
        return self.options[self.answer_idx]

    @property
    def audio(self) -> Samples:
        """The whole prompt, voices included, as 16 kHz mono float32. Each use reads it again."""
        flac = dict(self._release.audio([self.question_id])).get(self.question_id, b"")
        try:
            frames, rate = soundfile.read(io.BytesIO(flac), dtype="float32", always_2d=True)
        except soundfile.SoundFileError as error:
            raise InputError(
                f"The audio of {self.question_id} is missing or damaged. Copy the release again."
            ) from error
        return resample(frames.mean(axis=1) if frames.shape[1] > 1 else frames[:, 0], rate)

    @property
    def record(self) -> dict[str, Any] | None:
        """Its row record, with the timeline and the swap. The published HEAR has none."""
        release = self._release
        return release.rows.slice(self._place, 1).to_pylist()[0] if release.has_records else None

    def _repr_html_(self) -> str:
        options = "".join(
            f"<li>{html.escape(option)}{' &#10003;' * (index == self.answer_idx)}</li>"
            for index, option in enumerate(self.options)
        )
        flac = base64.b64encode(encode_flac(self.audio)).decode()
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><b>{html.escape(self.question_id)}</b>'
            f'<p>{html.escape(self.question)}</p><ol type="A">{options}</ol>'
            f'<audio controls src="data:audio/flac;base64,{flac}"></audio></div>'
        )


@dataclass(frozen=True)
class Pair:
    """A question and its twins: one, or up to three in `cash`. A notebook shows their players."""

    pair_id: str
    original: ReleaseRow  # in a transfer benchmark, row `a`
    twins: tuple[ReleaseRow, ...]

    @property
    def rows(self) -> tuple[ReleaseRow, ...]:
        return (self.original, *self.twins)

    def _repr_html_(self) -> str:
        return "<hr>".join(row._repr_html_() for row in self.rows)


def rows_of(release: Release, needed: Sequence[str] = ()) -> list[ReleaseRow]:
    """In the order of the shards, which is the quickest in which to use their audio.

    Each has a value in the `needed` columns.
    """
    if not (table := release.rows):
        raise InputError(f"{release.folder}: has no rows. Copy the whole release.")
    for name in (*_NEEDED, "benchmark" if release.is_benchmark else "subtaxonomy", *needed):
        if name not in table.column_names:
            raise InputError(f"{release.folder}: has no {name} column, so it is not a release.")
        if table[name].null_count:
            raise InputError(f"{release.folder}: a row has no {name}.")
    plain = table.select(
        [f.name for f in table.schema if f.name == "options" or not pa.types.is_nested(f.type)]
    )
    if "swap" in table.column_names:
        plain = plain.append_column("recipe", pc.struct_field(table["swap"], "recipe"))
    rows = [_row(values, release, place) for place, values in enumerate(plain.to_pylist())]
    if len({row.question_id for row in rows}) < len(rows):
        raise InputError(
            f"{release.folder}: has a question_id twice. Look for a stray file in data/."
        )
    return rows


def askable_rows(release: Release) -> list[ReleaseRow]:
    """`rows_of` a release that has all that a model or a person is given."""
    if not release.shards:
        raise InputError(f"{release.folder}: has no rows in data/. Copy the whole release.")
    release.require_columns(["audio"])
    return rows_of(release, ("question", "options", *(["instruction"] * release.is_benchmark)))


def pairs_of(rows: Sequence[ReleaseRow]) -> list[Pair]:
    twins = defaultdict(list)
    for row in rows:
        if row.is_twin:
            twins[row.pair_id].append(row)
    return [
        Pair(row.pair_id, row, tuple(twins[row.pair_id]))
        for row in rows
        if row.pair_id and row.pair_id in twins and not row.is_twin
    ]


def _row(columns: dict[str, Any], release: Release, place: int) -> ReleaseRow:
    question_id, benchmark = columns["question_id"], columns.get("benchmark")
    # Among the shards, only those of `cash` have a column for the pair. The others' ids tell.
    twin = (_TRANSFER_ENDING if benchmark else _ENDING).fullmatch(question_id)
    pair_id, variant = twin.groups() if twin else (None, None)
    return ReleaseRow(
        question_id=question_id,
        task=benchmark or name_of(columns["subtaxonomy"], columns.get("task_name")),
        question=columns.get("question") or "",
        options=tuple(columns.get("options") or ()),
        answer_idx=columns["answer_idx"],
        variant=columns.get("variant") or variant,
        pair_id=columns.get("pair_id") or pair_id,
        columns=columns,
        _release=release,
        _place=place,
    )
