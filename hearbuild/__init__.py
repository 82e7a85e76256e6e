"""Build spoken question-answering datasets in which the answer depends on who spoke."""

from hearbuild.telemetry import switch_off_telemetry

__version__ = "0.1.0"

switch_off_telemetry()
