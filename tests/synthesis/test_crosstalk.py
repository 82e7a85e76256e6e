"""Made signals test the rules; the last test runs on real headsets."""

import runpy
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from hearbuild.audio.io import RATE, read_span, sample_at
from hearbuild.synthesis.splice import rebuild_without
from hearbuild.timeline import Span, Track
from tests.conftest import ROOT

# By path, because a dependency installs a package named `benchmarks`.
leak = SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks/leak.py")))

SLOT = Span(4.0, 7.0)
SPEECH = {"ann": [Span(0.5, 3.0), SLOT], "bob": [Span(5.0, 6.0)]}


def noise_in(spans, seed):
    sound = np.zeros(8 * RATE, dtype=np.float32)
    rng = np.random.default_rng(seed)
    for start, end in spans:
        sound[sample_at(start) : sample_at(end)] = rng.normal(
            0, 0.1, sample_at(end) - sample_at(start)
        )
    return sound


def across_the_table(sound):
    return 0.1 * np.roll(sound, 50) + 0.03 * np.roll(sound, 130)


def record(folder, voices):
    """Each headset hears its owner, and everyone else from across the table."""
    everyone = sum(voices.values())
    channels = [voice + across_the_table(everyone - voice) for voice in voices.values()]
    soundfile.write(folder / "headsets.wav", np.transpose(channels), RATE, subtype="FLOAT")
    return {name: Track(folder / "headsets.wav", n) for n, name in enumerate(voices)}


def voices_of(speech):
    return {name: noise_in(spans, seed) for seed, (name, spans) in enumerate(speech.items())}


def cut(sound, span=SLOT):
    return sound[sample_at(span.start) : sample_at(span.end)]


def test_the_other_speakers_stay_and_the_crosstalk_goes(tmp_path):
    speech = SPEECH | {"cy": [Span(6.3, 6.9)]}
    voices = voices_of(speech)
    rebuilt = rebuild_without("ann", record(tmp_path, voices), speech, SLOT)
    others = cut(voices["bob"] + voices["cy"])
    crosstalk = cut(across_the_table(voices["ann"]))
    assert leak.decibels(crosstalk, others) > -18
    assert leak.decibels(rebuilt - others, others) < -27


def test_a_channel_is_muted_only_well_clear_of_its_owners_words(tmp_path):
    voices = voices_of(SPEECH | {"bob": [Span(4.85, 6.15)]})  # longer than the transcript says
    rebuilt = rebuild_without("ann", record(tmp_path, voices), SPEECH, SLOT)
    assert not cut(rebuilt, Span(0, 0.7)).any()
    assert not cut(rebuilt, Span(2.3, 3)).any()
    assert leak.decibels(rebuilt - cut(voices["bob"]), cut(voices["bob"])) < -27


def test_a_speaker_who_is_never_alone_is_still_turned_down(tmp_path):
    headsets = record(tmp_path, voices_of({"ann": [SLOT], "bob": []}))
    rebuilt = rebuild_without("ann", headsets, {"ann": [SLOT], "bob": [SLOT]}, SLOT)
    assert leak.decibels(rebuilt, read_span([headsets["bob"]], SLOT)) < -15


def test_a_dead_headset_leaves_the_others_as_they_are(tmp_path):
    voices = voices_of(SPEECH)
    soundfile.write(tmp_path / "ann.wav", np.zeros(RATE), RATE)
    soundfile.write(tmp_path / "bob.wav", voices["bob"], RATE, subtype="FLOAT")
    headsets = {name: Track(tmp_path / f"{name}.wav") for name in voices}
    rebuilt = rebuild_without("ann", headsets, SPEECH, SLOT)
    assert np.allclose(rebuilt, cut(voices["bob"]), atol=1e-5)


@pytest.mark.parametrize(
    "span", [Span(0, 5.5), Span(4.00003, 6.12347), Span(5.5, 9), Span(1, 2), Span(5.5, 5.501)]
)
def test_it_is_as_long_as_the_span_and_the_same_each_time(tmp_path, span):
    headsets = record(tmp_path, voices_of(SPEECH))
    rebuilt = rebuild_without("ann", headsets, SPEECH, span)
    assert (len(rebuilt), rebuilt.dtype) == (len(read_span([headsets["bob"]], span)), np.float32)
    assert np.array_equal(rebuild_without("ann", headsets, SPEECH, span), rebuilt)


def test_a_headset_that_two_others_share_counts_once(tmp_path):
    headsets = record(tmp_path, voices_of(SPEECH))
    shared = rebuild_without(
        "ann", headsets | {"cy": headsets["bob"]}, SPEECH | {"cy": SPEECH["bob"]}, SLOT
    )
    assert np.array_equal(shared, rebuild_without("ann", headsets, SPEECH, SLOT))


def test_words_that_no_other_headset_holds_are_never_erased(tmp_path):
    ann = record(tmp_path, voices_of(SPEECH))["ann"]
    for headsets in ({"ann": ann}, {"ann": ann, "bob": ann}):
        with pytest.raises(ValueError, match="bob talks in the span"):
            rebuild_without("ann", headsets, SPEECH, SLOT)


def test_real_crosstalk_is_lowered_and_real_speech_is_kept(real_data):
    overlaps = list(leak.made_overlaps(list(leak.read_solos(real_data / "ami-headsets"))))
    results = [leak.measure(overlap) for overlap in overlaps[::6]]
    median = {name: np.median([result[name] for result in results]) for name in results[0]}
    assert median["Leak while the other talks, against the plain sum"] < -3
    assert median["Leak while the other talks, against the mix"] < -30
    assert median["Damage to the other's speech, against that speech"] < -25
