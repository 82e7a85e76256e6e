"""The worked example of a task, through every stage, and plug-in tasks that are faulty."""

import json
import shutil
from pathlib import Path

import pytest

from hearbuild import InputError, export, load_settings, verify
from hearbuild import score as score_release
from hearbuild.evaluation.audit import audit
from hearbuild.pipeline.kinds import take_down_in
from hearbuild.planning import planner
from hearbuild.planning.rows import RowRecord
from hearbuild.planning.selection import choose_rows
from hearbuild.questions import answer, is_consistent
from hearbuild.questions.tasks import TASKS
from hearbuild.release.card import cells_of
from hearbuild.release.manifest import read_manifest
from hearbuild.release.verify.records import check_records
from hearbuild.review.report import write_report
from hearbuild.storage.workfolder import WorkFolder
from standins.tones import fake_build
from tests.pipeline.test_regenerating import regenerate
from tests.planning.plans import meetings, plan_of
from tests.releases import as_table, read_records, rebalanced
from tests.review.reviewing import FIRST, judge, pairs_of, state_of, status_of

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "same_speaker_task.py"
NAME = "same_speaker"
PLUGIN, ALONE = f"plugins={EXAMPLE}", f"questions.mix={{{NAME}: 1}}"


def own(records):
    return [record for record in records if record.task == NAME]


def rows_of(plan):
    return list(choose_rows(plan, None).rows)


def planned(*assignments):
    plan = planner.make_plan(meetings(2), load_settings(None, assignments))
    return rows_of(plan)


def edited(folder, *lines):
    """The example, with these lines at the end of its class."""
    body = "".join(f"    {line}\n" for line in lines)
    path = folder / "edited.py"
    path.write_text(EXAMPLE.read_text().replace("\nTASK =", f"{body}\nTASK ="))
    return f"plugins={path}"


@pytest.fixture(scope="module", params=["hear", "cash"])
def built(request, tone_corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    plugin = Path(shutil.copy(EXAMPLE, folder))
    mix = f"{{{NAME}: 2, VCA: 1}}" if request.param == "hear" else "{Reasoning: 1}"
    settings = [f"preset={request.param}", f"plugins={plugin}", f"questions.mix={mix}"]
    fake_build(tone_corpus, folder / "work", *settings, "limit_clips=5", "questions.per_task=1")
    return folder / "work"


@pytest.fixture
def without_plugin(built, tmp_path, monkeypatch):
    """A copy of the build, whose plug-in would fail the test if anything loaded it."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user-cache"))
    plugin = built.with_name(EXAMPLE.name)
    plugin.write_text("import pytest; pytest.fail('The plug-in was loaded.')")
    yield shutil.copytree(built, tmp_path / "work")
    shutil.copy(EXAMPLE, plugin)


def test_the_release_has_twins_and_verifies_only_with_the_plug_in(built):
    records, manifest = read_records(built), read_manifest(built / "release")
    originals = {record.pair_id: record for record in own(records) if not record.swap}
    twins = [record for record in own(records) if record.swap]
    assert {twin.pair_id for twin in twins} == originals.keys() != set()
    assert all(twin.answer_idx != originals[twin.pair_id].answer_idx for twin in twins)
    assert verify(built, [str(EXAMPLE)]).problems == ()
    with pytest.raises(InputError, match="--plugin"):
        verify(built)
    assert "neither shipped nor in a --plugin" in next(
        check_records(as_table(own(records)), manifest)
    )
    wrong = twins[0].model_copy(update={"answer_idx": originals[twins[0].pair_id].answer_idx})
    assert "its timeline gives answer_idx" in next(
        check_records(as_table([wrong]), manifest, [str(EXAMPLE)])
    )


def test_audit_score_export_and_report_need_no_plug_in(without_plugin, tmp_path):
    work, records = without_plugin, read_records(without_plugin)
    assert NAME in {result.task for result in audit(records).results}
    replies = [{"question_id": each.question_id, "prediction": each.answer} for each in records]
    (tmp_path / "replies.json").write_text(json.dumps(replies))
    assert score_release(work, tmp_path / "replies.json").by_task[NAME].accuracy == 1
    for form in ("annotations", "harness", "training"):
        export(work, form, tmp_path / form)
        texts = [path.read_text() for path in (tmp_path / form).rglob("*.json*")]
        assert any(own(records)[0].question_id in text for text in texts)
    assert f"<td>{NAME}" in write_report(WorkFolder(work), pairs=3).read_text()


def test_the_cards_table_counts_its_rows(without_plugin):
    records, manifest = read_records(without_plugin), read_manifest(without_plugin / "release")
    cells = cells_of(as_table(records), manifest.settings, {})
    assert sum(cell.rows for cell in cells if cell.overlap == "all") == len(records)


def test_review_needs_no_plug_in(without_plugin):
    state = state_of(without_plugin)
    item = next(item for item in pairs_of(state) if item.record.task == NAME)
    judge(state, FIRST, item)
    assert status_of(state, item) == "approved"


def test_its_rows_survive_a_takedown_with_no_plug_in(without_plugin):
    before = own(read_records(without_plugin))
    take_down_in(without_plugin, [f"id9000{number}" for number in range(4)], [])  # those of talk0
    after = own(read_records(without_plugin))
    assert after == [record for record in before if record.recording_id != "talk0"]
    assert 0 < len(after) < len(before)
    assert verify(without_plugin, [str(EXAMPLE)]).problems == ()


def test_its_questions_get_new_twins(built, tmp_path):
    release = regenerate(built, tmp_path, ["only_utterance", "any_participant"]).release
    records = own(read_records(release))
    first = {record.pair_id for record in own(read_records(built))}
    assert set() != {record.pair_id for record in records if record.swap} <= first
    assert verify(release, [str(EXAMPLE)]).problems == ()


def test_it_is_balanced_and_can_be_balanced_again_from_its_records():
    def records(*assignments):
        return list(map(RowRecord.of, rows_of(plan_of(PLUGIN, ALONE, *assignments, count=20))))

    assert not audit(records("questions.balance=false")).passed
    fair = records()
    assert audit(fair).passed
    skewed = {record.pair_id for record in fair if not record.swap and record.answer_idx < 2}
    skewed = [record for record in fair if record.pair_id in skewed]
    assert not audit(skewed).passed
    assert audit(kept := rebalanced(skewed)).passed
    assert kept


@pytest.mark.parametrize("preset", ["hear", "cash"])
def test_forks_plan_what_one_process_does(preset, monkeypatch):
    monkeypatch.setattr(planner, "_CLIPS_WORTH_A_FORK", 1)

    def rows(workers):
        settings = load_settings(None, [PLUGIN, ALONE, f"preset={preset}", f"workers={workers}"])
        plan = planner.make_plan(meetings(2), settings)
        wanted = [(each.clip, each.swaps[: each.wanted]) for each in plan.clips]
        assert len(list(plan.drafter.write_all(wanted, lambda _: workers))) == len(wanted)
        return rows_of(plan)

    forked = rows(2)
    assert forked == rows(1) != []
    assert all(answer(row.question, row.timeline) == row.answer_idx for row in forked)


def test_it_is_asked_only_where_its_plug_in_is_named():
    def tasks(*assignments):
        return {str(row.question.task) for row in planned("questions.mix=all", *assignments)}

    assert NAME in tasks(PLUGIN)
    assert tasks() <= TASKS.shipped.keys()
    with pytest.raises(InputError, match=f"{NAME} is no task"):
        load_settings(None, [ALONE])
    with pytest.raises(InputError, match=f"same is no task.*{NAME}"):
        planned(PLUGIN, "questions.mix={same: 1}")


def test_a_note_says_when_it_is_not_in_the_mix():
    assert f"{NAME} is loaded, but is not in questions.mix" in plan_of(PLUGIN, count=1).notes[0]
    assert plan_of(PLUGIN, "preset=cash", count=1).notes == ()


def test_a_task_with_no_twins_can_offer_counts(tmp_path):
    plugin = edited(
        tmp_path,
        'taxonomy, options, anchors, overlap = "Discrimination", "counts", 0, None',
        "option_texts, flips = Task.option_texts, Task.flips",
        "def answer(self, question, timeline):",
        "    return question.options.index(str(len(timeline) % 5))",
        "def propose(self, facts, rng):",
        "    right = len(facts.timeline) % 5",
        "    yield Proposal((right,), [count for count in range(5) if count != right])",
    )
    rows = planned(plugin, ALONE)
    assert {(row.variant, row.overlap) for row in rows} == {("none", None)}
    assert all(is_consistent(row.question, row.timeline) for row in rows)
    records = list(map(RowRecord.of, rows))
    assert f"QR1 and {NAME}, 40%" in audit(records).as_text()
    assert rebalanced(records) == records


@pytest.mark.parametrize(
    "proposal",
    [
        "each._replace(right=each.right[::-1])",
        "each._replace(right=each.right[:1])",
        "each._replace(right=each.right[:1] * 2)",
        "each._replace(anchors=each.right[:1])",
        "each._replace(rank=1)",
    ],
)
def test_a_wrong_proposal_gives_no_row(proposal, tmp_path):
    flips = (
        f"def flips(self, *given, flips=flips): return ({proposal} for each in flips(self, *given))"
    )
    assert planned(edited(tmp_path, flips), ALONE) == []


def test_a_question_whose_words_differ_between_twins_gives_no_row(tmp_path):
    text = "def text(self, wording, question, timeline): return str([t.speaker for t in timeline])"
    assert planned(edited(tmp_path, text), ALONE) == []


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("def flips(self, *_): return 1 / 0", r"failed \(ZeroDivisionError"),
        ("def answer(self, *_): return 1 / 0", r"failed \(ZeroDivisionError"),
        ("def subjects(self, *_): return 1 / 0", r"failed \(ZeroDivisionError"),
        ("def flips(self, *_): yield 'text'", r"failed \(AttributeError"),
        ("def flips(self, *_): yield Proposal((0, 999), range(1, 9), (0,))", r"failed \(Index"),
        ("wordings = ('Who says {1}',)", r"failed \(IndexError"),
        ("wordings = 'One text'", "`wordings` must be a list"),
        ("options = 'pairs'", "`options` must be one of counts"),
        ("answer = Task.answer", "define its `answer`"),
        ("flips = Task.flips", "define `flips`"),
        ("needs_control = True", "Set swaps.matched_control=true, or leave it out"),
        ("subtaxonomy = 'QR'", "make its name QR"),
        ("name = 'TR'", "a group of tasks has that name"),
        ("name = 'ir'", "another task is named ir"),
        ("def __init__(self): pass", r"super\(\).__init__"),
    ],
)
def test_a_faulty_task_stops_the_plan_with_one_line(line, complaint, tmp_path):
    with pytest.raises(InputError, match=complaint) as raised:
        planned(edited(tmp_path, line), ALONE)
    assert "\n" not in str(raised.value)


def test_a_task_whose_proposals_are_never_confirmed_is_named(cli, tone_corpus, tmp_path):
    plugin = edited(tmp_path, "def answer(self, *_): return None")
    plan = ("plan", "--corpus", f"voxmm={tone_corpus}", "--split", "all", "--set", plugin)
    alone = cli(*plan, "--set", ALONE, "--out", tmp_path / "alone")
    among_others = cli(*plan, "--preset", "cash", "--out", tmp_path / "cash")
    assert (alone.returncode, among_others.returncode) == (1, 0)
    assert all("same_speaker gives no row" in done.stderr for done in (alone, among_others))
