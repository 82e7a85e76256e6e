import pytest
from sklearn.metrics import cohen_kappa_score

from hearbuild.errors import InputError
from hearbuild.review.clips import ReviewerDecisions, ReviewItem, RowUnderReview
from hearbuild.review.decisions import cohens_kappa, summarise
from hearbuild.review.journal import Reviewer, Verdict
from hearbuild.review.service import OutOfTurnError, ReviewService
from tests.review.reviewing import (
    FIRST,
    PROGRAM,
    SECOND,
    THIRD,
    history_of,
    judge,
    pairs_of,
    remarks_in,
    settle_dispute,
    status_of,
    undo,
)

WRONG_PICK = {"picks_right": False}


@pytest.mark.parametrize(
    ("verdicts", "status"),
    [
        ([(FIRST, {})], "approved"),
        ([(PROGRAM, {})], "open"),
        ([(FIRST, WRONG_PICK)], "open"),
        ([(FIRST, WRONG_PICK), (PROGRAM, {})], "open"),
        ([(FIRST, {}), (PROGRAM, WRONG_PICK)], "approved"),
        ([(FIRST, {}), (SECOND, WRONG_PICK)], "open"),
        ([(FIRST, {}), (SECOND, WRONG_PICK), (THIRD, {})], "approved"),
        ([(FIRST, {}), (SECOND, {}), (THIRD, {"one_answer": False})], "rejected"),
        ([(FIRST, {}), (PROGRAM, {"options_match": False})], "rejected"),
        ([(FIRST, {"solvable": False}), (FIRST, {})], "approved"),
        ([(FIRST, {"voice": False}), (Reviewer(name="first", kind="program"), {})], "rejected"),
    ],
)
def test_verdicts_settle_a_question(state, verdicts, status):
    pair = pairs_of(state)[0]
    for reviewer, verdict in verdicts:
        judge(state, reviewer, pair, **verdict)
    assert status_of(state, pair) == status


def test_a_bad_voice_rejects_every_question_on_that_take_until_it_is_undone(state):
    first, *others = pairs_of(state)
    sharing = [pair for pair in others if pair.takes == first.takes]
    judge(state, FIRST, first, voice=False)
    assert {status_of(state, pair) for pair in sharing} == {"rejected"}
    undo(state, FIRST)
    assert {status_of(state, pair) for pair in (first, *sharing)} == {"open"}


@pytest.mark.parametrize(
    ("solvable", "rows_now", "covered"),
    [(True, "ab", True), (True, "abcd", False), (False, "abcd", True), (False, "ad", False)],
)
def test_a_verdict_on_a_group_whose_hard_negatives_change(solvable, rows_now, covered):
    checks = {"solvable": solvable, "one_answer": True, "options_match": True}
    verdict = Verdict(
        question_id="q", rows=tuple("abc"), voice_preserved={}, overlap=None, comment="", **checks
    )
    item = ReviewItem("q", tuple(RowUnderReview(None, row, None) for row in rows_now))
    assert (ReviewerDecisions(verdicts=[verdict]).verdict(item) is not None) == covered


def test_the_overlap_label_follows_most_people_and_no_program(state):
    pair = pairs_of(state)[0]
    labels = []
    for reviewer, label in ((PROGRAM, "overlap"), (FIRST, "overlap"), (SECOND, "nonoverlap")):
        judge(state, reviewer, pair, overlap=label)
        labels.append(state.review(pair.record.clip_id).overlap(pair))
    assert labels == ["nonoverlap", "overlap", "nonoverlap"]


def test_agreement_is_counted_on_the_questions_that_both_judged(state):
    items = state.review(pairs_of(state)[0].record.clip_id).items[:5]
    one, other = [True, True, False, False, True], [True, False, False, False]
    for reviewer, votes in ((FIRST, one), (SECOND, other)):
        for item, solvable in zip(items, votes, strict=False):
            judge(state, reviewer, item, solvable=solvable)
    summary = summarise(state, state.statuses())
    (pair,) = summary.agreement
    assert (pair.shared, pair.same, summary.approved, summary.rejected) == (4, 3, 2, 3)
    assert pair.kappa == pytest.approx(cohen_kappa_score(one[:4], other))
    assert cohens_kappa([(False, False)] * 3) is None


@pytest.mark.parametrize(
    ("rows_now", "rejected"), [("ab", True), ("abd", True), ("a", True), ("ad", False)]
)
def test_an_approval_that_was_taken_back_never_returns(rows_now, rejected):
    common = {"question_id": "q", "voice_preserved": {}, "overlap": None, "comment": ""}
    common |= {"one_answer": True, "options_match": True}
    approval = Verdict(rows=tuple("abcd"), solvable=True, **common)
    rejection = Verdict(rows=tuple("abc"), solvable=False, **common)
    item = ReviewItem("q", tuple(RowUnderReview(None, row, None) for row in rows_now))
    assert ReviewerDecisions(verdicts=[approval, rejection]).verdict(item) == (
        rejection if rejected else None
    )


@pytest.mark.parametrize(
    ("solvable_in_turn", "question_id", "stays_rejected"),
    [
        ([False], "q", True),
        ([True, False], "q", True),
        ([False, True], "q", False),
        ([True], "q", False),
        ([False], "another", False),
    ],
)
def test_only_a_rejection_outlives_a_new_wording(solvable_in_turn, question_id, stays_rejected):
    common = {"question_id": "q", "voice_preserved": {}, "overlap": None, "comment": ""}
    common |= {"rows": tuple("ab"), "one_answer": True, "options_match": True}
    verdicts = [Verdict(solvable=each, **common) for each in solvable_in_turn]
    item = ReviewItem(question_id, tuple(RowUnderReview(None, row, None) for row in "xy"))
    opinion = ReviewerDecisions(verdicts=verdicts).opinion(item)
    assert opinion == ("rejected" if stays_rejected else None)


def test_an_approval_that_a_second_pick_takes_away_says_so(state):
    pair = pairs_of(state)[0]
    judge(state, FIRST, pair)
    judge(state, SECOND, pair, picks_right=False)
    row = history_of(state, FIRST)[pair.id]
    assert row["status"] == "open" and "picked blind by 1 of 2" in row["unapproved"]
    assert ("second", "found no fault; did not pick the voice blind", "") in remarks_in(row)
    (listed,) = ReviewService(state, FIRST).team()["disagreements"]
    assert listed["question_id"] == pair.id


def test_a_question_that_fell_with_a_voice_names_where_the_no_was_said(state):
    judged, *others = pairs_of(state)
    unopened = next(other for other in others if other.takes == judged.takes)
    judge(state, FIRST, judged, voice=False, comment="robotic")
    history = history_of(state, FIRST)
    assert remarks_in(history[judged.id]) == [("first", "said no to the voice", "robotic")]
    assert remarks_in(history[unopened.id]) == [
        ("first", f"said no to the same voice in question {judged.id}", "")
    ]


@pytest.mark.parametrize("no", [{"solvable": False}, {"voice": False}])
def test_a_person_overrules_the_noes_that_they_saw_until_they_take_it_back(state, no):
    def standing():
        row = history_of(state, FIRST)[pair.id]
        return row["status"], row["dispute"]

    pair = pairs_of(state)[0]
    judge(state, SECOND, pair, **no)
    judge(state, FIRST, pair)
    assert standing() == ("rejected", "unsettled")
    settle_dispute(state, FIRST, pair)
    assert standing() == ("approved", "settled") and "rejected" not in state.statuses().values()
    assert summarise(state, state.statuses()).agreement[0].same == 0

    weighed = history_of(state, FIRST)[pair.id]["objections"]
    judge(state, THIRD, pair, **no)
    judge(state, FIRST, pair, settles=weighed)
    assert standing() == ("rejected", "unsettled")
    undo(state, THIRD)
    assert standing() == ("approved", "settled")
    judge(state, FIRST, pair)
    assert standing() == ("rejected", "unsettled")
    settle_dispute(state, THIRD, pair, options_match=False)
    assert standing() == ("rejected", "settled") and not state.journal.overruled


def test_upholding_a_no_to_a_voice_settles_every_question_with_that_take(state):
    pairs = [pair for pair in pairs_of(state) if pair.takes == pairs_of(state)[0].takes]
    for pair in pairs:
        judge(state, FIRST, pair)
    judge(state, SECOND, pairs[0], voice=False)
    settle_dispute(state, THIRD, pairs[0], voice=False)
    history = history_of(state, FIRST)
    assert len(pairs) > 1 and {history[pair.id]["dispute"] for pair in pairs} == {"settled"}


def test_only_a_person_with_a_verdict_of_their_own_settles(state):
    pair = pairs_of(state)[0]
    judge(state, SECOND, pair, solvable=False)
    with pytest.raises(InputError, match="Only a person"):
        settle_dispute(state, PROGRAM, pair)
    with pytest.raises(OutOfTurnError, match="of your own"):
        judge(state, FIRST, pair, settles=history_of(state, SECOND)[pair.id]["objections"])
    assert status_of(state, pair) == "rejected"
