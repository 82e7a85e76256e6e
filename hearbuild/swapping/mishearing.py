"""Finding the words of a swap that no take gets right, such as a name that Whisper respells."""

from collections.abc import Sequence

import jiwer

from hearbuild.models.normaliser import normalise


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
