"""What every model adapter needs of the machine: its weights, a device, precision and memory.

An engine's own environment imports this too, so any library beyond the few that such an environment
has is imported only in the function that needs it.
"""

import gc
import importlib.util
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from hearbuild.errors import BuildError, HearbuildError, InputError
from hearbuild.settings.models import ModelSettings
from hearbuild.storage.files import expand_home

Item = TypeVar("Item")
Result = TypeVar("Result")

_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")

_LIGHT_ENGINES = ("piper", "server")  # which gain little from a GPU here
_OLDEST_DRIVERS = {"11": 450, "12": 525, "13": 580}  # by CUDA's major version
_NO_GPU = ("no NVIDIA driver", "No CUDA GPUs", "No HIP GPUs")
_OR_THE_CPU = "To run on the CPU, far more slowly, add --set models.device=cpu."

# By their words, since CTranslate2, ONNX Runtime, cuBLAS and torch's CPU allocator have no class.
_OUT_OF_MEMORY = re.compile(
    r"out of memory|MemoryError|(can't|cannot|failed to) allocate memory|alloc_failed|bad_alloc",
    re.IGNORECASE,
)
_ON_A_GPU = re.compile(r"\b(cuda|cublas|cudnn|cufft|hip\b)", re.IGNORECASE)
_GPU_REMEDY = "End what else uses it (see nvidia-smi), use fewer --workers, or use a larger GPU"
_HOST_REMEDY = "Use fewer --workers, or give the job more memory"

_own_gpu: int | None = None


# Weights: from a hub name or a folder to files on this machine.


def require_packages(extra: str, *modules: str) -> None:
    """Raises `InputError`, naming hearbuild's `extra`, unless all the modules are installed."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise InputError(
                f"The package {module} is not installed. Install hearbuild's `{extra}` extra: "
                f'in its checkout, pip install ".[{extra}]".'
            )


def fetch_weights(source: str, files: Sequence[str], setting: str) -> list[Path]:
    """The named files of a folder or hub repository, downloaded if they are not cached.

    A file in a subfolder of the repository may also lie directly in a user's folder. `setting` is
    the name of the setting that gave `source`, for error messages.
    """
    folder = expand_home(source)
    if folder.is_dir():
        return [_in_folder(folder.resolve(), name, setting) for name in files]
    if not _HUB_NAME.fullmatch(source):
        raise InputError(f"{setting}={source}: there is no such folder, and it is no hub name.")
    return [_from_hub(source, name, setting) for name in files]


def _in_folder(folder: Path, name: str, setting: str) -> Path:
    for path in (folder / name, folder / Path(name).name):
        if path.is_file():
            return path
    raise InputError(f"{setting}={folder}: the folder has no {name}. Add that file.")


def _from_hub(repository: str, name: str, setting: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # The cache comes first: it works offline, and weights cannot change under a resumed build.
    try:
        cached = try_to_load_from_cache(repository, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, name))
    except Exception as error:  # The hub's errors share no base class with its HTTP client's.
        raise InputError(
            f"Could not get {name} of {repository} from the hub ({type(error).__name__}). "
            f"Check the name and the connection, or set {setting} to a folder that holds it."
        ) from error


# Devices: which GPUs torch can use, and which one is this process's.


class Gpu(NamedTuple):
    """A GPU that torch can use."""

    name: str
    memory: int  # bytes, in all


def choose_device(settings: ModelSettings, *, for_labelling: bool = False) -> str:
    """`cuda` or `cpu`. A GPU that is wanted and does not work is an error, never a slow run.

    `for_labelling` is for the models that label recordings, which gain from a GPU whatever the
    model set is.
    """
    if settings.device == "cpu":
        return "cpu"
    if settings.device == "auto" and suits_cpu(settings) and not for_labelling:
        return "cpu"
    if gpu_count():
        return "cuda"
    if settings.device == "cuda":
        raise InputError("models.device=cuda, but torch finds no GPU. Set it to auto or cpu.")
    return "cpu"


def suits_cpu(settings: ModelSettings) -> bool:
    """Whether these are the small models, whose work is mostly the CPU's even beside a GPU."""
    engines = (settings.engine, *(other.engine for other in settings.fallback_engines))
    return settings.set == "lite" and all(engine in _LIGHT_ENGINES for engine in engines)


def slow_on_cpu(settings: ModelSettings) -> str | None:
    """The warning for a run that `choose_device` gave the CPU, unless it was meant for one."""
    if settings.device == "cpu" or suits_cpu(settings):
        return None
    return (
        "No GPU was found, and these models are very slow on a CPU. If there is one, torch may be "
        "a build without CUDA: see docs/models.md."
    )


def usable_gpus() -> list[Gpu]:
    """The GPUs that torch can use, found without taking memory on any.

    Raises `InputError` for one that is there, but that its driver or this build of torch cannot
    run.
    """
    if importlib.util.find_spec("torch") is None:
        return []
    import torch

    if not torch.backends.cuda.is_built():
        return []
    with warnings.catch_warnings(action="ignore"):  # torch warns of what is refused here
        try:
            # `device_count` counts a GPU whatever its driver, and `is_available` gives no reason.
            torch.cuda.init()
        except RuntimeError as error:
            if any(words in str(error) for words in _NO_GPU):
                return []
            raise InputError(f"{_driver_fault(error, torch)} {_OR_THE_CPU}") from error
        found = [torch.cuda.get_device_properties(n) for n in range(torch.cuda.device_count())]
        built_for = torch.cuda.get_arch_list() if torch.version.cuda else []  # not for ROCm
    for index, gpu in enumerate(found):
        if built_for and not any(_runs_on(code, gpu.major, gpu.minor) for code in built_for):
            raise InputError(
                f"torch {torch.__version__} has no kernels for GPU {index}, {gpu.name} "
                f"(sm_{gpu.major}{gpu.minor}), only for {', '.join(built_for)}. Install a build "
                "that has (docs/models.md), or leave that GPU out of CUDA_VISIBLE_DEVICES. "
                f"{_OR_THE_CPU}"
            )
    return [Gpu(gpu.name, gpu.total_memory) for gpu in found]


def gpu_count() -> int:
    """How many GPUs torch can use."""
    return len(usable_gpus())


def _driver_fault(error: RuntimeError, torch: Any) -> str:
    too_old = re.search(r"too old \(found version (\d+)", str(error))
    if not too_old:
        return (
            f"CUDA does not start ({one_line(error)}). Check the NVIDIA driver with nvidia-smi, "
            "and see docs/models.md."
        )
    major, minor = divmod(int(too_old[1]) // 10, 100)
    needed = str(torch.version.cuda).partition(".")[0]
    driver = f" to {_OLDEST_DRIVERS[needed]} or later" if needed in _OLDEST_DRIVERS else ""
    return (
        f"The NVIDIA driver is too old: it has CUDA {major}.{minor}, and torch {torch.__version__} "
        f"needs CUDA {needed}. Update the driver{driver}, or install a torch built for CUDA "
        f"{major} (docs/models.md)."
    )


def _runs_on(code: str, major: int, minor: int) -> bool:
    """Whether kernels built for `code` run on a GPU of this compute capability.

    A binary, `sm_80`, runs in its own generation. `compute_80` is compiled for any later GPU.
    """
    kind, _, number = code.partition("_")
    built = divmod(int(number.rstrip("af")), 10)
    return built <= (major, minor) and (kind == "compute" or built[0] == major)


def use_gpu(index: int) -> None:
    """Chooses the GPU on which this process will load its models."""
    global _own_gpu
    _own_gpu = index


def current_gpu() -> str:
    """Takes up this process's GPU, which needs memory there, and gives its name, like `cuda:0`."""
    import torch

    if not gpu_count():
        raise InputError(
            "A worker that was given GPU work finds no GPU. Check its driver and "
            "CUDA_VISIBLE_DEVICES, or set models.device=cpu."
        )
    if _own_gpu is not None:
        torch.cuda.set_device(_own_gpu)
    return f"cuda:{torch.cuda.current_device()}"


# Calling a model.


@contextmanager
def running(model: str, doing: str = "running", *, tf32: bool = False) -> Iterator[None]:
    """Wraps every load and call of a model: sets its precision, and explains a lack of memory.

    An adapter lets out only the memory errors that a smaller batch cannot cure. `model` and `doing`
    are words for the message.
    """
    try:
        with precision(tf32=tf32):
            yield
    except HearbuildError:
        raise
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        on_gpu = _ON_A_GPU.search(_account_of(error))
        place, remedy = ("The GPU", _GPU_REMEDY) if on_gpu else ("The machine", _HOST_REMEDY)
        raise OutOfMemoryError(
            f"{place} ran out of memory while {doing} the {model} model. {remedy}. Then run the "
            "same command again; finished work is kept."
        ) from error


@contextmanager
def precision(*, tf32: bool) -> Iterator[None]:
    """Turns TF32 on or off for a block, and off after it. Nothing else sets it.

    It is set around every call, since importing SpeechBrain turns it on for the whole process.
    """
    _set_tf32(tf32)
    try:
        yield
    finally:
        _set_tf32(False)


def _set_tf32(allowed: bool) -> None:
    if torch := sys.modules.get("torch"):
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allowed


class Guarded:
    """Stands in for an adapter, and makes each call of it inside `running`."""

    def __init__(self, adapter: object, model: str, *, tf32: bool) -> None:
        self._adapter, self._model_name, self._tf32 = adapter, model, tf32

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance` tells which protocols the adapter has."""
        return type(self._adapter)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._adapter, name)
        is_call = callable(found) and not name.startswith("_")
        return running(self._model_name, tf32=self._tf32)(found) if is_call else found


# Memory.


class OutOfMemoryError(BuildError):
    """A model does not fit, even with the smallest batch."""


def is_out_of_memory(error: BaseException) -> bool:
    """Whether a library's error, or one that led to it, is for lack of memory on any device."""
    return bool(_OUT_OF_MEMORY.search(_account_of(error)))


def _account_of(error: BaseException) -> str:
    return "\n".join(f"{type(cause).__name__}: {cause}" for cause in causes_of(error))


class ShrinkingBatches:
    """A base for a model whose `batch_size` is halved, for good, each time that memory runs out."""

    batch_size: int

    def run_first_batch(
        self, work: Callable[[Sequence[Item]], Result], items: Sequence[Item]
    ) -> Result:
        """Calls `work` on as many of the first items as fit. A batch of one may still fail."""
        while True:
            batch = items[: self.batch_size]
            try:
                return work(batch)
            except (MemoryError, RuntimeError) as error:
                if len(batch) <= 1 or not is_out_of_memory(error):
                    raise
            # Out here, since the exception keeps the failed batch's tensors alive.
            self.batch_size = len(batch) // 2
            release_memory()


def free_memory(device: str) -> int:
    """The bytes that torch could still fill on the device, with those that it holds in reserve."""
    import psutil
    import torch

    if device == "cpu":
        return int(psutil.virtual_memory().available)
    free, _ = torch.cuda.mem_get_info(device)
    return int(free + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device))


def release_memory() -> None:
    """Gives back what dropped models and tensors held. torch would keep it from other processes."""
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()


# Quoting a library's errors.


def one_line(error: BaseException) -> str:
    """A library's error, short enough to quote in one of ours."""
    cause = str(error).strip().partition("\n")[0][:200]
    return f"{type(error).__name__}: {cause}"


def causes_of(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and then each that led to it. Libraries wrap one another's."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
