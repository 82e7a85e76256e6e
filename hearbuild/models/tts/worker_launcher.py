"""The script that an engine's own Python runs. At first it has only the standard library.

Its arguments are the channel's file descriptor and, as JSON, where hearbuild and the plug-in lie.
"""

import importlib.util
import json
import os
import signal
import socket
import sys
from importlib.machinery import ModuleSpec
from typing import Any


class _SharedPackages:
    """Finds hearbuild and the plug-in in the parent's environment, and nothing else there."""

    def __init__(self, origins: "dict[str, str]") -> None:
        self._origins = origins

    def find_spec(self, name: str, path: Any, target: Any = None) -> "ModuleSpec | None":
        if name not in self._origins:
            return None
        return importlib.util.spec_from_file_location(name, self._origins[name])


def _end_with_parent(channel: socket.socket) -> None:
    """Ends the worker's process group once the parent's end of standard input closes.

    A process does the watching, because a thread cannot run while a hung library holds the GIL.
    """
    if os.fork() == 0:
        channel.close()
        os.read(0, 1)
        os.killpg(0, signal.SIGKILL)
    # A library that asks a question must get no answer, rather than wait for one.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)


def main() -> None:
    """Makes hearbuild importable, and answers requests until the parent closes the channel."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("it is older than Python 3.11")
    channel = socket.socket(fileno=int(sys.argv[1]))
    channel.set_inheritable(False)
    sys.meta_path.insert(0, _SharedPackages(json.loads(sys.argv[2])))
    _end_with_parent(channel)

    from hearbuild.models.tts.worker_server import serve

    serve(channel)


if __name__ == "__main__":
    main()
