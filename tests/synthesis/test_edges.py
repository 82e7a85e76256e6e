"""Slots whose times fall inside a word. Tones stand for syllables."""

import math

import numpy as np
import pytest

from hearbuild import load_settings
from hearbuild.audio.io import RATE, decode_flac, encode_flac, read_span, sample_at
from hearbuild.corpora import read_corpora
from hearbuild.synthesis.splice import FADE, Cut, Edge, fit_take, gaps_around, splice, within_slot
from hearbuild.timeline import Span
from standins.tones import pitch_of, tone

SLOT = slice(2 * RATE, 5 * RATE)
ABUTTING, FAR = (0, 0), (math.inf, math.inf)


def clip_of(*sounds, noise=0.0002):
    """Each sound has a start, an end and perhaps a gain."""
    clip = noise * np.random.default_rng(0).standard_normal(7 * RATE, np.float32)
    for start, end, *gain in sounds:
        clip[sample_at(start) : sample_at(end)] += tone(500, end - start) * (gain or [1])[0]
    return clip


def shipped(clip, slot, cut):
    """The twin, and the take as the gates heard it."""
    replaced = cut.replaced(clip[slot], clip)
    take = cut.fill(fit_take(tone(900, replaced.speech_seconds), replaced, 0))
    take = decode_flac(encode_flac(take))  # as it is stored
    return splice(clip, take, slot.start), within_slot(take)


@pytest.mark.parametrize(
    ("sounds", "gaps", "start", "end"),
    [
        ([(1, 1.8), (2, 5), (5.2, 6)], (0.2, 0.2), Edge.CLEAR, Edge.CLEAR),
        ([(1, 1.8), (2.05, 4.95), (5.2, 6)], ABUTTING, Edge.CLEAR, Edge.CLEAR),
        ([(1.97, 5.03)], FAR, Edge.CLEAR, Edge.CLEAR),
        ([(1, 6)], ABUTTING, Edge.RUNS_ON, Edge.RUNS_ON),
        ([(1, 2.15), (2.6, 4.9)], ABUTTING, Edge.SPILL, Edge.CLEAR),
        ([(2.1, 4.5), (4.96, 6)], ABUTTING, Edge.CLEAR, Edge.SPILL),
        # The slot's own words stick out, by a little or by a lot.
        ([(1.85, 5.15)], ABUTTING, Edge.STUB, Edge.STUB),
        ([(1, 6)], FAR, Edge.STUB, Edge.STUB),
        ([(2, 4.98), (5.06, 5.3)], FAR, Edge.CLEAR, Edge.STUB),
        # What lies inside may be the slot's own word, and the old voice would go on saying it.
        ([(1, 2.05, 0.4), (2.05, 2.25), (2.6, 4.9)], ABUTTING, Edge.STUB, Edge.CLEAR),
        ([(2.1, 4.4), (4.8, 6)], ABUTTING, Edge.CLEAR, Edge.STUB),
    ],
)
def test_where_an_edge_lies(sounds, gaps, start, end):
    cut = Cut.find(clip_of(*sounds), SLOT, gaps)
    assert (cut.start.edge, cut.end.edge) == (start, end)
    assert cut.breaks_a_word == (Edge.STUB in (start, end))


def test_steady_noise_and_rumble_are_no_words():
    assert not Cut.find(clip_of((2.1, 4.9), noise=0.02), SLOT, FAR).breaks_a_word
    breath = clip_of((2, 5))
    breath[4 * RATE : 6 * RATE] += tone(90, 2)
    assert not Cut.find(breath, SLOT, FAR).breaks_a_word


def test_the_neighbours_stay_whole_and_the_gates_hear_what_ships():
    clip = clip_of((1, 2.15), (2.6, 6))
    twin, heard = shipped(clip, SLOT, Cut.find(clip, SLOT, ABUTTING))
    for neighbour in (slice(0, sample_at(2.15)), slice(SLOT.stop, None)):
        assert np.abs(twin[neighbour] - clip[neighbour]).max() < 1 / 32768
    assert np.array_equal(twin[SLOT], heard)
    old_voice = slice(sample_at(2.6), SLOT.stop - FADE)
    assert abs(np.corrcoef(twin[old_voice], clip[old_voice])[0, 1]) < 0.01
    assert pitch_of(twin[sample_at(2.25) : sample_at(2.55)]) == pytest.approx(900, abs=10)


def test_a_slot_between_pauses_gets_the_take_as_it_is():
    clip, take = clip_of((2, 5)), tone(900, 3 + 2 * FADE / RATE)
    cut = Cut.find(clip, SLOT, FAR)
    assert np.array_equal(cut.replaced(clip[SLOT], clip).original, clip[SLOT])
    assert np.array_equal(cut.fill(take), take)


def test_a_name_that_ami_ends_too_early_is_kept(real_data):
    settings = load_settings(assignments=["split=all", f"corpora.ami={real_data}/ami-sample"])
    recordings = read_corpora(settings, need_audio=True).recordings
    meeting = next(recording for recording in recordings if recording.id == "ES2003a")
    clip = read_span(meeting.audio, Span(0, 30))

    def cut_of(words):
        said = next(each for each in meeting.utterances if each.text.startswith(words))
        slot = slice(sample_at(said.start), sample_at(said.end))
        return slot, Cut.find(clip, slot, gaps_around(said, meeting.utterances))

    assert cut_of("Oh, Ebenezer")[1].breaks_a_word
    twin, _ = shipped(clip, *cut_of("Would you like me"))
    name = slice(sample_at(14), sample_at(15.3))  # The transcript ends it at 15.21 s.
    assert np.abs(twin[name] - clip[name]).max() < 1 / 32768
