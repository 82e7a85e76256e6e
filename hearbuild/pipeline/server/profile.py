"""Naming the server of `hearbuild serve` in the user's Prefect profile, for as long as it runs.

Otherwise `prefect deployment run` would start a server of its own, and watch that one for ever.
"""

import json
from pathlib import Path

from prefect.context import get_settings_context
from prefect.settings import PREFECT_API_URL, get_current_settings, load_profiles, save_profiles

from hearbuild.storage.files import write_json


def announce(url: str) -> None:
    """Sets `PREFECT_API_URL` in the active profile, and notes that hearbuild did."""
    profile = get_settings_context().profile
    # The note comes first, so that the setting is never there without it.
    write_json(_note(), {"profile": profile.name, "url": url})
    profiles = load_profiles()
    profiles.update_profile(
        profile.name, {PREFECT_API_URL: url}, get_current_settings().profiles_path
    )
    save_profiles(profiles)


def is_announced(url: str) -> bool:
    return _announcement().get("url") == url


def withdraw(url: str) -> None:
    """A URL that the user has set since stays."""
    if not is_announced(url):
        return
    profiles, name = load_profiles(), _announcement()["profile"]
    if name in profiles and profiles[name].settings.get(PREFECT_API_URL) == url:
        profiles.update_profile(name, {PREFECT_API_URL: None})
        save_profiles(profiles)
    _note().unlink(missing_ok=True)


def _announcement() -> dict[str, str]:
    try:
        return dict(json.loads(_note().read_bytes()))
    except (OSError, ValueError):
        return {}


def _note() -> Path:
    return get_current_settings().home / "hearbuild-serve.json"
