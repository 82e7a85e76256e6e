"""Holding out whole recordings. A pair, a take and clips that overlap never span two."""

from collections import Counter

import pyarrow as pa

from hearbuild.storage.hashing import digest
from hearbuild.table import column, columns


def hold_out(table: pa.Table, share: float) -> tuple[set[str], list[str]]:
    """The ids of the rows of that share of the recordings, and a note on them.

    The choice goes by name, so that releases of the same recordings can be compared.
    """
    recordings = columns(table, "source_corpus", "recording_id")
    rows = Counter(recordings)
    if not share:
        return set(), []
    if len(rows) < 2:
        return set(), ["All rows are of one recording, so none is held out for validation."]
    count = min(max(1, round(share * len(rows))), len(rows) - 1)
    # A recording with most of the rows is needed for training.
    order = sorted(rows, key=lambda name: (rows[name] > len(table) / 2, digest(*name)))
    chosen = set(order[:count])
    named = zip(column(table, "question_id"), recordings, strict=True)
    held_out = {name for name, recording in named if recording in chosen}
    note = (
        f"Held out for validation: {len(held_out):,} of {len(table):,} rows, "
        f"from {count:,} of {len(rows):,} recordings."
    )
    return held_out, [note]
