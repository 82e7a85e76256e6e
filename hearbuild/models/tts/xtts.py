"""Coqui XTTS-v2, the `full` engine: its licence, its files and its plug-in.

`xtts_batches.py` runs the model. That imports torch, so it is imported only to load one.
"""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from hearbuild.errors import InputError
from hearbuild.languages import word_set
from hearbuild.models import Engine
from hearbuild.models.engines import EnginePlugin
from hearbuild.models.runtime import fetch_weights, require_packages
from hearbuild.models.tts import XTTS_REFERENCE_SECONDS
from hearbuild.settings.models import ModelSettings

XTTS_HUB_NAME = "coqui/XTTS-v2"
XTTS_LICENCE = "Coqui Public Model License 1.0.0 (non-commercial)"
XTTS_FILES = ("config.json", "model.pth", "vocab.json")


def check_xtts_licence(accepted: bool) -> None:
    """Refuses to go on unless the user has accepted the licence, here or by Coqui's variable."""
    if not accepted and os.environ.get("COQUI_TOS_AGREED") != "1":
        raise InputError(
            f"XTTS-v2 is under the {XTTS_LICENCE}: https://coqui.ai/cpml. If you accept it, add "
            "--set models.accept_xtts_licence=true. To try hearbuild without it, use --models lite."
        )


def _find_files(settings: ModelSettings) -> list[Path]:
    check_xtts_licence(settings.accept_xtts_licence)
    require_packages("full", "torch", "TTS")
    source = settings.engine_weights or XTTS_HUB_NAME
    return fetch_weights(source, XTTS_FILES, "models.engine_weights")


def _load(files: list[Path], device: str, half_on_gpu: bool = True, language: str = "en") -> Engine:
    from hearbuild.models.tts.xtts_batches import XttsEngine, load_xtts

    return XttsEngine(
        load_xtts(files), device, half=half_on_gpu and device != "cpu", language=language
    )


XTTS = EnginePlugin(
    load=_load,
    licence=XTTS_LICENCE,
    hub_name=XTTS_HUB_NAME,
    files=_find_files,
    version=2,
    batches=True,
    max_reference_seconds=XTTS_REFERENCE_SECONDS,
    languages=word_set("ar cs de en es fr hi hu it ja ko nl pl pt ru tr zh-cn"),
    family="xtts",
)

# For a GPU that garbles half precision. As an engine of its own, it reuses no garbled take.
XTTS_FP32 = replace(XTTS, load=partial(_load, half_on_gpu=False))
