"""What a clip's words say: which utterances can be quoted, and which phrases counted by ear.

`ClipText` holds the words alone. `whole_sentences` and `same_breath` also go by the pauses.
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import chain, compress, pairwise
from operator import attrgetter

from hearbuild.languages import Language
from hearbuild.timeline import UNINTELLIGIBLE, Timeline

# The words of a quotable utterance, besides fillers.
MIN_QUOTED_WORDS = 4
_MAX_QUOTED_WORDS = 40

MIN_UTTERANCES = 3  # that must hold a phrase for its speakers to be counted

_TEXT = attrgetter("text")

# Under this, a listener may hear two utterances of one speaker as one.
_BREATH_SECONDS = 0.5
# A speaker who broke off, and goes on within this, is still in that sentence.
_RESUMES_SECONDS = 2.0
# Without punctuation, a pause so long ends a sentence.
_FULL_STOP_SECONDS = 0.5
# A transcript has punctuation, or capitals, if this share of its remarks show it.
_LEAST_SHARE_MARKED = 0.25
_LONGEST_PHRASE = 12  # words; a longer line is taken for a sentence, verb or not
_OPENERS = "\"'(¿¡«"


class ClipText:
    """The utterances' text in order: all that twins share, and all that a blind solver reads."""

    def __init__(self, texts: tuple[str, ...], language: Language) -> None:
        self.texts, self.language, fillers = texts, language, language.fillers
        self.words = list(map(language.words_of, texts))
        self.said = [
            words if fillers.isdisjoint(words) else [word for word in words if word not in fillers]
            for words in self.words
        ]
        """Each utterance's words besides fillers."""
        self.is_backchannel = [
            UNINTELLIGIBLE not in text and language.only_acknowledges(said)
            for text, said in zip(texts, self.said, strict=True)
        ]

    @cached_property
    def lines(self) -> list[str]:
        """Each utterance's words, with a space on both sides of each."""
        return [f" {' '.join(words)} " for words in self.words]

    @cached_property
    def quotable(self) -> frozenset[int]:
        """The utterances of a quotable length whose words are clear, and occur once in the clip."""
        # Joined as they are heard, since a listener does not know where a transcript broke them.
        gap = self.language.word_gap
        whole = f"{gap}{gap.join(chain.from_iterable(self.said))}{gap}"
        return frozenset(
            index
            for index, said in enumerate(self.said)
            if MIN_QUOTED_WORDS <= len(said) <= _MAX_QUOTED_WORDS
            and UNINTELLIGIBLE not in self.texts[index]
            and not self.is_backchannel[index]
            and whole.find(line := f"{gap}{gap.join(said)}{gap}") == whole.rfind(line)
        )


# The transcripts in use: twins and a clip's questions all ask for the same one.
_recent: deque[ClipText] = deque(maxlen=4)


def transcript_of(timeline: Timeline, language: Language) -> ClipText:
    """The `ClipText` of a timeline. An original and its twins share one."""
    return transcript_from(tuple(map(_TEXT, timeline)), language)


def transcript_from(texts: tuple[str, ...], language: Language) -> ClipText:
    """The `ClipText` of these utterances, which is shared with recent calls."""
    for transcript in tuple(_recent):
        if transcript.texts == texts and transcript.language == language:
            return transcript
    return remember(ClipText(texts, language))


def remember(transcript: ClipText) -> ClipText:
    """Put a transcript among the recent ones, where `transcript_from` looks first."""
    _recent.appendleft(transcript)
    return transcript


def whole_sentences(timeline: Timeline, transcript: ClipText) -> frozenset[int]:
    """The timeline indexes of the utterances that are whole, fluent sentences.

    Punctuation and capitals decide, or where a transcript has none, pauses and turns. This is a
    rule over word lists and no parser, so some afterthoughts pass.
    """
    language = transcript.language
    remarks = [index for index, brief in enumerate(transcript.is_backchannel) if not brief]
    texts = {index: timeline[index].text for index in remarks}
    stops = {index for index in remarks if language.has_full_stop(texts[index])}
    capitals = {index for index in remarks if not texts[index].lstrip(_OPENERS)[:1].islower()}
    least = _LEAST_SHARE_MARKED * len(remarks)
    is_punctuated = len(stops) >= least
    whole = set(stops if is_punctuated else remarks)
    if is_punctuated and len(capitals) >= least:
        whole &= capitals
    last: dict[str, int] = {}  # each speaker's latest remark
    for index in remarks:
        turn = timeline[index]
        if (earlier := last.get(turn.speaker)) is not None:
            pause = round(turn.start - timeline[earlier].end, 3)
            if is_punctuated:
                if earlier not in stops and pause < _RESUMES_SECONDS:
                    whole.discard(index)
                leaning = language.subordinates
                leaning = leaning if earlier in whole else leaning | language.joins
                if pause < _BREATH_SECONDS and not leaning.isdisjoint(transcript.said[index][:1]):
                    whole.discard(index)
            elif pause < _FULL_STOP_SECONDS:
                whole -= {earlier, index}
            elif pause < _RESUMES_SECONDS and any(
                map(language.hangs, transcript.words[earlier][-1:])
            ):
                whole.discard(index)
        last[turn.speaker] = index
    long = [transcript.said[n] for n in remarks if len(transcript.said[n]) >= MIN_QUOTED_WORDS]
    shows_a_clause = language.shows_a_clause
    # In such talk, a short line with no subject or verb is nearly always a bare phrase.
    if is_punctuated and 2 * sum(map(shows_a_clause, long)) > len(long):
        said = transcript.said
        whole = {n for n in whole if len(said[n]) > _LONGEST_PHRASE or shows_a_clause(said[n])}
    return frozenset(
        index
        for index in whole
        if language.is_fluent(texts[index], transcript.words[index])
        and language.stands_alone(
            transcript.said[index],
            is_punctuated and language.question_marks.isdisjoint(texts[index]),
        )
    )


def same_breath(timeline: Timeline, index: int) -> set[int]:
    """The speaker's other utterances that run on into this one, or out of it."""
    speaker, run = timeline[index].speaker, list[int]()
    for other, turn in enumerate(timeline):
        if turn.speaker == speaker:
            if run and round(turn.start - timeline[run[-1]].end, 3) >= _BREATH_SECONDS:
                if other > index:
                    break
                run = []
            run.append(other)
    return set(run) - {index}


def repeated_phrases(transcript: ClipText) -> dict[str, list[int]]:
    """Words and word pairs that stand out in speech, with the utterances that hold each."""
    # Only a word that stands out, and is itself repeated, can make a repeated phrase.
    language, counts = transcript.language, Counter(chain.from_iterable(transcript.words))
    repeated = {word for word, count in counts.items() if count >= MIN_UTTERANCES}
    repeated -= language.unstressed
    found: dict[str, list[int]] = defaultdict(list)
    for index, words in enumerate(transcript.words):
        if repeated.isdisjoint(words):
            continue
        # Pairs first: of two phrases in the same utterances, the first is the one asked about.
        held = [f"{a} {b}" for a, b in pairwise(words) if a in repeated or b in repeated]
        for phrase in dict.fromkeys(chain(held, filter(repeated.__contains__, words))):
            found[phrase].append(index)
    return {
        written: holders
        for phrase, holders in found.items()
        if len(holders) >= MIN_UTTERANCES
        and language.reads_well(phrase.split())
        and (written := language.as_written(phrase, [transcript.texts[n] for n in holders]))
    }


def utterances_with(transcript: ClipText, phrase: str) -> list[int]:
    """The utterances that hold exactly these whole words, in this order."""
    wanted = f" {' '.join(transcript.language.words_of(phrase))} "
    return [index for index, line in enumerate(transcript.lines) if wanted in line]


def near_forms_in(lines: Sequence[str], phrase: str, language: Language) -> list[int]:
    """Which of the language's `spelled_out` lines hold the phrase, or something like it."""
    return list(compress(range(len(lines)), map(_near_forms(phrase, language).search, lines)))


@lru_cache(maxsize=512)
def _near_forms(phrase: str, language: Language) -> re.Pattern[str]:
    return re.compile(language.near_forms(language.spelled_out(language.words_of(phrase))))
