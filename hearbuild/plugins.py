"""A user's own tasks, gates, corpus readers and languages, from a `.py` file or a module.

Only a setting or a flag loads a user's code. A name in a release never does.
"""

import hashlib
import importlib
import re
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import ClassVar, Generic, TypeVar

from hearbuild.errors import HearbuildError, InputError
from hearbuild.storage.files import MEBIBYTE, expand_home, read_bytes

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,39}")
_MAX_FILE_BYTES = 16 * MEBIBYTE
# Files whose frames say nothing of where a user's code failed.
_NOT_THEIRS = (f"{Path(__file__).parent}/", f"{Path(traceback.__file__).parent}/", "<")


class Extension:
    """A task, gate, corpus or language. A plug-in offers each that it holds at its top level."""

    kind: ClassVar[str]
    name: str


_Extension = TypeVar("_Extension", bound=Extension)


@dataclass(frozen=True)
class Plugin:
    """A user's file or module once it is loaded, and the extensions that it offers."""

    name: str  # of the file or module, and so fit to publish
    sha256: str
    extensions: tuple[Extension, ...]

    def names(self, kind: str) -> list[str]:
        """The names of its extensions of one kind: `task`, `gate`, `corpus` or `language`."""
        return [each.name for each in self.extensions if each.kind == kind]


class Table(Generic[_Extension]):
    """Finds the extensions of one kind by name: hearbuild's own, then those of plug-ins."""

    def __init__(self, kind: type[_Extension], shipped: Iterable[_Extension]) -> None:
        self._kind = kind
        self.shipped = {each.name: each for each in shipped}

    def with_plugins(self, sources: Sequence[str]) -> dict[str, _Extension]:
        """All of them by name. `sources` are files and modules, as in the `plugins` setting."""
        found = dict(self.shipped)
        for plugin in map(load_plugin, sources):
            for each in plugin.extensions:
                if not isinstance(each, self._kind) or found.get(each.name) is each:
                    continue
                if each.name.lower() in map(str.lower, found):
                    raise InputError(
                        f"The plug-in {plugin.name}: another {each.kind} is named {each.name}. "
                        "Rename it."
                    )
                found[each.name] = each
        return found

    def find(self, name: str, sources: Sequence[str]) -> _Extension:
        """The extension of this name. A shipped one is found without running any plug-in."""
        known = self.shipped if name in self.shipped else self.with_plugins(sources)
        if name not in known:
            kind, names = self._kind.kind, ", ".join(known)
            raise InputError(f"No {kind} is named {name}. Use {names}, or add its --plugin.")
        return known[name]


def load_plugin(source: str) -> Plugin:
    """Loads a `.py` file or a module, and finds and checks the extensions at its top level."""
    module = load_code(source, "plug-in")
    name = Path(source).name if is_file(source) else source
    offered = {id(each): each for each in vars(module).values() if isinstance(each, Extension)}
    if not offered:
        raise InputError(
            f"The plug-in {source} holds no task, gate or corpus, and no language. Assign an "
            "instance to a name at its top level, as in TASK = MyTask()."
        )
    for each in offered.values():
        if not _NAME.fullmatch(str(getattr(each, "name", ""))):
            raise InputError(
                f"The plug-in {source}: the name of its {each.kind} goes into ids and file "
                "names. Give it a `name` of up to 40 letters, digits or _, starting with a letter."
            )
    code = read_bytes(Path(module.__file__), _MAX_FILE_BYTES) if module.__file__ else b""
    return Plugin(name, hashlib.sha256(code).hexdigest(), tuple(offered.values()))


def load_code(source: str, what: str) -> ModuleType:
    """Runs a `.py` file or module once a process, and a file again if it changes.

    `what` says what it holds, for messages.
    """
    if not is_file(source) and not all(map(str.isidentifier, source.split("."))):
        raise InputError(f"The {what} {source}: name a .py file, or a module such as my.tasks.")
    with running(f"Loading the {what} {source}"):
        return _run_file(source) if is_file(source) else importlib.import_module(source)


def is_file(source: str) -> bool:
    """Whether a plug-in is named by its path, and not as a module."""
    return source.lower().endswith(".py")


@contextmanager
def running(code: Extension | str) -> Iterator[None]:
    """Turns any exception of the user's code inside the block into a `failure`."""
    try:
        yield
    except HearbuildError:
        raise
    except (Exception, SystemExit) as error:  # Someone else's code can fail in any way.
        raise failure(code, error) from error


def failure(code: Extension | str, error: BaseException) -> InputError:
    """The error to show when a user's code has raised: whose code it is, and at which line."""
    who = code if isinstance(code, str) else f"The {code.kind} {code.name}"
    frames = traceback.extract_tb(error.__traceback__)
    theirs = (each for each in frames if not each.filename.startswith(_NOT_THEIRS))
    place = next((f" at {Path(each.filename).name}, line {each.lineno}" for each in theirs), "")
    said = " ".join(str(error).split())
    return InputError(f"{who} failed ({type(error).__name__}: {said}){place}.")


def _run_file(source: str) -> ModuleType:
    code = read_bytes(path := expand_home(source), _MAX_FILE_BYTES)
    # A name of its own, so that a file called `random.py` hides no module.
    name = f"_hearbuild_plugin_{hashlib.sha256(code).hexdigest()[:12]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            exec(compile(code, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    sys.modules[name].__file__ = str(path)  # the same code may have run from a file that is gone
    return sys.modules[name]
