"""A transcript segment, which both of ICSI's forms share, and what becomes of it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from hearbuild.corpora.draft import LAUGH, Draft, is_laughing, is_singing
from hearbuild.corpora.sentences import add_sentences, utterance_of
from hearbuild.corpora.tokens import NO_TIME, Token, place_sound, place_words
from hearbuild.timeline import UNINTELLIGIBLE, Mark, Span

_DIGITS = re.compile(r"zero|oh?|one|two|three|four|five|six|seven|eight|nine", re.IGNORECASE)
_MIN_DIGITS = 4
_PASSER_BY = re.compile(r"..9\d\d")  # One of them is a speech synthesiser.
_BREATHING = re.compile(r"breath|mouth|sniff|swallow|closure|inhal|exhal|lip|click|tongue")
_UNWRITTEN_SPEECH = re.compile(
    r"utterance$|inaudible|untranscribed|not transcribed|unspecified|uncodeable (speech|word)"
)


@dataclass
class Segment:
    speaker: str | None
    span: Span
    is_digit_task: bool = False
    is_off_microphone: bool = False
    is_timed: bool = False  # whether any of its words has a time
    tokens: list[Token] = field(default_factory=list)
    sounds: list[tuple[int, str]] = field(default_factory=list)  # with the next token's index
    comments: list[str] = field(default_factory=list)
    has_noise: bool = False

    def note(self, tag: str, description: str) -> None:
        """Take in an element that holds no words."""
        description = description.lower()
        match tag.lower():
            case "vocalsound" if _UNWRITTEN_SPEECH.search(description):
                self.tokens.append(Token(UNINTELLIGIBLE))
            # A breath gives no voice away, and the headsets pick up thousands.
            case "vocalsound" if is_laughing(description) or not _BREATHING.search(description):
                self.sounds.append((len(self.tokens), description))
            case "comment" if description.startswith("uncodeable vocal"):
                self.sounds.append((len(self.tokens), "mumble"))
            case "comment":
                self.comments.append(description)
            case "nonvocalsound":
                self.has_noise = True


def add_segments(draft: Draft, segments: Iterable[Segment]) -> None:
    timed: dict[str, list[Token]] = defaultdict(list)
    noises = []
    for segment in sorted(segments, key=lambda segment: segment.span):
        if reason := _reason_to_drop(segment):
            words = sum(token.text != UNINTELLIGIBLE for token in segment.tokens)
            draft.bar(segment.span, reason, words)
            continue
        if segment.has_noise:
            noises.append(segment.span)
        if segment.speaker:
            timed[segment.speaker] += _add_segment(draft, segment.speaker, segment)
    for speaker, tokens in timed.items():
        add_sentences(draft, speaker, tokens)
        if tokens or any(utterance.speaker == speaker for utterance in draft.utterances):
            draft.note_sex(speaker, speaker[0])
    draft.mark(noises, Mark.NOISE)


def _add_segment(draft: Draft, speaker: str, segment: Segment) -> list[Token]:
    """Returns the timed tokens, whose sentence may go on in the next segment."""
    tokens, span = segment.tokens, segment.span
    if tokens and (segment.is_off_microphone or _PASSER_BY.fullmatch(speaker)):
        # In the headset mix such a voice is faint or absent: no listener could be held to it.
        draft.bar(span, "off_microphone")
    if any(is_laughing(comment) and "while" in comment for comment in segment.comments):
        draft.add_sound(speaker, span, LAUGH)
    if segment.is_timed:
        place_words(tokens, span)
    elif tokens:
        draft.utterances.append(utterance_of(speaker, span, tokens))
        tokens = []
    for position, description in segment.sounds:
        extent = place_sound(Span(NO_TIME, NO_TIME), position, tokens, span) if tokens else span
        draft.add_sound(speaker, extent, description)
    return tokens


def _reason_to_drop(segment: Segment) -> str | None:
    comments, tokens = segment.comments, segment.tokens
    if "censored" in comments:
        return "censored"
    if (
        segment.is_digit_task
        or "digits" in comments
        or (len(tokens) >= _MIN_DIGITS and all(_DIGITS.fullmatch(t.text) for t in tokens))
        or (not segment.speaker and any("digit" in comment for comment in comments))
    ):
        return "digit_reading"
    if any(map(is_singing, comments)):
        return "singing"
    if any("speaker attribution" in comment for comment in comments):
        return "unknown_speaker"
    if not segment.speaker and (tokens or segment.sounds):
        return "unknown_speaker"
    if not tokens and any(map(_UNWRITTEN_SPEECH.search, comments)):
        return "untranscribed"
    return None
