"""The swaps that a clip allows: which utterances can be re-voiced, and in whose voice."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple

from hearbuild.audio.clean_speech import CROSS_FADE_SECONDS, MAX_STRETCH, MIN_STRETCH, CleanSpeech
from hearbuild.errors import InputError
from hearbuild.planning.clips import VoiceBank
from hearbuild.planning.rows import Swap
from hearbuild.plugins import running
from hearbuild.questions.facts import ClipFacts
from hearbuild.recipes import Candidate, Recipe
from hearbuild.recipes.table import Profiles
from hearbuild.settings import Settings
from hearbuild.storage.hashing import digest
from hearbuild.timeline import (
    UNINTELLIGIBLE,
    Clip,
    Excerpt,
    Recording,
    Span,
    Utterance,
    is_talked_over,
)

# What an engine may be asked to say. A shorter take has too little voice for the speaker gate.
_MIN_WORDS = 5
_MIN_SECONDS = 1.5
_MAX_SECONDS = 12.0
# For a recipe that uses the target's own recording of the words.
_MIN_RECORDED_WORDS = 2
_MIN_RECORDED_SECONDS = 0.8


class _Target(NamedTuple):
    """A voice that can be cloned, with its label in the clip."""

    label: str
    speaker: str
    recording: str  # where the reference is
    in_recording: bool


class SwapFinder:
    """Finds the swaps that recipes allow in the clips of one recording."""

    def __init__(
        self, recording: Recording, bank: VoiceBank, profiles: Profiles, settings: Settings
    ) -> None:
        self._speech = CleanSpeech(recording)
        self._recording = recording
        self._bank = bank
        self._profiles = profiles
        self._settings = settings
        self._words_of = settings.spoken.words_of

    def swaps(self, facts: ClipFacts, recipes: Sequence[Recipe]) -> dict[Swap, set[str]]:
        """Each swap that the clip allows, with the names of the recipes that choose it."""
        found: dict[str, tuple[Swap, set[str]]] = {}
        for recipe in recipes:
            possible = list(self._possible(facts, recipe))
            allowed = _allowed(recipe, [candidate for candidate, _ in possible])
            for _, swap in compress(possible, allowed):
                found.setdefault(swap.id, (swap, set()))[1].add(recipe.name)
        return dict(found.values())

    def _possible(self, facts: ClipFacts, recipe: Recipe) -> Iterator[tuple[Candidate, Swap]]:
        """Each slot with each voice: as the recipe is shown it, and as a swap."""
        clip, recording = facts.clip, facts.clip.recording
        turns = Counter(turn.speaker for turn in facts.timeline)
        participants = self._targets(clip, self._bank.labels(clip), in_recording=True)
        # The voices from other recordings that this clip's questions can use.
        samples = self._bank.voices(clip, self._settings.seed)
        labels = {s.speaker: label for label, s in samples.items() if s.recording != recording}
        borrowed = self._targets(clip, labels, in_recording=False)
        for index in swappable(facts, self._speech, recipe):
            slot, speaker = clip.utterances[index], facts.timeline[index].speaker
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
                        recorded = self._recorded(target.speaker, slot, clip.span)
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
                        id=digest(*stem, length=12),
                        recipe=recipe.name,
                        utterance=index,
                        from_speaker=speaker,
                        to_speaker=target.label,
                        target_recording=target.recording,
                        target_speaker=target.speaker,
                        recorded=recorded,
                        take_id=digest(
                            clip.salt + recording, slot.speaker, slot.span, *stem[2:], length=16
                        ),
                    ),
                )

    def _targets(self, clip: Clip, labels: Mapping[str, str], in_recording: bool) -> list[_Target]:
        return [
            _Target(label, speaker, source, in_recording)
            for speaker, label in labels.items()
            if (source := self._bank.reference_for(clip, speaker))
        ]

    def _recorded(self, speaker: str, slot: Utterance, clip: Span) -> Excerpt | None:
        """The speaker's own recording of the slot's words that needs the least stretch."""
        wanted = slot.span.seconds
        usable = [
            span
            for span in self._spans(speaker, self._words_of(slot.text))
            if MIN_STRETCH * span.seconds <= wanted <= MAX_STRETCH * span.seconds
            and not span.meets(clip)
            and self._speech.is_alone(speaker, span)
            # The gate must compare it with other speech than itself.
            and self._speech.has_reference(speaker, span)
        ]
        best = min(usable, key=lambda span: abs(span.seconds - wanted), default=None)
        return best and Excerpt(self._recording.key, speaker, (best,))

    def _spans(self, speaker: str, words: list[str]) -> Iterator[Span]:
        """Where the speaker says these words: a whole utterance, or timed words inside one."""
        line = f" {' '.join(words)} "
        for text, utterance in self._lines[speaker]:
            if text == line:
                yield utterance.span
            elif line in text:
                timed = [" ".join(self._words_of(word.text)) for word in utterance.words]
                for first in range(len(timed) - len(words) + 1):
                    if timed[first : first + len(words)] == words:
                        run = utterance.words[first : first + len(words)]
                        yield Span(run[0].start, run[-1].end)

    @cached_property
    def _lines(self) -> dict[str, list[tuple[str, Utterance]]]:
        lines = defaultdict(list)
        for utterance in self._recording.utterances:
            if not utterance.marks and UNINTELLIGIBLE not in utterance.text:
                text = f" {' '.join(self._words_of(utterance.text))} "
                lines[utterance.speaker].append((text, utterance))
        return lines


def _allowed(recipe: Recipe, candidates: list[Candidate]) -> list[bool]:
    """For each candidate, whether the recipe chooses it.

    The order stays ours, so that a recipe which returns a set cannot make the plan vary.
    """
    with running(f"The recipe {recipe.name}"):
        given = list(recipe.choose(tuple(candidates)))
        if given == candidates:
            return [True] * len(candidates)
        chosen = set(given)
    if not chosen <= set(candidates):
        raise InputError(f"The recipe {recipe.name} must choose among the candidates it is given.")
    return [candidate in chosen for candidate in candidates]


def why_none(recipe: Recipe, recordings: Sequence[Recording]) -> str:
    """A note on what the corpus lacks, for a recipe that allowed no swap."""
    if recipe.slots == "overlapped" and not any(r.is_sum_of_headsets for r in recordings):
        lack = (
            "it needs a channel or a file for each speaker. For AMI and ICSI, "
            "--set reading.microphone=headsets"
        )
    elif recipe.audio == "real":
        lack = "no speaker says another's words elsewhere, cleanly and at about the same pace"
    else:
        lack = (
            "no clip has an utterance and a voice that it allows, and that would change an answer. "
            "The utterance must be 1.5 to 12 s of clean speech, and the voice needs 10 s of it"
        )
    return f"The recipe {recipe.name} gives no swap: {lack}."


def swappable(facts: ClipFacts, speech: CleanSpeech, recipe: Recipe) -> list[int]:
    """The timeline indexes of the utterances that this recipe could re-voice."""
    if recipe.audio == "real":
        # Few long sentences are ever said twice, and no engine needs room to work.
        slots = [index for index in sorted(facts.whole) if _is_short_phrase(facts, index)]
    else:
        slots = [index for index in facts.quotable if _suits_an_engine(facts, index)]
    return [index for index in slots if _can_be_cut_out(facts, index, speech, recipe)]


def _suits_an_engine(facts: ClipFacts, index: int) -> bool:
    seconds = round(facts.clip.utterances[index].span.seconds, 3)
    return len(facts.transcript.said[index]) >= _MIN_WORDS and seconds >= _MIN_SECONDS


def _is_short_phrase(facts: ClipFacts, index: int) -> bool:
    utterance = facts.clip.utterances[index]
    return (
        len(facts.transcript.said[index]) >= _MIN_RECORDED_WORDS
        and utterance.span.seconds >= _MIN_RECORDED_SECONDS
        and UNINTELLIGIBLE not in utterance.text
    )


def _can_be_cut_out(facts: ClipFacts, index: int, speech: CleanSpeech, recipe: Recipe) -> bool:
    """Whether the utterance can be replaced without losing or cutting any other sound."""
    clip = facts.clip
    utterance = clip.utterances[index]
    if (
        utterance.marks
        or round(utterance.span.seconds, 3) > _MAX_SECONDS
        or any(word.endswith("-") for word in facts.transcript.said[index])
        or utterance.start < clip.start + CROSS_FADE_SECONDS
        or utterance.end > clip.end - CROSS_FADE_SECONDS
    ):
        return False
    if recipe.slots == "clear":
        is_alone = speech.is_alone(utterance.speaker, utterance.span)
        return is_alone and not is_talked_over(facts.timeline, index)
    return (
        is_talked_over(facts.timeline, index)
        and speech.can_rebuild(utterance.speaker, utterance.span)
        # The speaker's own headset is dropped, and with it any laugh or other words of theirs.
        and speech.who_talks(utterance.span, 0)[utterance.speaker] == (utterance.span,)
    )
