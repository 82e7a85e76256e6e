"""Reading a release, a plan or the published HEAR, all through `Release.open`.

`Release` gives the table of rows and their audio. `rows_of` and `pairs_of` give the same as objects
for scripts and notebooks. Audio is read only when it is used.
"""

import base64
import html
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc
import soundfile

from hearbuild.audio.io import Samples, encode_flac, resample
from hearbuild.errors import InputError, UnreadableError
from hearbuild.planning.rows import RowRecord
from hearbuild.questions.question import name_of
from hearbuild.release.layout import RECORDS_FILE
from hearbuild.release.manifest import Manifest, check_takedowns_are_applied, read_manifest
from hearbuild.release.shards import Cell, opened_parquet, read_items, read_rows
from hearbuild.rights.lineage import check_none_is_due
from hearbuild.rights.lists import Withdrawals, check_no_takedown_is_open
from hearbuild.settings.base import BENCHMARKS
from hearbuild.storage.files import MEBIBYTE, expand_home
from hearbuild.storage.workfolder import MANIFEST_FILE, WorkFolder
from hearbuild.table import records_in

_OOD_BENCHMARK = "ood_benchmark"
"""The published HEAR's folder of transfer benchmarks, and the preset of rows of several."""

_PUBLISHED_FOLDERS = ("CASH-60K", _OOD_BENCHMARK)
_TELLING_COLUMNS = {"benchmark", "question_id", "pair_id", "variant"}  # which preset rows are of
_DAMAGE = (InputError, OSError, ValueError, LookupError, TypeError, RecursionError)

_COLUMNS_OF_EVERY_ROW = ("question_id", "answer_idx")
_TWIN_ENDING = re.compile(r"(.+)_(original|hallucinated)")
_TRANSFER_TWIN_ENDING = re.compile(r"(.+)_([ab])")
_TWIN_VARIANTS = ("hallucinated", "hard_negative", "b")


class NoReleaseError(InputError):
    """A path holds nothing that could be opened."""


class _Place(NamedTuple):
    shard: Path
    row_group: int
    row: int


@dataclass(frozen=True)
class Release:
    """A release's folder, or the plan that stands for one. Each part is read when it is first used.

    Args:
        folder: Holds the shards, or will.
        work: The work folder around it.
        plan: The `plan.jsonl` that gives the rows, where none is released.
    """

    folder: Path
    work: WorkFolder | None = None
    plan: Path | None = None
    _last_read: dict[object, pa.Table] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def open(
        cls, path: str | PathLike[str], *, or_plan: bool = False, check_takedowns: bool = True
    ) -> Self:
        """Opens a work folder, a release, its records, or a folder of the published HEAR.

        Args:
            or_plan: Also takes a plan, or a work folder that has only been planned.
            check_takedowns: Refuses a release that may still hold a withdrawn voice.
        """
        release = cls._at(expand_home(path), or_plan)
        if check_takedowns:
            release.check_takedowns()
        if not (release.plan or release.exists):
            wanted = "plan or release" if or_plan else "release"
            raise NoReleaseError(
                f"{path}: holds no {wanted}. Name the `release` folder that a build wrote."
            )
        return release

    @classmethod
    def of(cls, work: WorkFolder) -> Self:
        """A work folder's release, unchecked and perhaps absent, for code that will replace it."""
        return cls(work.release, work)

    @classmethod
    def _at(cls, path: Path, or_plan: bool) -> Self:
        if path.is_file() and path.resolve().as_posix().endswith(f"/{RECORDS_FILE}"):
            path = path.resolve().parent.parent
        elif path.is_file() and or_plan:
            work = work_folder_of(path.parent)
            return cls(path.parent, work if work and work.plan == path.resolve() else None, path)
        inner, work = WorkFolder(path), work_folder_of(path)
        is_work_folder = (work and work.root == path.resolve()) or cls(inner.release).exists
        release = cls(inner.release if is_work_folder else path, work)
        is_planned = or_plan and not release.exists and inner.plan.is_file()
        return cls(release.folder, work, inner.plan) if is_planned else release

    @property
    def exists(self) -> bool:
        """Whether any part of a release is there."""
        return self.has_manifest or self.has_records or bool(self.shards)

    @property
    def has_manifest(self) -> bool:
        return not self.plan and (self.folder / MANIFEST_FILE).is_file()

    @property
    def has_records(self) -> bool:
        """Whether it has `meta/rows.parquet`. The published HEAR has only its shards."""
        return (self.folder / RECORDS_FILE).is_file()

    @cached_property
    def manifest(self) -> Manifest:
        return read_manifest(self.folder)

    @property
    def manifest_if_sound(self) -> Manifest | None:
        """The manifest, or None if it is missing or damaged."""
        with suppress(InputError):
            return self.manifest
        return None

    @cached_property
    def shards(self) -> list[Path]:
        """The parquet files in `data/`. The published HEAR also has them in other folders."""
        patterns = ["data/[!.]*.parquet"]
        if not (self.has_manifest or self.has_records or self.work):
            is_published = self.folder.resolve().name in _PUBLISHED_FOLDERS
            patterns.append("**/[!.]*.parquet" if is_published else "[!.]*.parquet")
        found = (sorted(self.folder.glob(pattern)) for pattern in patterns if not self.plan)
        return next(filter(None, found), [])

    def check_takedowns(self) -> None:
        """Refuses if a takedown in its work folder is unfinished, or newer than the release."""
        if self.work:
            check_no_takedown_is_open(self.work.root)
            check_none_is_due(self.work)
            if self.has_manifest and Withdrawals.of(self.work.root).takedowns:
                check_takedowns_are_applied(self.work, self.manifest)

    @cached_property
    def preset(self) -> str:
        """Its preset, by the manifest, or else the folder's settings, or else the rows.

        Damage is passed over here, since whoever reads that file next says what is wrong with it.
        """
        for stated in (self._stated_preset, self._preset_of_folder, self._preset_of_rows):
            with suppress(*_DAMAGE):
                if preset := stated():
                    return str(preset)
        return "hear"

    @property
    def is_benchmark(self) -> bool:
        """Whether it holds a scripted transfer benchmark, and not clips of recordings."""
        return self.preset in (*BENCHMARKS, _OOD_BENCHMARK)

    def refuse_benchmark(self) -> None:
        """Refuses a transfer benchmark, for a command that needs clips."""
        if self.is_benchmark:
            raise InputError(
                f"{self.work.root if self.work else self.plan or self.folder}: holds the transfer "
                f"benchmark {self.preset}, and this is only for hear and cash. Use plan, build, "
                "audit, verify (without --regate), score or takedown."
            )

    def _stated_preset(self) -> object:
        return self.has_manifest and self.manifest.preset

    def _preset_of_folder(self) -> object:
        return self.work and json.loads(self.work.settings.read_bytes())["preset"]

    def _preset_of_rows(self) -> object:
        if self.plan and self.plan.suffix != ".parquet":
            with self.plan.open("rb") as lines:
                first = json.loads(lines.readline(MEBIBYTE))
            return first.get("benchmark") or ("cash" if _is_of_cash(first) else "hear")
        rows: list[Cell] = []
        for file in [self._records_file] if self._records_file else self.shards:
            with opened_parquet(file) as parquet:
                named = _TELLING_COLUMNS.intersection(parquet.schema_arrow.names)
                rows += parquet.read(sorted(named), use_threads=False).to_pylist()
        if benchmarks := {str(row["benchmark"]).lower() for row in rows if "benchmark" in row}:
            is_one_of_ours = len(benchmarks) == 1 and benchmarks < {*BENCHMARKS}
            return min(benchmarks) if is_one_of_ours else _OOD_BENCHMARK
        return "cash" if any(map(_is_of_cash, rows)) else "hear"

    @property
    def _records_file(self) -> Path | None:
        return self.plan or (self.folder / RECORDS_FILE if self.has_records else None)

    @cached_property
    def rows(self) -> pa.Table:
        """The records, in today's columns. Where there are none, the shards' text columns."""
        if (file := self._records_file) is None:
            return self._text_of_shards()
        return read_items(file) if self.is_benchmark else read_rows(file)

    @property
    def whole_rows(self) -> pa.Table:
        """As `rows`, but it refuses a release that has no records, and so no timelines."""
        if self._records_file is None:
            raise UnreadableError(
                f"{self.folder}: has no {RECORDS_FILE}. Name a plan or a release."
            )
        return self.rows

    def records(self) -> Iterator[RowRecord]:
        """A view of each row of `hear` or `cash`."""
        self.refuse_benchmark()
        return records_in(self.whole_rows, RowRecord)

    def _text_of_shards(self) -> pa.Table:
        tables = []
        for file in self.shards:
            with opened_parquet(file) as parquet:
                names = [name for name in parquet.schema_arrow.names if "audio" not in name]
                tables.append(parquet.read(names))
        try:
            return pa.concat_tables(tables or [pa.table({})], promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(f"{self.folder}: its parquet files differ ({error}).") from error

    def require_columns(self, names: Sequence[str]) -> None:
        """Refuses unless every shard has these columns. It reads only their footers."""
        for shard in self.shards:
            with opened_parquet(shard) as parquet:
                _require_columns(shard, parquet.schema_arrow, names)

    def audio(self, question_ids: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Each row's id and FLAC prompt, in the shards' order. Rows in no shard are left out."""
        return ((name, prompt or b"") for name, (prompt,) in self.cells(question_ids, ["audio"]))

    def cells(
        self, question_ids: Iterable[str], audio_columns: Sequence[str]
    ) -> Iterator[tuple[str, list[bytes | None]]]:
        """As `audio`, for any audio columns. Only the row groups that hold the rows are read."""
        wanted = sorted((at, name) for name in set(question_ids) if (at := self._place_of(name)))
        for (shard, row_group), own in groupby(wanted, key=lambda each: each[0][:2]):
            table = self._row_group(shard, row_group, ("question_id", *audio_columns))
            for place, name in own:
                row = (table.slice(place.row, 1).to_pylist() or [{}])[0]
                if row.get("question_id") != name:
                    raise InputError(f"{shard}: has changed since it was opened. Try again.")
                yield name, [row[each] and row[each]["bytes"] for each in audio_columns]

    def row_groups(self, question_ids: Iterable[str]) -> list[list[str]]:
        """These ids grouped by row group, since reading one row costs its whole group."""
        wanted = sorted((at, name) for name in set(question_ids) if (at := self._place_of(name)))
        return [[name for _, name in own] for _, own in groupby(wanted, lambda each: each[0][:2])]

    def _row_group(self, shard: Path, number: int, names: tuple[str, ...]) -> pa.Table:
        """Reads a row group. The last one stays in memory, for a caller that asks row by row."""
        if (table := self._last_read.get(key := (shard, number, names))) is None:
            with opened_parquet(shard) as parquet:
                _require_columns(shard, parquet.schema_arrow, names)
                table = parquet.read_row_group(number, names, use_threads=False)
            self._last_read.clear()
            self._last_read[key] = table
        return table

    def _place_of(self, question_id: str) -> _Place | None:
        places, damage = self._places
        if question_id not in places and damage:
            raise InputError(damage)
        return places.get(question_id)

    @cached_property
    def _places(self) -> tuple[dict[str, _Place], str | None]:
        """Where each row lies, and any shard's damage, which must not hide the other rows."""
        places, damage = {}, None
        for shard in self.shards:
            try:
                with opened_parquet(shard) as parquet:
                    for group in range(parquet.num_row_groups):
                        ids = parquet.read_row_group(group, ["question_id"], use_threads=False)[0]
                        for row, name in enumerate(ids.to_pylist()):
                            places[name] = _Place(shard, group, row)
            except InputError as error:
                damage = str(error)
        return places, damage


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
            f"<li>{html.escape(option)}{' &#10003;' if index == self.answer_idx else ''}</li>"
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


def work_folder_of(path: Path) -> WorkFolder | None:
    """The work folder that `path` is, or whose release it is. None for any other path."""
    root = expand_home(path).resolve()
    for work in (WorkFolder(root), WorkFolder(root.parent)):
        if root in (work.root, work.release) and work.exists():
            work.check_version()
            return work
    return None


def rows_of(release: Release, needed: Sequence[str] = ()) -> list[ReleaseRow]:
    """The release's rows in the shards' order, which is the quickest in which to read audio.

    It refuses a release in which a row has no value in one of the `needed` columns.
    """
    if not (table := release.rows):
        raise InputError(f"{release.folder}: has no rows. Copy the whole release.")
    for name in (
        *_COLUMNS_OF_EVERY_ROW,
        "benchmark" if release.is_benchmark else "subtaxonomy",
        *needed,
    ):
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
    """As `rows_of`, but it refuses a release that lacks anything that a model is given."""
    if not release.shards:
        raise InputError(f"{release.folder}: has no rows in data/. Copy the whole release.")
    release.require_columns(["audio"])
    needed = ["question", "options"]
    if release.is_benchmark:
        needed.append("instruction")
    return rows_of(release, needed)


def pairs_of(rows: Sequence[ReleaseRow]) -> list[Pair]:
    """Groups rows into pairs. A row without a twin is left out."""
    twins = defaultdict(list)
    for row in rows:
        if row.is_twin:
            twins[row.pair_id].append(row)
    return [
        Pair(row.pair_id, row, tuple(twins[row.pair_id]))
        for row in rows
        if row.pair_id and row.pair_id in twins and not row.is_twin
    ]


def _require_columns(shard: Path, schema: pa.Schema, names: Sequence[str]) -> None:
    if absent := [name for name in names if name not in schema.names]:
        raise InputError(f"{shard}: has no {absent[0]} column, so it is not a release.")


def _is_of_cash(row: Cell) -> bool:
    return row.get("variant") == "hard_negative" or row.get("pair_id") == row["question_id"]


def _row(columns: dict[str, Any], release: Release, place: int) -> ReleaseRow:
    question_id, benchmark = columns["question_id"], columns.get("benchmark")
    # Among the shards, only those of `cash` have a column for the pair. The others' ids tell.
    twin = (_TRANSFER_TWIN_ENDING if benchmark else _TWIN_ENDING).fullmatch(question_id)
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
