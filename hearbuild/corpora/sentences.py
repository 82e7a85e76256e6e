"""From one speaker's timed words to utterances."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import attrgetter

from hearbuild.corpora.draft import Draft
from hearbuild.corpora.tokens import Token
from hearbuild.storage.spilled_recordings import PackedWords
from hearbuild.timeline import UNINTELLIGIBLE, Mark, Span, Utterance, Word

MAX_PAUSE_SECONDS = 1.0
# No word takes this long: the alignment has failed, and who speaks when is not known there.
MAX_WORD_SECONDS = 5.0

_NO_MARKS: frozenset[Mark] = frozenset()
_TIMED_TEXT = attrgetter("text", "start", "end")


def ends_sentence(punctuation: str) -> bool:
    return "." in punctuation or "?" in punctuation or "!" in punctuation


def add_sign(token: Token, sign: str) -> None:
    """Keep punctuation, or a symbol that stands alone, with the word before it."""
    token.after += f" {sign}" if sign.strip(".,?!:;…\"'”") else sign
    token.ends_utterance |= ends_sentence(sign)


def add_sentences(draft: Draft, speaker: str, tokens: Sequence[Token]) -> None:
    """The tokens are in spoken order, and all have times."""
    draft.utterances += sentences(speaker, tokens)
    for token in tokens:
        if token.end - token.start > MAX_WORD_SECONDS and token.text != UNINTELLIGIBLE:
            draft.bar(Span(token.start, token.end), "unreliable_timing")


def sentences(speaker: str, tokens: Sequence[Token]) -> Iterator[Utterance]:
    first = 0
    for index, (previous, token) in enumerate(pairwise(tokens), start=1):
        if token.is_swallowed:
            token.ends_utterance |= previous.ends_utterance
        elif (
            previous.ends_utterance
            or (
                (pause := token.start - previous.end) > MAX_PAUSE_SECONDS
                and round(pause, 3) > MAX_PAUSE_SECONDS
            )
            or token.end < previous.start
        ):
            yield _timed_utterance(speaker, tokens[first:index])
            first = index
    if tokens:
        yield _timed_utterance(speaker, tokens[first:])


def _timed_utterance(speaker: str, tokens: Sequence[Token]) -> Utterance:
    words = list(map(_TIMED_TEXT, tokens))
    _, starts, ends = zip(*words, strict=True)
    return utterance_of(speaker, (min(starts), max(ends)), tokens, PackedWords.of(words))


def utterance_of(
    speaker: str, span: tuple[float, float], tokens: Sequence[Token], words: Sequence[Word] = ()
) -> Utterance:
    text = " ".join([token.before + token.text + token.after for token in tokens])
    spoken, marks = None, _NO_MARKS
    for token in tokens:
        if token.spoken and spoken is None:
            spoken = " ".join([t.before + (t.spoken or t.text) + t.after for t in tokens])
        if token.marks:
            marks = marks.union(token.marks)
    return Utterance(speaker, span[0], span[1], text, words, marks, spoken)
