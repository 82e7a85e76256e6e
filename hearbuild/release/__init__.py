"""The dataset that a build writes: shards, records, card and manifest.

To read one, start at `Release.open` in `reading.py`, and to write one at `write_release` in
`packing.py`. `layout.py` has the columns, and `shards.py`, `manifest.py` and `card.py` each a kind
of file. `clip_rows.py` puts a row's audio together. `kept.py` holds the rows that an earlier build
released, and `ruled_out.py` the rules that remove some. `audit_report.py` and `splice_audit.py`
give the card its evidence. `verify/`, `export/` and `publish/` work on a finished release.
"""
