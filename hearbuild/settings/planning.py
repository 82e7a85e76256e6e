"""Settings that decide the plan."""

from typing import Any, Self

from pydantic import PositiveFloat, model_validator

from hearbuild.settings.base import Preset, Section


class ClipSettings(Section):
    min_seconds: PositiveFloat = 30
    """Shortest clip."""
    max_seconds: PositiveFloat = 150
    """Longest clip."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.min_seconds > self.max_seconds:
            raise ValueError("min_seconds must not be above max_seconds")
        return self


class QuestionSettings(Section):
    pass


class SwapChoiceSettings(Section):
    """The part of `swaps` that the planner reads."""


PRESET_DEFAULTS: dict[Preset, dict[str, dict[str, Any]]] = {"hear": {}, "cash": {}}
"""What a preset changes, by section and key. The user's own value wins."""
