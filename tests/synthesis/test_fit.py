import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearbuild.audio.io import RATE
from hearbuild.audio.measures import speech_level
from hearbuild.synthesis.splice import (
    FADE,
    MisfitError,
    Slot,
    fit_take,
    room_tone,
    splice,
    stretch,
    within_slot,
)
from standins.tones import pitch_of, tone


def noise(seconds, level=0.001):
    return level * np.random.default_rng(0).standard_normal(round(seconds * RATE), np.float32)


@pytest.fixture
def slot():
    original = np.pad(0.3 * tone(200, 2), (RATE // 4, RATE // 2)) + noise(2.75, 0.0002)
    return Slot(original, np.concatenate([noise(1, 0.0002), original]))


@given(st.floats(0.8, 1.25), st.integers(80, 400))
def test_a_stretch_keeps_pitch_and_level(ratio, hertz):
    length = round(RATE * ratio)
    stretched = stretch(tone(hertz, 1), length)
    assert len(stretched) == length
    assert pitch_of(stretched) == pytest.approx(hertz, abs=2)
    assert speech_level(stretched) == pytest.approx(0.1 / np.sqrt(2), rel=0.05)


@pytest.mark.parametrize("seconds", [1.65, 2.0, 2.45])
def test_a_take_gets_the_slots_length_onset_and_level(slot, seconds):
    take = within_slot(fit_take(np.pad(9 * tone(330, seconds), RATE), slot, seed=1))
    loud = np.flatnonzero(np.abs(take) > 0.01) / RATE
    assert len(take) == len(slot.original)
    assert (loud[0], loud[-1]) == pytest.approx((0.25, 2.25), abs=0.03)
    assert speech_level(take) == pytest.approx(speech_level(slot.original), rel=0.03)
    assert take[-RATE // 4 :].std() == pytest.approx(0.0002, rel=0.25)


@pytest.mark.parametrize(
    ("raw", "reason"),
    [(tone(330, 1.5), "too_short"), (tone(330, 3.5), "too_long"), (0 * tone(330, 2), "silent")],
)
def test_a_take_is_never_stretched_past_the_limits(slot, raw, reason):
    with pytest.raises(MisfitError, match=reason):
        fit_take(raw, slot, seed=1)


def test_room_tone_follows_the_hum_and_not_the_speech():
    surroundings = 0.05 * tone(120, 6)
    surroundings[RATE : 5 * RATE] += tone(900, 4)
    assert pitch_of(room_tone(surroundings, RATE, seed=0)) == pytest.approx(120, abs=40)


@given(st.integers(0, 3000), st.integers(1, 1000))
def test_a_splice_changes_only_the_slot_and_its_fades(start, length):
    clip = noise(0.25, 0.1)
    take = np.full(length + 2 * FADE, 0.5, dtype=np.float32)
    spliced = splice(clip, take, start)
    outside = np.ones(len(clip), dtype=bool)
    outside[max(0, start - FADE) : start + length + FADE] = False
    assert np.array_equal(spliced[outside], clip[outside])
    assert np.array_equal(spliced[start : start + length], within_slot(take))
    assert FADE <= 0.05 * RATE
