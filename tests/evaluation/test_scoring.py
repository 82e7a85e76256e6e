import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearbuild import InputError
from hearbuild.evaluation.scoring import score_release
from hearbuild.evaluation.scoring.predictions import parse_reply, read_predictions
from hearbuild.release.reading import read_records


@pytest.mark.parametrize(
    "reply",
    [
        *("B", " b ", "(B)", "B.", "**B**", "(B) 3", "B. A woman", "Voice B", 1, "1", 1.0, "1.0"),
        *({"Answer": "B"}, {"why": "A is wrong", "answer": "(B) 3"}, '{"Answer": "B"}'),
        *('```json\n{"Answer": "b"}\n```', "{'Answer': 'B'}", "A tough one. The answer is B."),
        *("Answer: (B) 4", "Answer: Voice B", "The answer is B, and A is wrong"),
    ],
)
def test_replies_that_name_option_b(reply):
    assert parse_reply(reply) == 1


@pytest.mark.parametrize(
    "form",
    [
        *(
            "The answer is X since he speaks",
            "Answer: X because of her pitch",
            "<answer>X</answer>",
        ),
        *(r"So \boxed{X}", "The correct option is X", "X\n\nBecause he speaks.", "**X**\nA man."),
    ],
)
def test_no_letter_is_harder_to_read_than_another(form):
    assert [parse_reply(form.replace("X", letter)) for letter in "ABCDE"] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "reply",
    [
        *(None, "", True, 5, -1, "1.5", "F", "A woman says it", "The answer is a woman"),
        *("A or B", "Answer: A or B", "Answer: A. No, the answer is C", {"Answer": 3}, ["B"]),
        *("Answer: Both", "(A) or (B)", "(A) 3\n(B) 4", "Answer: A woman"),
    ],
)
def test_replies_that_name_no_single_option(reply):
    assert parse_reply(reply) is None


@pytest.fixture
def published(tmp_path):
    """Only the published columns: 4 single rows and 3 pairs, from two meetings."""
    singles = [
        (f"Bmr019_{n}", "Attribution", "CVA", "none", variant)
        for n, variant in enumerate(["none", None, "none", None])
    ]
    twins = [
        (f"ES2004a_{n}_{variant}", "Reasoning", "QR", "QR1", variant)
        for n in range(3)
        for variant in ("original", "hallucinated")
    ]
    names = ("question_id", "taxonomy", "subtaxonomy", "task_name", "variant")
    rows = [
        dict(zip(names, row, strict=True))
        | {"clip_id": row[0][:9], "overlap": "overlap", "answer_idx": int(row[4] == "hallucinated")}
        for row in singles + twins
    ]
    (tmp_path / "data").mkdir()
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "data/test-00000-of-00001.parquet")
    return tmp_path


def test_a_pair_is_one_unit_and_needs_both_twins(published, cli):
    (published / "p.csv").write_text(
        "question_id,prediction\nBmr019_0,A\nBmr019_1,0\nBmr019_2,no idea\nstray,A\n"
        "ES2004a_0_original,A\nES2004a_0_hallucinated,B\n"
        "ES2004a_1_original,A\nES2004a_1_hallucinated,A\n"
        "ES2004a_2_original,B\nES2004a_2_hallucinated,B\n"
    )
    score = score_release(published, published / "p.csv")
    figures = (score.ver_a, score.reasoning_per_item, score.reasoning_pair_strict, score.per_row)
    assert [(f.right, f.total) for f in figures] == [(3, 7), (2, 3), (1, 3), (6, 10)]
    assert {task: f.right for task, f in score.by_task.items()} == {"CVA": 2, "QR1": 1}
    assert score.ver_a.interval == pytest.approx((1 / 3, 1 / 2))  # whole meetings are drawn
    assert score.by_axis["Reasoning"].interval is None
    assert (score.missing, score.unreadable) == (("Bmr019_3",), ("Bmr019_2",))
    assert score.unknown == ("stray",)
    printed = cli("score", published, published / "p.csv").stdout
    assert "42.9%" in printed
    assert "Missing, counted wrong (1): Bmr019_3" in printed


@pytest.mark.parametrize("preset", ["hear", "cash"])
def test_ignoring_the_voices_gets_no_pair(tone_builds, preset, tmp_path):
    built = tone_builds[preset]
    records = read_records(built.release)
    unswapped = {r.pair_id: r.answer_idx for r in records if r.pair_id and not r.swap}
    lines = [
        json.dumps({"question_id": r.question_id, "reply": unswapped.get(r.pair_id, r.answer_idx)})
        for r in records
    ]
    (tmp_path / "p.jsonl").write_text("\n".join(lines))
    score = score_release(built.release, tmp_path / "p.jsonl")
    assert (score.reasoning_per_item.accuracy, score.reasoning_pair_strict.accuracy) == (1, 0)
    assert score.ver_a.total == sum(record.swap is None for record in records)
    assert score.ver_a.total - score.ver_a.right == built.funnel.pairs


@pytest.mark.parametrize(
    "content",
    [
        b"question_id,answer\r\nq1,B\r\nq2,C\r\n",
        "Results, run 2\n\nQuestion ID;Prediction;\nq1;B;\n;;\nq2; c ;\n".encode("utf-16"),
        b'id\tanswer\tresponse\nq1\tA\t{"Answer": "B"}\nq2\tA\t2\n',
        b'\xef\xbb\xbf{"question_id": "q1", "Answer": "B"}\n\n{"question_id": "q2", "Answer": "C"}',
        b'[\n {"id": "q1", "pred": 1},\n {"id": "q2", "pred": {"Answer": "C"}}\n]',
    ],
)
def test_predictions_read_the_same_however_they_were_saved(tmp_path, content):
    (tmp_path / "p").write_bytes(content)
    assert read_predictions(tmp_path / "p").choices == {"q1": 1, "q2": 2}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("question_id,answer,qwen\nq1,A,B", "Name it with --column; there are: answer, qwen"),
        ("question_id,pred\nq1,A\nq1,B", "line 3: q1 has two different predictions"),
        ("question_id,pred\nq1,1\nq2,5", "count from 1"),
        ('question_id,pred\nq1,"A\nq2,B', "line 2: a quotation mark"),
        ('{"id": "q1", "pred": "A"}\n{"id": "q2", "pr', "line 2: is not valid JSON"),
        ("q1,A\nq2,B", "no header row"),
    ],
)
def test_doubtful_predictions_are_refused(tmp_path, content, message):
    (tmp_path / "p").write_text(content)
    with pytest.raises(InputError, match=message):
        read_predictions(tmp_path / "p")


@given(st.lists(st.sampled_from([*'{}[]",;:\n\t A1', "question_id", "pred", '"id"', "null"])))
def test_mangled_predictions_give_a_result_or_our_own_error(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "mangled"
    for head in ("", "question_id,pred\n"):
        path.write_text(head + "".join(pieces))
        try:
            assert set(read_predictions(path).choices.values()) <= {None, *range(5)}
        except InputError as error:
            assert str(path) in str(error)
