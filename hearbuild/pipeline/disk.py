"""Finding too little disk before the work, and saying so plainly if it fills anyway."""

import errno
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from hearbuild.errors import BuildError
from hearbuild.planning.rows import Row
from hearbuild.release.packing import KeptShards
from hearbuild.release.shards import FLAC_BYTES_A_SECOND, estimated_bytes
from hearbuild.settings import Settings
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.transfer.records import ItemRecord

# A raw take and a fitted one as FLAC, with their scores, for a slot of 4 s.
_CACHE_BYTES_A_TAKE = 160_000
_RESERVE_BYTES = 50e6


def still_to_store(rows: Sequence[Row], settings: Settings, work: WorkFolder) -> float:
    """A whole release, since the old one stays until the new is done, and the missing takes."""
    takes = len({row.swap.id for row in rows if row.swap}) * settings.swaps.max_takes
    packed = sum(file.stat().st_size for file in KeptShards(work).folder.glob("*.parquet"))
    return sum(map(estimated_bytes, rows)) - packed + _missing_bytes(takes, work)


def items_to_store(records: Sequence[ItemRecord], work: WorkFolder) -> float:
    """The same for a transfer benchmark, most of whose lines pass at their first take."""
    lines = len({(turn.speaker, turn.text) for record in records for turn in record.turns})
    release = sum(record.seconds for record in records) * FLAC_BYTES_A_SECOND
    return release + _missing_bytes(2 * lines, work)


def _missing_bytes(takes: int, work: WorkFolder) -> float:
    stored = sum(1 for _ in work.cache.glob("takes/*/*.npz"))
    return max(0, takes - stored) * _CACHE_BYTES_A_TAKE


def check_free_disk(folder: Path, needed: float) -> None:
    needed += _RESERVE_BYTES
    if (free := shutil.disk_usage(folder).free) < needed:
        raise BuildError(
            f"{folder}: the build needs about {needed / 1e9:,.2f} GB more, and the disk has "
            f"{free / 1e9:,.2f} GB free. Make room, or lower --target-rows. If the estimate is "
            "wrong, add --set runner.check_disk=false."
        )


@contextmanager
def explaining_a_full_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise BuildError(
            f"{error.filename or folder}: the disk is full, or its quota is spent. Finished takes "
            "and any earlier release are kept: make room, and run the same command again."
        ) from error
