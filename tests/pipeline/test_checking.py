"""What a build does with the findings of the audio's check. The findings here are scripted."""

import json
import shutil
from collections import Counter

import pytest

import hearbuild
from hearbuild import BuildError
from hearbuild.corpora.check.findings import (
    CROSSED,
    TWO_LABELS,
    WRONG_WORDS,
    Check,
    Finding,
    Retiming,
)
from hearbuild.pipeline.kinds import take_down_in
from hearbuild.pipeline.regenerate import Regeneration
from hearbuild.release.reading import Release
from hearbuild.storage.files import read_jsonl
from hearbuild.timeline import Span
from standins.tones import ToneModels, fake_build, faked, run_driver

SMALL = ("preset=cash", "questions.balance=false", "swaps.per_clip=1", "questions.per_task=1")
FAULT = Span(70, 100)
FOUND = {"talk0": Check(findings=(Finding.at(FAULT, CROSSED, "id90000", "id90001"),))}
SAID = "speech has another speaker's label"


def build(corpus, out, *more, **scripted):
    return fake_build(corpus, out, *SMALL, *more, models=ToneModels(**scripted))


def clips_of(records):
    return {(r.recording_id, Span(r.clip_start, r.clip_end)) for r in records}


def at_fault(path):
    records = Release.open(path, or_plan=True).records()
    return {span for name, span in clips_of(records) if name == "talk0" and span.meets(FAULT)}


@pytest.fixture(scope="module")
def checked(short_corpus, tmp_path_factory):
    return build(short_corpus, tmp_path_factory.mktemp("checked"), finds=FOUND)


@pytest.fixture(scope="module")
def unchecked(short_corpus, tmp_path_factory):
    return build(short_corpus, tmp_path_factory.mktemp("plain"), "reading.check_audio=false")


def copy_of(result, tmp_path):
    return shutil.copytree(result.release.parent, tmp_path / "work")


def test_a_finding_is_in_no_clip_and_is_told_everywhere(checked, unchecked, cli):
    work = checked.release.parent
    assert at_fault(unchecked.release) and not at_fault(work)
    line = f"voxmm/talk0: Left out, since {SAID} (id90000, id90001): 01:10 to 01:40."
    assert line in checked.notes
    logged = [each for each in read_jsonl(work / "drops.jsonl") if each["stage"] == "checking"]
    assert [(e["recording"], e["reason"], e["start"]) for e in logged] == [
        ("voxmm/talk0", CROSSED, 70)
    ]
    assert cli("report", work).returncode == 0
    for name in ("release/README.md", "report.html"):
        assert "label: 01:10 to 01:40" in (work / name).read_text()
    for name in ("README.md", "manifest.json"):
        assert "id90000" not in (checked.release / name).read_text()


def test_verify_says_whether_the_audio_was_checked(checked, unchecked, cli):
    assert "the words and times in 2 of 2 recordings" in cli("verify", checked.release).stdout
    assert "were not checked against the audio" in cli("verify", unchecked.release).stdout


def test_a_recording_is_heard_once_until_its_transcript_changes(checked, short_corpus, tmp_path):
    work, corpus = copy_of(checked, tmp_path), shutil.copytree(short_corpus, tmp_path / "moved")
    assert checked.model_calls["checks"] == 2
    again = build(corpus, work)
    assert "checks" not in again.model_calls and not at_fault(work)
    assert not any("taken out" in note for note in again.notes)
    metadata = corpus / "metadata/talk1.json"
    metadata.write_text(metadata.read_text().replace("apple", "pear", 1))
    assert build(corpus, work).model_calls["checks"] == 1


def test_a_plan_uses_the_folders_findings_without_the_audio(checked, short_corpus, tmp_path):
    work = copy_of(checked, tmp_path)
    corpus = shutil.copytree(
        short_corpus, tmp_path / "mute", ignore=shutil.ignore_patterns("*.wav")
    )
    with faked(corpus, SMALL) as (settings, _):
        assert not at_fault(hearbuild.plan(settings, work))
        assert at_fault(hearbuild.plan(settings, tmp_path / "new"))


def test_released_rows_that_the_audio_contradicts_go(unchecked, short_corpus, tmp_path):
    work = copy_of(unchecked, tmp_path)
    result = build(short_corpus, work, finds=FOUND)
    assert any(f"taken out: in their clip, {SAID}" in note for note in result.notes)
    before, after = (list(Release.open(path).records()) for path in (unchecked.release, work))
    spared = {r.question_id for r in before if r.recording_id == "talk1" and not r.option_speakers}
    assert not at_fault(work) and spared <= {r.question_id for r in after}
    assert hearbuild.verify(work).passed


def test_rows_of_a_late_transcript_go_and_those_of_its_correction_stay(short_corpus, tmp_path):
    corpus = shutil.copytree(short_corpus, tmp_path / "late")
    metadata = json.loads((path := corpus / "metadata/talk0.json").read_text())
    for segment in metadata["segments"]:
        segment["start"], segment["end"] = segment["start"] + 0.75, segment["end"] + 0.75
    path.write_text(json.dumps(metadata))
    work, finds = tmp_path / "work", {"talk0": Check(retiming=Retiming(offset=-0.75))}

    def starts():
        own = (r for r in Release.open(work).records() if r.recording_id == "talk0")
        return {round(r.clip_start + turn.start, 2) for r in own for turn in r.timeline}

    build(corpus, work, "reading.check_audio=false")
    true = {round(segment["start"] - 0.75, 2) for segment in metadata["segments"]}
    assert starts() - true
    notes = build(corpus, work, finds=finds).notes
    assert "voxmm/talk0: The transcript's times were moved by -0.75 s to fit the audio." in notes
    assert starts() and starts() <= true
    shutil.copy(short_corpus / "metadata/talk0.json", path)  # the user mends it too
    assert not any("taken out" in note for note in build(corpus, work).notes)


def test_regenerating_an_unchecked_build_leaves_out_just_the_contradicted_clips(
    unchecked, short_corpus, tmp_path
):
    source = copy_of(unchecked, tmp_path)
    frozen = Regeneration.of(source, (), False, ["reading.check_audio=true"])
    with faked(short_corpus, (), ToneModels(finds=FOUND)) as (_, models):
        result = run_driver(frozen.settings, tmp_path / "new", models, regeneration=frozen)
    before, after = (clips_of(Release.open(path).records()) for path in (source, result.release))
    assert {span for _, span in before - after} == at_fault(source)
    assert any("the audio contradicts them" in note for note in result.notes)


@pytest.mark.parametrize("named", [("--speaker", "id90002"), ("--recording", "talk0")])
def test_a_takedown_purges_the_findings(checked, tmp_path, cli, named):
    work = copy_of(checked, tmp_path)
    assert cli("takedown", work, *named).returncode == 0
    assert [line["recording"] for line in read_jsonl(work / "checks.jsonl")] == ["voxmm/talk1"]
    assert len(list((work / "cache/checks").rglob("*.npz"))) == 1
    is_named = "talk0" in (work / "release/README.md").read_text()
    assert is_named == (named[0] == "--speaker")


def test_an_opt_out_covers_a_second_label_of_the_voice(tone_corpus, tmp_path):
    finds = {"talk0": Check(findings=(Finding.at(FAULT, TWO_LABELS, "id90000", "id90001"),))}
    build(tone_corpus, tmp_path, "swaps.per_clip=4", "rights.do_not_clone=id90000", finds=finds)
    cloned = {line["to_voice"] for line in read_jsonl(tmp_path / "takes.jsonl")}
    assert cloned & {"voxmm/id90002", "voxmm/id90003"}
    assert not cloned & {"voxmm/id90000", "voxmm/id90001"}
    assert take_down_in(tmp_path, ["id90000"], []).found == ["voxmm/id90000", "voxmm/id90001"]


def test_with_nothing_left_the_error_names_the_cause(short_corpus, tmp_path):
    foreign = Check(findings=(Finding.at(Span(0, 900), WRONG_WORDS),))
    with pytest.raises(
        BuildError, match=r"talk0: No clip is left\..*other words than the transcript"
    ):
        build(short_corpus, tmp_path, finds={"talk0": foreign, "talk1": foreign})


def test_a_slot_with_other_words_gets_no_take(short_corpus, tmp_path):
    models = ToneModels(other_words_in=lambda text: "so" if text > "k" else None)
    fake_build(short_corpus, tmp_path, *SMALL, models=models)
    assert Counter(line["reason"] for line in read_jsonl(tmp_path / "takes.jsonl"))[
        "other_words_in_slot"
    ]
    assert all(line.text < "k" for line in models.spoken if line.text[0].islower())
