"""What the first release, commit b0cb2bc, made and offered must keep working.

`maker.py` runs in a checkout of that commit, so its imports keep that commit's names. `user.py` and
`surface.py` run both there and here, so they import only what both have. `internals.py` has all
that these tests need of today's private names.
"""
