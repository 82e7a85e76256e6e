"""Running an engine under another Python, which is restarted when it fails.

Engines pin library versions that conflict, so `models.engine_python` can give one an environment of
its own. This is hearbuild's side, and `worker_server.py` is the other.
"""

import importlib.util
import json
import os
import signal
import socket
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hearbuild.audio.io import Samples
from hearbuild.errors import InputError
from hearbuild.models import EngineFailedError, Line, Voice
from hearbuild.models.runtime import is_out_of_memory
from hearbuild.models.tts.worker_server import Message, encode, receive
from hearbuild.settings.models import ModelSettings

_LAUNCHER = Path(__file__).with_name("worker_launcher.py")
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_EXIT_SECONDS = 5
_OUTPUT_TAIL_BYTES = 2000
# Loading gigabytes from a shared disk takes far longer than a take does.
_MIN_START_SECONDS = 600.0
_TRIES = 2  # of a call, each in a worker of its own


class WorkerError(Exception):
    """The worker crashed, hung or raised. The message says which, as a clause."""


class WorkerProcess:
    """One running worker. `target` is the plug-in, as `module:attribute`."""

    def __init__(self, python: Path, target: str, threads: int) -> None:
        self._python = python
        self._channel, theirs = socket.socketpair()
        resources = ExitStack()
        self.stop = weakref.finalize(self, resources.close)
        resources.enter_context(self._channel)
        # What the worker prints goes here, apart from the channel. A full pipe would block it.
        self._output = resources.enter_context(tempfile.TemporaryFile("a+b", buffering=0))  # noqa: SIM115
        try:
            with theirs:
                self._process = subprocess.Popen(
                    # -I keeps our PYTHONPATH, and our modules beside the script, off its path.
                    [python, "-I", "-u", _LAUNCHER, str(theirs.fileno()), _shared_packages(target)],
                    stdin=subprocess.PIPE,
                    stdout=self._output,
                    stderr=self._output,
                    pass_fds=[theirs.fileno()],
                    env=os.environ | dict.fromkeys(_THREAD_VARIABLES, str(threads)),
                    start_new_session=True,
                )
        except OSError as error:
            self.stop()
            raise InputError(
                f"models.engine_python={python}: cannot be run ({error.strerror}). "
                "Name the Python of the engine's environment, such as ENV/bin/python."
            ) from error
        resources.callback(_end, self._process)
        self.pid = self._process.pid

    def ask(self, request: Message, timeout: float | None) -> Message:
        """Sends a request and gives the reply. Any failure ends the worker.

        `timeout` is in seconds, and None waits for ever.
        """
        try:
            return self._exchange(request, timeout)
        except BaseException:
            # A CUDA error leaves it unusable, and a late reply would be taken for the next call's.
            self.stop()
            raise

    def _exchange(self, request: Message, timeout: float | None) -> Message:
        self._channel.settimeout(timeout)
        try:
            self._channel.sendall(encode(request))
            reply = receive(self._channel)
        except TimeoutError as error:
            raise WorkerError(f"it gave no answer in {timeout:g} s") from error
        except (EOFError, OSError) as error:
            raise WorkerError(self._how_it_ended()) from error
        self._output.truncate(0)  # Progress bars would fill the disk in a long build.
        if reply.kind == "refused":
            raise InputError(f"With models.engine_python={self._python}: {reply.values['cause']}")
        if reply.kind == "failed":
            raise WorkerError(reply.values["cause"])
        return reply

    def _how_it_ended(self) -> str:
        try:
            status = self._process.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            return "it closed its channel"
        ending = f"it ended on signal {-status}" if status < 0 else f"it ended with status {status}"
        if status == -signal.SIGKILL:
            ending += ", as a process does that the system finds out of memory"
        self._output.seek(max(0, self._output.seek(0, os.SEEK_END) - _OUTPUT_TAIL_BYTES))
        lines = self._output.read().decode(errors="replace").strip().splitlines()
        return f"{ending}, after printing: {lines[-1][:200]}" if lines else ending


def _shared_packages(target: str) -> str:
    """Where hearbuild and the plug-in lie, as JSON.

    The worker runs our own copies of both, so the two sides' versions always agree.
    """
    names = ("hearbuild", target.partition(":")[0].partition(".")[0].strip())
    specs = map(importlib.util.find_spec, names)
    return json.dumps({spec.name: spec.origin for spec in specs if spec and spec.origin})


def _end(process: "subprocess.Popen[bytes]") -> None:
    # The whole group, which is the worker's own: it may have helpers, or run under a wrapper.
    with process, suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


@dataclass(frozen=True)
class Worker:
    """How to start an engine's worker. None of this decides the audio, so it enters no key."""

    python: Path
    target: str  # the plug-in, as `module:attribute`
    timeout: float

    def find_files(self, settings: ModelSettings) -> list[Path]:
        """Finds the engine's weights from its own environment, which is where its packages are."""
        try:
            process = self._new_process(settings.threads)
            # No limit: this may download the weights.
            reply = process.ask(Message("find", settings.model_dump(mode="json")), timeout=None)
        except WorkerError as error:
            raise InputError(
                f"models.engine_python={self.python}: the worker did not start ({error}). Name a "
                "Python of 3.11 or later that has the packages listed in docs/models.md."
            ) from error
        process.stop()
        return [Path(file) for file in reply.values["files"]]

    def start(
        self, files: Sequence[Path], device: str, threads: int, language: str
    ) -> WorkerProcess:
        """Starts a worker, and waits until it has loaded the engine."""
        values = {"files": [str(file) for file in files], "device": device, "language": language}
        request = Message("load", values)
        process = self._new_process(threads)
        process.ask(request, max(self.timeout, _MIN_START_SECONDS))
        return process

    def _new_process(self, threads: int) -> WorkerProcess:
        process = WorkerProcess(self.python, self.target, threads)
        request = Message("import", {"target": self.target})
        process.ask(request, max(self.timeout, _MIN_START_SECONDS))
        return process


class WorkerEngine:
    """An `Engine` whose calls go to a worker. A call that fails is tried again in a new one."""

    def __init__(
        self, worker: Worker, files: Sequence[Path], device: str, threads: int, language: str
    ) -> None:
        self._timeout = worker.timeout
        self._start = partial(worker.start, files, device, threads, language)
        self._process = self._start()

    @property
    def pid(self) -> int | None:
        """The worker's process id, or None between a failure and the next call."""
        return self._process.pid if self._process.stop.alive else None

    def prepare(self, reference: Samples, *transcript: str | None) -> Voice:
        request = Message("prepare", {"transcript": transcript}, {"reference": reference})
        return dict(self._ask(request).arrays)

    def speak(self, line: Line, voice: Voice) -> Samples:
        return self._ask(Message("speak", line._asdict(), voice)).arrays["take"]

    def speak_several(self, line: Line, voice: Voice, count: int) -> list[Samples]:
        request = Message("speak_several", {"line": line._asdict(), "count": count}, voice)
        return list(self._ask(request).arrays.values())

    def speak_batch(
        self, lines: Sequence[Line], voices: Sequence[Voice]
    ) -> Sequence[Samples | EngineFailedError]:
        """Speaks the first lines. A batch that fails is halved: a line or its size may be why."""
        arrays = {f"{n}/{name}": v for n, voice in enumerate(voices) for name, v in voice.items()}
        try:
            reply = self._ask(Message("speak_batch", {"lines": lines}, arrays))
        except EngineFailedError as error:
            half = len(lines) // 2
            return self.speak_batch(lines[:half], voices[:half]) if half else [error]
        failures = enumerate(reply.values["failures"])
        return [
            reply.arrays[str(n)] if why is None else EngineFailedError(why) for n, why in failures
        ]

    def stop(self) -> None:
        """Frees the worker's memory. The next call starts another."""
        self._process.stop()

    def _ask(self, request: Message) -> Message:
        causes = []
        for _ in range(_TRIES):
            try:
                if self.pid is None:
                    self._process = self._start()
                return self._process.ask(request, self._timeout)
            except WorkerError as error:
                causes.append(str(error))
                if len(causes) == _TRIES and is_out_of_memory(error):
                    raise  # Every other take would fail too, so this ends the build.
        raise EngineFailedError(
            f"The engine's worker failed, and again after a restart: "
            f"{'; then '.join(dict.fromkeys(causes))}. If it is only slow, raise "
            "models.engine_timeout."
        )
