"""What a task sees while it looks for questions: a clip, and a swap in it."""

import pickle
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from hearbuild.languages import ENGLISH, Language
from hearbuild.questions.activity import (
    AUDIBLE_GAP,
    Activity,
    clear_ranks,
    clear_seconds,
    speaking_times,
)
from hearbuild.questions.features import Cast
from hearbuild.questions.transcript import (
    MIN_QUOTED_WORDS,
    near_forms_in,
    remember,
    repeated_phrases,
    transcript_of,
    whole_sentences,
)
from hearbuild.questions.wordings import PUBLISHED, Naming
from hearbuild.timeline import Clip, Mark, Timeline, with_speaker

# A voice can be told from this much with nobody talking over it. Under another voice it takes
# more, and a speaker who is heard alone elsewhere.
_CLEAR_SECONDS, _TALKED_OVER_SECONDS, _CLEAR_ELSEWHERE_SECONDS = 0.7, 2.0, 2.0
# What `save` leaves out: it is given again, or worked out anew.
_NOT_SAVED = frozenset({"clip", "timeline", "activity", "cast", "_spelled_out"})


class ClipFacts:
    """A clip, with what the tasks need to know of it. Each fact is worked out only once.

    `whole` has the timeline indexes of its whole sentences, and `quotable` those of them that a
    question may quote, since a listener can find them. `quotes` has the latter by speaker.

    Args:
        voices: The labels of those who have a voice sample: the clip's speakers first.
        sexes: Each voice's sex by label, as far as it is known.
        namings: How its questions may name a speaker.
    """

    def __init__(
        self,
        clip: Clip,
        voices: tuple[str, ...] = (),
        sexes: Mapping[str, str] | None = None,
        namings: tuple[Naming, ...] = PUBLISHED,
        language: Language = ENGLISH,
    ) -> None:
        self.clip = clip
        self.voices = voices
        self.sexes = sexes or {}
        self.namings = namings
        self.language = language
        self.timeline = clip.timeline
        self.transcript = transcript_of(self.timeline, language)
        self.whole = whole_sentences(self.timeline, self.transcript)
        self.quotable = [
            index
            for index in sorted(self.transcript.quotable & self.whole)
            if Mark.UNCERTAIN not in clip.utterances[index].marks
            and _is_recognisable(self.transcript.said[index], language)
        ]
        self._heard_during: dict[int, set[str]] = {}
        self._near_forms: dict[str, list[int]] = {}
        self.quotes: dict[str, list[int]] = defaultdict(list)
        for index in self.quotable:
            self.quotes[self.timeline[index].speaker].append(index)

    def save(self) -> bytes:
        """Pickle all that has been worked out so far, without the clip, for `load`."""
        saved = {name: value for name, value in vars(self).items() if name not in _NOT_SAVED}
        return pickle.dumps(saved, pickle.HIGHEST_PROTOCOL)

    @classmethod
    def load(cls, clip: Clip, saved: bytes) -> "ClipFacts":
        """The facts that `save` gave, perhaps in another process, with their clip again."""
        facts = cls.__new__(cls)
        vars(facts).update(pickle.loads(saved), clip=clip)
        facts.timeline = facts.clip.timeline
        remember(facts.transcript)
        return facts

    def near_forms(self, phrase: str) -> list[int]:
        """The utterances that hold the phrase, or something that could be counted with it."""
        if phrase not in self._near_forms:
            self._near_forms[phrase] = near_forms_in(self._spelled_out, phrase, self.language)
        return self._near_forms[phrase]

    @cached_property
    def _spelled_out(self) -> list[str]:
        return list(map(self.language.spelled_out, self.transcript.said))

    def quotes_by(self, speaker: str, besides: int = -1) -> list[int]:
        """The speaker's quotable utterances, as timeline indexes, without the index `besides`."""
        return [index for index in self.quotes.get(speaker, ()) if index != besides]

    def quotes_by_others(self, *speakers: str) -> list[int]:
        """The quotable utterances of everyone else, as timeline indexes."""
        return [index for index in self.quotable if self.timeline[index].speaker not in speakers]

    @cached_property
    def faint(self) -> set[int]:
        """The quotes whose voice is too hard to tell for them to be an answer."""
        return {index for index in self.quotable if self._is_faint(index)}

    @cached_property
    def plain_quotes(self) -> dict[str, list[int]]:
        """The quotes that are not `faint`, by speaker."""
        own = {who: [n for n in each if n not in self.faint] for who, each in self.quotes.items()}
        return {speaker: quotes for speaker, quotes in own.items() if quotes}

    def _is_faint(self, index: int) -> bool:
        speaker, start, end, _ = self.timeline[index]
        if clear_seconds(self.timeline, index) >= _CLEAR_SECONDS:
            return False
        clear = sum(clear_seconds(self.timeline, own) for own in self.remarks[speaker])
        return end - start < _TALKED_OVER_SECONDS or clear < _CLEAR_ELSEWHERE_SECONDS

    def read_on_from(self, index: int) -> set[int]:
        """The remarks on either side of this one, which a reader takes for the same speaker's."""
        remarks = [n for n, brief in enumerate(self.transcript.is_backchannel) if not brief]
        first, stop = bisect_left(remarks, index), bisect_right(remarks, index)
        return {*remarks[:first][-1:], *remarks[stop:][:1]}

    @cached_property
    def speaking_times(self) -> dict[str, float]:
        """For how many seconds each person speaks."""
        return speaking_times(self.timeline)

    @cached_property
    def speaking_ranks(self) -> dict[int, str]:
        """The speaker at each rank by speaking time that a listener can tell. 1 speaks most."""
        return clear_ranks(self.speaking_times, AUDIBLE_GAP)

    @cached_property
    def cast(self) -> Cast:
        """Who speaks in the original, for the solvers that tell voices apart."""
        return Cast(self.timeline, self.sexes, self.voices, self.language)

    def cast_of(self, timeline: Timeline) -> Cast:
        """The cast of the original's timeline, or of a twin's."""
        return (
            self.cast
            if timeline is self.timeline
            else Cast(timeline, self.sexes, self.voices, self.language)
        )

    @cached_property
    def remarks(self) -> dict[str, list[int]]:
        """Each speaker's utterances that are not backchannels."""
        remarks: dict[str, list[int]] = {}
        for index, turn in enumerate(self.timeline):
            if not self.transcript.is_backchannel[index]:
                remarks.setdefault(turn.speaker, []).append(index)
        return remarks

    def heard_during(self, index: int) -> set[str]:
        """Who speaks during the utterance, its own speaker included."""
        if index not in self._heard_during:
            speaker, start, end, _ = self.timeline[index]
            others = [who for who, first, last, _ in self.timeline if first < end and last > start]
            self._heard_during[index] = {speaker, *others}
        return self._heard_during[index]

    @cached_property
    def activity(self) -> Activity:
        """Who is heard in each time range of the original."""
        return Activity(self.clip, self.language)

    @cached_property
    def phrases(self) -> dict[str, list[int]]:
        """The repeated phrases that can be counted by ear, each with its utterances."""
        return repeated_phrases(self.transcript)


@dataclass(frozen=True, slots=True)
class Revoicing:
    """A swap as the tasks see it: one utterance in another voice, and the timeline that gives."""

    utterance: int  # timeline index
    from_speaker: str
    to_speaker: str
    twin: Timeline

    @classmethod
    def of(cls, timeline: Timeline, utterance: int, to_speaker: str) -> "Revoicing":
        """Give the utterance at this index of the timeline to another speaker."""
        twin = with_speaker(timeline, utterance, to_speaker)
        return cls(utterance, timeline[utterance].speaker, to_speaker, twin)


def _is_recognisable(said: list[str], language: Language) -> bool:
    """Whether an utterance has enough distinct, whole words to be found by ear.

    Stumbles ("I I w- I") do not count, and "Yeah, okay, that's it" is a nod.
    """
    whole = {word for word in said if word[-1] != "-"}
    return len(whole - language.acknowledgements) >= MIN_QUOTED_WORDS
