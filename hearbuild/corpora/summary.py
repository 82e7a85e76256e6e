"""What a reading holds, in figures."""

from collections import Counter, defaultdict
from typing import Any

from hearbuild.corpora.draft import words_in
from hearbuild.corpora.reading import Reading
from hearbuild.corpora.spans import shared, union
from hearbuild.timeline import Recording, Span


def summarise(reading: Reading) -> dict[str, Any]:
    """The report that `inspect --json` prints."""
    drops: Counter[str] = Counter()
    for recording in reading.recordings:
        drops.update(recording.drops)
    return {
        "recordings": [_describe(recording) for recording in reading.recordings],
        "drops": dict(sorted(drops.items())),
        "skipped": [skip._asdict() for skip in reading.skipped],
        "warnings": list(reading.warnings),
    }


def _describe(recording: Recording) -> dict[str, Any]:
    by_speaker = defaultdict(list)
    for utterance in recording.utterances:
        by_speaker[utterance.speaker].append(utterance.span)
    speech = [span for spans in by_speaker.values() for span in union(spans)]
    barred = defaultdict(list)
    for barrier in recording.barriers:
        barred[barrier.reason].append(Span(barrier.start, barrier.end))
    return {
        "id": recording.id,
        "speakers": len(by_speaker),
        "words": sum(map(words_in, recording.utterances)),
        "seconds": recording.seconds,
        "corpus": recording.corpus,
        "split": recording.split,
        "utterances": len(recording.utterances),
        "speech_seconds": _length(speech),
        "overlap_seconds": _length(shared(speech)),
        "has_audio": bool(recording.audio),
        "model_labelled": recording.model_labelled,
        "drops": dict(recording.drops),
        "barred_seconds": {reason: _length(spans) for reason, spans in sorted(barred.items())},
    }


def _length(spans: list[Span]) -> float:
    return round(sum(span.seconds for span in union(spans)), 3)
