"""Settings that choose the models."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NewType, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ModelWrapValidatorHandler,
    PositiveInt,
    model_validator,
)

from hearbuild.settings.base import Section, checked_address

ModelSet = Literal["full", "lite"]
# Not `str`, which a manifest would hide as a path wherever a folder has the engine's name.
EngineName = NewType("EngineName", str)
Address = Annotated[str, AfterValidator(checked_address)]
VerifierName = Literal["ecapa", "ge2e"]
WhisperBackend = Literal["openai-whisper", "faster-whisper", "faster-whisper-int8", "quick-whisper"]

MODEL_SETS: dict[ModelSet, dict[str, Any]] = {
    "full": {
        "engine": "xtts",
        "verifier": "ecapa",
        "whisper": "openai/whisper-large-v3",
        "takes_per_pass": 2,
        "max_mishearings": 4,
    },
    "lite": {
        "engine": "piper",
        "verifier": "ge2e",
        "whisper": "openai/whisper-small",
        "whisper_backend": "quick-whisper",
        "max_mishearings": 2,
    },
}
KOKORO_HUB_NAME = "onnx-community/Kokoro-82M-v1.0-ONNX"
SIMILARITY_THRESHOLDS: dict[VerifierName, float] = {"ecapa": 0.7, "ge2e": 0.75}


class FallbackEngine(Section):
    """An engine's name, and the `models.*` settings of the same names for that engine alone."""

    engine: EngineName
    engine_weights: str | None = None
    engine_python: Path | None = None
    engine_url: Address | None = Field(default=None, repr=False)
    engine_model: str | None = None
    engine_speed_control: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"engine": given} if isinstance(given, str) else given


def _as_engines(given: Any) -> Any:
    if isinstance(given, str):
        return [name.strip() for name in given.split(",") if name.strip()]
    return [given] if isinstance(given, dict) else given or ()


class ModelSettings(Section):
    """Which models run, and where."""

    set: ModelSet = "full"
    """Default models: `full` (XTTS-v2, ECAPA, Whisper large-v3) for a GPU, or `lite` for a CPU."""
    engine: EngineName = EngineName("xtts")
    """The speech synthesiser: `xtts`, `xtts-fp32`, `piper`, `voxcpm`, `server`, or a plug-in's."""
    engine_weights: str | None = None
    """Hub name or folder of the engine's weights."""
    engine_python: Path | None = None
    """Another environment's Python, in which the engine then runs."""
    engine_url: Address | None = Field(default=None, repr=False)
    """For `server`: its address, ending in /v1. Deployments should set `HEARBUILD_ENGINE_URL`."""
    engine_model: str | None = None
    """For `server`: the model to ask for."""
    engine_speed_control: bool = False
    """For `server`: ask again with a `speed` when a take is too long or too short."""
    engine_requests: int = Field(default=8, ge=1, le=256)
    """For `server`: requests that each worker keeps in flight."""
    engine_wait: float = Field(default=600.0, gt=0, le=86_400)
    """For `server`: seconds to wait while it is down or busy. Then the build stops."""
    engine_timeout: float = Field(default=300.0, gt=0, le=86_400)
    """Seconds that one call to an engine's process or server may take before it is retried."""
    fallback_engines: Annotated[tuple[FallbackEngine, ...], BeforeValidator(_as_engines)] = ()
    """Engines that try, in turn, the swaps that `models.engine` fails."""
    takes_per_pass: int = Field(default=1, ge=1, le=16)
    """Takes of a swap that a batching engine makes at once, at first. `full` has 2."""
    content_weights: str = "facebook/wav2vec2-base-960h"
    """Hub name or folder of the wav2vec2 model that the `piper` engine uses."""
    kokoro_weights: str = KOKORO_HUB_NAME
    """Hub name or folder of Kokoro, which speaks Mandarin scripts in stock voices."""
    kokoro_voices: str = KOKORO_HUB_NAME
    """Hub name or folder of its voices, such as `zf_xiaobei.bin`."""
    verifier: VerifierName = "ecapa"
    """The speaker model that checks each take's voice: `ecapa` or `ge2e`."""
    verifier_weights: str | None = None
    """Hub name or folder of the verifier's weights."""
    whisper: str = MODEL_SETS["full"]["whisper"]
    """Hub name, folder or `.pt` file of the Whisper that checks each take's words."""
    whisper_backend: WhisperBackend = "openai-whisper"
    """What runs it: `openai-whisper`, `faster-whisper`, `faster-whisper-int8`, `quick-whisper`."""
    whisper_screen: bool = False
    """Reject takes early by a quick, rough transcript. The rest still get the full check."""
    max_mishearings: int | None = Field(default=None, ge=1)
    """Drop a swap once this many takes all get the same word wrong. `full` has 4, `lite` 2."""
    whisper_batch: int | None = Field(default=None, ge=1, le=64)
    """Takes that Whisper decodes at once. It changes no verdict. Unset: 8 on a GPU, else 1."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`cpu`, `cuda`, or `auto`, which uses a GPU if there is one, except for `lite`."""
    threads: PositiveInt = 1
    """CPU threads for each worker. The last bits of the audio can change with it."""
    accept_xtts_licence: bool = False
    """You accept the Coqui Public Model License. `COQUI_TOS_AGREED=1` says the same."""

    @property
    def engines(self) -> tuple[FallbackEngine, ...]:
        """The first and its fallbacks. What one leaves unset of a server is the first's."""
        first = FallbackEngine(
            **{name: getattr(self, name) for name in FallbackEngine.model_fields}
        )
        shared = ("engine_url", "engine_model")
        return tuple(
            each.model_copy(update={n: getattr(each, n) or getattr(first, n) for n in shared})
            for each in (first, *self.fallback_engines)
        )

    @property
    def describes_a_server(self) -> bool:
        """Whether a server's address or model is set, and no fallback engine could be its user."""
        return bool(self.engine_url or self.engine_model) and not self.fallback_engines

    def with_engines(self, engines: Sequence[FallbackEngine]) -> Self:
        """A copy that uses these engines in this order. Only values that change count as chosen."""
        values = dict(engines[0]) | {"fallback_engines": tuple(engines[1:])}
        return self.model_copy(update={k: v for k, v in values.items() if v != getattr(self, k)})

    @model_validator(mode="wrap")
    @classmethod
    def _fill_from_set(cls, given: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        if isinstance(given, str):
            given = {"set": given}
        if not isinstance(given, dict) or given.get("set", "full") not in tuple(MODEL_SETS):
            return handler(given)
        chosen = given.get("set", "full")
        filled = handler(MODEL_SETS[chosen] | given)
        # What the set gave counts as unset, so that choosing another set replaces it.
        filled.model_fields_set.intersection_update(given)
        return filled
