"""From a name or a file to a recipe: one of ours, an installed one, or the user's YAML."""

from collections import Counter
from collections.abc import Sequence
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from pydantic import ValidationError

from hearbuild.errors import InputError
from hearbuild.recipes.declared import DeclaredRecipe
from hearbuild.recipes.recipe import Recipe
from hearbuild.settings.loading import read_config
from hearbuild.storage.files import expand_home

ENTRY_POINT_GROUP = "hearbuild.recipes"
FILE_ENDINGS = (".yaml", ".yml")

SHIPPED = {
    recipe.name: recipe
    for recipe in (
        DeclaredRecipe(name="any_participant"),
        DeclaredRecipe(name="same_sex", sex="same"),
        DeclaredRecipe(name="other_sex", sex="other"),
        DeclaredRecipe(name="nearest_voice", voice="nearest"),
        DeclaredRecipe(name="farthest_voice", voice="farthest"),
        DeclaredRecipe(name="newcomer", target="newcomer"),
        DeclaredRecipe(name="only_utterance", target="in_clip", utterance="only"),
        DeclaredRecipe(name="overlapped", utterance="overlapped"),
        DeclaredRecipe(name="real", audio="real"),
    )
}


def find_recipes(names: Sequence[str]) -> list[Recipe]:
    recipes = [_find(name) for name in names]
    for name, count in Counter(recipe.name for recipe in recipes).items():
        if count > 1:
            raise InputError(f"Two of the recipes are named {name}. Drop or rename one.")
    return recipes


def _find(name: str) -> Recipe:
    if name in SHIPPED:
        return SHIPPED[name].as_recipe()
    if name.lower().endswith(FILE_ENDINGS):
        return _not_ours(_from_file(expand_home(name)), name)
    installed = entry_points(group=ENTRY_POINT_GROUP)
    if name in installed.names:
        return _not_ours(_from_entry_point(installed[name]), name)
    known = ", ".join([*SHIPPED, *sorted(installed.names)])
    raise InputError(f"There is no recipe {name}. Name a .yaml file, or one of: {known}.")


def _not_ours(recipe: Recipe, source: str) -> Recipe:
    """`hn_version` would claim a recipe that did not run."""
    if recipe.name in SHIPPED:
        raise InputError(f"{source}: {recipe.name} is a shipped recipe's name. Choose another.")
    return recipe


def _from_file(path: Path) -> Recipe:
    if not (fields := read_config(path)):
        raise InputError(f"{path}: is empty. Give the recipe a field, such as `sex: same`.")
    try:
        declared = DeclaredRecipe.model_validate({"name": path.stem, **fields})
    except ValidationError as error:
        detail = error.errors()[0]
        problem = detail["msg"]
        if detail["type"] == "extra_forbidden":
            problem = f"No such field; there are {', '.join(DeclaredRecipe.model_fields)}"
        raise InputError(f"{path}: {detail['loc'][0]}: {problem}.") from error
    if declared.min_seconds > declared.max_seconds:
        raise InputError(f"{path}: min_seconds must not be above max_seconds.")
    return declared.as_recipe()


def _from_entry_point(entry_point: EntryPoint) -> Recipe:
    try:
        recipe = entry_point.load()
    except Exception as error:  # Someone else's import can fail in any way.
        raise InputError(f"The recipe {entry_point.value} does not load ({error!r}).") from error
    if not isinstance(recipe, Recipe):
        raise InputError(f"{entry_point.value}: must be a hearbuild.recipes.Recipe.")
    return recipe
