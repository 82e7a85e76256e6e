"""A plan is the same however many processes make it."""

import os

import pytest

from hearbuild import InputError, load_settings, verify
from hearbuild.corpora import Reading, read_corpora, table
from hearbuild.pipeline.planning import plan_from
from hearbuild.planning import distractors, planner
from hearbuild.planning.rows import RowRecord
from hearbuild.planning.selection import choose_rows
from hearbuild.recipes import Recipe
from standins.gates import run_gates
from standins.tones import write_tone_corpus
from tests.faked_processes import faked_environment
from tests.planning.plans import meetings


@pytest.fixture(autouse=True)
def _fork_for_little(monkeypatch):
    monkeypatch.setattr(planner, "_CLIPS_WORTH_A_FORK", 1)
    monkeypatch.setattr(table, "_SOURCES_WORTH_A_FORK", 1)


@pytest.mark.parametrize(
    "asked", ["preset=hear", "preset=cash", "preset=cash target_negatives=100"]
)
def test_forks_give_the_rows_of_one_process(asked, tmp_path, monkeypatch):
    # So that the fit has enough questions while forks are still finding more.
    monkeypatch.setattr(distractors, "_QUESTIONS_FITTED", 7)

    def records(workers):
        assignments = [*asked.split(), f"workers={workers}", "swaps.per_clip=2"]
        settings = load_settings(None, assignments)
        plan = plan_from(Reading(meetings(2)), settings, tmp_path, None).plan
        return [RowRecord.of(row) for row in choose_rows(plan, run_gates(plan)).rows]

    assert records(3) == records(1) != []


def test_a_plug_in_recipe_runs_in_the_callers_process():
    processes = set()
    recipe = Recipe("mine", lambda candidates: processes.add(os.getpid()) or candidates)
    planner.make_plan(meetings(2), load_settings(None, ["workers=2"]), [recipe])
    assert processes == {os.getpid()}


def test_forks_read_and_skip_what_one_process_does(tmp_path):
    corpus = write_tone_corpus(tmp_path, recordings=12, turns=4)
    (corpus / "metadata/talk3.json").write_text("{")
    (corpus / "wav/talk5.wav").unlink()

    def read(*assignments):
        settings = load_settings(None, ["split=all", f"corpora.voxmm={corpus}", *assignments])
        return read_corpora(settings, need_audio=True)

    forked = read("workers=3")
    assert forked == read("workers=1")
    assert [skip.reason for skip in forked.skipped] == ["broken", "missing_audio"]
    with pytest.raises(InputError, match=r"talk3\.json"):
        read("workers=3", "reading.strict=true")


@pytest.mark.slow
def test_a_real_build_forks_beside_its_workers_and_server(cli, tmp_path):
    corpus = write_tone_corpus(tmp_path / "corpus", recordings=16, turns=16)
    flags = ["--corpus", f"voxmm={corpus}", "--split", "all", "--models", "lite", "--workers", 2]
    out, environment = tmp_path / "out", faked_environment(tmp_path)
    run = cli("build", "--out", out, *flags, "--limit-clips", 4, env=environment)
    assert run.returncode == 0, run.stderr
    assert verify(out / "release").passed
