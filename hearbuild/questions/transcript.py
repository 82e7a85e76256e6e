"""What a clip's words say, whoever speaks them: what can be quoted, and what counted by ear."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import chain, compress, pairwise
from operator import attrgetter

from hearbuild.timeline import UNINTELLIGIBLE, Timeline

MIN_QUOTED_WORDS = 4
MAX_QUOTED_WORDS = 40

MIN_UTTERANCES = 3


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


FILLERS = word_set(
    "ah ahem eh ehm er erm hm hmm hmmm huh mhm mm mmm mm-hm mm-hmm mm-mm oh ooh uh uh-huh uh-uh uhh"
    " uhm um umm"
)
ACKNOWLEDGEMENTS = word_set("alright aye kay ok okay right sure yeah yeh yep yes yup")
FUNCTION_WORDS = word_set(
    "a about all also am an and any are aren't as at be because been being but by can can't cause"
    " could did didn't do does doesn't don't for from get go going gonna got had has have he he's"
    " her here him his how i i'd i'll i'm i've if in into is isn't it it'd it'll it's its just let"
    " let's like me might my no not now of off on one or our out she should so some than that"
    " that's the their them then there there's these they they'd they'll they're they've this"
    " those to too two up us very wanna was wasn't we we'd we'll we're we've well were what what's"
    " when where which who why will with won't would wouldn't you you'd you'll you're you've your"
)

_UNSTRESSED = FUNCTION_WORDS | FILLERS | ACKNOWLEDGEMENTS
# Alone, each sounds like another word; only its spelling would settle the count.
_HOMOPHONES = word_set(
    "board bored buy bye cell eight four hear hole hour knew know meat meet new peace piece plain"
    " plane read red sale sail sea see seen facts sell row site son sum sun wait way wear weak"
    " weather week weigh weight whether whole won wood write"
)
# Alone, each reads as half of a set phrase, such as "sort of".
_HALVES = word_set("kind mean sort")
_RUN_TOGETHER = {
    "dunno": "don't know",
    "gonna": "going to",
    "gotta": "got to",
    "kinda": "kind of",
    "sorta": "sort of",
    "wanna": "want to",
    "y'know": "you know",
    "ya": "you",
}
_DANGLING = word_set("a an and as but if in is it or so that the then to we you i")

_TEXT = attrgetter("text")
_WORD = re.compile(r"\w+(?:['-]\w+)*-?")


def words_of(text: str) -> list[str]:
    """Lower-case words without punctuation. A cut-off word keeps its hyphen."""
    plain = text.replace(UNINTELLIGIBLE, " ").replace("\u2019", "'")
    return _WORD.findall(plain.lower())


class ClipText:
    """The utterances' text in order: all that twins share, and all that a blind solver reads."""

    def __init__(self, texts: tuple[str, ...]) -> None:
        self.texts = texts
        self.words = list(map(words_of, texts))
        self.said = [
            words if FILLERS.isdisjoint(words) else [word for word in words if word not in FILLERS]
            for words in self.words
        ]
        """Each utterance's words besides fillers."""
        self.is_backchannel = [
            UNINTELLIGIBLE not in text and _only_acknowledges(said)
            for text, said in zip(texts, self.said, strict=True)
        ]

    @cached_property
    def lines(self) -> list[str]:
        """Each utterance's words, with a space on both sides of each."""
        return [f" {' '.join(words)} " for words in self.words]

    @cached_property
    def quotable(self) -> frozenset[int]:
        # Joined as they are heard, since a listener does not know where a transcript broke them.
        whole = f" {' '.join(chain.from_iterable(self.said))} "
        return frozenset(
            index
            for index, said in enumerate(self.said)
            if MIN_QUOTED_WORDS <= len(said) <= MAX_QUOTED_WORDS
            and UNINTELLIGIBLE not in self.texts[index]
            and not self.is_backchannel[index]
            and whole.find(line := f" {' '.join(said)} ") == whole.rfind(line)
        )


def _only_acknowledges(said: list[str]) -> bool:
    if len(said) > 1 and "all" in said:
        said = " ".join(said).replace("all right", "alright").split()
    return ACKNOWLEDGEMENTS.issuperset(said)


# The transcripts in use: twins and a clip's questions all ask for the same one.
_recent: deque[ClipText] = deque(maxlen=4)


def remember(transcript: ClipText) -> ClipText:
    _recent.appendleft(transcript)
    return transcript


def transcript_from(texts: tuple[str, ...]) -> ClipText:
    for transcript in tuple(_recent):
        if transcript.texts == texts:
            return transcript
    return remember(ClipText(texts))


def transcript_of(timeline: Timeline) -> ClipText:
    return transcript_from(tuple(map(_TEXT, timeline)))


def utterances_with(transcript: ClipText, phrase: str) -> list[int]:
    """The utterances that hold exactly these whole words, in this order."""
    wanted = f" {' '.join(words_of(phrase))} "
    return [index for index, line in enumerate(transcript.lines) if wanted in line]


def near_forms_in(lines: Sequence[str], phrase: str) -> list[int]:
    """Which `spelled_out` lines hold the phrase: as it is, inflected, cut off or compounded."""
    return list(compress(range(len(lines)), map(_near_forms(phrase).search, lines)))


def spelled_out(words: Sequence[str]) -> str:
    return " ".join(map(_RUN_TOGETHER.get, words, words)).replace("-", " ")


@lru_cache(maxsize=512)
def _near_forms(phrase: str) -> re.Pattern[str]:
    forms = []
    for word in spelled_out(words_of(phrase)).split():
        # A long word may sit inside a compound; any word may be cut off after three letters.
        opening = "" if len(word) > 3 else r"\b"
        stumps = [re.escape(word[:length]) + r"\b" for length in range(3, len(word))]
        forms.append(rf"{opening}(?:{'|'.join([re.escape(_root(word)), *stumps])})\S*")
    return re.compile(r"\s*".join(forms))


def _root(word: str) -> str:
    if word in ("use", "used", "uses", "using"):
        return "us"
    for ending in ("'s", "ies", "ing", "ed", "es", "ly", "s", "e", "y"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            return word.removesuffix(ending)
    return word


def repeated_phrases(transcript: ClipText) -> dict[str, list[int]]:
    """Words and word pairs that stand out in speech, with the utterances that hold each."""
    # Only a word that stands out, and is itself repeated, can make a repeated phrase.
    counts = Counter(chain.from_iterable(transcript.words))
    repeated = {word for word, count in counts.items() if count >= MIN_UTTERANCES} - _UNSTRESSED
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
        and _reads_well(phrase.split())
        and (written := _as_written(phrase, [transcript.texts[index] for index in holders]))
    }


def _reads_well(words: list[str]) -> bool:
    if any(not word.replace("'", "").isalpha() or word in FILLERS for word in words):
        return False
    if len(words) == 1:
        return len(words[0]) > 3 and words[0] not in _HOMOPHONES and words[0] not in _HALVES
    if words[0] in _UNSTRESSED and words[0] not in ("i", "we", "you"):
        return False
    return words[1] not in _DANGLING and all(len(word) > 1 or word in "ai" for word in words)


def _as_written(phrase: str, texts: list[str]) -> str | None:
    """With the capitals that it always has ("I think", "LCD"); None if punctuation parts it."""
    spellings = []
    for text in texts:
        start = text.lower().find(phrase)
        if start < 0:
            return None
        spellings.append(text[start : start + len(phrase)])
    return max(spellings) if max(spellings).lower() == phrase else phrase
