"""The ways in which settings name a recipe. Nothing here runs one, or reads its file."""

import os
import re
from typing import Annotated, Any, Self

import numpy as np
from pydantic import ValidatorFunctionWrapHandler, WrapValidator

from hearbuild.plugins import is_file
from hearbuild.storage.files import expand_home


class RecipeObject(str):
    """A user's object among settings that are otherwise text. Saved or pickled, it is its label.

    The object may hold what cannot be copied or should not be stored, and only planning calls it.
    """

    held: object

    def __new__(cls, held: object) -> Self:
        label = super().__new__(cls, f"<object {getattr(held, 'name', 'unnamed')}>")
        label.held = held
        return label

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def saved_object_name(source: str) -> str | None:
    """The recipe's name, if `source` is the label of a `RecipeObject`."""
    found = re.fullmatch("<object (.*)>", source)
    return found and found[1]


def is_yaml(source: str) -> bool:
    return source.lower().endswith((".yaml", ".yml"))


def code_and_name(source: str) -> tuple[str, str]:
    """The parts of `FILE.py:NAME` or `MODULE:NAME`. One that is missing is empty."""
    code, _, name = (source, "", "") if is_file(source) else source.rpartition(":")
    return code.strip(), name.strip()


def labelled(value: object) -> object:
    """A recipe as its label, and anything else as it is. A class or function is refused later."""
    chooses = hasattr(value, "choose") and not isinstance(value, np.ndarray | np.generic)
    return RecipeObject(value) if chooses or callable(value) else value


def _recipe_from_any_folder(given: object, as_text: ValidatorFunctionWrapHandler) -> str:
    if isinstance(given := labelled(given), RecipeObject):
        return given
    if not isinstance(given, str | os.PathLike):
        raise ValueError(
            "give a recipe's name, a .yaml file, FILE.py:NAME with no space, or a Recipe"
        )
    source: str = as_text(os.fspath(given))
    if is_yaml(source) or is_file(code_and_name(source)[0]):
        return str(expand_home(source).absolute())
    return source


RecipeSource = Annotated[str, WrapValidator(_recipe_from_any_folder)]
