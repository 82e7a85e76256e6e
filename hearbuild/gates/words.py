"""The word gate."""

from collections.abc import Sequence

import jiwer

from hearbuild.models.asr.normaliser import normalise

_CHARACTERS_A_TOKEN = 3  # English has about 4, and names and signs fewer
_SPARE_TOKENS = 8


def tokens_for(text: str) -> int:
    """Enough for the text. Whisper learns nothing else of it."""
    return len(text) // _CHARACTERS_A_TOKEN + _SPARE_TOKENS


def may_pass(text: str, skimmed: str, max_wer: float) -> bool:
    """Only how the transcript starts counts: on a short window Whisper often repeats itself."""
    expected, words = normalise(text), skimmed.split()
    starts = (normalise(" ".join(words[:count])) for count in range(len(words), -1, -1))
    return any(jiwer.wer(expected, start) <= max_wer for start in starts)


def always_misheard(text: str, transcripts: Sequence[str], max_wer: float) -> list[str]:
    """The words that every transcript has wrong, if those alone would fail the word gate."""
    expected = normalise(text)
    words = expected.split()
    wrong = set(range(len(words)))
    for transcript in transcripts:
        (chunks,) = jiwer.process_words(expected, normalise(transcript)).alignments
        for chunk in chunks:
            if chunk.type == "equal":
                wrong.difference_update(range(chunk.ref_start_idx, chunk.ref_end_idx))
    return [words[index] for index in sorted(wrong)] if len(wrong) > max_wer * len(words) else []
