"""From a name or a file to a recipe: one of ours, an installed one, or the user's YAML."""

from collections import Counter
from collections.abc import Sequence
from importlib.metadata import entry_points
from pathlib import Path
from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, ValidationError

from hearbuild.errors import InputError
from hearbuild.recipes import Candidate, Need, Recipe
from hearbuild.settings.base import Section
from hearbuild.settings.loading import read_config
from hearbuild.storage.files import expand_home

ENTRY_POINT_GROUP = "hearbuild.recipes"
FILE_ENDINGS = (".yaml", ".yml")


class DeclaredRecipe(Section):
    """A recipe written as a few lines of YAML."""

    name: str
    target: Literal["participant", "in_clip", "newcomer"] = "participant"
    sex: Literal["any", "same", "other"] = "any"
    voice: Literal["any", "nearest", "farthest"] = "any"
    utterance: Literal["any", "only", "overlapped"] = "any"
    min_seconds: NonNegativeFloat = 0
    max_seconds: PositiveFloat = 12
    audio: Literal["engine", "real"] = "engine"

    def as_recipe(self) -> Recipe:
        needs: list[Need] = [] if self.sex == "any" else ["sex"]
        needs += [] if self.voice == "any" else ["similarity"]
        is_overlapped = self.utterance == "overlapped"
        return Recipe(
            self.name, self._choose, needs, "overlapped" if is_overlapped else "clear", self.audio
        )

    def _choose(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        allowed = [candidate for candidate in candidates if self._allows(candidate)]
        if self.voice == "any":
            return allowed
        measured = [candidate for candidate in allowed if candidate.similarity is not None]
        measured.sort(key=lambda c: c.similarity or 0, reverse=self.voice == "farthest")
        return list({candidate.utterance: candidate for candidate in measured}.values())

    def _allows(self, candidate: Candidate) -> bool:
        is_right_target = {
            "participant": candidate.target_in_recording,
            "in_clip": candidate.target_in_clip,
            "newcomer": not candidate.target_in_clip,
        }[self.target]
        sexes = {candidate.speaker_sex, candidate.target_sex}
        is_right_sex = None not in sexes and (len(sexes) == 1) == (self.sex == "same")
        return (
            is_right_target
            and (self.sex == "any" or is_right_sex)
            and (self.utterance != "only" or candidate.is_only_utterance)
            and self.min_seconds <= candidate.seconds <= self.max_seconds
        )


def is_declared(recipe: Recipe) -> bool:
    """Whether it is shipped or YAML, and so runs no code of a plug-in."""
    return isinstance(getattr(recipe.choose, "__self__", None), DeclaredRecipe)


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
    """`names` are as in the `swaps.recipes` setting."""
    recipes = [_find(name) for name in names]
    for name, count in Counter(recipe.name for recipe in recipes).items():
        if count > 1:
            raise InputError(f"Two of the recipes are named {name}. Drop or rename one.")
    return recipes


def _find(name: str) -> Recipe:
    if name in SHIPPED:
        return SHIPPED[name].as_recipe()
    is_file = name.lower().endswith(FILE_ENDINGS)
    recipe = _from_file(expand_home(name)) if is_file else _installed(name)
    if recipe.name in SHIPPED:  # `hn_version` would claim a recipe that did not run
        raise InputError(f"{name}: {recipe.name} is a shipped recipe's name. Choose another.")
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


def _installed(name: str) -> Recipe:
    installed = entry_points(group=ENTRY_POINT_GROUP)
    if name not in installed.names:
        known = ", ".join([*SHIPPED, *sorted(installed.names)])
        raise InputError(f"There is no recipe {name}. Name a .yaml file, or one of: {known}.")
    entry_point = installed[name]
    try:
        recipe = entry_point.load()
    except Exception as error:  # Someone else's import can fail in any way.
        raise InputError(f"The recipe {entry_point.value} does not load ({error!r}).") from error
    if not isinstance(recipe, Recipe):
        raise InputError(f"{entry_point.value}: must be a hearbuild.recipes.Recipe.")
    return recipe
