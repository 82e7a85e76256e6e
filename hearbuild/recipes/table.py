"""The recipes that a build uses, and what they need to know of each voice.

`find_recipes` turns a setting into recipes: shipped, installed, or the user's YAML or Python.
`profile_voices` measures the sexes and embeddings that those recipes ask for.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeFloat, PositiveFloat, ValidationError

from hearbuild.audio.clean_speech import CleanSpeech
from hearbuild.audio.io import Samples, read_span
from hearbuild.audio.measures import median_pitch
from hearbuild.errors import InputError
from hearbuild.plugins import load_code, running
from hearbuild.recipes import Audio, Candidate, Need, Recipe, Sex
from hearbuild.settings.base import Section
from hearbuild.settings.groups import RecipeObject, code_and_name, is_yaml, saved_object_name
from hearbuild.settings.loading import read_config
from hearbuild.storage.files import expand_home
from hearbuild.timeline import Recording, source_labels

ENTRY_POINT_GROUP = "hearbuild.recipes"

VoiceKey = tuple[str, str]  # a recording's key, and a speaker in it
_Embed = Callable[[Samples, Sequence[str]], NDArray[np.float32]]

# Where a corpus gives no sex, a median pitch below this counts as male, and above as female.
LOW_VOICE_HERTZ = 160.0
# Too near the line between low and high voices to call.
_DOUBTFUL_HERTZ = 8.0


class DeclaredRecipe(Section):
    """A recipe written as a few lines of YAML."""

    name: str
    target: Literal["participant", "in_clip", "newcomer"] = "participant"
    sex: Literal["any", "same", "other"] = "any"
    voice: Literal["any", "nearest", "farthest"] = "any"
    utterance: Literal["any", "only", "overlapped"] = "any"
    min_seconds: NonNegativeFloat = 0
    max_seconds: PositiveFloat = 12
    audio: Audio = "engine"

    def as_recipe(self) -> Recipe:
        """The recipe that these fields describe."""
        needs: list[Need] = []
        if self.sex != "any":
            needs.append("sex")
        if self.voice != "any":
            needs.append("similarity")
        is_overlapped = self.utterance == "overlapped"
        return Recipe(
            name=self.name,
            choose=self._choose,
            needs=needs,
            slots="overlapped" if is_overlapped else "clear",
            audio=self.audio,
        )

    def _choose(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        allowed = [candidate for candidate in candidates if self._allows(candidate)]
        if self.voice == "any":
            return allowed
        measured = [candidate for candidate in allowed if candidate.similarity is not None]
        measured.sort(key=lambda c: c.similarity or 0, reverse=self.voice == "farthest")
        # The last candidate for each utterance is the one that stays.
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


@dataclass(frozen=True)
class Profiles:
    """What is known of each voice, by recording and speaker."""

    sexes: Mapping[VoiceKey, Sex] = field(default_factory=dict)
    embeddings: Mapping[VoiceKey, NDArray[np.float32]] = field(default_factory=dict)

    def similarity(self, one: VoiceKey, other: VoiceKey) -> float | None:
        """The cosine similarity of two voices, or None if either was not measured."""
        if one not in self.embeddings or other not in self.embeddings:
            return None
        # Rounded, so that the last bits of a machine's arithmetic do not change the plan.
        return round(float(self.embeddings[one] @ self.embeddings[other]), 4)


def find_recipes(names: Sequence[str]) -> list[Recipe]:
    """The recipes that `swaps.recipes` lists: by name, as a YAML file, or as `FILE.py:NAME`."""
    recipes = [_find(name) for name in names]
    for name, count in Counter(recipe.name for recipe in recipes).items():
        if count > 1:
            raise InputError(f"Two of the recipes are named {name}. Drop or rename one.")
    return recipes


def is_declared(recipe: Recipe) -> bool:
    """Whether the recipe is shipped or YAML, and so runs no code of a plug-in."""
    return isinstance(getattr(recipe.choose, "__self__", None), DeclaredRecipe)


def _find(source: str) -> Recipe:
    if source in SHIPPED:
        return SHIPPED[source].as_recipe()
    if isinstance(source, RecipeObject):
        recipe = _from_object(source.held, "swaps.recipes")
    elif name := saved_object_name(source):
        raise InputError(
            f"The recipe {name} was given as a Python object, which is not saved. Give it again in "
            "Python (in Settings, or as `recipes` of pack or regenerate_negatives), or put it in "
            "a file and add --set swaps.recipes=FILE.py:NAME."
        )
    elif is_yaml(source):
        recipe = _from_yaml(expand_home(source))
    else:
        recipe = _from_code(source) if code_and_name(source)[0] else _installed(source)
    if recipe.name in SHIPPED:  # `hn_version` would claim a recipe that did not run
        raise InputError(f"{source}: {recipe.name} is a shipped recipe's name. Choose another.")
    return recipe


def _from_yaml(path: Path) -> Recipe:
    if not (values := read_config(path)):
        raise InputError(f"{path}: is empty. Give the recipe a field, such as `sex: same`.")
    try:
        declared = DeclaredRecipe.model_validate({"name": path.stem, **values})
    except ValidationError as error:
        detail = error.errors()[0]
        problem = detail["msg"]
        if detail["type"] == "extra_forbidden":
            problem = f"No such field; there are {', '.join(DeclaredRecipe.model_fields)}"
        raise InputError(f"{path}: {detail['loc'][0]}: {problem}.") from error
    if declared.min_seconds > declared.max_seconds:
        raise InputError(f"{path}: min_seconds must not be above max_seconds.")
    return declared.as_recipe()


def _from_code(source: str) -> Recipe:
    """Load `FILE.py:NAME`, where NAME is a variable at the file's top level."""
    code, name = code_and_name(source)
    variables = vars(load_code(code, "recipe"))
    if name in variables:
        return _from_object(variables[name], source)
    if offered := [f"{code}:{key}" for key, each in variables.items() if _is_recipe(each)]:
        raise InputError(f"{source}: names no variable of that file. Use {' or '.join(offered)}.")
    raise InputError(
        f"{code}: holds no recipe. Assign one to a name at its top level, as in "
        f"{name or 'mine'} = MyRecipe()."
    )


def _installed(name: str) -> Recipe:
    installed = entry_points(group=ENTRY_POINT_GROUP)
    if name not in installed.names:
        known = ", ".join([*SHIPPED, *sorted(installed.names)])
        raise InputError(
            f"There is no recipe {name}. Name a .yaml file, FILE.py:NAME, or one of: {known}."
        )
    entry_point = installed[name]
    with running(f"Loading the recipe {entry_point.value}"):
        return _from_object(entry_point.load(), entry_point.value)


def _is_recipe(value: object) -> bool:
    # Its class is asked first, since asking the object could wake a lazy import.
    return isinstance(value, Recipe) or (hasattr(type(value), "choose") and hasattr(value, "name"))


def _from_object(given: Any, where: str) -> Recipe:
    """Check an object and wrap it as a `Recipe`. Its `choose` keeps the object's state."""
    if isinstance(given, type):
        name = given.__name__
        raise InputError(f"{where}: {name} is a class. Give an instance of it, as in {name}().")
    with running(f"The recipe in {where}"):
        if not (hasattr(given, "name") and hasattr(given, "choose")):
            raise InputError(
                f"{where}: this {type(given).__name__} is no recipe. Give an object that has a "
                '`name` and a `choose` method, or Recipe("NAME", function).'
            )
        names = [field.name for field in fields(Recipe) if hasattr(given, field.name)]
        return Recipe(**{name: getattr(given, name) for name in names})


def profile_voices(
    recordings: Iterable[Recording], recipes: Sequence[Recipe], embed: _Embed
) -> Profiles:
    """Find each voice's sex and embedding, as far as the recipes need them.

    Audio is read only for what the corpus does not say. `embed` is given a voice's samples, and the
    labels of the recording and speaker that they came from.
    """
    wanted_by = {need: recipe.name for recipe in recipes for need in recipe.needs}
    sexes: dict[VoiceKey, Sex] = {}
    embeddings: dict[VoiceKey, NDArray[np.float32]] = {}
    for recording in recordings if wanted_by else ():
        clean = CleanSpeech(recording)
        for speaker in sorted({utterance.speaker for utterance in recording.utterances}):
            key = (recording.key, speaker)
            if speaker in recording.sexes:
                sexes[key] = recording.sexes[speaker]
            lacking = [need for need in wanted_by if need != "sex" or key not in sexes]
            if not lacking or not (references := clean.references(speaker, None, None)):
                continue
            if not recording.audio:
                raise InputError(
                    f"The recipe {wanted_by[lacking[0]]} must listen to the voices, and "
                    f"{recording.key} has no audio. Add its audio, or choose another recipe."
                )
            spans = references[0].spans
            samples = np.concatenate([read_span(recording.audio, span) for span in spans])
            if "sex" in lacking and (sex := _sex_by_pitch(samples)):
                sexes[key] = sex
            if "similarity" in lacking:
                sources = source_labels(recording.key, recording.voice_id(speaker))
                embeddings[key] = embed(samples, sources)
    return Profiles(sexes, embeddings)


def _sex_by_pitch(samples: Samples) -> Sex | None:
    pitch = median_pitch(samples)
    if pitch is None or abs(pitch - LOW_VOICE_HERTZ) < _DOUBTFUL_HERTZ:
        return None
    return "m" if pitch < LOW_VOICE_HERTZ else "f"
