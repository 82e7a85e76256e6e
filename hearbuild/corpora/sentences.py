"""From one speaker's timed words to utterances."""

from collections.abc import Iterator, Sequence

from hearbuild.corpora.draft import Draft
from hearbuild.corpora.tokens import Token
from hearbuild.timeline import UNINTELLIGIBLE, Mark, Span, Utterance, Word

MAX_PAUSE_SECONDS = 1.0
# No word takes this long: the alignment has failed, and who speaks when is not known there.
MAX_WORD_SECONDS = 5.0

_NO_MARKS: frozenset[Mark] = frozenset()


def ends_sentence(punctuation: str) -> bool:
    return any(sign in punctuation for sign in ".?!")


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
    for index in range(1, len(tokens)):
        previous, token = tokens[index - 1], tokens[index]
        if token.is_swallowed:
            token.ends_utterance |= previous.ends_utterance
        elif (
            previous.ends_utterance
            or round(token.start - previous.end, 3) > MAX_PAUSE_SECONDS
            or token.end < previous.start
        ):
            yield _timed_utterance(speaker, tokens[first:index])
            first = index
    if tokens:
        yield _timed_utterance(speaker, tokens[first:])


def _timed_utterance(speaker: str, tokens: Sequence[Token]) -> Utterance:
    words = tuple([Word(token.text, token.start, token.end) for token in tokens])
    _, starts, ends = zip(*words, strict=True)
    return utterance_of(speaker, Span(min(starts), max(ends)), tokens, words)


def utterance_of(
    speaker: str, span: Span, tokens: Sequence[Token], words: tuple[Word, ...] = ()
) -> Utterance:
    text = " ".join([token.before + token.text + token.after for token in tokens])
    spoken = None
    if any(token.spoken for token in tokens):
        spoken = " ".join([t.before + (t.spoken or t.text) + t.after for t in tokens])
    marks = [mark for token in tokens for mark in token.marks]
    return Utterance(
        speaker, span.start, span.end, text, words, frozenset(marks) if marks else _NO_MARKS, spoken
    )
