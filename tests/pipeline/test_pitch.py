import numpy as np
import pytest
from scipy import signal

from hearbuild.audio.io import RATE
from hearbuild.audio.measures import median_pitch


@pytest.mark.parametrize("hertz", [85, 120, 210, 300])
def test_the_pitch_of_a_buzz_between_pauses(hertz):
    buzz = 0.1 * signal.sawtooth(2 * np.pi * hertz * np.arange(RATE) / RATE)
    assert median_pitch(np.pad(buzz, 2 * RATE)) == pytest.approx(hertz, rel=0.02)


def test_noise_and_silence_have_no_pitch():
    assert median_pitch(np.random.default_rng(0).standard_normal(RATE)) is None
    assert median_pitch(np.zeros(RATE)) is None
