"""An engine that runs in its own Python environment, and is restarted when it fails."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hearbuild.audio.io import Samples
from hearbuild.errors import InputError
from hearbuild.models.protocols import EngineFailedError, Line, Voice
from hearbuild.models.tts.worker.channel import Message
from hearbuild.models.tts.worker.process import WorkerError, WorkerProcess
from hearbuild.settings.models import ModelSettings

# Loading gigabytes from a shared disk takes far longer than a take does.
_MIN_START_SECONDS = 600.0
_TRIES = 2


@dataclass(frozen=True)
class Worker:
    """How to run an engine apart. None of this decides the audio, so it enters no key."""

    python: Path
    target: str  # the plug-in, as `module:attribute`
    timeout: float

    def find_files(self, settings: ModelSettings) -> list[Path]:
        """Asks the engine's own environment, which is where its packages must be."""
        try:
            with self._starting(settings.threads) as process:
                # No limit: this may download the weights.
                reply = process.ask(Message("find", settings.model_dump(mode="json")), None)
        except WorkerError as error:
            raise InputError(
                f"models.engine_python={self.python}: the worker did not start ({error}). Name a "
                "Python of 3.11 or later that has the packages listed in docs/engines.md."
            ) from error
        process.stop()
        return [Path(file) for file in reply.values["files"]]

    def start(self, files: Sequence[Path], device: str, threads: int) -> WorkerProcess:
        request = Message("load", {"files": [str(file) for file in files], "device": device})
        with self._starting(threads) as process:
            process.ask(request, max(self.timeout, _MIN_START_SECONDS))
        return process

    @contextmanager
    def _starting(self, threads: int) -> Iterator[WorkerProcess]:
        """A new process with the plug-in imported, which is ended if the block fails."""
        process = WorkerProcess(self.python, self.target, threads)
        try:
            request = Message("import", {"target": self.target})
            process.ask(request, max(self.timeout, _MIN_START_SECONDS))
            yield process
        except BaseException:
            process.stop()
            raise


class WorkerEngine:
    def __init__(self, worker: Worker, files: Sequence[Path], device: str, threads: int) -> None:
        self._timeout = worker.timeout
        self._start = partial(worker.start, files, device, threads)
        self._process: WorkerProcess | None = self._start()

    @property
    def pid(self) -> int | None:
        """None between a failure and the next call."""
        return self._process.pid if self._process else None

    def prepare(self, reference: Samples) -> Voice:
        return dict(self._ask(Message("prepare", arrays={"reference": reference})).arrays)

    def speak(self, line: Line, voice: Voice) -> Samples:
        return self._ask(Message("speak", line._asdict(), voice)).arrays["take"]

    def speak_several(self, line: Line, voice: Voice, count: int) -> list[Samples]:
        request = Message("speak_several", {"line": line._asdict(), "count": count}, voice)
        return list(self._ask(request).arrays.values())

    def stop(self) -> None:
        """Frees the worker's memory. The next call starts another."""
        if self._process:
            self._process.stop()
        self._process = None

    def _ask(self, request: Message) -> Message:
        causes = []
        for _ in range(_TRIES):
            try:
                self._process = self._process or self._start()
                return self._process.ask(request, self._timeout)
            except WorkerError as error:
                # Also after a mere exception: a CUDA error leaves its process unusable.
                self.stop()
                causes.append(str(error))
            except BaseException:
                self.stop()  # Or a late reply would be taken for the next call's.
                raise
        raise EngineFailedError(
            f"The engine's worker failed, and again after a restart: "
            f"{'; then '.join(dict.fromkeys(causes))}. If it is only slow, raise "
            "models.engine_timeout."
        )
