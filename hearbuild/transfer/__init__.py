"""The scripted benchmarks, which test how training transfers. They need no corpus.

An item is a script with a cast of voices. It gives two rows, its twins, which have the same words
and timing but different speakers, and so different answers. Start at `plan.py`.

- `wdyl.py`, `exam.py`, `fts.py` and `decisions.py` each write one benchmark's scripts, in the form
  of `script.py`. Their words are in `texts/`.
- `voices.py` says who can be cast, and `plan.py` casts the scripts.
- `speaking.py` has each line spoken and gated, and repairs an item whose line fails.
- `items.py` makes an item's two rows and their audio.
- `kind.py` gives the release its card, its audit and its checks.
"""
