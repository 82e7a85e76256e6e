"""Engines by name, and all that an engine's module needs to import. See docs/extend.md.

An engine's own environment imports this, so it must need no library that such a one lacks.
"""

import importlib.util
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

import numpy as np

from hearbuild.audio.io import RATE, Samples, resample
from hearbuild.errors import InputError
from hearbuild.languages import ENGLISH, Language
from hearbuild.models import Engine, EngineFailedError, Line, TranscriptEngine, Voice
from hearbuild.models.runtime import fetch_weights, one_line
from hearbuild.settings.models import ModelSettings

__all__ = [
    "RATE",
    "Engine",
    "EngineFailedError",
    "EnginePlugin",
    "Line",
    "ModelSettings",
    "Samples",
    "Voice",
    "fetch_weights",
    "resample",
]

ENTRY_POINT_GROUP = "hearbuild.engines"

_SHIPPED = {
    "piper": "hearbuild.models.tts.lite:PIPER",
    "server": "hearbuild.models.tts.speech_server:SERVER",
    "voxcpm": "hearbuild.models.tts.voxcpm:VOXCPM",
    "xtts": "hearbuild.models.tts.xtts:XTTS",
    "xtts-fp32": "hearbuild.models.tts.xtts:XTTS_FP32",
}

# VoxCPM2 is reported to drop the last words once a reference and the take that continues it pass
# 30 s together, and a slot lasts up to 12 s.
MAX_REFERENCE_SECONDS = 18

_REFERENCE_PEAK = 0.75


@dataclass(frozen=True, kw_only=True)
class EnginePlugin:
    """Describes an engine to hearbuild. An entry point in `hearbuild.engines` names one.

    Its module must import without the model's own libraries.
    """

    load: Callable[..., Engine | TranscriptEngine]
    """Makes the engine from its files, on a device such as `cpu` or `cuda:0`.

    For a language other than English it also gets `language`, as in `languages`.
    """
    licence: str
    """The terms of the weights, for the dataset card."""
    hub_name: str
    """Where the weights are, unless `models.engine_weights` says otherwise."""
    files: Sequence[str] | Callable[[ModelSettings], list[Path]]
    """The names of the weights' files, or a function that finds them or raises `InputError`."""
    packages: Sequence[str] = ()
    """Top-level modules that must be installed where the engine runs."""
    version: int = 1
    """Raise it when the same files give other audio, or stored takes will be reused."""
    several_takes: bool = False
    """The engine also has `speak_several`, which `models.takes_per_pass` then calls."""
    batches: bool = False
    """The engine also has `speak_batch`, which gets many lines and voices at once."""
    takes_transcript: bool = False
    """Its `prepare` also gets the reference's words."""
    max_reference_seconds: float | None = None
    """A longer reference is cut to this, between words, and its transcript with it."""
    distinct_takes: int | None = None
    """Later takes of a line mostly repeat these, so a spare swap is tried in their place."""
    languages: Collection[str] | None = (ENGLISH.name,)
    """Those that it speaks, by its own codes. None where only its sound check can tell."""
    family: str | None = None
    """Under which name a language lists its code for this engine. Unset: the engine's."""

    def code_of(self, language: Language, name: str) -> str:
        """The engine's code for a language. Raises `InputError` if it cannot speak that one.

        `name` is what the settings call the engine.
        """
        code = language.code_for(self.family or name)
        if self.languages is not None and code not in self.languages:
            shipped = {other: import_plugin(target) for other, target in _SHIPPED.items()}
            able = [
                other
                for other, plugin in shipped.items()
                if plugin.languages is None
                or language.code_for(plugin.family or other) in plugin.languages
            ]
            raise InputError(
                f"The {name} engine cannot speak {language}. Set models.engine to one that can "
                f"({', '.join(able)}, or a plug-in's)."
            )
        return code

    def open(self, files: list[Path], device: str, code: str) -> Engine | TranscriptEngine:
        """Loads the engine to speak the language that has this `code`."""
        if code == ENGLISH.name:
            return self.load(files, device)
        return self.load(files, device, language=code)

    def find_files(self, settings: ModelSettings) -> list[Path]:
        """Checks that the engine's packages are installed, and finds or downloads its weights."""
        for package in self.packages:
            if importlib.util.find_spec(package) is None:
                raise InputError(
                    f"The {settings.engine} engine needs the package {package}. Install it, or "
                    "set models.engine_python to the Python of an environment that has it."
                )
        if callable(self.files):
            return self.files(settings)
        source = settings.engine_weights or self.hub_name
        return fetch_weights(source, self.files, "models.engine_weights")


def engine_plugin(name: str) -> EnginePlugin:
    """The plug-in of the engine that has this name, whether shipped or installed."""
    return import_plugin(engine_target(name))


def engine_target(name: str) -> str:
    """The `module:attribute` of the one plug-in that has this name."""
    targets = engine_targets()
    if name not in targets:
        raise InputError(
            f"models.engine={name}: there is no such engine. Choose one of "
            f"{', '.join(sorted(targets))}, or install its plug-in beside hearbuild."
        )
    first, *rivals = sorted(targets[name])
    if rivals:
        raise InputError(
            f"models.engine={name}: both {first} and {rivals[0]} have that name. "
            "Rename or uninstall a plug-in."
        )
    return first


def engine_targets() -> dict[str, set[str]]:
    """For each name, the `module:attribute` of every plug-in that claims it."""
    targets = {name: {target} for name, target in _SHIPPED.items()}
    for point in entry_points(group=ENTRY_POINT_GROUP):
        targets.setdefault(point.name, set()).add(point.value)
    return targets


def import_plugin(target: str) -> EnginePlugin:
    """Imports the plug-in at `module:attribute`, or says why that cannot be done."""
    try:
        plugin = EntryPoint("engine", target, ENTRY_POINT_GROUP).load()
    except Exception as error:  # Importing runs the plug-in's own code.
        raise InputError(
            f"The engine plug-in {target} does not import ({one_line(error)}). "
            "Install what it lacks, or fix its code."
        ) from error
    if not isinstance(plugin, EnginePlugin):
        raise InputError(
            f"The engine plug-in {target} is no EnginePlugin. Make its entry point name an "
            "instance of hearbuild.models.engines.EnginePlugin."
        )
    return plugin


# The form in which engines that are language models get a reference and a text.


def amplified(reference: Samples) -> Samples:
    """The reference at a level that an engine expects, since meeting audio is very quiet.

    Fitting sets the take's level afterwards.
    """
    return reference * np.float32(_REFERENCE_PEAK / max(float(np.abs(reference).max()), 1e-6))


def without_directions(text: str) -> str:
    """The text without parentheses, whose words an engine would take as directions and not say."""
    return " ".join(re.sub(r"[()]", " ", text).split())
