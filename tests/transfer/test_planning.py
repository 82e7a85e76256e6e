import subprocess
import sys
from collections import Counter
from functools import cache

import pytest

from hearbuild import InputError
from hearbuild.transfer.fts import fts_scripts, rewordings, word_of_clue
from hearbuild.transfer.kind import audit_items, check_pairs, check_words
from hearbuild.transfer.plan import make_plan
from hearbuild.transfer.script import shipped_texts
from tests.transfer.tones import settings_for


@cache
def planned(preset, *assignments):
    plan = make_plan(settings_for(preset, *assignments))
    return [record for record, _ in plan.rows(plan.choose(plan.candidates()))]


@pytest.mark.parametrize(("preset", "items"), [("wdyl", 793), ("exam", 28), ("fts", 400)])
def test_every_planned_item_is_sound_and_has_a_twin(preset, items):
    records = planned(preset)
    assert len(records) == 2 * items
    assert not [problem for record in records for problem in check_words(record)]
    assert not list(check_pairs(records))
    assert all(record.model_written for record in records)


@pytest.mark.parametrize("preset", ["wdyl", "fts"])
def test_blind_solvers_are_within_five_points_of_chance(preset):
    for view in audit_items(planned(preset, "target_rows=2000")).results:
        assert view.hand_written[0].accuracy <= view.chance + 0.05
        assert view.learned.accuracy <= view.chance + 0.05


def test_the_audit_finds_a_cue_that_twins_hide_from_each_other():
    def first_speaker_in_a(record):
        return record.model_copy(update={"variant": "ba"[record.answer == record.turns[0].option]})

    report = audit_items(list(map(first_speaker_in_a, planned("wdyl")[:400])))
    assert not report.passed
    assert report.results[1].hand_written[0].accuracy == report.results[1].learned.accuracy == 1


def test_another_order_does_not_rule_out_the_player_at_the_spys_place():
    records = planned("fts", "target_rows=4000", "transfer.max_players=3")
    same = sum(r.turns[r.deciding_turn - 3].option == r.answer for r in records)
    assert same / len(records) == pytest.approx(1 / 3, abs=0.025)


def test_games_have_every_size_and_no_clue_holds_a_name_or_its_word():
    assert set(Counter(len(record.options) for record in planned("fts")[:40])) == {3, 4, 5, 6}
    texts = shipped_texts("fts.yaml")
    assert len(word_of_clue()) == sum(len(c) for pair in texts["pairs"] for c in pair.values())
    for clue, word in word_of_clue().items():
        assert not {word, *texts["names"]} & set(clue.replace(",", "").rstrip(".").split())


def test_a_reworded_game_is_known_as_a_repeat_of_the_one_with_its_clues():
    scripts = [script for scene in fts_scripts(0, 4, range(3, 4)) for script in scene.scripts]

    def clues(script):
        return frozenset(line.text for line in script.lines[3:])

    keys = {clues(script): script.key for script in scripts}
    reworded = [other for index in range(6) for other in rewordings(scripts[0], index)]
    assert len(reworded) == 3 * 3 + 2 * 4 + 5
    assert all(other.key == keys[clues(other)] for other in reworded)


def test_a_larger_plan_starts_with_the_smaller_one():
    assert planned("wdyl", "target_rows=39") == planned("wdyl")[:40]
    assert planned("wdyl", "target_rows=40", "seed=1") != planned("wdyl")[:40]


@pytest.mark.parametrize(("preset", "most"), [("wdyl", "5,376"), ("exam", "28"), ("fts", "8,064")])
def test_more_items_than_there_are_is_refused(preset, most):
    with pytest.raises(InputError, match=f"give {most} distinct items"):
        planned(preset, "target_rows=100000")


@pytest.mark.parametrize(
    ("preset", "assignment", "message"),
    [
        ("wdyl", "corpora.ami=/data/ami", "never uses a corpus"),
        ("hear", "transfer.conditions=noise:5", "do not apply to hear"),
        ("fts", "transfer.scripts=a.txt", "is for --preset exam"),
        ("fts", "transfer.conditions=[clean, hiss:3]", "`hiss:3` is no condition"),
        ("fts", "transfer.conditions=gain:20", "from -40 to 3 dB"),
        ("fts", "rights.do_not_clone=jon-low", "Did you mean john-low"),
    ],
)
def test_settings_that_would_be_ignored_are_refused(preset, assignment, message):
    with pytest.raises(InputError, match=message):
        planned(preset, assignment)


@pytest.mark.parametrize("typed", ["clean,noise:10", "[clean, noise: 10]", "[Clean, noise:10 dB]"])
def test_conditions_are_dealt_to_whole_pairs(typed):
    records = planned("wdyl", "target_rows=4", f"transfer.conditions={typed}")
    assert [record.level_db for record in records] == [None, None, 10, 10]


def test_planning_loads_neither_torch_nor_prefect(tmp_path):
    code = (
        "import sys, hearbuild as h; "
        "h.plan(h.load_settings(None, ['preset=exam']), sys.argv[1]); "
        "assert not {'torch', 'prefect', 'piper'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
    assert len((tmp_path / "plan.jsonl").read_text().splitlines()) == 56
