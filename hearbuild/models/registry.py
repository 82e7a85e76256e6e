"""Finding the models that the settings name, and loading each once a process.

The driver calls `find_models`, which fetches and hashes the weights and loads nothing. A worker
turns each `Weights` into a `Model` with `on_demand`, which loads only if the cache lacks a result.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar, get_args

from hearbuild.errors import HearbuildError, InputError
from hearbuild.languages import ENGLISH, Language
from hearbuild.models import Transcriber, Verifier
from hearbuild.models.asr.checkpoint import (
    converted_folder,
    faster_whisper_files,
    is_converted,
    whisper_files,
)
from hearbuild.models.asr.faster_whisper import FasterWhisper, QuickWhisper
from hearbuild.models.asr.openai_whisper import OpenAiWhisper
from hearbuild.models.engines import engine_plugin, engine_target
from hearbuild.models.runtime import (
    Guarded,
    choose_device,
    current_gpu,
    one_line,
    release_memory,
    running,
)
from hearbuild.models.speaker import (
    ECAPA_HUB_NAME,
    EcapaVerifier,
    Ge2eVerifier,
    ecapa_files,
    ge2e_files,
)
from hearbuild.models.tts.speech_server import SERVER, ServerEngine, SpeechServer
from hearbuild.models.tts.worker_client import Worker, WorkerEngine, WorkerError
from hearbuild.settings import Settings
from hearbuild.settings.models import ModelSettings, VerifierName, WhisperBackend
from hearbuild.storage.files import expand_home
from hearbuild.storage.hashing import digest, file_sha256

LOCAL_FILES = "local files"
_GATE_KINDS = (*get_args(VerifierName), *get_args(WhisperBackend))

Adapter = TypeVar("Adapter")


class Usage(NamedTuple):
    """How a model is called. It is known without loading the model, and is in no fingerprint."""

    # Of an engine. `EnginePlugin` says what the last four mean.
    takes_per_pass: int = 1
    batches: bool = False
    takes_transcript: bool = False
    max_reference_seconds: float | None = None
    distinct_takes: int | None = None
    # Of a transcriber.
    batch: int | None = None  # None leaves it to the device
    screen: bool = False  # a rough transcript comes first
    max_mishearings: int | None = None  # takes with the same word wrong, before a swap stops


@dataclass(frozen=True)
class Weights:
    """One model's files on this machine. `kind` names the adapter that loads them."""

    kind: str
    name: str  # fit to publish: never a local path
    files: tuple[Path, ...]
    hashes: tuple[str, ...]
    version: int = 1  # of the adapter
    worker: Worker | None = None  # None where the model runs in this process
    usage: Usage = field(default_factory=Usage)
    server: SpeechServer | None = None  # of the `server` engine, which has no files here
    language: str = ENGLISH.name  # that it speaks or hears, by the model's own code

    @property
    def fingerprint(self) -> str:
        """Stands for the model in cache keys.

        Version 1 and English are left out of it, so that results stored without them are still
        found.
        """
        later_version = [self.version] if self.version != 1 else []
        language = [self.language] if self.language != ENGLISH.name else []
        source = self.server.identity if self.server else self.hashes
        return digest(self.kind, source, *later_version, *language)

    def listening_for(self, language: Language) -> "Weights":
        """This transcriber, set to hear the language."""
        return replace(self, language=language.code_for("whisper"))

    def speaking(self, language: Language) -> "Weights":
        """This engine, set to speak the language. Raises `InputError` if it cannot."""
        if language == ENGLISH:
            return self
        return replace(self, language=engine_plugin(self.kind).code_of(language, self.kind))


@dataclass(frozen=True)
class ModelChoice:
    """Models that are on disk and ready to load. Small enough to hand to a worker."""

    engine: Weights
    verifier: Weights
    transcriber: Weights
    device: str
    threads: int
    fallbacks: tuple[Weights, ...] = ()

    @property
    def engines(self) -> tuple[Weights, ...]:
        """The first engine and its fallbacks, in the order in which they get a swap."""
        return (self.engine, *self.fallbacks)

    @property
    def engine_names(self) -> tuple[str, ...]:
        """The engines' names, as records give them. A second engine of one kind is `KIND-2`."""
        kinds = [weights.kind for weights in self.engines]
        counts = (kinds[: n + 1].count(kind) for n, kind in enumerate(kinds))
        return tuple(f"{k}-{n}" if n > 1 else k for k, n in zip(kinds, counts, strict=True))

    @property
    def files(self) -> tuple[Path, ...]:
        """The files of all the models."""
        models = (*self.engines, self.verifier, self.transcriber)
        return tuple(file for weights in models for file in weights.files)


@dataclass(frozen=True)
class Model(Generic[Adapter]):
    """A model that loads when it is first called, so that a cached build loads nothing."""

    fingerprint: str
    load: Callable[[], Adapter]
    usage: Usage = field(default_factory=Usage)

    def __call__(self) -> Adapter:
        return self.load()


class GateModels(NamedTuple):
    """The models that judge a take."""

    verifier: Model[Verifier]
    transcriber: Model[Transcriber]


@cache
def find_models(settings: ModelSettings) -> ModelChoice:
    """Fetches and hashes all weights, or says what is missing. No other model is substituted."""
    device = choose_device(settings)  # first, so that an unusable GPU costs no download
    return ModelChoice(
        engine=find_engine(settings),
        verifier=find_verifier(settings),
        transcriber=find_transcriber(settings),
        device=device,
        threads=settings.threads,
        fallbacks=tuple(
            _find_fallback(settings.with_engines([other])) for other in settings.engines[1:]
        ),
    )


def check_engines_speak(settings: Settings) -> None:
    """Refuses an engine that cannot speak the settings' language. It needs no weights."""
    if not settings.language:
        return
    for each in settings.models.engines:
        engine_plugin(each.engine).code_of(settings.spoken, each.engine)


def _find_fallback(settings: ModelSettings) -> Weights:
    try:
        return find_engine(settings)
    except InputError as error:
        raise InputError(
            f"models.fallback_engines: {error} A fallback's own settings go in its entry, such as "
            f"{{engine: {settings.engine}, engine_weights: DIR, engine_python: PYTHON}}."
        ) from error


def find_engine(settings: ModelSettings) -> Weights:
    """Finds the engine's files, or its speech server, and how it is to be called."""
    plugin, worker = engine_plugin(settings.engine), None
    usage = Usage(
        takes_per_pass=settings.takes_per_pass if plugin.several_takes or plugin.batches else 1,
        batches=plugin.batches,
        takes_transcript=plugin.takes_transcript,
        max_reference_seconds=plugin.max_reference_seconds,
        distinct_takes=plugin.distinct_takes,
    )
    if plugin is SERVER:
        server = SpeechServer.of(settings)
        return Weights(
            "server", server.public_name, files=(), hashes=(), usage=usage, server=server
        )
    if settings.engine_python:
        # Not resolved: a virtual environment's Python is a link out of that environment.
        python = expand_home(settings.engine_python).absolute()
        worker = Worker(python, engine_target(settings.engine), settings.engine_timeout)
    files = (worker or plugin).find_files(settings)
    weights = hash_weights(settings.engine, settings.engine_weights or plugin.hub_name, files)
    return replace(weights, version=plugin.version, worker=worker, usage=usage)


def find_verifier(settings: ModelSettings) -> Weights:
    """Finds the files of the speaker gate's encoder."""
    source = settings.verifier_weights
    if settings.verifier == "ecapa":
        return hash_weights("ecapa", source or ECAPA_HUB_NAME, ecapa_files(source))
    return hash_weights("ge2e", source or "Resemblyzer", ge2e_files(source))


def find_transcriber(settings: ModelSettings) -> Weights:
    """Finds Whisper's files, and converts them once if the back end needs that."""
    backend, source = settings.whisper_backend, settings.whisper
    if is_converted(source) and not (expand_home(source) / "model.safetensors").exists():
        backend = _for_converted(backend, source)
    if backend == "openai-whisper":
        weights = hash_weights(backend, source, whisper_files(source))
    else:
        files = faster_whisper_files(source, for_torch_too=backend == "quick-whisper")
        weights = hash_weights(backend, source, files)
        with _loading(weights):
            converted_folder(weights.files, weights.hashes)  # now, so that no worker has to
    usage = Usage(
        batch=settings.whisper_batch,
        screen=settings.whisper_screen,
        max_mishearings=settings.max_mishearings,
    )
    return replace(weights, usage=usage)


def _for_converted(backend: WhisperBackend, source: str) -> WhisperBackend:
    """The back end for a CTranslate2 model, which torch cannot load."""
    if backend == "openai-whisper":
        raise InputError(
            f"models.whisper={source}: is a CTranslate2 model, which openai-whisper cannot load. "
            "Add --set models.whisper_backend=faster-whisper."
        )
    if backend != "quick-whisper":
        return backend
    logging.getLogger(__name__).warning(
        "models.whisper=%s is a CTranslate2 model, so the slower faster-whisper-int8 runs it.",
        source,
    )
    return "faster-whisper-int8"


def public_name(source: str) -> str:
    """A name for the weights that is fit to publish: a hub name as it is, and never a path."""
    return LOCAL_FILES if expand_home(source).exists() else source


def hash_weights(kind: str, source: str, files: list[Path]) -> Weights:
    """Hashes a model's files. `source` is the hub name or folder that they came from."""
    return Weights(
        kind, public_name(source), files=tuple(files), hashes=tuple(map(file_sha256, files))
    )


@cache
def load(weights: Weights, device: str, threads: int) -> Any:
    """Loads the model's adapter, once a process. `cuda` means the GPU that `use_gpu` chose."""
    if weights.server:
        return ServerEngine(replace(weights.server, language=weights.language))
    with _loading(weights):
        if device == "cuda":
            device = current_gpu()
        if weights.worker:
            return WorkerEngine(weights.worker, weights.files, device, threads, weights.language)
        import torch
        from threadpoolctl import threadpool_limits

        torch.set_num_threads(threads)
        model = _adapter(weights, device, threads)
        threadpool_limits(threads)
        return model


# Taken now, since tests put a stand-in in the place of `load`.
_forget_loaded = load.cache_clear


@contextmanager
def _loading(weights: Weights) -> Iterator[None]:
    """Turns a library's failure to load these weights into an `InputError` that names them."""
    try:
        with running(weights.kind, "loading"):
            yield
    except HearbuildError:
        raise
    except Exception as error:  # A damaged checkpoint fails in whatever way its library does.
        place = f" in {weights.files[0].parent}" if weights.files else ""
        cause = str(error) if isinstance(error, WorkerError) else one_line(error)
        raise InputError(
            f"The {weights.kind} model{place} does not load ({cause}). "
            "Check the files and the installed versions."
        ) from error


def _adapter(weights: Weights, device: str, threads: int) -> Any:
    files, batch, language = list(weights.files), weights.usage.batch, weights.language
    match weights.kind:
        case "ecapa":
            return EcapaVerifier(files, device)
        case "ge2e":
            return Ge2eVerifier(files, device)
        case "openai-whisper":
            return OpenAiWhisper(files, device, batch, language=language)
        case "faster-whisper" | "faster-whisper-int8":
            folder = converted_folder(files, weights.hashes)
            int8 = weights.kind.endswith("int8")
            return FasterWhisper(folder, device, threads, int8=int8, batch=batch, language=language)
        case "quick-whisper":
            folder = converted_folder(files, weights.hashes)
            return QuickWhisper(files, folder, device, threads, batch=batch, language=language)
    return engine_plugin(weights.kind).open(files, device, language)


def on_demand(weights: Weights, device: str, threads: int) -> Model[Any]:
    """The model, to be loaded when it is first called."""
    return Model(weights.fingerprint, partial(_guarded, weights, device, threads), weights.usage)


def _guarded(weights: Weights, device: str, threads: int) -> Guarded:
    # TF32 speeds an engine up, and the gates judge what it made. Their own scores must not move.
    tf32 = device != "cpu" and weights.kind not in _GATE_KINDS
    return Guarded(load(weights, device, threads), weights.kind, tf32=tf32)


def unload_models() -> None:
    """Gives back the memory of all that this process has loaded."""
    _forget_loaded()
    release_memory()
