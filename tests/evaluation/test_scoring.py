import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearbuild import InputError
from hearbuild import score as score_release
from hearbuild.evaluation.predictions import parse_reply, read_predictions
from hearbuild.evaluation.scoring import Average
from standins.scores import coverage
from tests.releases import read_records


@pytest.mark.parametrize(
    "reply",
    [
        *(
            "B",
            " b ",
            "(B)",
            "B.",
            "**B**",
            "(B) 3",
            ["B"],
            "B. A woman",
            "Voice B",
            1,
            "1",
            1.0,
            "1.0",
        ),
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
        *("A or B", "Answer: A or B", "Answer: A. Or the answer is C", {"Answer": 3}),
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
    low, high = score.ver_a.interval
    assert low < 0.05 and high > 0.95  # two meetings show little
    table = {
        name: (c.per_item.right, c.paired and c.paired.right)
        for name, c in score.sub_dimensions.items()
    }
    assert table == {"CVA": (2, None), "QR": (2, 1)}
    assert score.averages["All"] == Average(pytest.approx((1 / 2 + 2 / 3) / 2), 1 / 3)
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


@pytest.mark.parametrize("name", ["p.json", "p.JSONL"])
@pytest.mark.parametrize("opening", ["```json", "// my model"])
def test_json_that_opens_with_other_text_is_not_taken_for_a_table(tmp_path, name, opening):
    (tmp_path / name).write_text(opening + '\n{"id": "q1", "pred": "A"}')
    with pytest.raises(InputError, match="line 1: is not valid JSON"):
        read_predictions(tmp_path / name)


def test_a_table_is_read_whatever_its_file_is_called(tmp_path):
    (tmp_path / "p.jsonl").write_text("question_id,pred\nq1,B")
    assert read_predictions(tmp_path / "p.jsonl").choices == {"q1": 1}


@given(st.lists(st.sampled_from([*'{}[]",;:\n\t A1', "question_id", "pred", '"id"', "null"])))
def test_mangled_predictions_give_a_result_or_our_own_error(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "mangled"
    for head in ("", "question_id,pred\n"):
        path.write_text(head + "".join(pieces))
        try:
            assert set(read_predictions(path).choices.values()) <= {None, *range(5)}
        except InputError as error:
            assert str(path) in str(error)


WORDS, COUNTS = ("Red", "Green tea", "Blue", "Grey", "Pink"), ("2", "3", "4", "5", "6")
OPTIONS = {"q1": WORDS, "q2": WORDS, "q3": COUNTS}
REPLIES = {"q1": "B", "q2": "C", "q3": "D"}
FRAME = pd.DataFrame({"id": list(REPLIES), "prediction": list(REPLIES.values()), "seconds": 1})


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(REPLIES),
        json.dumps({name: {"Answer": letter} for name, letter in REPLIES.items()}),
        json.dumps({"model": "m", "predictions": FRAME.to_dict("records")}),
        json.dumps({"model": "m", "predictions": REPLIES}),
        json.dumps(FRAME.to_dict("list")),
        *(FRAME.to_json(orient=o) for o in ("columns", "records", "index", "split", "table")),
        *(FRAME.set_index("id").to_json(orient=o) for o in ("columns", "index")),
        json.dumps({"q1": "Green tea", "q2": "Blue", "q3": "5"}),
        json.dumps({"q1": "B", "q2": "C<|im_end|>", "q3": 5}),
        json.dumps({"q1": 1, "q2": 2, "q3": 3}),
    ],
)
def test_every_layout_and_way_to_name_an_option_reads_the_same(tmp_path, content):
    (tmp_path / "p").write_text(content)
    assert read_predictions(tmp_path / "p", None, OPTIONS).choices == {"q1": 1, "q2": 2, "q3": 3}


def test_a_lone_surrogate_in_an_id_is_printed(published, cli):
    (published / "p.json").write_text(json.dumps({"Bmr019_0": "A", "x\ud800": "A"}))
    run = cli("score", published, published / "p.json", env={})
    assert (run.returncode, "left out (1): x\\ud800" in run.stdout) == (0, True)


def test_models_stand_side_by_side_and_a_failed_request_is_no_wrong_answer(
    tone_builds, tmp_path, cli
):
    release = tone_builds["cash"].release
    records = read_records(release)
    failed = next(record for record in records if record.swap)
    good = [{"id": r.question_id, "prediction": r.answer[1]} for r in records if r != failed]
    good.append({"id": failed.question_id, "prediction": None, "error": "HTTP 500"})
    (tmp_path / "good.json").write_text(json.dumps(good))
    (tmp_path / "bad.json").write_text(json.dumps({r.question_id: "?" for r in records}))
    files = tmp_path / "good.json", tmp_path / "bad.json"
    scores = json.loads(cli("score", release, *files, "--json").stdout)
    assert (scores["good"]["failed"], scores["good"]["unreadable"]) == ([failed.question_id], [])
    for group in ("by_recipe", "by_corpus"):
        assert [{f["accuracy"] for f in s[group].values()} for s in scores.values()] == [{1}, {0}]

    printed = cli("score", release, *files, "--rows", tmp_path / "rows.jsonl").stdout
    lines = [line.split() for line in printed.splitlines()]
    assert lines[0][-2:] == ["good", "bad"]
    assert ["All,", "average", "100.0%", "(100.0%)", "0.0%", "(0.0%)"] in lines
    rows = pd.read_json(tmp_path / "rows.jsonl", lines=True)
    assert rows.value_counts(["model", "outcome"]).to_dict() == {
        ("bad", "unreadable"): len(records),
        ("good", "right"): len(records) - 1,
        ("good", "failed"): 1,
    }


def test_rows_never_replace_predictions(published, cli):
    (file := published / "p.jsonl").write_text('{"Bmr019_0": "A"}')
    assert cli("score", published, file, "--rows", file).returncode == 2
    assert file.read_text() == '{"Bmr019_0": "A"}'


@pytest.mark.parametrize("recordings", [2, 3, 5, 30])
@pytest.mark.parametrize("uneven", [False, True])
def test_intervals_hold_their_coverage(recordings, uneven):
    assert coverage(recordings, 0.4, 0.1, 20, uneven, draws=400) >= 0.93


@pytest.mark.parametrize(
    ("opening", "line", "ending"),
    [("", '{"id": "a", "p": 1}\n', ""), ("id,p\n", "a,1\n", ""), ("[", '{"id": "a"},', "{}]")],
)
def test_far_more_predictions_than_rows_are_refused(tmp_path, opening, line, ending):
    (file := tmp_path / "predictions").write_text(opening + line * 200_001 + ending)
    with pytest.raises(InputError, match="holds over 200,000 predictions"):
        read_predictions(file)
