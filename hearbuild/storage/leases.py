"""Keeping two builds apart without file locks, which shared file systems keep badly or not at all.

Each holder writes a file of its own, and then looks for rivals. A rival on this machine is alive if
its process is; one elsewhere, if its file keeps changing. No two clocks are compared.

filelock's `SoftReadWriteLock` would wait out a killed build even on this machine, and its
`SoftFileLease` cannot be shared by shards.
"""

import json
import os
import socket
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from hearbuild.errors import InputError
from hearbuild.storage.files import write_json

BEAT_SECONDS = 5.0  # how often a holder touches its file
# Longer than the minute for which NFS clients may keep a file's old attributes.
SILENCE_SECONDS = 90.0


@dataclass(frozen=True)
class _Holder:
    """What a lease's file says about the process that holds it."""

    scope: str
    host: str
    machine: str
    pid: int
    started: float


@contextmanager
def lease(work: Path, scope: str, is_rival: Callable[[str], bool]) -> Iterator[bool]:
    """Holds `scope` in the work folder. `is_rival` says which other scopes conflict.

    Yields whether a rival had died holding its lease. Raises `InputError` if one is alive.
    """
    me = _Holder(
        scope=scope,
        host=socket.gethostname(),
        machine=_machine(),
        pid=os.getpid(),
        started=_started(os.getpid()),
    )
    folder = work / ".locks"
    file, stop = folder / f"{uuid.uuid4().hex}.json", threading.Event()
    write_json(file, asdict(me))
    heartbeat = threading.Thread(target=_beat, args=(file, me, stop), daemon=True)
    heartbeat.start()
    try:
        rivals = {
            other: holder
            for other in folder.glob("[!.]*.json")
            if other != file and (holder := _holder(other)) and is_rival(holder.scope)
        }
        if running := _take_over(rivals):
            raise InputError(
                f"{work}: another build is running here ({running.scope}, process "
                f"{running.pid} on {running.host}). Wait for it, or name another --out."
            )
        yield bool(rivals)
    finally:
        stop.set()
        heartbeat.join()
        file.unlink(missing_ok=True)


def _take_over(rivals: dict[Path, _Holder]) -> _Holder | None:
    """Returns a rival that is alive, or else removes the leases of all."""
    remote = {}
    for file, holder in rivals.items():
        if holder.machine != _machine():
            remote[file] = _last_beat(file)
        elif _is_running(holder):
            return holder
    if remote:
        print(
            f"A build on {rivals[next(iter(remote))].host} was using this folder. Waiting up to "
            f"{SILENCE_SECONDS:g} s to see whether it is still running.",
            file=sys.stderr,
        )
    deadline = time.monotonic() + SILENCE_SECONDS
    while any(remote.values()) and time.monotonic() < deadline:
        time.sleep(BEAT_SECONDS / 5)
        for file, before in remote.items():
            remote[file] = _last_beat(file)
            if remote[file] not in (before, None):
                return rivals[file]
    for file in rivals:
        file.unlink(missing_ok=True)
    return None


def _beat(file: Path, me: _Holder, stop: threading.Event) -> None:
    while not stop.wait(BEAT_SECONDS):
        with suppress(OSError):
            try:
                os.utime(file)  # needs no free space
            except FileNotFoundError:  # this process was suspended, and taken for dead
                write_json(file, asdict(me))


def _last_beat(file: Path) -> int | None:
    try:
        with file.open("rb") as opened:  # opening makes NFS ask the server
            return os.fstat(opened.fileno()).st_mtime_ns
    except OSError:
        return None


def _holder(file: Path) -> _Holder | None:
    try:
        return _Holder(**json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None  # released just now, or lost with its machine's power


def _machine() -> str:
    """The same wherever a process id means the same process: one boot, and one container."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return socket.gethostname()


def _started(pid: int) -> float:
    """Seconds after boot, which setting the clock does not move."""
    import psutil  # An engine's own Python imports this module, and need not have psutil.

    return round(psutil.Process(pid).create_time() - psutil.boot_time(), 2)


def _is_running(holder: _Holder) -> bool:
    import psutil

    try:
        is_same_process = abs(_started(holder.pid) - holder.started) < 2
        return is_same_process and psutil.Process(holder.pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True
