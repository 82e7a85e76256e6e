"""A recipe written as a few lines of YAML."""

from collections.abc import Sequence
from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat

from hearbuild.recipes.recipe import Candidate, Need, Recipe
from hearbuild.settings.base import Section


class DeclaredRecipe(Section):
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
