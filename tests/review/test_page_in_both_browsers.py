"""What a reviewer must be able to trust the page for, in Chromium and in Firefox."""

import json
import signal
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from urllib.parse import urlsplit

import numpy as np
import pytest

from hearbuild.review.journal import Reviewer
from tests.browsing import chromium, watched_page
from tests.firefox import firefox
from tests.review.at_the_page import (
    answer_all,
    change,
    click,
    comment,
    each,
    form,
    lose,
    press,
    reach_judging,
    reload,
    serving,
    settle,
    sign_in,
    sound_after,
    stage,
    text,
    texts,
    until,
    versions,
)
from tests.review.reviewing import (
    PROGRAM,
    SECOND,
    go_through_blind,
    judge,
    pairs_of,
    state_of,
)

pytestmark = pytest.mark.slow

WINDOWS = ((1280, 720), (1280, 590), (1024, 768), (768, 1024))
# Whether a click near its top and near its bottom would land on it.
_IS_IN_REACH = """(({ left, right, top, bottom }) => [top + 2, bottom - 2].every((y) =>
  node.contains(document.elementFromPoint((left + right) / 2, y))))(node.getBoundingClientRect())"""


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def open_page(request):
    if request.param == "firefox":
        with firefox() as browser:
            yield browser.watched_page
    else:
        with chromium() as browser:
            yield partial(watched_page, browser)


@pytest.fixture
def visit(open_page, work):
    """Signs in as `PROGRAM`, so that the page goes on with what a test did under that name."""

    @contextmanager
    def visiting(prefer="new"):
        with serving(work) as (server, link), open_page(link) as page:
            sign_in(page, link, PROGRAM.name, prefer)
            yield page, server, urlsplit(link).port

    return visiting


def clip_last_worked_on(work):
    return state_of(work).journal.events[-1].clip_id


def save_an_answer(page):
    press(page, *"abcd"[: versions(page)], "Enter")


def energy_of(state, version):
    samples = state.prompts(version.record.clip_id)[version.record.question_id].samples
    return float(np.sum(np.diff(samples / 32768) ** 2))


def test_a_finished_review_survives_a_reload_and_keeps_a_history(visit, state):
    items = [item for clip in state.queue.sizes for item in state.review(clip).items]
    for item in items[1:]:
        judge(state, PROGRAM, item)
    judge(state, PROGRAM, items[0], solvable=False, comment="Two options fit")
    judge(state, SECOND, items[1])
    with visit() as (page, _, _):
        reload(page)
        assert texts(page, "h1, #notice") == ["All judged", ""]
        click(page, "main footer button")
        assert len(texts(page, "dialog tbody tr")) == len(items)
        times = list(map(datetime.fromisoformat, each(page, "dialog time", "node.dateTime")))
        latest = next(e for e in reversed(state.journal.events) if e.reviewer == PROGRAM)
        assert times[0] == latest.time and times == sorted(times, reverse=True)

        page.click("dialog input")
        page.keyboard.type(clip := items[0].record.clip_id)
        assert texts(page, "dialog .clip") == [clip] * state.queue.sizes[clip].questions
        press(page, "Tab", "r")
        assert "Two options fit" in text(page, "dialog tbody tr")
        click(page, "dialog tbody button")
        assert text(page, ".asked") == items[0].record.question

        press(page, "g")
        assert texts(page, "dialog td")[-1] == "None, since all their verdicts are alike"


def test_history_is_newest_first_where_the_times_are_equal(visit, state, work):
    one, other = (state.review(clip).items for clip in list(state.queue.sizes)[:2])
    items = [one[1], other[0], one[0], other[1], one[2]]
    for item in items:
        judge(state, PROGRAM, item, comment=item.id)
    (file,) = (work / "review/decisions").iterdir()
    with file.open("w") as lines:
        for n, event in enumerate(state.journal.events):
            # All in one millisecond, and by twos in one microsecond, where the id decides.
            time = datetime(2030, 1, 1, microsecond=n // 2, tzinfo=UTC)
            moved = event.model_copy(update={"id": f"{n:04}", "time": time})
            print(moved.model_dump_json(), file=lines)
    with visit() as (page, _, _):
        press(page, "h")
        assert len(set(each(page, "dialog time", "Date.parse(node.dateTime)"))) == 1
        assert texts(page, "dialog blockquote") == [item.id for item in reversed(items)]


def test_the_re_voiced_utterance_is_played_whichever_version_is_shown(visit, state):
    pair = min(pairs_of(state), key=lambda item: item.takes)
    go_through_blind(state, PROGRAM, pair.record.clip_id)
    twin = pair.versions[1].record
    with visit() as (page, _, _):
        for ask in (partial(press, page, "s"), partial(click, page, ".swaps button")):
            reload(page)
            assert text(page, ".twins [aria-pressed=true]") == "Original"
            heard = sound_after(page, ask)
            real, revoiced = (abs(heard["energy"] - energy_of(state, v)) for v in pair.versions)
            assert revoiced < real
            assert heard["offset"] == twin.timeline[twin.swap.utterance].start
            assert text(page, ".twins [aria-pressed=true]") == "Twin"


def test_nothing_tells_the_twins_apart_before_their_answers_are_locked(visit, state, work):
    def drawn():
        """All but the switch itself, and the canvases' pixels with it."""
        parts = ".tracks > :not(.overlay), .transcript, .asked, .options .text"
        return each(page, parts, "node.outerHTML"), each(page, "canvas", "node.toDataURL()")

    with visit() as (page, _, _):
        asked = 0
        while stage(page) == "answer":
            assert versions(page) > 1  # a question without twins would play the original
            before = drawn()
            press(page, "t")
            assert drawn() == before and before[1] == []
            save_an_answer(page)
            asked += 1
        size = state.queue.sizes[clip_last_worked_on(work)]
        assert stage(page) == "lock" and 0 < asked == size.pairs < size.questions
        press(page, "l", "u")
        assert "final" in text(page, "#notice")
        assert (stage(page), versions(page)) == ("answer", 1)
        reach_judging(page)
        assert len(texts(page, "canvas")) == 1


def test_a_second_opinion_is_only_asked_where_there_is_a_first(visit, state, work):
    started, judged, own = list(state.queue.sizes)[:3]
    go_through_blind(state, SECOND, started)
    judge(state, PROGRAM, state.review(own).items[0])
    with visit(prefer="second") as (page, _, _):
        assert text(page, "main h1") == "No clip is waiting for a second opinion"
        judge(state, Reviewer(name="other", kind="program"), state.review(judged).items[0])
        press(page, "Enter")
        save_an_answer(page)
        assert clip_last_worked_on(work) == judged
        press(page, "p")
        click(page, "main footer button")
        press(page, "a", "Enter")
        assert clip_last_worked_on(work) == own


def test_a_hung_server_is_reported_and_a_repeated_undo_takes_back_one_decision(visit, state, work):
    for item in pairs_of(state)[:2]:
        judge(state, PROGRAM, item)
    with visit() as (page, server, _):
        until(page, "timers.size === 0")  # so no audio is still on its way
        server.send_signal(signal.SIGSTOP)
        page.keyboard.press("u")
        page.evaluate("passSeconds(3)")
        assert text(page, "#notice") == "Waiting for the server…"
        page.evaluate("passSeconds(27)")
        settle(page)
        assert "may not have been undone" in text(page, "#notice")
        assert "not answered in 30 seconds" in text(page, "#notice")
        server.send_signal(signal.SIGCONT)
        press(page, "u")
        assert text(page, "#notice").startswith("Undone")
        assert text(page, "#progress").startswith("1 of")
    assert sum(event.action.kind == "verdict" for event in state_of(work).journal.events) == 1


def test_a_skip_that_failed_is_forgotten(visit, work):
    with visit() as (page, server, port):
        save_an_answer(page)
        clip = clip_last_worked_on(work)
        server.kill()
        server.wait()
        press(page, "p")
        assert "does not answer" in text(page, "#notice")
        with serving(work, port=port):
            reach_judging(page)
            press(page, "a", "Enter")
    assert {event.clip_id for event in state_of(work).journal.events} == {clip}


def test_undo_keeps_both_the_saved_comment_and_the_one_being_typed(visit, state):
    judge(state, PROGRAM, pairs_of(state)[0], solvable=False, comment="Two options fit")
    with visit() as (page, _, _):
        press(page, "c")
        page.keyboard.type("half a thought")
        press(page, "Escape", "u")
        assert text(page, ".asked") == pairs_of(state)[0].record.question
        assert each(page, ".verdict input", "node.value") == ["Two options fit"]
        press(page, "a", "Enter")
        reload(page)
        assert each(page, ".verdict input", "node.value") == ["half a thought"]


def verdicts_in(work):
    return [e.action for e in state_of(work).journal.events if e.action.kind == "verdict"]


@pytest.fixture
def pair(state):
    """The first that `PROGRAM` is asked to judge, once through the blind steps."""
    pair = min(pairs_of(state), key=lambda item: item.takes)
    go_through_blind(state, PROGRAM, pair.record.clip_id)
    return pair


def test_a_save_that_is_tried_again_is_stored_once(visit, pair, work):
    with visit() as (page, server, _):
        until(page, "timers.size === 0")
        server.send_signal(signal.SIGSTOP)
        press(page, "n")
        page.keyboard.press("Enter")
        page.evaluate("passSeconds(30)")
        settle(page)
        assert "Try again" in text(page, "#notice")
        server.send_signal(signal.SIGCONT)
        press(page, "Enter")
        assert (text(page, "#notice"), len(verdicts_in(work))) == ("Saved", 1)
        press(page, "u")
        assert text(page, "#notice") == f"Undone: your rejection, for “{pair.record.question}”"
        assert verdicts_in(work) == []

        press(page, "p")
        lose(page, "decide", "reply")
        save_an_answer(page)
        assert "may not have been saved" in text(page, "#notice")
        stored = state_of(work).journal.events
        press(page, "Enter")
        assert (text(page, "#notice"), state_of(work).journal.events) == ("Saved", stored)


def test_a_form_cannot_be_changed_while_it_is_being_saved(visit, pair, work):
    with visit() as (page, server, _):
        press(page, "a")
        comment(page, "fine")
        sent = form(page)
        server.send_signal(signal.SIGSTOP)
        page.keyboard.press("Enter")
        page.keyboard.type(", or not")
        page.click(".check .no")
        assert form(page) == sent
        server.send_signal(signal.SIGCONT)
        settle(page)
        assert [(each.rejects, each.comment) for each in verdicts_in(work)] == [(False, "fine")]


def test_text_meant_for_a_dialog_or_a_field_fires_no_shortcut(visit, state, pair, work):
    judge(state, PROGRAM, pairs_of(state)[-1])
    judge(state, PROGRAM, pair, solvable=False, comment="far too quiet")
    with visit() as (page, server, _):
        # Typed before the server has answered, as well as after.
        server.send_signal(signal.SIGSTOP)
        page.keyboard.type("htoo qu")
        server.send_signal(signal.SIGCONT)
        settle(page)
        page.keyboard.type("iet")
        assert texts(page, "dialog blockquote") == ["far too quiet"]
        assert text(page, "dialog [role=status]") == "1 of 2"
        for key in "g?":
            press(page, "Escape", key)
            page.keyboard.type("too quiet")
            assert len(texts(page, "dialog[open]")) == 1

        # A comment that is begun during a save has no field to go to.
        press(page, "Escape", "a")
        server.send_signal(signal.SIGSTOP)
        page.keyboard.press("Enter")
        page.keyboard.type("ctoo ")
        server.send_signal(signal.SIGCONT)
        settle(page)
        press(page, *"quiet")
        assert len(verdicts_in(work)) == 3
        page.evaluate("passSeconds(1)")
        press(page, "u")
        assert len(verdicts_in(work)) == 2


def test_a_no_from_another_tab_outlasts_a_stale_yes(visit, open_page, state, pair, work):
    judge(state, PROGRAM, pair)
    with visit() as (page, _, port):
        change(page, pair.id)
        link = f"http://127.0.0.1:{port}/#token={(work / 'review/token').read_text()}"
        with open_page(link) as other:
            sign_in(other, link, PROGRAM.name)
            change(other, pair.id)
            press(other, "j", "j", "n", "Enter")
            assert "also rejects" in text(other, "#notice")
            page.bring_to_front()
            comment(page, "a fine pair")
            press(page, "Enter")
        assert "was not saved" in text(page, "#notice") and "another tab" in text(page, "#notice")
        assert state_of(work).statuses()[pair.id] == "rejected"
        assert form(page) == ("YYNY", "a fine pair")
        press(page, "Enter")
    assert state_of(work).statuses()[pair.id] == "rejected"
    assert verdicts_in(work)[-1].comment == "a fine pair"


def test_undoing_a_change_brings_back_the_earlier_verdict_whole(visit, pair, work):
    with visit() as (page, _, _):
        press(page, "n")
        comment(page, "cut off")
        press(page, "Enter")
        change(page, pair.id)
        click(page, ".check .yes")
        press(page, "a")
        comment(page, "fine after all")
        press(page, "Enter")
        assert not verdicts_in(work)[-1].rejects
        press(page, "u")
        assert "earlier verdict stands" in text(page, "#notice")
        assert form(page) == ("N---", "cut off")
        reload(page)
        assert form(page) == ("N---", "cut off")
        assert text(page, ".verdict h2 .badge") == "saved: rejected"


def test_a_second_enter_or_click_does_not_lock_and_undo_says_what_it_undid(visit, work):
    with visit() as (page, _, _):
        while stage(page) == "answer":
            asked = text(page, ".asked")
            save_an_answer(page)
        press(page, "Enter")
        page.evaluate(
            "document.querySelector('main .primary')"
            ".dispatchEvent(new MouseEvent('click', { bubbles: true, detail: 2 }))"
        )
        settle(page)
        assert (stage(page), text(page, "#notice")) == ("lock", "Press L to lock your answers.")
        answers = state_of(work).journal.events
        assert {event.action.kind for event in answers} == {"answer"}

        press(page, "p", "u")
        assert (stage(page), text(page, "#notice")) == (
            "lock",
            "Undone: you had skipped this clip.",
        )
        assert state_of(work).journal.events == answers
        press(page, "u")
        assert text(page, "#notice") == f"Undone: your answer, for “{asked}”"
        assert state_of(work).journal.events == answers[:-1]


def test_a_reload_after_a_failed_save_keeps_all_that_was_entered(visit, state, work):
    def fail_and_reload():
        entered = each(page, ".choose", "node.ariaPressed"), form(page)
        assert "true" in entered[0]
        lose(page, "decide", "request")
        press(page, "Enter")
        assert "may not have been saved" in text(page, "#notice")
        reload(page)
        assert (each(page, ".choose", "node.ariaPressed"), form(page)) == entered
        press(page, "Enter")
        assert text(page, "#notice") == "Saved"

    with visit() as (page, _, _):
        press(page, "b", "x")
        fail_and_reload()
        assert set(state_of(work).journal.events[0].action.choices.values()) == {1, None}
        while stage(page) != "pick":
            answer_all(page)
            press(page, "l")
        press(page, "2")
        fail_and_reload()
        reach_judging(page)
        press(page, "y", "n", "o")
        comment(page, "two fit")
        fail_and_reload()
        (verdict,) = verdicts_in(work)
        assert (verdict.checks, verdict.overlap) == ((True, False, None), "overlap")
        change(page, verdict.question_id)
        press(page, "a")
        fail_and_reload()


def test_enter_on_a_focused_answer_saves_and_an_audio_error_ends_with_sound(visit, work):
    with visit() as (page, _, _):
        press(page, "a")
        page.evaluate("document.querySelector('.radio[aria-label=\"C, version 2\"]').focus()")
        press(page, "Space")
        until(page, "timers.size === 0")
        lose(page, "audio", "request")
        press(page, "Enter")
        (event,) = state_of(work).journal.events
        assert sorted(event.action.choices.values()) == [0, 2]
        until(page, "document.querySelector('#notice').textContent.includes('cannot be loaded')")
        sound_after(page, lambda: press(page, "Space"))
        assert text(page, "#notice") == ""


def test_a_change_is_found_by_a_rows_id_and_can_be_cancelled(visit, state, pair, work):
    judge(state, PROGRAM, pair, comment="https://example.org/" + "x" * 400)
    with visit() as (page, _, _):
        left = text(page, ".asked")
        press(page, "h")
        assert each(page, "dialog tbody button", _IS_IN_REACH) == [True]
        press(page, "Escape")
        for leave in (partial(press, page, "Escape"), partial(click, page, ".cancel")):
            change(page, pair.versions[1].record.question_id)
            assert (text(page, ".asked"), form(page)[0]) == (pair.record.question, "YYYY")
            press(page, "n")
            leave()
            assert text(page, ".asked") == left and not texts(page, ".cancel")
    assert len(verdicts_in(work)) == 1


def lengthen_options(work, repeats=6):
    header, *clips = map(
        json.loads, (queue := work / "review/queue.jsonl").read_text().splitlines()
    )
    for record in (row["record"] for clip in clips for row in clip["rows"]):
        record["options"] = [
            f"{letter} says {'a few more words, ' * repeats}" for letter in "ABCDE"
        ]
    queue.write_text("".join(json.dumps(line) + "\n" for line in (header, *clips)))


def test_each_step_fits_the_window_and_an_options_text_selects_it(visit, work):
    def check_fit(*wanted):
        assert text(page, "#notice") == "Saved"
        for width, height in WINDOWS:
            page.set_viewport_size({"width": width, "height": height})
            until(page, f"innerWidth === {width} && innerHeight === {height}")
            for selector in ("button.primary:not(form *)", "#tools button", "#notice", *wanted):
                assert set(each(page, selector, _IS_IN_REACH)) == {True}, (selector, width)

    lengthen_options(work)
    with visit() as (page, _, _):
        page.set_viewport_size({"width": 1280, "height": 720})
        for row in (5, 6):
            click(page, f".options tbody tr:nth-child({row}) .text")
        chosen = each(page, ".radio[aria-pressed=true]", "node.ariaLabel")
        assert chosen == ["E, version 1", "Cannot tell, version 2"]
        press(page, "Enter")
        check_fit(".options tbody tr")
        assert min(each(page, ".radio", "node.offsetWidth")) >= 44  # on a tablet
        answer_all(page)
        check_fit()
        while stage(page) != "pick":
            press(page, "l")
            answer_all(page)
        check_fit(".voice")
        reach_judging(page)
        check_fit(".options tbody tr", ".swaps button", ".verdict button", ".verdict input")


def test_a_key_scrolls_to_options_that_cannot_fit(visit, work, state):
    lengthen_options(work, repeats=30)
    state.refresh()
    go_through_blind(state, PROGRAM, pairs_of(state)[0].record.clip_id)
    with visit() as (page, _, _):
        page.set_viewport_size({"width": 1280, "height": 590})
        until(page, "innerHeight === 590")
        last = ".options tbody tr:last-child"
        assert each(page, last, _IS_IN_REACH) == [False]
        press(page, "PageDown")
        until(page, f"((node) => {_IS_IN_REACH})(document.querySelector('{last}'))")
