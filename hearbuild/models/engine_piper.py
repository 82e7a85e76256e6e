"""The `lite` set's engine as a plug-in."""

from hearbuild.models.engines import EnginePlugin
from hearbuild.models.lite import LITE_LICENCE, LiteEngine, lite_files
from hearbuild.models.piper import PIPER_HUB_NAME

PIPER = EnginePlugin(
    load=LiteEngine,
    licence=LITE_LICENCE,
    hub_name=PIPER_HUB_NAME,
    files=lambda settings: lite_files(settings.engine_weights, settings.content_weights),
)
