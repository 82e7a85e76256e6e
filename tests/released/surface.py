"""The commands, settings and imports of whichever hearbuild is imported, as plain data."""

import inspect
import pkgutil
from functools import reduce

import typer

from hearbuild import load_settings
from hearbuild.cli.app import app
from tests.released.user import PRESETS

# All that the docs of either released commit named, by module.
DOCUMENTED = {
    "hearbuild": "Settings load_settings plan build pack regenerate audit verify publish listen"
    " compare evaluate score export read_pairs word_error_rate"
    " HearbuildError InputError BuildError",
    "hearbuild.rewards": "reward",
    "hearbuild.recipes": "Recipe Candidate",
    "hearbuild.questions": "answer Proposal Task only",
    "hearbuild.gates": "RATE FittedTake Gate",
    "hearbuild.corpora": "Credit Segment Span TimedWord define_corpus",
    "hearbuild.models.engines": "RATE EnginePlugin Line Samples Voice resample fetch_weights"
    " ModelSettings Engine",
    "hearbuild.pipeline.flows": "build_hear build_cash build_transfer regenerate_negatives",
}


def commands(command=None, name="hearbuild"):
    """By command, each flag by its name and each argument by its place."""
    command = command or typer.main.get_command(app)
    options = [each for each in command.params if each.param_type_name == "option"]
    arguments = [each for each in command.params if each not in options]
    own = {flag: _input(each) for each in options for flag in (*each.opts, *each.secondary_opts)}
    found = {name: own | {f"argument {n}": _input(each) for n, each in enumerate(arguments, 1)}}
    for word, subcommand in getattr(command, "commands", {}).items():
        found |= commands(subcommand, f"{name} {word}")
    return found


def _input(parameter):
    is_switch = getattr(parameter, "is_flag", False)
    repeats = parameter.multiple or parameter.nargs != 1
    return {
        "kind": "switch" if is_switch else "repeatable" if repeats else "value",
        "type": str(parameter.type_descriptor.annotation),
        "range": [parameter.min, parameter.max],
        "default": repr(parameter.default),
        "variable": parameter.envvar,
        "required": parameter.required,
    }


def defaults():
    """Every setting's value, for each preset with each model set."""
    return {
        f"{preset} {models}": load_settings(
            assignments=[f"preset={preset}", f"models={models}"]
        ).model_dump(mode="json")
        for preset in PRESETS
        for models in ("full", "lite")
    }


def value_of(settings, name):
    return reduce(getattr, name.split("."), settings)


def parameters(function):
    return {
        name: {
            "place": None if each.kind is each.KEYWORD_ONLY else place,
            "default": repr(each.default),
            "required": each.default is each.empty,
        }
        for place, (name, each) in enumerate(inspect.signature(function).parameters.items())
    }


def imports():
    """Each documented name, with the parameters of a function or the fields of a class."""
    return {
        f"{module}.{name}": _described(name, pkgutil.resolve_name(f"{module}:{name}"))
        for module, names in DOCUMENTED.items()
        for name in names.split()
    }


def _described(name, value):
    if isinstance(value, int):
        return {"value": value}
    if name.endswith("Error"):
        return {base.__name__: True for base in value.__mro__}
    if name.endswith("Settings"):
        return dict.fromkeys(value.model_fields, True)
    if name in ("Samples", "Voice", "Engine", "FittedTake", "Gate", "Task"):  # no user calls them
        return {}
    if name == "load_settings":  # the docs show no more
        return {key: parameters(value)[key] for key in ("config", "assignments")}
    return parameters(getattr(value, "fn", value))


def flows():
    """The documented ones, by the name that Prefect shows, with their parameters."""
    module = "hearbuild.pipeline.flows"
    found = (pkgutil.resolve_name(f"{module}:{name}") for name in DOCUMENTED[module].split())
    return {flow.name: parameters(flow.fn) for flow in found}
