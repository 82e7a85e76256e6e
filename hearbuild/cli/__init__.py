"""The command line, which only parses, calls and prints.

Start at `app.py`, which lists every command. Their functions are in `setup.py`, `corpus.py`,
`build.py`, `release.py` and `evaluate.py`, and each one's docstring is its `--help`. They share the
flags in `options.py` and the output in `printing.py`.
"""
