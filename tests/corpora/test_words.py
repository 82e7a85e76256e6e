import pickle
from dataclasses import replace

from hearbuild.corpora.draft import with_word_columns
from hearbuild.timeline import Recording, Utterance, Word

TIMED = Utterance("A", 0, 1, "Très bien.", (Word("Très", 0.0, 0.4), Word("bien", 0.4, 1.0)))
UNTIMED = Utterance("B", 1, 2, "Good.")
LAST = Utterance("A", 2, 3, "Yes.", (Word("Yes", 2.0, 3.0),))
RECORDING = Recording("custom", "call", 3, (TIMED, UNTIMED, LAST))


def test_words_in_columns_are_what_they_were_also_in_another_process():
    held = pickle.loads(pickle.dumps(with_word_columns(RECORDING)))
    assert held == RECORDING
    first, untimed, last = (each.words for each in held.utterances)
    assert (first[-1].text, first[:1], len(first)) == ("bien", TIMED.words[:1], 2)
    assert (untimed, list(last)) == ((), [("Yes", 2.0, 3.0)])
    assert first != last and hash(first) == hash(TIMED.words)


def test_a_recording_with_no_word_times_stays_as_it_is():
    untimed = replace(RECORDING, utterances=(UNTIMED,))
    assert with_word_columns(untimed) is untimed
