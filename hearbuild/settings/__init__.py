"""Typed settings, and the presets."""

from hearbuild.settings.loading import load_settings
from hearbuild.settings.schema import Settings

__all__ = ["Settings", "load_settings"]
