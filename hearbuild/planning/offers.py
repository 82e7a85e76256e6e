"""The swaps that are possible in a clip, and that a recipe allows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

from hearbuild.audio.clean_speech import CleanSpeech
from hearbuild.errors import InputError
from hearbuild.planning.recorded import RecordedPhrases
from hearbuild.planning.rows import Swap
from hearbuild.planning.samples import VoiceBank
from hearbuild.planning.slots import swappable
from hearbuild.questions.scene import Scene
from hearbuild.recipes.profiles import Profiles
from hearbuild.recipes.recipe import Candidate, Recipe
from hearbuild.settings import Settings
from hearbuild.storage.hashing import digest
from hearbuild.timeline import Clip, Excerpt, Recording


class _Target(NamedTuple):
    label: str
    speaker: str
    recording: str  # where the reference is
    in_recording: bool


class Offers:
    """For the clips of one recording."""

    def __init__(
        self, recording: Recording, bank: VoiceBank, profiles: Profiles, settings: Settings
    ) -> None:
        self._speech = CleanSpeech(recording)
        self._phrases = RecordedPhrases(recording, self._speech)
        self._bank = bank
        self._profiles = profiles
        self._settings = settings

    def swaps(self, scene: Scene, recipes: Sequence[Recipe]) -> list[Swap]:
        """A swap that several recipes allow goes to the first of them."""
        found: dict[str, Swap] = {}
        for recipe in recipes:
            possible = list(self._possible(scene, recipe))
            allowed = _allowed(recipe, [candidate for candidate, _ in possible])
            for _, swap in compress(possible, allowed):
                found.setdefault(swap.id, swap)
        return list(found.values())

    def _possible(self, scene: Scene, recipe: Recipe) -> Iterator[tuple[Candidate, Swap]]:
        clip, recording = scene.clip, scene.clip.recording
        turns = Counter(turn.speaker for turn in scene.timeline)
        participants, borrowed = self._participants(clip), self._borrowed(clip)
        for index in swappable(scene, self._speech, recipe):
            slot, speaker = clip.utterances[index], scene.timeline[index].speaker
            needs_own_voice = self._settings.swaps.matched_control
            if needs_own_voice and not self._speech.has_reference(slot.speaker, slot.span):
                continue
            # Nobody can talk over themselves.
            busy = self._speech.who_talks(slot.span, 0.1) if recipe.slots == "overlapped" else ()
            free = [t for t in participants if t.speaker != slot.speaker and t.speaker not in busy]
            seconds = round(slot.end - slot.start, 3)
            for target in (*free, *borrowed):
                stem: list[object] = [clip.id, index, target.recording, target.speaker]
                recorded: Excerpt | None = None
                if recipe.audio == "real":
                    if target.recording == recording:
                        recorded = self._phrases.find(target.speaker, slot, clip.span)
                    if recorded is None:
                        continue
                    stem.append(recorded.spans)
                voices = (recording, slot.speaker), (target.recording, target.speaker)
                yield (
                    Candidate(
                        utterance=index,
                        text=slot.text,
                        seconds=seconds,
                        is_only_utterance=turns[speaker] == 1,
                        speaker=speaker,
                        target=target.label,
                        target_in_clip=target.label in turns,
                        target_in_recording=target.in_recording,
                        speaker_sex=self._profiles.sexes.get(voices[0]),
                        target_sex=self._profiles.sexes.get(voices[1]),
                        similarity=self._profiles.similarity(*voices),
                    ),
                    Swap(
                        *(digest(*stem, length=12), recipe.name, index, speaker, target.label),
                        *(target.recording, target.speaker, recorded),
                    ),
                )

    def _participants(self, clip: Clip) -> list[_Target]:
        return [
            _Target(label, speaker, source, in_recording=True)
            for speaker, label in self._bank.labels(clip).items()
            if (source := self._bank.reference_for(clip, speaker))
        ]

    def _borrowed(self, clip: Clip) -> list[_Target]:
        """The voices from other recordings that this clip's questions can offer."""
        return [
            _Target(label, sample.speaker, source, in_recording=False)
            for label, sample in self._bank.voices(clip, self._settings.seed).items()
            if sample.recording != clip.recording
            and (source := self._bank.reference_for(clip, sample.speaker))
        ]


def _allowed(recipe: Recipe, candidates: list[Candidate]) -> list[bool]:
    """In our order, so that a recipe which gives a set cannot make the plan vary."""
    try:
        given = list(recipe.choose(tuple(candidates)))
        if given == candidates:
            return [True] * len(candidates)
        chosen = set(given)
    except Exception as error:  # A plug-in can fail in any way.
        raise InputError(f"The recipe {recipe.name} failed ({error!r}).") from error
    if not chosen <= set(candidates):
        raise InputError(f"The recipe {recipe.name} must choose among the candidates it is given.")
    return [candidate in chosen for candidate in candidates]


def why_none(recipe: Recipe, recordings: Sequence[Recording]) -> str:
    """What the corpus lacks, for a recipe that allowed no swap."""
    if recipe.slots == "overlapped" and not any(r.is_sum_of_headsets for r in recordings):
        lack = "it needs single headsets, read with --set reading.microphone=headsets"
    elif recipe.audio == "real":
        lack = "no speaker says another's words elsewhere, cleanly and at about the same pace"
    else:
        lack = (
            "no clip has an utterance and a voice that it allows, and that flip an answer. "
            "A slot is clean speech of 1.5 to 12 s, and a voice needs 10 s of clean speech"
        )
    return f"The recipe {recipe.name} gives no swap: {lack}."
