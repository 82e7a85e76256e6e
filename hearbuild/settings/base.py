"""What every group of settings has in common."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Preset = Literal["hear", "cash"]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        validate_default=True,
        use_attribute_docstrings=True,
    )
