"""Files on disk: the work folder, and safe ways to read and write in it.

Start at `workfolder`, which names every path of a build. `files` reads within limits and writes
whole or not at all. `hashing` gives cache keys and seeds, `leases` keeps two builds out of one
folder, and `text` reads text and tables as people save them.
"""
