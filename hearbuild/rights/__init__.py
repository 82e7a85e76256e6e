"""Whose voices a release holds, and how one is kept out or taken down.

Start at `lists.py`, with the user's lists and the folder's takedowns. `provenance.py` records the
voices in each row, `traces.py` knows a recording again by its sound, `purge.py` finds what a
takedown must delete, and `lineage.py` notes where a folder's voices have gone. All of their files
are private, under `rights/` in the work folder.
"""
