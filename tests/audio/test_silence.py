"""No question is about sound that is not there. The models are fakes."""

import json
import shutil

import numpy as np
import pytest
import soundfile

from hearbuild import InputError, load_settings, verify
from hearbuild.audio.io import RATE, decode_flac
from hearbuild.corpora import read_corpora, table
from hearbuild.release.shards import shard_rows
from standins.tones import fake_build, write_tone_corpus
from tests.releases import read_records, shard_files

SETTINGS = ("questions.mix={IR: 1, CVA: 1, VL: 1}", "questions.per_task=1", "seed=1")
DROPOUT = slice(100 * RATE, 125 * RATE)


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user-cache"))
    return write_tone_corpus(tmp_path / "corpus", recordings=1, turns=48)


def rewrite(corpus, change, subtype="PCM_16"):
    samples, _ = soundfile.read(corpus / "wav/talk0.wav")
    soundfile.write(corpus / "wav/talk0.wav", change(samples), RATE, subtype)


def with_dropout(samples):
    samples[DROPOUT] = 0
    return samples


def read(corpus):
    settings = load_settings(assignments=[f"corpora.voxmm={corpus}", "split=all"])
    return read_corpora(settings, need_audio=True)


def longest_run_of_zeros(release):
    """In seconds, in any audio. The corpus pauses for half a second."""
    rows = (row for file in shard_files(release) for row in shard_rows(file))
    sounding = (np.flatnonzero(decode_flac(row["audio"]["bytes"])) for row in rows)
    return max(np.diff(indexes).max() for indexes in sounding) / RATE


def test_a_dropout_is_in_no_clip_or_voice_and_is_counted(corpus, tmp_path):
    read(corpus)  # so that what is remembered of the whole file must be given up
    rewrite(corpus, with_dropout)
    built = fake_build(corpus, tmp_path / "work", *SETTINGS)
    assert "voxmm/talk0: the audio is silent in 6 of its utterances" in " ".join(built.notes)
    drops = map(json.loads, (tmp_path / "work/drops.jsonl").read_text().splitlines())
    assert [line["words"] for line in drops if line["reason"] == "silent_audio"] == [42]
    assert all(r.clip_end <= 100 or r.clip_start >= 125 for r in read_records(built.release))
    assert longest_run_of_zeros(built.release) < 1.5
    assert verify(built.release).passed


def test_released_silence_fails_verify_and_the_next_build_takes_it_out(
    corpus, tmp_path, monkeypatch
):
    rewrite(corpus, with_dropout)
    with monkeypatch.context() as patch:
        patch.setattr(table, "bar_silent_speech", lambda recording, _: recording)
        release = fake_build(corpus, tmp_path / "work", *SETTINGS).release
    problems = " ".join(verify(release).problems)
    assert "its turn" in problems and "voice" in problems
    assert "speech in them is silent" in " ".join(
        fake_build(corpus, release.parent, *SETTINGS).notes
    )
    assert verify(release).passed


def test_rows_stay_if_their_recording_falls_silent_after_their_release(corpus, tmp_path):
    release = fake_build(corpus, tmp_path / "work", *SETTINGS).release
    before = shutil.copytree(release, tmp_path / "before")
    rewrite(corpus, with_dropout)
    fake_build(corpus, release.parent, *SETTINGS)
    assert set(read_records(before)) <= set(read_records(release))


@pytest.mark.parametrize(
    ("change", "subtype", "message"),
    [
        (np.zeros_like, "PCM_16", "is silent wherever its transcript has speech"),
        (lambda s: s * 32768, "FLOAT", r"samples reach 327\d.*scaled wrongly"),
        (lambda s: s / 32768, "FLOAT", r"peaks at 3.1e-06.*scaled wrongly"),
    ],
)
def test_audio_that_cannot_be_heard_is_named(corpus, change, subtype, message):
    rewrite(corpus, change, subtype)
    with pytest.raises(InputError, match=rf"talk0\.wav: .*{message}"):
        read(corpus)


@pytest.mark.parametrize(
    ("change", "subtype"),
    [
        (lambda s: np.stack([s, 0 * s], axis=1), "PCM_16"),
        (lambda s: np.stack([0 * s, s], axis=1), "PCM_16"),
        (lambda s: s / 50, "PCM_16"),
        (lambda s: s * 15, "FLOAT"),
        (lambda s: s * (np.arange(len(s)) % RATE < RATE // 2), "PCM_16"),  # a noise gate
    ],
)
def test_quiet_loud_one_sided_and_gated_audio_loses_nothing(corpus, change, subtype):
    rewrite(corpus, change, subtype)
    (recording,) = read(corpus).recordings
    assert (recording.barriers, recording.drops) == ((), {})
