"""Puts words and speaker turns together, and marks overlap that a model has heard."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from hearbuild.corpora.assembly import add_entries, spellings, timed_tokens
from hearbuild.corpora.draft import Draft, count_words
from hearbuild.corpora.entries import Entry, Labels, TimedWord
from hearbuild.corpora.findings import Findings, Job, Kind
from hearbuild.corpora.source import MissingError
from hearbuild.corpora.spans import SpanIndex, union
from hearbuild.timeline import UNINTELLIGIBLE, Mark, Span

# Whisper's word times and a diarizer's edges are each off by a few tenths of a second.
_TOLERANCE_SECONDS = 0.5
# A second speaker who is active for this share of the first one's time may have said the word.
_RIVAL_SHARE = 0.6
_MIN_RIVAL_SECONDS = 0.5
_MIN_MISSED_SECONDS = 1.0
_MIN_OVERLAP_SECONDS = 0.1


def apply_findings(draft: Draft, key: str, findings: Findings) -> None:
    if draft.unfinished:
        _finish_labels(draft, draft.unfinished, key, findings)
    elif findings.screens_overlap and draft.audio:
        _screen_overlap(draft, key, findings)


def _finish_labels(draft: Draft, labels: Labels, key: str, findings: Findings) -> None:
    halves: dict[Kind, list[Entry] | None] = {"words": labels.speech, "speakers": labels.turns}
    jobs = [Job(kind, key, draft.audio) for kind, half in halves.items() if half is None]
    if jobs and not draft.audio:
        raise MissingError("missing_audio", f"{labels.cause} A model needs its audio to add them.")
    found = findings.load(jobs, labels.cause)
    speech = labels.speech or [
        Entry(None, Span(start, end), word, (TimedWord(word, start, end),))
        for start, end, word in found.get("words", ())
    ]
    turns = labels.turns or [
        Entry(speaker, Span(start, end), None) for start, end, speaker in found.get("speakers", ())
    ]
    draft.model_labelled |= bool(jobs)
    # A diarizer's names mean nothing outside their recording.
    draft.global_speakers &= labels.turns is not None
    attribute(draft, speech, turns)


def attribute(draft: Draft, speech: Sequence[Entry], turns: Sequence[Entry]) -> None:
    """Give each word to the one speaker who was active, and guess at none."""
    names = spellings(draft, (turn.speaker for turn in turns))
    spans: dict[str, list[Span]] = defaultdict(list)
    for turn in turns:
        if not turn.span.seconds:
            continue
        if speaker := names[turn.speaker]:
            spans[speaker].append(turn.span)
        else:
            draft.bar(turn.span, "unknown_speaker")
    activity = {speaker: SpanIndex(spans[speaker]) for speaker in sorted(spans)}
    attributed = []
    for unit in (unit for entry in speech for unit in _units(entry)):
        active = _active(activity, unit.span, is_word=bool(unit.words))
        if len(active) > 1 and unit.words:
            draft.drops["two_speakers"] += count_words(unit.text or "")
            gap = (TimedWord(UNINTELLIGIBLE, *unit.span),)
            attributed += [Entry(speaker, unit.span, UNINTELLIGIBLE, gap) for speaker in active]
        elif len(active) > 1:
            draft.bar(unit.span, "two_speakers", count_words(unit.text or ""))
        else:
            attributed.append(unit._replace(speaker=active[0] if active else None))
    heard: dict[str | None, list[Span]] = defaultdict(list)
    for unit in attributed:
        heard[unit.speaker].append(unit.span)
    for speaker in activity:
        attributed += _missed(speaker, union(spans[speaker]), SpanIndex(heard[speaker]))
    add_entries(draft, attributed)


def _units(entry: Entry) -> Iterator[Entry]:
    """One entry a word, where the words are timed."""
    tokens = [token for _, token in timed_tokens(entry)]
    for token in tokens:
        text = token.before + token.text + token.after
        word = TimedWord(text, token.start, token.end)
        yield Entry(None, Span(token.start, token.end), text, (word,))
    if not tokens:
        yield entry._replace(words=())


def _active(activity: dict[str, SpanIndex], span: Span, is_word: bool) -> list[str]:
    for margin in (0.0, _TOLERANCE_SECONDS):
        near = Span(span.start - margin, span.end + margin)
        seconds = {
            speaker: sum(part.seconds for part in index.parts_in(near))
            for speaker, index in activity.items()
        }
        if most := max(seconds.values(), default=0.0):
            least = _RIVAL_SHARE * most if is_word else min(_RIVAL_SHARE * most, _MIN_RIVAL_SECONDS)
            return [speaker for speaker in seconds if seconds[speaker] >= least]
    return []


def _missed(speaker: str, turns: Sequence[Span], heard: SpanIndex) -> Iterator[Entry]:
    """Where a speaker is active and has no words, as in speech that Whisper passed over."""
    for turn in turns:
        for gap in heard.gaps_in(turn):
            if gap == turn or gap.seconds >= _MIN_MISSED_SECONDS:
                yield Entry(speaker, gap, UNINTELLIGIBLE)


def _screen_overlap(draft: Draft, key: str, findings: Findings) -> None:
    # A few untimed segments in a word-timed transcript are not worth a pass over the audio.
    if 2 * sum(bool(utterance.words) for utterance in draft.utterances) >= len(draft.utterances):
        return
    cause = f"{key}: reading.screen_overlap is on, and its audio has not been screened."
    found = findings.load([Job("overlap", key, draft.audio)], cause)["overlap"]
    spans = (Span(start, end) for start, end, _ in found if end - start >= _MIN_OVERLAP_SECONDS)
    draft.mark(spans, Mark.OVERLAP)
