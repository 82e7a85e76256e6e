"""Settings of the corpus readers."""

from typing import Literal

from hearbuild.settings.base import Section

CorpusName = Literal["ami", "icsi", "voxmm", "custom"]


class ReadingSettings(Section):
    strict: bool = False
    """Stop at the first broken recording, instead of skipping it."""
