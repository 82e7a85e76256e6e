"""What the readers make of a model's results, which the tests here write in its place."""

import json

import numpy as np
import pytest
import soundfile

from hearbuild.audio.io import RATE
from hearbuild.corpora.analysis import blocks, pending_jobs
from hearbuild.corpora.model_labels import ModelLabels
from hearbuild.errors import InputError
from hearbuild.timeline import Mark, Track
from tests.corpora.samples import (
    barred,
    read_one,
    rttm_text,
    said,
    settings_for,
    voxmm_text,
    write,
    write_audio,
)

WORDS = [(0, 0.5, "Good"), (0.5, 1, "day."), (2, 2.5, "Hello"), (2.5, 3, "there.")]


@pytest.fixture
def corpus(tmp_path):
    write_audio(tmp_path / "corpus/talk.wav", 10)
    return tmp_path / "corpus"


def answer(settings, work, **results):
    jobs = pending_jobs(settings, work)
    assert sorted(job.kind for job in jobs) == sorted(results)
    for job in jobs:
        ModelLabels(settings, work).save(job, results[job.kind])


def test_bare_audio_is_named_as_unanalysed_and_then_model_labelled(corpus, tmp_path):
    with pytest.raises(InputError, match=r"talk\.wav.*hearbuild analyse"):
        read_one("custom", corpus, work=tmp_path)
    turns = [(0, 1.1, "S0"), (2.1, 3, "S1")]
    answer(settings_for("custom", corpus), tmp_path, words=WORDS, speakers=turns)
    recording = read_one("custom", corpus, "reading.global_speakers=true", work=tmp_path)
    assert said(recording) == [("S0", 0, 1, "Good day."), ("S1", 2, 3, "Hello there.")]
    assert recording.model_labelled
    assert not recording.global_speakers
    stored = [json.loads(path.read_text()) for path in (tmp_path / "analysis").rglob("*.json")]
    assert [content["recording"] for content in stored] == ["custom/talk"] * 2


def test_no_word_is_given_to_a_speaker_by_guess(corpus, tmp_path):
    write(corpus / "talk.rttm", rttm_text(("Ann", 0, 3), ("Bob", 2.5, 3), ("Cy", 5, 5.4)))
    answer(settings_for("custom", corpus), tmp_path, words=[*WORDS, (8, 9, "Thanks.")])
    recording = read_one("custom", corpus, work=tmp_path)
    assert [(speaker, text) for speaker, _, _, text in said(recording)] == [
        ("Ann", "Good day."),
        ("Ann", "[unintelligible]"),  # active for a second in which Whisper heard nothing
        ("Ann", "Hello [unintelligible]"),
        ("Bob", "[unintelligible]"),
        ("Cy", "[unintelligible]"),
    ]
    assert recording.drops == {"two_speakers": 1, "unknown_speaker": 1}
    assert barred(recording, "unknown_speaker") == [(8, 9)]


def test_subtitles_and_an_rttm_need_no_model(corpus):
    write(corpus / "talk.vtt", "WEBVTT\n\n0:00 --> 0:02\nGood day.\n\n0:02 --> 0:05\nHi. Hello.")
    write(corpus / "talk.rttm", rttm_text(("Ann", 0, 3), ("Bob", 3, 5)))
    recording = read_one("custom", corpus)
    assert said(recording)[0] == ("Ann", 0, 2, "Good day.")
    assert barred(recording, "two_speakers") == [(2, 5)]
    assert not recording.model_labelled


def test_results_follow_the_audio_and_the_model_but_not_the_path(corpus, tmp_path):
    def kinds(folder, *assignments):
        return [
            job.kind for job in pending_jobs(settings_for("custom", folder, *assignments), tmp_path)
        ]

    answer(settings_for("custom", corpus), tmp_path, words=WORDS, speakers=[])
    moved = corpus.rename(tmp_path / "moved")
    assert kinds(moved, "seed=5") == []
    assert kinds(moved, "reading.transcriber=openai/whisper-tiny") == ["words"]
    write_audio(moved / "talk.wav", 11)
    assert kinds(moved) == ["words", "speakers"]


def test_screening_marks_the_utterances_in_which_overlap_was_heard(corpus, tmp_path):
    write(corpus / "metadata/talk.json", voxmm_text({}, {}, {}))
    assert pending_jobs(settings_for("voxmm", corpus), tmp_path) == []
    screen = "reading.screen_overlap=true"
    answer(settings_for("voxmm", corpus, screen), tmp_path, overlap=[(2.2, 2.6, ""), (4, 4.02, "")])
    recording = read_one("voxmm", corpus, screen, work=tmp_path)
    assert [u.marks for u in recording.utterances] == [set(), {Mark.OVERLAP}, set()]
    assert not recording.model_labelled


def test_with_nothing_to_do_analyse_imports_no_torch(corpus, tmp_path, cli):
    write(corpus / "talk.stm", "talk 1 Ann 1 2 hello")
    flags = (f"--corpus=custom={corpus}", f"--out={tmp_path / 'work'}")
    result = cli("analyse", *flags, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "Nothing is left" in result.stdout
    assert "torch" not in {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


def test_blocks_cover_the_audio_and_end_in_a_pause(tmp_path):
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, 50 * RATE).astype(np.float32)
    samples[round(19.25 * RATE) : round(19.5 * RATE)] = 0
    soundfile.write(tmp_path / "a.wav", samples, RATE, subtype="FLOAT")
    starts, pieces = zip(*blocks([Track(tmp_path / "a.wav")], seconds=20), strict=True)
    assert starts[:2] == (0, 19.375)
    assert np.array_equal(np.concatenate(pieces), samples)
