"""What the released commits, b0cb2bc and aed1d43, made and offered must keep working.

`maker_COMMIT.py` runs in a checkout of that commit, so its imports keep that commit's names.
`maker.py`, `user.py` and `surface.py` run under more than one version, so they import only what all
of those have. `internals.py` has all that these tests need of today's private names.
"""

COMMITS = FIRST, LATEST = "b0cb2bc", "aed1d43"
