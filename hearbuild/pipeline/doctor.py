"""Checks of a machine before a long build. Each says what it found, or what to mend."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Literal

from packaging.requirements import Requirement

from hearbuild import __version__
from hearbuild.errors import HearbuildError, InputError
from hearbuild.models import registry, runtime
from hearbuild.models.engines import engine_plugin
from hearbuild.models.runtime import one_line
from hearbuild.models.tts.xtts import check_xtts_licence
from hearbuild.pipeline.launch import models_for
from hearbuild.plugins import load_plugin
from hearbuild.settings import Settings
from hearbuild.storage.files import expand_home
from hearbuild.synthesis.scheduler import SynthesisSetup

Status = Literal["ok", "warning", "failed", "skipped"]
_Finding = tuple[Status, str]

_SHOWN_PACKAGES = ("prefect", "torch", "transformers", "coqui-tts", "openai-whisper")
_LITTLE_DISK_BYTES = 10e9


@dataclass(frozen=True)
class Diagnosis:
    """One line of `hearbuild doctor`: what was checked, and what was found."""

    name: str
    status: Status
    detail: str


def examine(settings: Settings, out: Path) -> Iterator[Diagnosis]:
    """Runs each check in turn, also after a failure. `out` is where builds will go."""
    models = settings.models
    needed_to_speak: dict[str, Callable[[], _Finding]] = {
        "packages": _packages,
        "device": lambda: _device(settings),
        "engine": lambda: ("ok", weights_summary(registry.find_engine(models))),
        "verifier": lambda: ("ok", weights_summary(registry.find_verifier(models))),
        "whisper": lambda: ("ok", weights_summary(registry.find_transcriber(models))),
    }
    can_speak = True
    for name, look in needed_to_speak.items():
        yield (check := _run(name, look))
        can_speak &= check.status != "failed" or name == "packages"
    yield _run("licence", lambda: _licence(settings))
    if settings.plugins:
        yield _run("plug-ins", lambda: _plugins(settings))
    yield _run("disk", lambda: _disk(out))
    yield _run("server", _server)
    if can_speak:
        yield _run("sentence", lambda: _sentence(settings))
    else:
        yield Diagnosis("sentence", "skipped", "It needs a device and all three models.")


def _run(name: str, look: Callable[[], _Finding]) -> Diagnosis:
    try:
        return Diagnosis(name, *look())
    except HearbuildError as error:
        return Diagnosis(name, "failed", str(error))
    except Exception as error:  # A broken installation fails in any way, and the rest must run.
        return Diagnosis(name, "failed", one_line(error))


def _packages() -> _Finding:
    for wanted in map(Requirement, metadata.requires("hearbuild") or ()):
        version = _installed(wanted.name)
        if version is None and wanted.marker is None:
            raise InputError(f"{wanted.name} is not installed. Install hearbuild again.")
        if version and not wanted.specifier.contains(version, prereleases=True):
            return "warning", (
                f"{wanted.name} is {version}, and hearbuild asks for {wanted.specifier}. "
                "Install the versions in constraints.txt."
            )
    found = [f"{name} {version}" for name in _SHOWN_PACKAGES if (version := _installed(name))]
    return "ok", ", ".join([f"hearbuild {__version__}", *found])


def _installed(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _device(settings: Settings) -> _Finding:
    if settings.runner.dask_address:
        return "skipped", "The models run on Dask's workers. Run the doctor on one of them too."
    models = settings.models
    if runtime.choose_device(models) == "cuda":
        gpus = runtime.usable_gpus()
        kinds = dict.fromkeys(f"{gpu.name} with {gpu.memory / 2**30:.0f} GiB" for gpu in gpus)
        return "ok", f"{len(gpus)} GPU: {', '.join(kinds)}"
    if warning := runtime.slow_on_cpu(models):
        return "warning", warning
    if models.device == "auto":
        try:
            runtime.usable_gpus()
        except InputError as error:
            return (
                "warning",
                f"`lite` runs on the CPU, but `full` and `analyse` would stop. {error}",
            )
    return "ok", "CPU"


def weights_summary(weights: registry.Weights) -> str:
    """Says in a few words which weights these are, and how large."""
    if weights.server:
        return f"server, to be asked for {weights.name}; reference voices go to it"
    megabytes = sum(file.stat().st_size for file in weights.files) / 1e6
    return f"{weights.kind} from {weights.name}, {megabytes:,.0f} MB"


def _licence(settings: Settings) -> _Finding:
    models = settings.models
    if models.engine in ("xtts", "xtts-fp32"):
        check_xtts_licence(models.accept_xtts_licence)
    return "ok", f"The engine is under: {engine_plugin(models.engine).licence}"


def _plugins(settings: Settings) -> _Finding:
    return "ok", f"These load: {', '.join(load_plugin(each).name for each in settings.plugins)}"


def _disk(out: Path) -> _Finding:
    wanted = expand_home(out).resolve()
    folder = next(each for each in (wanted, *wanted.parents) if each.exists())
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"{folder}: cannot be written ({error.strerror}).") from error
    free = shutil.disk_usage(folder).free
    status: Status = "warning" if free < _LITTLE_DISK_BYTES else "ok"
    return status, f"{free / 1e9:,.1f} GB free in {folder}"


def _server() -> _Finding:
    from hearbuild.pipeline.server import configured_server, prefect_server

    if url := configured_server():
        return "ok", f"{url} answers"
    with prefect_server():
        return "ok", "None is configured, and the embedded one starts."


def _sentence(settings: Settings) -> _Finding:
    # With an empty cache, so that the models really run.
    with tempfile.TemporaryDirectory(prefix="hearbuild-doctor-") as cache:
        synthesizer = SynthesisSetup.of(settings, models_for(settings), Path(cache)).open()
        reason, scores, _ = synthesizer.gate_check()
    threshold = settings.similarity_threshold
    found = f'Heard "{(scores.heard_text or "").strip()}"; similarity {scores.similarity:.2f}'
    if reason:
        return "warning", f"{found}. The gates reject this take ({reason}), as they do many."
    return "ok", f"{found}, above {threshold:g}. It passes both gates."
