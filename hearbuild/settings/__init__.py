"""Typed settings, and the presets.

Start at `schema.py`, which has `Settings`. Its groups are in `groups.py` and `models.py`, on the
base class in `base.py`. `loading.py` reads them from a file, `--set` and flags.
"""

from hearbuild.settings.loading import load_settings
from hearbuild.settings.schema import Settings

__all__ = ["Settings", "load_settings"]
