"""The gates that a take must pass, one file each. See docs/new-gate.md to add your own."""

from hearbuild.audio.io import RATE
from hearbuild.gates.gate import FittedTake, Gate

__all__ = ["RATE", "FittedTake", "Gate"]
