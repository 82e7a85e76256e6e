"""What the words of a clip say about each utterance, whoever speaks them."""

import re
from collections import deque
from functools import cached_property
from itertools import chain
from operator import attrgetter

from hearbuild.timeline import UNINTELLIGIBLE, Timeline

MIN_QUOTED_WORDS = 4
MAX_QUOTED_WORDS = 40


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
