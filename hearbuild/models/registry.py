"""Finding the models that the settings name, and loading each once a process."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from hearbuild.errors import InputError
from hearbuild.hashing import digest, file_sha256
from hearbuild.models.ecapa import ECAPA_HUB_NAME, EcapaVerifier, ecapa_files
from hearbuild.models.ge2e import Ge2eVerifier, ge2e_files
from hearbuild.models.lite import LITE_LICENCE, LiteEngine, lite_files
from hearbuild.models.piper import PIPER_HUB_NAME
from hearbuild.models.protocols import Transcriber, Verifier
from hearbuild.models.whisper import WhisperTranscriber, whisper_files
from hearbuild.models.xtts import (
    XTTS_HUB_NAME,
    XTTS_LICENCE,
    XttsEngine,
    check_xtts_licence,
    xtts_files,
)
from hearbuild.settings.models import ModelSettings

_ADAPTERS: dict[str, Callable[[list[Path], str], Any]] = {
    "xtts": XttsEngine,
    "piper": LiteEngine,
    "ecapa": EcapaVerifier,
    "ge2e": Ge2eVerifier,
    "openai-whisper": WhisperTranscriber,
}
ENGINE_LICENCES = {"xtts": XTTS_LICENCE, "piper": LITE_LICENCE}
LOCAL_FILES = "local files"

Adapter = TypeVar("Adapter")


@dataclass(frozen=True)
class Weights:
    kind: str
    name: str  # fit to publish: never a local path
    files: tuple[Path, ...]
    hashes: tuple[str, ...]

    @property
    def fingerprint(self) -> str:
        return digest(self.kind, self.hashes)


@dataclass(frozen=True)
class ModelChoice:
    """Models that are on disk and ready to load. Small enough to hand to a worker."""

    engine: Weights
    verifier: Weights
    transcriber: Weights
    device: str
    threads: int


@dataclass(frozen=True)
class Model(Generic[Adapter]):
    """Loads when it is first called, so that a cached build loads nothing."""

    fingerprint: str
    load: Callable[[], Adapter]

    def __call__(self) -> Adapter:
        return self.load()


class Listeners(NamedTuple):
    verifier: Model[Verifier]
    transcriber: Model[Transcriber]


@cache
def find_models(settings: ModelSettings) -> ModelChoice:
    """Fetch and hash all weights, or say what is missing. No other model is ever put in."""
    return ModelChoice(
        _find_engine(settings),
        find_verifier(settings),
        find_transcriber(settings),
        choose_device(settings),
        settings.threads,
    )


def _find_engine(settings: ModelSettings) -> Weights:
    source = settings.engine_weights
    if settings.engine == "xtts":
        check_xtts_licence(settings.accept_xtts_licence)
        return _weights("xtts", source or XTTS_HUB_NAME, xtts_files(source))
    return _weights("piper", source or PIPER_HUB_NAME, lite_files(source, settings.content_weights))


def find_verifier(settings: ModelSettings) -> Weights:
    source = settings.verifier_weights
    if settings.verifier == "ecapa":
        return _weights("ecapa", source or ECAPA_HUB_NAME, ecapa_files(source))
    return _weights("ge2e", source or "Resemblyzer", ge2e_files(source))


def find_transcriber(settings: ModelSettings) -> Weights:
    return _weights("openai-whisper", settings.whisper, whisper_files(settings.whisper))


def public_name(source: str) -> str:
    return LOCAL_FILES if Path(source).expanduser().exists() else source


def _weights(kind: str, source: str, files: list[Path]) -> Weights:
    return Weights(kind, public_name(source), tuple(files), tuple(map(file_sha256, files)))


def gpu_count() -> int:
    import torch

    return int(torch.cuda.device_count())


def use_gpu(index: int) -> None:
    """Make this the GPU on which this process loads its models."""
    import torch

    torch.cuda.set_device(index)


def choose_device(settings: ModelSettings) -> str:
    if settings.device != "cpu" and gpu_count():
        return "cuda"
    if settings.device == "cuda":
        raise InputError("models.device=cuda, but torch finds no GPU. Set it to auto or cpu.")
    return "cpu"


@cache
def load(weights: Weights, device: str, threads: int) -> Any:
    import torch
    from threadpoolctl import threadpool_limits

    torch.set_num_threads(threads)
    if device == "cuda":
        device = f"cuda:{torch.cuda.current_device()}"
    try:
        model = _ADAPTERS[weights.kind](list(weights.files), device)
    except Exception as error:  # A damaged checkpoint fails in whatever way its library does.
        cause = str(error).strip().partition("\n")[0][:200]
        raise InputError(
            f"The {weights.kind} model in {weights.files[0].parent} does not load "
            f"({type(error).__name__}: {cause}). Check the files and the installed versions."
        ) from error
    threadpool_limits(threads)
    return model


def on_demand(weights: Weights, device: str, threads: int) -> Model[Any]:
    return Model(weights.fingerprint, partial(load, weights, device, threads))
