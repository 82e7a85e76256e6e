import json
import shutil

import pytest

from hearbuild import InputError, load_settings, verify
from hearbuild.pipeline.regenerate import Regeneration
from hearbuild.planning.frozen import Frozen
from hearbuild.planning.planner import make_plan
from hearbuild.planning.released import ReleasedGroups
from hearbuild.planning.rows import RowRecord
from hearbuild.planning.selection import choose_rows
from hearbuild.storage.hashing import file_sha256
from standins.tones import ToneModels, faked, run_driver
from tests.planning.plans import meetings, plan_of
from tests.releases import as_table, read_records


def regenerate(first, out, recipes, *assignments, new_questions=False, models=None):
    regeneration = Regeneration.of(first, recipes, new_questions, assignments)
    with faked("unused", [], models) as (_, choice):
        return run_driver(regeneration.settings, out, choice, regeneration=regeneration)


def originals(release):
    return {
        record.question_id: (record.question, record.options, record.answer)
        for record in read_records(release)
        if not record.swap
    }


def contents(folder):
    """But for the note of where it was regenerated to."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.parent.name != "copies")
    return {path: file_sha256(path) for path in files}


@pytest.fixture(scope="module")
def first(tone_builds):
    return tone_builds["cash"].release.parent


def test_the_same_questions_get_new_twins_and_the_first_build_is_untouched(first, tmp_path, cli):
    before = contents(first)
    dry_run = json.loads(
        cli("regenerate", first, "--recipe", "newcomer", "--dry-run", "--json").stdout
    )
    models = ToneModels(garbles=lambda line: False)
    second = regenerate(first, tmp_path, ["newcomer"], models=models)
    assert verify(second.release).problems == ()
    twins = [record for record in read_records(second.release) if record.swap]
    assert {twin.hn_version for twin in twins} == {"newcomer"}
    assert originals(second.release).items() <= originals(first / "release").items()
    assert contents(first) == before
    assert sum(dry_run[0]["twins"].values()) == len(twins)
    assert dry_run[0]["new_swaps"] == len(models.spoken) == second.funnel.swaps_passed


def test_no_model_call_of_the_first_build_is_repeated(first, tmp_path):
    second = regenerate(first, tmp_path, ["nearest_voice", "any_participant"])
    stored = [
        {path.relative_to(work) for path in work.rglob("*.npz")} for work in (first, tmp_path)
    ]
    assert stored[0] <= stored[1]
    planned_embeddings = 8  # one a voice, at most, which the driver makes
    assert 0 <= len(stored[1] - stored[0]) - sum(second.model_calls.values()) <= planned_embeddings
    assert second.model_calls.get("takes", 0) < second.funnel.takes


def test_new_questions_add_to_the_frozen_ones(first, tmp_path):
    frozen = regenerate(first, tmp_path / "frozen", ["newcomer"])
    wider = regenerate(first, tmp_path / "wider", ["newcomer"], new_questions=True)
    assert verify(wider.release).problems == ()
    assert wider.funnel.pairs > frozen.funnel.pairs
    assert originals(wider.release).keys() - originals(first / "release").keys()


def test_a_new_threshold_synthesises_nothing(tone_builds, tmp_path):
    first = tone_builds["hear"].release
    second = regenerate(first, tmp_path, [], "gates.similarity=0.76", models=object())
    assert second.model_calls == {}
    assert verify(second.release).problems == ()
    assert originals(second.release) == originals(first)


def test_without_matched_controls_a_change_of_speaker_stays_and_loses_its_twins():
    chosen = ("preset=cash", "questions.mix={VCD_change: 1}", "questions.balance=false")
    before = choose_rows(plan_of(*chosen, "swaps.matched_control=true"), None).rows
    assert any(row.swap for row in before)
    frozen = Frozen.of(map(RowRecord.of, before), add_new=False)
    plan = make_plan(meetings(), load_settings(None, chosen), frozen=frozen)
    after = [row.question_id for row in choose_rows(plan, None).rows]
    assert sorted(after) == sorted(row.question_id for row in before if not row.swap)


def test_released_twins_of_a_change_of_speaker_stay_without_controls():
    chosen = ("preset=cash", "questions.mix={VCD_change: 1}", "questions.balance=false")
    rows = choose_rows(plan_of(*chosen, "swaps.matched_control=true"), None).rows
    released = ReleasedGroups(as_table(map(RowRecord.of, rows)))
    paired = {
        group.id for group in choose_rows(plan_of(*chosen), None, released).groups if group.twins
    }
    assert set() != paired == {row.pair_id for row in rows if row.swap}


def test_a_changed_transcript_is_refused(first, tone_corpus, tmp_path):
    corpus = shutil.copytree(tone_corpus, tmp_path / "corpus")
    for path in corpus.glob("metadata/*"):
        path.write_text(path.read_text().replace("apple", "pear"))
    with pytest.raises(InputError, match="no longer cut the same"):
        regenerate(first, tmp_path / "out", [], f"corpora.voxmm={corpus}")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "--out DIR2"),
        (("--set", "seed=3", "--dry-run"), "Changing seed would change the questions"),
        (("--recipe", "nope", "--dry-run"), "There is no recipe nope"),
    ],
)
def test_bad_usage_gets_one_line(first, cli, arguments, message):
    run = cli("regenerate", first, *arguments)
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)
    assert message in run.stderr


def test_the_first_folder_is_never_the_destination(first):
    with pytest.raises(InputError, match="in the first build's folder"):
        Regeneration.of(first, [], False, []).check_destination(first / "again")
