"""Releases that are sound, and still must not go out."""

import pytest

from hearbuild import HearbuildError, InputError, export, publish
from hearbuild.pipeline.kinds import take_down_in
from hearbuild.release.audit_report import AuditReport, SolverScore
from hearbuild.review.decisions import Decisions
from tests.publishing.conftest import CONTACT, files_in
from tests.rights.calls import build_calls


@pytest.fixture
def place(tmp_path):
    return tmp_path / "bucket"


def test_a_rejected_question_is_neither_published_nor_exported(work, place, monkeypatch):
    (work / "review/decisions").mkdir()
    monkeypatch.setattr(Decisions, "on_released", lambda *_: Decisions({"one": "rejected"}))
    for send in (lambda: publish(work, place), lambda: export(work, "annotations", place)):
        with pytest.raises(InputError, match="1 questions that reviewers have rejected"):
            send()
        assert not place.exists()


def test_a_failed_audit_stops_all_but_a_takedown(work, place, monkeypatch):
    monkeypatch.setattr(AuditReport, "guessable", "CVA")
    with pytest.raises(HearbuildError, match="nothing was sent: CVA can be guessed"):
        publish(work, place)
    assert not place.exists()
    publish(work, place, despite_audit=True)
    take_down_in(work, ["Zelda"], [])
    assert publish(work, place).release_version == 2


@pytest.mark.parametrize(
    ("right", "rows", "passes"),
    [(4, 4, True), (6, 6, True), (10, 10, False), (20, 30, False), (38, 100, False)],
)
def test_the_audit_takes_no_luck_for_a_shortcut(right, rows, passes):
    assert SolverScore.of("always A", right, rows, 0.25).passed == passes


def test_another_preset_replaces_a_published_one_only_on_purpose(work, calls, place):
    publish(work, place)
    before = files_in(place)
    build_calls(calls, work, CONTACT, "preset=hear")
    with pytest.raises(InputError, match="holds a release of cash, and this one is of hear"):
        publish(work, place)
    assert files_in(place) == before
    publish(work, place, replace=True)
    assert files_in(place) == files_in(work / "release")
