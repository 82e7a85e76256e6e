"""The gates: the checks that a take must pass before it may enter a release.

`gate.py` says what a gate is given and what it answers. `speaker.py` checks the voice, and
`words.py` the words. `chain.py` runs them in order, followed by the user's own, and lists every
reason for a rejection. See docs/extend.md to add a gate.
"""

from hearbuild.audio.io import RATE
from hearbuild.gates.gate import FittedTake, Gate

__all__ = ["RATE", "FittedTake", "Gate"]
