"""Settings from a file, `--set` assignments and flags, each overriding the one before."""

import difflib
import json
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from os import PathLike
from pathlib import Path
from typing import Any, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from hearbuild.errors import InputError, abridged
from hearbuild.settings.base import KEY_VARIABLE, hide_addresses
from hearbuild.settings.groups import as_list
from hearbuild.settings.schema import Settings, is_saved
from hearbuild.storage.files import MEBIBYTE, expand_home, read_text
from hearbuild.storage.workfolder import WorkFolder

MAX_SETTINGS_BYTES = MEBIBYTE
_MAX_VALUES = 10_000
_MOST_ECHOED = 100  # characters of a key or a value


def load_settings(
    config: str | PathLike[str] | None = None,
    assignments: Sequence[str] = (),
    flags: Mapping[str, object] | None = None,
    base: Mapping[str, object] | None = None,
) -> Settings:
    """Reads and checks the settings. A mistake raises an `InputError` that names it.

    Args:
        config: A YAML, TOML or JSON file.
        assignments: `KEY=VALUE` strings, which override the file.
        flags: Values by dotted name, which override the assignments. None means not given.
        base: Values that everything else overrides, such as an earlier build's.
    """
    tree: dict[str, Any] = deepcopy(_choices_in(dict(base or {})))
    for key, value in _choices_in(read_config(expand_home(config))).items() if config else ():
        _assign(tree, key, value)
    if config and WorkFolder(folder := expand_home(config).resolve().parent).marker.is_file():
        _follow(tree, folder)
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        where = f"--set {_echoed(assignment)}"
        if not equals or not key.strip():
            raise InputError(f"{where}: write it as KEY=VALUE, e.g. swaps.max_takes=8.")
        _assign(tree, key.strip(), _parse_value(key.strip(), text, where))
    for key, value in (flags or {}).items():
        if value is not None:
            _assign(tree, key, value)
    try:
        return Settings.model_validate(tree)
    except ValidationError as error:
        raise InputError(hide_addresses(" ".join(map(_explain, error.errors()[:3])))) from error


def read_config(path: Path) -> dict[str, Any]:
    """The values in a YAML, TOML or JSON file, not yet checked as settings."""
    text = read_text(path, MAX_SETTINGS_BYTES)
    try:
        match path.suffix.lower():
            case ".toml":
                tree = tomllib.loads(text)
            case ".json":
                tree = json.loads(text, object_pairs_hook=_without_repeats)
            case _:
                tree = _parse_yaml(text, str(path))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path}: is not valid {path.suffix[1:].upper()} ({_echoed(error)})."
        ) from error
    if tree is None:
        return {}
    if not isinstance(tree, dict):
        raise InputError(f"{path}: must hold settings by name, e.g. `seed: 1`.")
    _refuse_oversized(tree, path)
    return tree


def setting_fields(model: type[BaseModel] = Settings, prefix: str = "") -> dict[str, FieldInfo]:
    """Every setting, by its dotted name."""
    fields: dict[str, FieldInfo] = {}
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            fields |= setting_fields(type(field.default), f"{prefix}{name}.")
        else:
            fields[prefix + name] = field
    return fields


def _choices_in(values: dict[str, Any]) -> dict[str, Any]:
    """Without the defaults of saved settings, which another preset or model set must replace."""
    # An override may mend what is wrong with them, and otherwise the error comes later.
    with suppress(ValidationError, InputError):
        if is_saved(values):
            return Settings.model_validate(values).model_dump(exclude_unset=True)
    return values


def _follow(tree: dict[str, Any], folder: Path) -> None:
    """Settings that lie in a work folder are its own, also if they are older or it was moved."""
    rights = tree.get("rights") or {}
    if isinstance(rights, dict):
        others = (each for each in as_list(rights.get("follows")) if Path(each).exists())
        tree["rights"] = rights | {"follows": list(dict.fromkeys([str(folder), *others]))}


def _assign(tree: dict[str, Any], key: str, value: object) -> None:
    if key == "models" and isinstance(value, str):
        key = "models.set"
    *parents, name = key.split(".")
    for parent in parents:
        if not isinstance(tree.get(parent), dict):
            tree[parent] = {}
        tree = tree[parent]
    if isinstance(value, dict) and isinstance(tree.get(name), dict):
        tree[name] = tree[name] | value
    elif value is not None or not any(known.startswith(f"{key}.") for known in setting_fields()):
        # A section whose lines are all commented out is None, and changes nothing.
        tree[name] = value


def _parse_value(key: str, text: str, where: str) -> Any:
    text = text.strip()
    if text.lower() in ("", "null"):
        return None
    # Only lists and mappings are parsed, so that a path holding "#" or ": " stays whole.
    if not text.startswith(("[", "{")) or _takes_one_value(key):
        return text
    value = _parse_yaml(text, where)
    _refuse_oversized(value, where)
    return value


def _takes_one_value(key: str) -> bool:
    """If so, brackets are part of the value, as in a title or a Markdown link."""
    if field := setting_fields().get(key):
        return not _holds_several(field.annotation)
    return key.startswith("corpora.")


def _holds_several(annotation: object) -> bool:
    kind = get_origin(annotation) or annotation
    is_container = isinstance(kind, type) and issubclass(kind, dict | list | tuple | BaseModel)
    return is_container or any(map(_holds_several, get_args(annotation)))


def _parse_yaml(text: str, where: str) -> Any:
    try:
        return yaml.load(text, Loader=_TextLoader)
    except _OversizedError:
        raise _oversized(where) from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        # The cause quotes the line, which may hold an address.
        raise InputError(
            f"{where}{line}: is not valid YAML ({_echoed(error.problem)}). Text that starts with "
            "[ or {, or holds a colon, goes in quotes."
        ) from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{where}: is not valid YAML ({type(error).__name__}).") from error


class _TextLoader(yaml.BaseLoader):
    """Leaves every scalar as text for pydantic to type: YAML alone reads `010` as 8."""

    _nodes = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        # Counted while parsing, which takes about a second for every 30,000. A key is one too.
        self._nodes += 1
        if self._nodes > 2 * _MAX_VALUES:
            raise _OversizedError
        return super().compose_node(parent, index)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"{key.value} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_scalar(self, node: yaml.ScalarNode) -> Any:
        text = super().construct_scalar(node)
        return None if not node.style and text.lower() in ("", "~", "null") else text


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise ValueError(f"{repeated[0]} is given twice")
    return dict(pairs)


class _OversizedError(Exception):
    """Stops the YAML parser."""


def _refuse_oversized(tree: object, where: object) -> None:
    """YAML aliases let a small file stand for a huge tree."""
    pending = [tree]
    for _ in range(_MAX_VALUES):
        if not pending:
            return
        value = pending.pop()
        if isinstance(value, dict | list):
            pending.extend(value.values() if isinstance(value, dict) else value)
    raise _oversized(where)


def _oversized(where: object) -> InputError:
    return InputError(f"{where}: holds more than {_MAX_VALUES:,} values.")


def _explain(error: ErrorDetails) -> str:
    key = _echoed(".".join(str(part) for part in error["loc"] if "[" not in str(part)))
    if error["type"] == "extra_forbidden":
        value = error["input"]
        while isinstance(value, dict) and value:
            name, value = next(iter(value.items()))
            key = _echoed(f"{key}.{name}")
        if key.startswith("models.") and key.endswith("key"):
            return f"Unknown setting {key}. Settings are saved, so a key goes in {KEY_VARIABLE}."
        names = list(setting_fields())
        close = [name for name in names if name.endswith(f".{key}")]
        close = close or difflib.get_close_matches(key, names, n=1)
        hint = (
            f"Did you mean {close[0]}?" if close else "`hearbuild settings --all` lists them all."
        )
        return f"Unknown setting {key}. {hint}"
    problem = abridged(error["msg"].removeprefix("Value error, "), 4 * _MOST_ECHOED)
    if isinstance(error["input"], dict):
        return f"Setting {key}: {problem}."
    setting = _echoed(f"{key}={error['input']}")
    return f"Setting {setting}: {problem[0].lower()}{problem[1:]}."


def _echoed(value: object) -> str:
    return abridged(hide_addresses(str(value)), _MOST_ECHOED)
