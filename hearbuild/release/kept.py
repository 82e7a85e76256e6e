"""The rows that a folder has released. They stay, and a build or a takedown copies their audio."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any, Self

import pyarrow as pa

from hearbuild.errors import InputError, NewerFormatError
from hearbuild.release.layout import AUDIO_MD5, RECORDS_FILE, text_columns
from hearbuild.release.manifest import Manifest, RowChanges, check_unchanged
from hearbuild.release.reading import Release
from hearbuild.release.shards import StoredShard, divide
from hearbuild.table import Mask, column, columns, reasons_of, rows_at, with_column

FEWER_ROWS = "fewer rows or clips are asked for"


@dataclass(frozen=True)
class Kept:
    """The released rows that stay, and the reason for each that goes.

    Args:
        rows: Those that stay, in the release's order.
        reasons: By the id of each other row.
        manifest: None where there is no release, or it has `damage`.
        damage: To the manifest or the records, so that no row can be trusted.
        as_read: All the release's rows.
        shards: The sound shard of each row, by its id.
    """

    rows: pa.Table
    reasons: Mapping[str, str] = field(default_factory=dict)
    manifest: Manifest | None = None
    damage: str | None = None
    as_read: pa.Table = field(default_factory=lambda: pa.table({"question_id": []}))
    shards: Mapping[str, StoredShard] = field(default_factory=dict)

    @classmethod
    def read(cls, release: Release, schema: pa.Schema, *, with_audio: bool = True) -> Self:
        """Reads each shard once, and rules out any that is not as the manifest and records say.

        `schema` is that of the rows, for when there are none. Without `with_audio`, no shard is
        opened, and the result cannot be written.
        """
        if not release.exists:
            return cls(schema.empty_table())
        try:
            manifest = release.manifest
            check_unchanged(release.folder, manifest, [RECORDS_FILE])
            rows = release.rows
        except NewerFormatError:
            raise
        except InputError as error:
            return cls(schema.empty_table(), damage=str(error))
        if not with_audio:
            return cls(rows, manifest=manifest, as_read=rows)
        md5s = dict(columns(rows, "question_id", AUDIO_MD5))
        shards = {name: shard for shard in _sound_shards(release, md5s) for name in shard.md5s}
        # The first release's records do not have them.
        heard = [shards[name].md5s[name] if name in shards else md5s[name] for name in md5s]
        rows = with_column(rows, AUDIO_MD5, heard)
        whole = cls(rows, manifest=manifest, as_read=rows, shards=shards)
        return whole.without(
            [Mask([name not in shards for name in md5s], "their shard is damaged")]
        )

    def without(self, masks: Iterable[Mask]) -> Self:
        """Takes out the rows that these masks of `rows` hit, each for the first one's reason."""
        found = reasons_of(self.rows, masks)
        reasons = {name: why for name, why in zip(self.ids, found, strict=True) if why}
        rows = rows_at(self.rows, (place for place, why in enumerate(found) if why is None))
        return replace(self, rows=rows, reasons={**self.reasons, **reasons})

    def without_any(self, reason: str) -> Self:
        """Takes out every row, for one reason."""
        return self.without([Mask.of_all(self.rows, reason)])

    @cached_property
    def ids(self) -> list[str]:
        return column(self.rows, "question_id")

    @property
    def has_takes(self) -> bool:
        """Whether any row holds synthesised speech, as every row of a transfer benchmark does."""
        spliced = [name for name in ("swap", "control") if name in self.rows.column_names]
        if not spliced:
            return bool(self.rows)
        return any(self.rows[name].null_count < len(self.rows) for name in spliced)

    def setting(self, name: str) -> Any:
        """The value of a dotted setting when the release was made."""
        return self.manifest.setting(name) if self.manifest else None

    def parts(self, megabytes: float) -> Iterator[tuple[pa.Table, list[StoredShard]]]:
        """The rows of each shard to write, and the stored shard that holds each one's audio.

        Rows stay in their shards, unless the shard size in `megabytes` has changed.
        """
        sources = [self.shards[name] for name in self.ids]
        if megabytes != self.setting("release.shard_megabytes"):
            cuts = list(divide(self.rows, sources, megabytes * 1e6))
        else:
            runs = (list(own) for _, own in groupby(range(len(sources)), lambda n: sources[n].path))
            cuts = [slice(run[0], run[-1] + 1) for run in runs]
        return ((self.rows[cut], sources[cut]) for cut in cuts)

    def unchanged_shard(self, rows: pa.Table) -> StoredShard | None:
        """The release's shard, if these kept rows are just what it holds."""
        ids = column(rows, "question_id")
        if self.manifest is None or ids != list((shard := self.shards[ids[0]]).md5s):
            return None
        texts = text_columns(self.manifest.preset)  # a reviewer may relabel
        before = self.as_read.select(texts).slice(self._places[ids[0]], len(ids))
        return shard if before.equals(rows.select(texts)) else None

    def position(self, question_id: str) -> int:
        """A sort key for the next release. A row that is made again returns to its place.

        New rows come last.
        """
        return self._places.get(question_id, len(self._places)) if self.rows else 0

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(column(self.as_read, "question_id"))}

    def changes(self, rows: pa.Table) -> RowChanges:
        """Counts what has changed from the release as it was read to these rows."""
        ids, before = column(rows, "question_id"), self.as_read
        stayed = [
            (place, self._places[name]) for place, name in enumerate(ids) if name in self._places
        ]
        if stayed:  # Audio that has no hash, since its shard was damaged, counts as the same.
            md5s = dict(columns(rows, "question_id", AUDIO_MD5))
            known = [md5 or md5s.get(n) for n, md5 in columns(before, "question_id", AUDIO_MD5)]
            before = with_column(before, AUDIO_MD5, known)
        # Rows that follow one another in both tables are compared in one piece.
        runs = groupby(enumerate(stayed), lambda at: (at[1][0] - at[0], at[1][1] - at[0]))
        changed = 0
        for _, run in runs:
            places = [pair for _, pair in run]
            now, then = places[0]
            changed += _differing(rows.slice(now, len(places)), before.slice(then, len(places)))
        return RowChanges(
            added=len(ids) - len(stayed), removed=len(before) - len(stayed), changed=changed
        )

    def notes(self, next_ids: Collection[str] = ()) -> list[str]:
        """How many rows were taken out, and why. `next_ids` are those of the next release."""
        back = Counter(why for name, why in self.reasons.items() if name in next_ids)
        return [
            f"{count:,} released rows were taken out: {why}."
            + (f" {back[why]:,} of them were made again." if back[why] else "")
            for why, count in Counter(self.reasons.values()).most_common()
        ]


def _sound_shards(release: Release, md5s: Mapping[str, str | None]) -> Iterator[StoredShard]:
    """The shards whose hash is the manifest's, and whose audio is that of the records."""
    for path in release.shards:
        with suppress(InputError):
            shard = StoredShard.read(path)
            held = shard.md5s.items()
            is_as_recorded = all(md5s.get(name, "") in (None, md5) for name, md5 in held)
            if is_as_recorded and shard.sha256 == release.manifest.files.get(f"data/{path.name}"):
                yield shard


def _differing(one: pa.Table, other: pa.Table) -> int:
    """The number of rows that differ. Few do, so the tables are halved until they are equal."""
    if one.equals(other):
        return 0
    if (half := len(one) // 2) == 0:
        return 1
    return _differing(one[:half], other[:half]) + _differing(one[half:], other[half:])
