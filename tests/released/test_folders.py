"""Today's code on the work folders and releases that the released commits made.

Released rows stay, no stored take is drawn again, and a withdrawn voice is gone. What else the
planner chooses, the balancer drops or a solver scores is free to change.
"""

import json
import re
import shutil
from dataclasses import asdict

import numpy as np
import pytest

import hearbuild
from tests.faked_processes import faked_environment, takes_spoken
from tests.released import COMMITS, FIRST, LATEST, internals, user
from tests.released.changes import changes
from tests.released.user import (
    CORPUS_PRESETS,
    PRESETS,
    TRANSFER_PRESETS,
    NotingModels,
    cached,
    output_of,
    records,
    rows,
)

LOGS = ("takes.jsonl", "plan.jsonl", "speakers.jsonl", "review/queue.jsonl")
NEVER_SHOWN = r"/(is_original|take/similarity): is gone"  # sent, but no page used them


def folders(*pairs):
    return pytest.mark.parametrize(("commit", "preset"), pairs)


both_commits = pytest.mark.parametrize("commit", COMMITS)
every_preset = folders(*((commit, preset) for commit in COMMITS for preset in PRESETS))
corpus_presets = folders(*((commit, preset) for commit in COMMITS for preset in CORPUS_PRESETS))
# For tests that cost a build or more: each commit and each preset once, and not every pairing.
HEAR_THEN_CASH = (FIRST, "hear"), (LATEST, "cash")
CASH_THEN_HEAR = (FIRST, "cash"), (LATEST, "hear")


def assert_rows_kept(expected, work):
    """Ids, text, audio and records, review marks among them. A newer planner may add rows."""
    assert changes(rows(expected), rows(work)) == []


def takes_stored(work):
    """With all that was made of them. A copy keeps the times, so one that differs was rewritten."""
    files = (file for file in cached(work) if file.parts[1] != "embeddings")
    return {str(file): (work / file).stat().st_mtime_ns for file in files}


def assert_takes_untouched(original, work):
    assert takes_stored(original)
    assert changes(takes_stored(original), takes_stored(work)) == []


def assert_no_take_drawn_again(released, name, work, models):
    """Of those stored in the folder `name`. A newer planner may draw others."""
    assert released.takes[name]
    assert models.drawn.intersection(released.takes[name]) == set()
    assert_takes_untouched(released.root / name, work)


def resume(released, name, tmp_path, *assignments):
    """Builds in a copy of the folder, and gives the copy and the result."""
    work, models, preset = released.copy(name, tmp_path), NotingModels(), name.split("-")[0]
    result = internals.resume(released.root, preset, work, *assignments, models=models)
    assert_no_take_drawn_again(released, name, work, models)
    assert_verifies(work)
    return work, result


def question_of(record):
    return record["pair_id"] or record["question_id"]


def rows_holding(voice, work):
    """With their twins, by what the build noted in its folder."""
    by_id = records(work)
    if (work / "rights/heard.json").exists():
        heard = read_json(work / "rights/heard.json")
        clips = {name: [*c["speakers"], *c["others"]] for name, c in heard["clips"].items()}
        voices = {n: [*clips[r["clip_id"]], *heard["rows"][n]["voices"]] for n, r in by_id.items()}
    else:
        voices = {n: [turn["speaker"] for turn in r["turns"]] for n, r in by_id.items()}
    questions = {question_of(by_id[name]) for name in by_id if voice in voices[name]}
    return {name for name in by_id if question_of(by_id[name]) in questions}


def traces_of(voice, work):
    """The logs that name it, and the cached files that say they were made from it."""
    logs = [name for name in LOGS if (work / name).exists() and voice in (work / name).read_text()]
    return logs + [str(file) for file in cached(work) if f"voice:{voice}" in labels_of(work / file)]


def labels_of(file):
    with np.load(file) as stored:
        return stored["_sources"].tolist()


def assert_verifies(work):
    result = hearbuild.verify(work / "release")
    assert not result.problems
    assert result.passed and result.rows == len(records(work)) and result.pairs > 0


def read_json(file):
    return json.loads(file.read_text())


def version_of(work):
    return read_json(work / "release/manifest.json")["release_version"]


def decisions_in(work):
    return {file.name: file.read_text() for file in work.glob("review/decisions/*")}


def shard_times(work):
    return {file.name: file.stat().st_mtime_ns for file in work.glob("release/data/*.parquet")}


@every_preset
def test_a_release_verifies_away_from_its_work_folder(released, preset, tmp_path):
    release = shutil.copytree(released.root / preset / "release", tmp_path / "release")
    assert f"Verified: {len(records(tmp_path))} rows" in output_of("verify", release)


@every_preset
def test_a_folder_resumes_with_its_rows_and_takes(released, preset, tmp_path):
    original = released.root / preset
    work, result = resume(released, preset, tmp_path)
    assert_rows_kept(original, work)
    if preset in CORPUS_PRESETS and len(records(work)) == len(records(original)):
        assert shard_times(work) == shard_times(original)  # so none was encoded again
    assert result.release == work / "release"
    assert all(isinstance(note, str) for note in result.notes)
    then, now = read_json(original / "funnel.json"), read_json(work / "funnel.json")
    assert then.keys() <= now.keys() and now == asdict(result.funnel)
    assert now["pairs"] >= then["pairs"] and now["rows"] == len(records(work))


@folders(*CASH_THEN_HEAR, *((FIRST, preset) for preset in TRANSFER_PRESETS), (LATEST, "exam"))
def test_audio_that_is_put_together_again_from_the_cache_is_the_same(released, preset, tmp_path):
    work, _ = resume(released, preset, tmp_path, "release.shard_megabytes=1")
    assert len(shard_times(work)) > len(shard_times(released.root / preset)) == 1
    assert_rows_kept(released.root / preset, work)


@corpus_presets
def test_stored_decisions_decide_the_next_release(released, preset, tmp_path):
    before, then = records(released.root / f"{preset}-reviewed"), rows(released.root / preset)
    # Balancing might drop any other row along with the rejected ones.
    work, _ = resume(released, f"{preset}-reviewed", tmp_path, "questions.balance=false")
    verdicts = released.outputs[preset]["verdicts"]
    rejected = {line["question_id"] for line in verdicts if line["status"] == "rejected"}
    gone = {name for name in before if question_of(before[name]) in rejected}
    assert gone and before.keys() - records(work).keys() == gone
    assert changes({name: then[name] for name in then if name in before}, rows(work)) == []
    after = records(work).values()
    assert {record["reviewed"] for record in before.values()} == {False}
    assert {record["reviewed"] for record in after} == {True, False}
    assert any(record["swap"] and record["swap"]["reviewed"] for record in after)


@corpus_presets
def test_review_goes_on_from_the_stored_decisions(released, preset, tmp_path):
    work, then = released.copy(preset, tmp_path), released.outputs[preset]
    assert then["verdicts"]
    assert changes(then["verdicts"], user.verdicts(work, tmp_path / "verdicts.csv")) == []
    assert "first" in output_of("review", work, "--status")
    assert all(then["review"].values())
    changed = changes(then["review"], user.review_again(work))
    assert [line for line in changed if not re.search(NEVER_SHOWN, line)] == []


def test_the_review_page_is_served(released, tmp_path):
    client = user.Reviewer(released.copy("hear", tmp_path), "second").client
    files = re.findall(r'"/?(page/[^"]+)"', client.get("/").text)
    assert {client.get(f"/{file}").status_code for file in files} == {200}


@folders(*HEAR_THEN_CASH)
def test_the_report_has_pairs_to_play_and_the_review(released, preset, tmp_path):
    work = released.copy(preset, tmp_path)
    output_of("report", work, "--pairs", 1)
    report = (work / "report.html").read_text()
    assert "<audio" in report
    assert ">first<" in report


@folders(*HEAR_THEN_CASH, (FIRST, "wdyl"), (LATEST, "fts"))
def test_the_audit_reads_the_release(released, preset, tmp_path):
    ran = user.run("audit", released.copy(preset, tmp_path), "--json")
    report = json.loads(ran.stdout)
    assert report["results"] and ran.status == (0 if report["passed"] else 1)


@every_preset
def test_predictions_score_the_same(released, preset, tmp_path):
    now = user.scored(released.root / preset, tmp_path / "predictions.jsonl")
    changed = changes(released.outputs[preset]["score"], now)
    # The first release's intervals were too narrow with few recordings.
    assert [line for line in changed if "/interval/" not in line] == []


@corpus_presets
@pytest.mark.parametrize("form", user.EXPORT_FORMATS)
def test_an_export_is_the_same(released, preset, form, tmp_path):
    work = released.copy(preset, tmp_path)
    now = user.exported(work, form, tmp_path / "export")
    assert len(now["lines"]) == len(records(work))
    assert changes(released.outputs[preset][form], now) == []


@folders(*CASH_THEN_HEAR)
def test_regenerating_reuses_takes_and_reviews_and_keeps_the_questions(released, preset, tmp_path):
    source, out, models = released.copy(preset, tmp_path), tmp_path / "again", NotingModels()
    (then,) = released.outputs[preset]["forecast"]
    (now,) = json.loads(
        output_of("regenerate", source, "--recipe", "newcomer", "--dry-run", "--json")
    )
    assert then.keys() <= now.keys()
    internals.regenerate(source, out, user.RECIPES, models)
    assert_verifies(out)
    assert_no_take_drawn_again(released, preset, out, models)

    def asked(row):
        return row["question"], row["options"], row["audio"]

    before, after = rows(source), rows(out)
    originals = [name for name, row in after.items() if not row["record"]["swap"]]
    assert originals and all(asked(after[name]) == asked(before[name]) for name in originals)
    # An approval covers a question until it gets a twin that the reviewer has not heard.
    heard = [asked(row) for row in before.values() if row["record"]["reviewed"]]
    unheard = {question_of(row["record"]) for row in after.values() if asked(row) not in heard}
    marked = {name: row["record"]["reviewed"] for name, row in after.items()}
    assert marked == {n: question_of(row["record"]) not in unheard for n, row in after.items()}
    assert heard and decisions_in(out) == decisions_in(source)


@both_commits
def test_shards_are_packed_with_their_takes(released, tmp_path):
    work, models = released.copy("shards", tmp_path), NotingModels()
    assert [bool(log.read_text()) for log in work.glob("shards/*.jsonl")] == [True, True]
    internals.pack(work, models)
    assert_no_take_drawn_again(released, "shards", work, models)
    assert_verifies(work)


@every_preset
def test_a_takedown_removes_the_voice_and_keeps_the_other_rows(released, preset, tmp_path):
    original, work = released.root / preset, released.copy(preset, tmp_path)
    speaker = released.outputs[preset]["taken down"]
    voice, before = user.voice_of(original, speaker), rows(original)
    holding = rows_holding(voice, original)
    assert holding and {"takes.jsonl", "cache"} <= {t.split("/")[0] for t in traces_of(voice, work)}

    said = output_of("takedown", work, "--speaker", speaker)
    assert_verifies(work)
    after, spared = rows(work), [name for name in before if name not in holding]
    assert list(after) == [name for name in spared if name in after]
    assert changes({name: before[name] for name in after}, after) == []
    assert len(spared) - len(after) == int(re.search(r"keep the balance\D+(\d+)", said)[1])
    assert traces_of(voice, work) == []
    assert cached(work) == cached(released.root / f"{preset}-taken-down")
    assert version_of(work) == version_of(original) + 1


@corpus_presets
def test_a_voice_that_the_release_took_down_stays_out(released, preset, tmp_path):
    original, taken_down = released.root / preset, released.root / f"{preset}-taken-down"
    voice = user.voice_of(original, released.outputs[preset]["taken down"])
    work, _ = resume(released, taken_down.name, tmp_path)
    assert_rows_kept(taken_down, work)
    assert rows_holding(voice, work) == set()
    assert traces_of(voice, work) == []
    number, history = version_of(taken_down), read_json(work / "release/manifest.json")["history"]
    since, *grown = (each for each in history if each["number"] >= number)
    assert (since["number"], since["takedowns"]) == (number, 1)
    assert [each["removed"] for each in grown] in ([], [0])


@folders(*HEAR_THEN_CASH)
def test_a_release_grows_into_its_next_version(released, preset, tmp_path):
    original = released.root / preset
    work, _ = resume(released, preset, tmp_path, "limit_clips=null")
    assert_rows_kept(original, work)
    *_, before, grown = read_json(work / "release/manifest.json")["history"]
    assert (before["number"], grown["number"]) == (version_of(original), version_of(original) + 1)
    assert (grown["removed"], grown["changed"]) == (0, 0)
    assert grown["added"] == len(records(work)) - len(records(original)) > 0


@pytest.fixture
def real_command(cli, tmp_path):
    """In its own process, with Prefect and workers. It may draw only what `original` lacks."""

    def takes(work):
        return sum(file.parts[1] == "takes" for file in cached(work))

    def run(original, work, *arguments):
        ran = cli(*arguments, "--workers", 1, env=faked_environment(tmp_path))
        assert ran.returncode == 0, ran.stderr
        assert_takes_untouched(original, work)
        assert len(takes_spoken(tmp_path)) == takes(work) - takes(original)

    return run


@pytest.mark.slow
@folders((FIRST, "cash"), (LATEST, "cash"), (FIRST, "wdyl"))
def test_the_build_command_resumes_from_saved_settings(released, preset, tmp_path, real_command):
    original, work = released.root / preset, released.copy(preset, tmp_path)
    real_command(
        original, work, "build", "--config", work / "settings.released.json", "--out", work
    )
    assert_rows_kept(original, work)


@pytest.mark.slow
def test_the_pack_command_releases_the_shards(released, tmp_path, real_command):
    work = released.copy("shards", tmp_path)
    real_command(released.root / "shards", work, "pack", work)
    assert_verifies(work)


@pytest.mark.slow
@pytest.mark.parametrize("commit", [FIRST])
def test_the_regenerate_command_reuses_the_takes(released, tmp_path, real_command):
    source, out = released.copy("hear", tmp_path), tmp_path / "again"
    real_command(source, out, "regenerate", source, "--out", out)
    assert_verifies(out)
