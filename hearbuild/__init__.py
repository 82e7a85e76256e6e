"""Build spoken question-answering datasets in which the answer depends on who spoke.

Start at `api.py` for the public functions, `cli/app.py` for the commands, and `pipeline/build.py`
for a build's stages in order.

The public names load on first use, since an engine's worker imports this package from an
environment that has few of its dependencies.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from hearbuild.errors import BuildError, HearbuildError, InputError

if TYPE_CHECKING:
    from hearbuild import rewards
    from hearbuild.api import (
        audit,
        build,
        compare,
        evaluate,
        export,
        listen,
        pack,
        plan,
        publish,
        read_pairs,
        regenerate,
        score,
        verify,
        word_error_rate,
    )
    from hearbuild.settings import Settings, load_settings

__version__ = "0.1.0"
__all__ = [
    "BuildError",
    "HearbuildError",
    "InputError",
    "Settings",
    "audit",
    "build",
    "compare",
    "evaluate",
    "export",
    "listen",
    "load_settings",
    "pack",
    "plan",
    "publish",
    "read_pairs",
    "regenerate",
    "rewards",
    "score",
    "verify",
    "word_error_rate",
]

# Libraries read these as they load. A value that the user has set stays.
_TELEMETRY_OFF = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "ORT_DISABLE_TELEMETRY": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PYANNOTE_METRICS_ENABLED": "0",
}
os.environ.update({name: off for name, off in _TELEMETRY_OFF.items() if name not in os.environ})
# Arrow's own allocator holds half as much again as a table of rows, and reuses none of Python's.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'hearbuild' has no attribute {name!r}")
    if name == "rewards":
        return import_module("hearbuild.rewards")
    home = "settings" if name in ("Settings", "load_settings") else "api"
    return getattr(import_module(f"hearbuild.{home}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
