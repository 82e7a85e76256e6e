"""Settings of the takes and the gates."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from hearbuild.settings.base import Section
from hearbuild.settings.planning import SwapChoiceSettings


class SwapSettings(SwapChoiceSettings):
    max_takes: PositiveInt = 6
    """Takes of one swap, before a spare swap is tried."""
    give_up_after: PositiveInt = 4
    """A voice with this many failed swaps in a recording, and none passed, is given up there."""
    min_pass_rate: Annotated[float, Field(ge=0, le=1)] = 0.05
    """A build stops if a smaller share of its first 60 swaps passes. 0 never stops it."""


class GateSettings(Section):
    similarity: Annotated[float, Field(ge=0, lt=1)] | None = None
    """A take must score above this. Unset: 0.7 for `ecapa`, 0.75 for `ge2e`."""
    similarity_to: Literal["reference", "held_out"] = "reference"
    """Gate on the engine's reference, or on real speech that the engine was not given."""
    max_wer: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Highest word error rate that passes."""
    max_tail_seconds: Annotated[float, Field(ge=0)] = 0.1
    """Most sound allowed after the last word, so that a click does not fail a take."""
