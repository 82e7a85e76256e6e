import json
import shutil

import pytest

from hearbuild import score as score_release
from hearbuild.evaluation.predictions import parse_reply
from tests.transfer.tones import records_in

NAMES = ("Alex", "Sam", "Robin", "Avery", "Parker", "Taylor")


def predict(path, replies):
    path.write_text("".join(json.dumps({"id": k, "reply": v}) + "\n" for k, v in replies.items()))
    return path


def test_pairs_and_conditions_are_scored(built, cli, tmp_path):
    records = records_in(built["fts"])
    replies = {r.question_id: f"I think the spy is {r.answer}." for r in records}
    replies |= {
        r.question_id: r.options[r.answer_idx - 1]
        for r in records
        if r.condition == "noise" and r.variant == "b"
    }
    file = predict(tmp_path / "replies.jsonl", replies)
    score = score_release(built["fts"], file)
    assert (score.reasoning_pair_strict.right, score.reasoning_pair_strict.total) == (6, 8)
    assert score.per_row.right == 14
    assert {name: each.accuracy for name, each in score.by_condition.items()} == {
        "babble:5": 1,
        "clean": 1,
        "gain:-20": 1,
        "noise:10": 0,
    }
    lines = [line.split() for line in cli("score", built["fts"], file).stdout.splitlines()]
    assert ["Pairs", "75.0%"] in [line[:2] for line in lines]
    assert ["Condition:", "noise:10", "0.0%"] in [line[:3] for line in lines]


def test_one_answer_for_both_twins_gets_no_pair_even_without_records(built, tmp_path):
    shutil.copytree(built["exam"] / "release/data", tmp_path / "data")
    replies = {record.question_id: "A" for record in records_in(built["exam"])}
    score = score_release(tmp_path, predict(tmp_path / "replies.jsonl", replies))
    assert (score.per_row.accuracy, score.ver_a.right, score.ver_a.total) == (0.5, 0, 8)


@pytest.mark.parametrize(
    ("reply", "options", "index"),
    [
        *((reply, NAMES, 5) for reply in ("F", "(F) Taylor", 5, "5", "taylor.", "It is Taylor!")),
        *((reply, NAMES, None) for reply in ("Sam or Alex", "Samuel", "", None, 6)),
        ("D", NAMES[:3], None),
        ("A ladder", ("An umbrella", "A ladder"), 1),
        ("A", ("An umbrella", "A ladder"), 0),
        ("You want the umbrella.", ("A ladder", "An umbrella"), 1),
        ("You like green tea.", ("Tea", "Green tea"), 1),
        ("Green tea, or just tea", ("Tea", "Green tea"), None),
        ({"Answer": "Sam"}, NAMES, 1),
    ],
)
def test_a_reply_may_name_its_option_in_words(reply, options, index):
    assert parse_reply(reply, options) == index
