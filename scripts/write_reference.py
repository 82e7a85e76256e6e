"""Write docs/reference.md from the commands' help and the settings' descriptions."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import typer

from hearbuild.cli.app import JOBS, app
from hearbuild.cli.setup import describe_settings
from hearbuild.settings import Settings
from hearbuild.settings.schema import COMMON_SETTINGS

PAGE = Path(__file__).parents[1] / "docs/reference.md"

_SHARED_BY = 3  # An option that so many commands have is described once.

_OPENING = """\
# Commands and settings

`make reference` writes this page from the code. Every command exits with 0 on success, 1 on failure
and 2 on bad input. The [settings](#settings) follow the commands."""

_ABOUT_SETTINGS = """\
## Settings

A flag overrides `--set KEY=VALUE`, which overrides the `--config` file. That file may hold 1 MiB
and 10,000 values. Relative paths start from the current folder.

The settings that people usually change are in bold. An empty default means unset. The defaults are
those of `hear` with the `full` models. To see others:
`hearbuild settings --all --preset cash --models lite`."""


class _Parameter(NamedTuple):
    name: str
    usage: str
    meaning: str
    is_option: bool


def reference() -> str:
    """The whole page."""
    return "\n\n".join([_OPENING, *_about_commands(), *_about_settings()]) + "\n"


def _about_commands() -> Iterator[str]:
    program: Any = typer.main.get_command(app)
    by_job = {
        job: [found for name in names for found in _leaves(name, program.commands[name])]
        for job, names in JOBS.items()
    }
    shared = _shared_options(command for own in by_job.values() for _, command in own)
    yield "## Shared options"
    yield _options_table(shared)
    for job, commands in by_job.items():
        yield f"## {job}"
        for name, command in commands:
            yield from _about_command(name, command, shared)


def _shared_options(commands: Iterable[Any]) -> list[_Parameter]:
    """Where one flag has several meanings, only the commonest is shared."""
    uses = Counter(each for command in commands for each in _parameters(command) if each.is_option)
    shared: dict[str, _Parameter] = {}
    for option, count in uses.most_common():
        if count >= _SHARED_BY:
            shared.setdefault(option.name, option)
    return sorted(shared.values())


def _leaves(name: str, command: Any) -> list[tuple[str, Any]]:
    """The command, or those under it, such as `models fetch`."""
    below = getattr(command, "commands", {})
    return [(f"{name} {word}", each) for word, each in below.items()] or [(name, command)]


def _about_command(name: str, command: Any, shared: Sequence[_Parameter]) -> Iterator[str]:
    parameters = list(_parameters(command))
    arguments = [each.usage for each in parameters if not each.is_option]
    yield f"### `{' '.join([name, *arguments])}`"
    yield " ".join(command.help.split())
    if own := [each for each in parameters if each not in shared and each.meaning]:
        yield _options_table(own)
    if names := [f"`{each.name}`" for each in parameters if each in shared]:
        yield f"Shared: {', '.join(names)}."


def _parameters(command: Any) -> Iterator[_Parameter]:
    for each in command.params:
        if each.hidden:
            continue
        if each.param_type_name != "option":
            yield _Parameter(each.name, each.metavar, each.help or "", is_option=False)
            continue
        flag = "/".join([*each.opts, *each.secondary_opts])
        usage = flag if each.is_flag else f"{flag} {each.metavar or each.name.upper()}"
        sentences = [each.help]
        if each.required:
            sentences.append("Required.")
        elif each.default is not None and not each.is_flag:
            sentences.append(f"Default: `{each.default}`.")
        if each.envvar:
            sentences.append(f"Or set `{each.envvar}`.")
        yield _Parameter(flag, usage, " ".join(sentences), is_option=True)


def _options_table(parameters: Iterable[_Parameter]) -> str:
    return _table(("Option", "Meaning"), [(f"`{each.usage}`", each.meaning) for each in parameters])


def _about_settings() -> Iterator[str]:
    yield _ABOUT_SETTINGS
    described = describe_settings(Settings())
    for group, members in groupby(described, lambda each: each.name.rpartition(".")[0]):
        if group:
            yield f"### `{group}`"
            yield str(Settings.model_fields[group].default.__doc__)
        rows = [
            (
                f"**`{name}`**" if name in COMMON_SETTINGS else f"`{name}`",
                "" if value == "null" else f"`{value}`",
                meaning,
            )
            for name, value, meaning in members
        ]
        yield _table(("Setting", "Default", "Meaning"), rows)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    escaped = ([cell.replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"|{'|'.join(cells)}|" for cells in escaped)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
