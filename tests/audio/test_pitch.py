import numpy as np
import pytest
from scipy import signal

from hearbuild.audio.io import RATE
from hearbuild.audio.measures import median_pitch, power_spectra


@pytest.mark.parametrize("hertz", [85, 120, 210, 300])
def test_the_pitch_of_a_buzz_between_pauses(hertz):
    buzz = 0.1 * signal.sawtooth(2 * np.pi * hertz * np.arange(RATE) / RATE)
    assert median_pitch(np.pad(buzz, 2 * RATE)) == pytest.approx(hertz, rel=0.02)


def test_noise_and_silence_have_no_pitch():
    assert median_pitch(np.random.default_rng(0).standard_normal(RATE)) is None
    assert median_pitch(np.zeros(RATE)) is None


@pytest.mark.parametrize("hertz", [61.3, 147.7, 333.0, 376.5])
def test_a_period_need_not_be_a_whole_number_of_samples(hertz):
    phase = 2 * np.pi * hertz * np.arange(RATE) / RATE
    voice = sum(np.sin(n * phase) / n for n in range(1, 6))
    assert median_pitch(voice) == pytest.approx(hertz, rel=0.004)


def test_a_loud_second_harmonic_is_not_the_pitch():
    phase = 2 * np.pi * 110 * np.arange(RATE) / RATE
    assert median_pitch(0.5 * np.sin(phase) + np.sin(2 * phase)) == pytest.approx(110, rel=0.01)


def test_a_tone_has_its_power_at_its_frequency_and_its_time():
    tone = np.sin(2 * np.pi * 1000 * np.arange(1024) / RATE)
    spectra = power_spectra(np.pad(tone, (1024, 0)), window=512, hop=512)
    assert spectra[:, 1000 * 512 // RATE] == pytest.approx([0, 0, 128**2, 128**2])
    assert spectra[:, 35:].max() < 1e-9
