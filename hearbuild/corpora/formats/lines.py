"""Formats with one utterance on each line: NIST's STM and RTTM, and TalkBank's CHAT."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from hearbuild.corpora.documents import MAX_SECONDS, quoted, seconds_at, span_at
from hearbuild.corpora.draft import Segment, Transcript
from hearbuild.corpora.markup import kind_of_note, parse_text
from hearbuild.errors import InputError
from hearbuild.timeline import Barrier, Span

# STM and RTTM.
_LABELS = re.compile(r"<([^<>\s,]*+,[^<>\s]*+|\w{0,2}|male|female)>\s*", re.IGNORECASE)
_ALTERNATIVES = re.compile(r"\{([^{}/]*)/[^{}]*\}")
_OPTIONAL = re.compile(r"(?<!\S)\((?!%)([^()]++)\)(?!\S)")
_IGNORED = "ignore_time_segment_in_scoring"
_MAX_ALTERNATIVE_DEPTH = 10
_OTHER_RTTM_TYPES = re.compile(
    r"SPKR-INFO|SEGMENT|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU|CB|A/P|NO_RT_METADATA"
)


# CHAT.
_LINE = re.compile(r"\*[^\s:]+:.*|[@%].*|[ \t]+(?![ \t]|\*\w+:).*|\s*")
# rustling gives only the first bullet of an utterance, and none in the older form.
_BULLET = re.compile(r'[\x15•](?:%\w+:"[^"]*"_)?(\d{1,12})_(\d{1,12})-?[\x15•]')
_UNSAID = re.compile(r"(?<!\S)0[^\W\d]*(?=[\s.?!]|$)")  # 0 is an act without speech, 0is left out
_NOBODYS_ROLES = ("Unidentified", "Uncertain", "Group", "Audience", "Environment")


def parse_stm(text: str, path: Path) -> Transcript:
    """Parses STM, whose lines give a recording, channel, speaker, start, end and words."""
    transcript = Transcript(path)
    for line, where in _lines(text, path):
        fields = line.split(maxsplit=5)
        if len(fields) < 5:
            raise InputError(
                f"{where}: has too few fields. Write RECORDING CHANNEL SPEAKER START END WORDS."
            )
        session, speaker = transcript.session(fields[0]), fields[2]
        words = "".join(fields[5:])
        if labels := _LABELS.match(words):
            words = words[labels.end() :]
            for label in labels[1].lower().split(","):
                if label in ("male", "female"):
                    session.sexes[speaker] = label
        is_ignored = words.lower() == _IGNORED or speaker == "excluded_region"
        end = _up_to_limit(fields[4]) if is_ignored or not words else fields[4]
        span = span_at(fields[3], end, where)
        if is_ignored:
            session.barriers.append(Barrier(*span, "untranscribed"))
        else:
            session.segments.append(Segment(speaker, span, _with_guesses(words)))
    return transcript


def _lines(text: str, path: Path) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(text.split("\n"), start=1):
        line = line.strip().lstrip("\ufeff")
        if line and not line.startswith((";", "#")):
            yield line, f"{path}, line {number}"


def _up_to_limit(end: str) -> object:
    """Caps the end of a last stretch without words, which is often a number that means "never"."""
    return min(float(end), MAX_SECONDS) if re.fullmatch(r"[0-9]+(\.[0-9]*)?", end) else end


def _with_guesses(words: str) -> str:
    """Rewrites STM's doubtful words as `((guess))`.

    `(a)` is a doubtful word, `{ a / b }` lists what may have been heard, and `@` is nothing.
    """
    for _ in range(_MAX_ALTERNATIVE_DEPTH):
        words = _ALTERNATIVES.sub(
            lambda m: f" ({re.sub('[()@]', '', m[1]).strip() or '.'}) ", words
        )
    return _OPTIONAL.sub(lambda m: m[0] if kind_of_note(m[1]) else f"({m[0]})", words)


def parse_rttm(text: str, path: Path) -> Transcript:
    """Parses RTTM, which says who speaks when and has no words."""
    transcript = Transcript(path)
    for line, where in _lines(text, path):
        fields = line.split()
        kind = fields[0].upper()
        if _OTHER_RTTM_TYPES.fullmatch(kind):
            continue
        # More than ten fields is a name with a space in it, whose first half may not be unique.
        if kind not in ("SPEAKER", "NOSCORE") or not 8 <= len(fields) <= 10:
            raise InputError(
                f"{where}: {quoted(line)} is not an RTTM turn. Write SPEAKER RECORDING 1 START "
                "DURATION <NA> <NA> NAME <NA> <NA>, with no spaces in names."
            )
        start = seconds_at(fields[3], where)
        span = Span(start, round(start + seconds_at(fields[4], where), 3))
        if kind == "NOSCORE":
            transcript.session(fields[1]).barriers.append(Barrier(*span, "untranscribed"))
        else:
            transcript.session(fields[1]).segments.append(Segment(fields[7], span, None))
    return transcript


def parse_chat(text: str, path: Path) -> Transcript:
    """Parses CHAT, whose bullets give the times. Its signs are left for `markup` to read."""
    from rustling.chat import CHAT  # Slow to load, and few folders need it.

    # rustling would add a line that has lost its star to the words of the speaker before.
    for number, line in enumerate(text.split("\n"), start=1):
        if not _LINE.fullmatch(line):
            raise InputError(
                f"{path}, line {number}: {quoted(line)} is no line of CHAT. Start an utterance "
                "as *ANN:, and its further lines with a tab."
            )
    try:
        chat = CHAT.from_strs([text], parallel=False, strict=False, mor_tier=None, gra_tier=None)
    except ValueError as error:
        raise InputError(f"{path}: is not valid CHAT ({quoted(str(error))}).") from error
    transcript = Transcript(path)
    session = transcript.session()
    people = {each.code: each for each in chat.participants()}
    session.sexes = {code: each.sex for code, each in people.items() if each.sex}
    untimed, since = 0, None
    for utterance in chat.utterances():
        if not (code := utterance.participant):
            continue
        # A code that the header lacks may be a slip for any of those that it has.
        is_somebody = people[code].role not in _NOBODYS_ROLES if code in people else not people
        said = (utterance.tiers or {}).get(code, "")
        for words, span in _timed_parts(said, f"{path}, {quoted(said)}"):
            if span is None:
                untimed += 1
                since = session.segments[-1].span.start if session.segments else 0.0
                continue
            # It may overlap the utterance before it, or share the bullet of the one after.
            if since is not None:
                edges = min(since, span.start), max(since, span.end)
                session.barriers.append(Barrier(*edges, "unreliable_timing"))
                since = None
            session.segments.append(Segment(code if is_somebody else "unknown", span, words))
    if untimed and not session.segments:
        raise InputError(f"{path}: has no times. Link its utterances to the audio with bullets.")
    if since is not None:
        session.barriers.append(Barrier(since, math.inf, "unreliable_timing"))
    if untimed:
        transcript.warnings.append(
            f"{path}: {untimed} utterances have no times. Clips avoid them and their neighbours."
        )
    return transcript


def _timed_parts(said: str, where: str) -> Iterator[tuple[str, Span | None]]:
    """Cuts an utterance at its bullets, each of which times the words before it."""
    *parts, rest = _BULLET.split(said)
    rest = _UNSAID.sub("", rest)
    has_more = bool(parse_text(rest).tokens)
    if parts and not has_more:
        parts[-3] += rest
    for words, start, end in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        yield _UNSAID.sub("", words).strip(), span_at(int(start) / 1000, int(end) / 1000, where)
    if has_more:
        yield rest, None
