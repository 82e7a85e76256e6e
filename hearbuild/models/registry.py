"""Finding the models that the settings name, and loading each once a process."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from hearbuild.errors import InputError
from hearbuild.files import expand_home
from hearbuild.hashing import digest, file_sha256
from hearbuild.models.ecapa import ECAPA_HUB_NAME, EcapaVerifier, ecapa_files
from hearbuild.models.engine_process import WorkerError
from hearbuild.models.engine_worker import Worker, WorkerEngine
from hearbuild.models.engines import EngineLicences, engine_plugin, engine_target
from hearbuild.models.ge2e import Ge2eVerifier, ge2e_files
from hearbuild.models.protocols import Transcriber, Verifier
from hearbuild.models.weights import one_line
from hearbuild.models.whisper import WhisperTranscriber, whisper_files
from hearbuild.settings.models import ModelSettings

_LISTENERS: dict[str, Callable[[list[Path], str], Any]] = {
    "ecapa": EcapaVerifier,
    "ge2e": Ge2eVerifier,
    "openai-whisper": WhisperTranscriber,
}
ENGINE_LICENCES = EngineLicences()
LOCAL_FILES = "local files"

Adapter = TypeVar("Adapter")


@dataclass(frozen=True)
class Weights:
    kind: str
    name: str  # fit to publish: never a local path
    files: tuple[Path, ...]
    hashes: tuple[str, ...]
    version: int = 1  # of the adapter
    worker: Worker | None = None  # None where the model runs in this process

    @property
    def fingerprint(self) -> str:
        later_version = [self.version] if self.version != 1 else []
        return digest(self.kind, self.hashes, *later_version)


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
        find_engine(settings),
        find_verifier(settings),
        find_transcriber(settings),
        choose_device(settings),
        settings.threads,
    )


def find_engine(settings: ModelSettings) -> Weights:
    plugin, worker = engine_plugin(settings.engine), None
    if settings.engine_python:
        # Not resolved: a virtual environment's Python is a link out of that environment.
        python = expand_home(settings.engine_python).absolute()
        worker = Worker(python, engine_target(settings.engine), settings.engine_timeout)
    files = (worker or plugin).find_files(settings)
    weights = _weights(settings.engine, settings.engine_weights or plugin.hub_name, files)
    return replace(weights, version=plugin.version, worker=worker)


def find_verifier(settings: ModelSettings) -> Weights:
    source = settings.verifier_weights
    if settings.verifier == "ecapa":
        return _weights("ecapa", source or ECAPA_HUB_NAME, ecapa_files(source))
    return _weights("ge2e", source or "Resemblyzer", ge2e_files(source))


def find_transcriber(settings: ModelSettings) -> Weights:
    return _weights("openai-whisper", settings.whisper, whisper_files(settings.whisper))


def public_name(source: str) -> str:
    return LOCAL_FILES if expand_home(source).exists() else source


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
    if device == "cuda":
        device = _current_gpu()
    try:
        if weights.worker:
            return WorkerEngine(weights.worker, weights.files, device, threads)
        return _load_here(weights, device, threads)
    except InputError:
        raise
    except Exception as error:  # A damaged checkpoint fails in whatever way its library does.
        place = f" in {weights.files[0].parent}" if weights.files else ""
        cause = str(error) if isinstance(error, WorkerError) else one_line(error)
        raise InputError(
            f"The {weights.kind} model{place} does not load ({cause}). "
            "Check the files and the installed versions."
        ) from error


def _current_gpu() -> str:
    import torch

    return f"cuda:{torch.cuda.current_device()}"


def _load_here(weights: Weights, device: str, threads: int) -> Any:
    import torch
    from threadpoolctl import threadpool_limits

    torch.set_num_threads(threads)
    adapter = _LISTENERS.get(weights.kind) or engine_plugin(weights.kind).load
    model = adapter(list(weights.files), device)
    threadpool_limits(threads)
    return model


def on_demand(weights: Weights, device: str, threads: int) -> Model[Any]:
    return Model(weights.fingerprint, partial(load, weights, device, threads))
