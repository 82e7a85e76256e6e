"""Going on in a work folder whose results are older than today's defaults."""

import json
from pathlib import Path

from hearbuild.files import expand_home, write_json
from hearbuild.settings import Settings
from hearbuild.workfolder import WorkFolder

# By edition, the setting that its builds did not yet save, and the mark that its folder gets.
_EDITIONS = (("whisper_backend", "without_speed_ups"), ("max_mishearings", "first_speed_ups"))


def settings_for_folder(settings: Settings, out: Path) -> Settings:
    """With today's speed-ups, the same command would pay for its takes again and get other rows."""
    edition = note_edition(WorkFolder(expand_home(out)))
    if edition is None:
        return settings
    return settings.model_copy(update={"models": settings.models.as_in_edition(edition)})


def note_edition(work: WorkFolder) -> int | None:
    """None for today's. An older one is marked, since the saved settings will be replaced."""
    if not work.marker.is_file():
        return None
    work.check_version()
    marker = json.loads(work.marker.read_bytes())
    saved = (work.settings, work.released_settings) if work.cache.is_dir() else ()
    for edition, (newer_setting, mark) in enumerate(_EDITIONS):
        if marker.get(mark):
            return edition
        if any(_lacks(file, newer_setting) for file in saved):
            write_json(work.marker, marker | {mark: True})
            return edition
    return None


def _lacks(file: Path, setting: str) -> bool:
    try:
        return setting not in json.loads(file.read_bytes())["models"]
    except (OSError, ValueError, KeyError, TypeError):
        return False
