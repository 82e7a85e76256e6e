"""Matched controls, and the detector that says whether they are needed."""

import shutil

import numpy as np
import pytest

from hearbuild import verify
from hearbuild.audio.io import RATE, decode_flac, read_span
from hearbuild.corpora import read_corpora
from hearbuild.release import splice_audit
from hearbuild.release.splice_audit import detector_auc, slot_features
from hearbuild.settings import load_settings
from hearbuild.synthesis.splice import slot_of
from hearbuild.timeline import Span, Track
from standins.editing import edit_rows, reseal
from standins.tones import fake_build, pitch_of
from tests.releases import opened, prompts, read_records


@pytest.fixture(scope="module")
def controlled(tone_corpus, tmp_path_factory):
    settings = ("preset=cash", "limit_clips=2", "swaps.matched_control=true", "swaps.per_clip=3")
    return fake_build(tone_corpus, tmp_path_factory.mktemp("controlled"), *settings).release


def test_both_twins_hold_a_splice_in_one_slot(controlled, tone_corpus):
    assert verify(controlled).problems == ()
    records = read_records(controlled)
    originals = {record.pair_id: record for record in records if not record.swap}
    twins = [record for record in records if record.swap]
    assert all(originals[t.pair_id].control.utterance == t.swap.utterance for t in twins)
    assert {r.pair_id for r in records if r.control} == {twin.pair_id for twin in twins}

    original = originals[twins[0].pair_id]
    slot = slot_of(original.as_timeline()[original.control.utterance])
    track = Track(tone_corpus / f"wav/{original.recording_id}.wav")
    source = read_span([track], Span(original.clip_start, original.clip_end))[slot]
    shipped = decode_flac(dict(prompts(controlled, [original.question_id]))[original.question_id])
    assert not np.allclose(shipped[slot], source, atol=0.01)
    assert pitch_of(shipped[slot]) == pytest.approx(pitch_of(source), abs=25)
    assert "synthetic too" in (controlled / "README.md").read_text()


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        (lambda row: row.update(control=None), "not as the settings say"),
        (lambda row: row["control"].update(wer=0.2), "word_errors"),
        (lambda row: row["control"].update(utterance=99), "not the swapped utterance"),
    ],
)
def test_a_damaged_control_is_caught(controlled, tmp_path, edit, problem):
    release = shutil.copytree(controlled, tmp_path / "release")
    edit_rows(release, "meta/*.parquet", lambda row: row["control"] and edit(row))
    reseal(release)
    assert problem in "\n".join(verify(release).problems)


def test_the_detector_reads_a_release(tone_corpus, tmp_path, monkeypatch):
    few = ("questions.mix={IR: 1}", "questions.per_task=1", "limit_clips=5")
    built = fake_build(tone_corpus, tmp_path, *few)
    release = built.release
    assert "No splice detector ran" in (release / "README.md").read_text()
    monkeypatch.setattr(splice_audit, "_MIN_SWAPS", 4)
    detection = splice_audit.detect_at(opened(release))
    assert detection.swaps == built.funnel.swaps_passed
    assert 0 <= detection.auc <= 1


def test_the_detector_finds_crude_splices_and_nothing_in_untouched_speech(real_data):
    settings = load_settings(assignments=["split=all", f"corpora.voxmm={real_data / 'readers'}"])
    first, second, crude, names = [], [], [], []
    for recording in read_corpora(settings, need_audio=True).recordings:
        features = []
        for utterance in recording.utterances[10:50]:
            clip = read_span(recording.audio, Span(utterance.start - 5, utterance.end + 5))
            slot = slice(5 * RATE, len(clip) - 5 * RATE)
            features.append(slot_features(clip, slot))
            if len(features) % 2:
                # Speech from elsewhere, cut in with no fade and no regard for its words.
                elsewhere = read_span(recording.audio, Span(utterance.end + 60, utterance.end + 90))
                clip[slot] = elsewhere[: slot.stop - slot.start]
                crude.append(slot_features(clip, slot))
        first += features[::2]
        second += features[1::2]
        names += [recording.id] * 20
    assert detector_auc(first, crude, names) > 0.9
    assert 0.35 < detector_auc(first, second, names) < 0.65
