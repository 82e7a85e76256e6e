"""Features for options that are counts. They belong to the question, not to an option."""

from itertools import pairwise

from hearbuild.questions.phrases import utterances_with
from hearbuild.questions.transcript import ClipText

# Utterances closer than this read as one person's turn.
_PASSAGE_GAP = 4


def count_features(transcript: ClipText, phrase: str | None) -> dict[str, float]:
    if phrase:
        holders = utterances_with(transcript, phrase) or [0]
        return {
            "utterances with the phrase": len(holders),
            "passages with the phrase": 1 + sum(b - a > _PASSAGE_GAP for a, b in pairwise(holders)),
            "utterances in the clip": len(transcript.texts),
            "utterances between its first and last": holders[-1] - holders[0],
        }
    lines = len(transcript.texts)
    return {
        "utterances": lines,
        "backchannels": sum(transcript.is_backchannel),
        "words an utterance": sum(map(len, transcript.words)) / lines,
    }
