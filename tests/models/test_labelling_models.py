"""The real libraries: pyannote on small random checkpoints, and Whisper on its tiny weights."""

import json
from unittest.mock import Mock

import jiwer
import numpy as np
import pytest
import soundfile

from hearbuild.audio.io import RATE, read_span
from hearbuild.corpora.analysis import analyse, pending_jobs
from hearbuild.errors import InputError
from hearbuild.models.diarization import OverlapDetector, diarizer_files, overlap_files
from hearbuild.timeline import Mark, Span, Track
from standins.checkpoints import TWO_SPEAKERS, write_diarizer, write_segmentation
from tests.corpora.samples import read_one, rttm_text, settings_for, voxmm_text, write

pytestmark = pytest.mark.models


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    return write_diarizer(tmp_path_factory.mktemp("pipeline"))


def noise(seconds):
    return np.random.default_rng(0).uniform(-0.1, 0.1, seconds * RATE).astype(np.float32)


def test_pyannote_names_the_speaker_of_a_transcript_that_has_none(pipeline, tmp_path):
    corpus = write(tmp_path / "corpus/talk.vtt", "WEBVTT\n\n0:00 --> 0:07\nGood day.").parent
    soundfile.write(corpus / "talk.wav", noise(7), RATE)
    choice = f"reading.diarizer={pipeline}"
    analyse(settings_for("custom", corpus, choice), tmp_path)
    recording = read_one("custom", corpus, choice, work=tmp_path)
    assert [(u.speaker, u.text) for u in recording.utterances] == [("SPEAKER_00", "Good day.")]
    assert recording.model_labelled


def test_screening_finds_overlap_only_where_the_model_hears_two(pipeline, tmp_path):
    one_voice = OverlapDetector(overlap_files(str(pipeline / "segmentation")), "cpu")
    assert one_voice.overlaps(noise(7)) == []
    corpus = write(tmp_path / "corpus/metadata/talk.json", voxmm_text({}, {})).parents[1]
    soundfile.write(corpus / "talk.wav", noise(7), RATE)
    model = write_segmentation(tmp_path / "model", TWO_SPEAKERS)
    choices = ("reading.screen_overlap=true", f"reading.overlap_model={model}")
    analyse(settings_for("voxmm", corpus, *choices), tmp_path)
    recording = read_one("voxmm", corpus, *choices, work=tmp_path)
    assert [u.marks for u in recording.utterances] == [{Mark.OVERLAP}] * 2
    (stored,) = (tmp_path / "analysis").rglob("*.json")
    ((start, end, _),) = json.loads(stored.read_text())["stretches"]
    assert (start, end) == pytest.approx((0, 7), abs=0.1)


def test_missing_or_damaged_weights_are_named(tmp_path):
    with pytest.raises(InputError, match=r"reading\.overlap_model=.*has no pytorch_model\.bin"):
        overlap_files(str(tmp_path))
    write(tmp_path / "pytorch_model.bin", "not a checkpoint")
    with pytest.raises(InputError, match="cannot load it"):
        OverlapDetector(overlap_files(str(tmp_path)), "cpu")


def test_whisper_gives_words_to_the_turns_of_an_rttm(real_data, tmp_path):
    segments = json.loads((real_data / "readers/metadata/room-a.json").read_text())["segments"][:4]
    turns = [(s["speaker_id"], s["start"], s["end"]) for s in segments]
    corpus = write(tmp_path / "corpus/talk.rttm", rttm_text(*turns)).parent
    speech = read_span([Track(real_data / "readers/wav/room-a.flac")], Span(0, turns[-1][2]))
    soundfile.write(corpus / "talk.wav", speech, RATE)
    choice = "reading.transcriber=openai/whisper-tiny"
    analyse(settings_for("custom", corpus, choice), tmp_path)
    assert pending_jobs(settings_for("custom", corpus, choice), tmp_path) == []
    recording = read_one("custom", corpus, choice, work=tmp_path)
    assert recording.model_labelled
    for speaker in {name for name, _, _ in turns}:
        truth = " ".join(s["text"] for s in segments if s["speaker_id"] == speaker)
        heard = [w.text for u in recording.utterances if u.speaker == speaker for w in u.words]
        assert jiwer.wer(truth, " ".join(heard).lower()) < 0.4


@pytest.mark.parametrize(
    ("error", "status", "said"),
    [
        ("RemoteEntryNotFoundError", 404, "of another layout"),
        ("GatedRepoError", 401, "is gated"),
        ("RepositoryNotFoundError", 401, "Check the name"),
    ],
)
def test_only_a_gated_pipeline_is_called_gated(error, status, said, monkeypatch):
    import huggingface_hub

    def download(repository, name):
        if name == "config.yaml" and status == 404:
            return name
        response = Mock(status_code=status, headers={})
        raise getattr(huggingface_hub.errors, error)("refused", response=response)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    with pytest.raises(InputError, match=said) as raised:
        diarizer_files("pyannote/another-pipeline")
    assert ("gated" in str(raised.value)) == (error == "GatedRepoError")


def test_a_model_that_does_not_fit_is_not_called_damaged(pipeline, monkeypatch):
    monkeypatch.setattr("pyannote.audio.Model.from_pretrained", Mock(side_effect=MemoryError))
    with pytest.raises(MemoryError):
        OverlapDetector(overlap_files(str(pipeline / "segmentation")), "cpu")
