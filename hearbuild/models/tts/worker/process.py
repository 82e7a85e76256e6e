"""One worker process in another Python environment: starting it, asking it, and ending it."""

import importlib.util
import json
import os
import signal
import socket
import subprocess
import tempfile
import weakref
from contextlib import ExitStack, suppress
from pathlib import Path

from hearbuild.errors import InputError
from hearbuild.models.tts.worker.channel import Message, encode, receive

_LAUNCHER = Path(__file__).with_name("launcher.py")
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_EXIT_SECONDS = 5
_OUTPUT_TAIL_BYTES = 2000


class WorkerError(Exception):
    """The worker crashed, hung or raised. The message says which, as a clause."""


class WorkerProcess:
    def __init__(self, python: Path, target: str, threads: int) -> None:
        """`target` is the plug-in, as `module:attribute`."""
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
                    [python, "-I", "-u", _LAUNCHER, str(theirs.fileno()), _lent_packages(target)],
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

    @property
    def pid(self) -> int:
        return self._process.pid

    def ask(self, request: Message, timeout: float | None) -> Message:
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
        self._output.seek(max(0, self._output.seek(0, os.SEEK_END) - _OUTPUT_TAIL_BYTES))
        lines = self._output.read().decode(errors="replace").strip().splitlines()
        return f"{ending}, after printing: {lines[-1][:200]}" if lines else ending


def _lent_packages(target: str) -> str:
    """The worker runs our own copy of hearbuild and the plug-in, so their versions always agree."""
    names = ("hearbuild", target.partition(":")[0].partition(".")[0].strip())
    specs = map(importlib.util.find_spec, names)
    return json.dumps({spec.name: spec.origin for spec in specs if spec and spec.origin})


def _end(process: "subprocess.Popen[bytes]") -> None:
    # The whole group, which is the worker's own: it may have helpers, or run under a wrapper.
    with process, suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
