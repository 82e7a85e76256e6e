import json

import pytest

from hearbuild.errors import InputError
from hearbuild.evaluation.audit import audit
from hearbuild.planning.rows import RowRecord, answer_text
from hearbuild.planning.selection import choose_rows
from standins.gates import run_gates, uneven_pass_rate
from tests.planning.plans import plan_of

MIX = "questions.mix={IR: 1, TR1_first: 1}"


def records_of(plan, outcomes=None):
    return [RowRecord.of(row) for row in choose_rows(plan, outcomes).rows]


def failures(report):
    return {(r.task, score.solver) for r in report.results for score in r.failures}


def answered(records, pick):
    """The same questions, with a planted shortcut as their answers."""
    return [
        r.model_copy(update={"answer_idx": pick(r), "answer": answer_text(r.options, pick(r))})
        for r in records
    ]


@pytest.fixture(scope="module")
def balanced():
    return plan_of(MIX, count=30)


@pytest.fixture(scope="module")
def identity_rows(balanced):
    return [record for record in records_of(balanced) if record.task == "IR"]


def test_random_distractors_are_flagged():
    report = audit(
        records_of(plan_of("questions.mix={IR: 1}", "questions.balance=false", count=30))
    )
    assert not report.passed
    assert "IR" in {task for task, _ in failures(report)}


def test_a_balanced_plan_passes_before_and_after_uneven_gate_failures(balanced):
    assert audit(records_of(balanced)).passed
    outcomes = run_gates(balanced, uneven_pass_rate(balanced))
    assert sum(outcomes.values()) < len(outcomes) / 4
    records = records_of(balanced, outcomes)
    assert len(records) > 200
    assert audit(records, seed=1).passed


@pytest.mark.parametrize(
    ("solver", "cue"),
    [
        ("always C", lambda record, option: option == 2),
        ("highest: length in letters", lambda record, option: len(record.options[option])),
        ("latest", lambda record, option: record.option_utterances[option]),
        (
            "lowest: distance from the anchor",
            lambda record, option: -abs(record.option_utterances[option] - record.anchors[0]),
        ),
    ],
)
def test_a_planted_shortcut_is_named(identity_rows, solver, cue):
    planted = answered(identity_rows[:60], lambda r: max(range(5), key=lambda o: cue(r, o)))
    assert ("IR", solver) in failures(audit(planted))


def test_the_learned_solver_finds_a_shortcut_that_no_single_cue_shows(identity_rows):
    def pick(record):
        by_time = sorted(range(5), key=record.option_utterances.__getitem__)
        return by_time[min(5 * record.anchors[0] // len(record.timeline), 4) - 2]

    (result,) = audit(answered([r for r in identity_rows if not r.swap], pick)).results
    assert not result.learned.passed
    assert result.learned.accuracy > result.hand_written[0].accuracy + 0.1


def test_the_re_voiced_option_is_flagged(identity_rows):
    planted = [
        r.model_copy(
            update={
                "swap": r.swap.model_copy(update={"utterance": r.option_utterances[r.answer_idx]})
            }
        )
        for r in identity_rows[:80]
        if r.swap
    ]
    assert ("IR", "highest: is re-voiced") in failures(audit(planted))


def test_blind_solvers_see_neither_speakers_nor_times():
    records = records_of(plan_of("questions.mix=all", "preset=hear"))
    blank = {"speaker": "S1", "start": 0.0, "end": 0.0}
    blanked = [
        r.model_copy(update={"timeline": tuple(t.model_copy(update=blank) for t in r.timeline)})
        for r in records
    ]
    assert audit(blanked).results == audit(records).results


@pytest.mark.parametrize("rows", [0, 1, 3])
def test_a_tiny_build_is_not_condemned_by_luck(identity_rows, rows):
    report = audit(answered(identity_rows[:rows], lambda record: 0))
    assert report.passed
    assert report.as_markdown().startswith("| Task |")
    assert report.verdict == report.as_dict()["verdict"] == "too few rows to tell"


def test_too_few_rows_are_never_called_ok(identity_rows):
    originals = [record for record in identity_rows if not record.swap]
    lucky = audit(answered(originals[:3], lambda record: 0))
    assert "| 100.0% (17% to 100%) | not run | too few rows to tell |" in lucky.as_markdown()
    assert "Under 100 rows are too few" in lucky.as_text()
    assert "IR    Which other utterance is by a quoted speaker?" in lucky.as_text()
    assert audit(answered(originals[:40], lambda record: 0)).verdict == "failed"
    few, enough = audit(identity_rows[:98]), audit(identity_rows[:200])
    assert (few.verdict, few.undecided) == ("too few rows to tell", "IR")
    assert (enough.verdict, enough.results[0].verdict) == ("passed", "ok")
    assert "too few" not in enough.as_text()


def test_a_damaged_row_is_named(identity_rows):
    damaged = identity_rows[0].model_copy(update={"anchors": (999,)})
    with pytest.raises(InputError, match=damaged.question_id):
        audit([damaged])


def test_the_command_exits_by_its_verdict(cli, identity_rows, tmp_path):
    def run(records, *flags):
        (tmp_path / "plan.jsonl").write_text("".join(r.model_dump_json() + "\n" for r in records))
        return cli("audit", tmp_path, *flags)

    fair = run(identity_rows[:40], "--json")
    assert (fair.returncode, json.loads(fair.stdout)["passed"]) == (0, True)
    rigged = run(answered(identity_rows[:40], lambda record: 4))
    assert rigged.returncode == 1
    assert "always E" in rigged.stdout
    assert rigged.stderr == "Error: Can be guessed without listening: IR.\n"
    assert run([]).returncode == 2


def test_a_shortcut_in_one_recipe_is_shown_on_its_line_and_moves_no_other(identity_rows):
    assert audit(identity_rows).by_recipe == []
    pairs = sorted({record.pair_id for record in identity_rows})[:12]
    planted = answered([r for r in identity_rows if r.pair_id in pairs], lambda record: 2)
    fair = [record for record in identity_rows if record.pair_id not in pairs][:72]
    renamed = [
        r.model_copy(update={"swap": r.swap and r.swap.model_copy(update={"recipe": "rigged"})})
        for r in planted
    ]
    report = audit(fair + renamed)
    usual, rigged = report.by_recipe
    assert (usual.recipe, usual.rows, usual.failures) == ("any_participant", 72, [])
    assert usual.hand_written == audit(fair).results[0].hand_written
    assert (rigged.rows, rigged.hand_written[0].solver) == (24, "always C")
    assert rigged.hand_written[0].low == pytest.approx(0.005 ** (1 / 24), abs=1e-4)
    assert report.results == audit(fair + planted).results
    assert "| IR | rigged | 24 | always C | 100.0% (80% to 100%) |" in report.as_markdown()
    assert "rigged" in report.as_text()
    assert [each["passed"] for each in report.as_dict()["by_recipe"]] == [True, False]
