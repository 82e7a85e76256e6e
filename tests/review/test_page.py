"""The real program, in real Chromium. One short test is in the quick tier."""

import random
import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from hearbuild import verify
from hearbuild.review.report import write_report
from hearbuild.storage.workfolder import WorkFolder
from standins.editing import edit_rows
from tests.browsing import chromium, watched_page
from tests.releases import read_records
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
    sign_in,
    sound_after,
    stage,
    text,
    texts,
    versions,
)
from tests.review.reviewing import (
    FIRST,
    HOSTILE,
    PROGRAM,
    SECOND,
    THIRD,
    judge,
    pairs_of,
    rebuild,
    settle_dispute,
    state_of,
)

ARABIC = "الصوت منخفض جدا (2)!"


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with chromium() as started:
        yield started


@pytest.mark.slow
def test_a_pair_rejected_by_keyboard_outlasts_the_server_and_leaves_the_release(
    browser, tone_corpus, work
):
    before = read_records(work)
    with serving(work) as (server, link), watched_page(browser, link) as page:
        sign_in(page, link)
        reach_judging(page)
        expect(page.locator(".twins button")).to_have_text(["Original", "Twin"])
        press(page, "a", "Enter")
        expect(page.locator("#progress")).to_contain_text("1 of")
        press(page, "u")
        expect(page.locator("#progress")).to_contain_text("0 of")
        asked = page.text_content(".asked")
        press(page, "y", "n", "c")
        page.keyboard.type("any two fit")
        press(page, "Enter", *"yyyy")

        server.kill()
        server.wait()
        press(page, "Enter")
        expect(page.locator("#notice")).to_contain_text("may not have been saved")
        with serving(work, port=urlsplit(link).port):
            press(page, "Enter")
            page.reload()
            expect(page.locator("#progress")).to_contain_text("2 of")
            press(page, "h")
            expect(page.locator("dialog tr", has_text="any two fit")).to_contain_text("rejected")

    assert {event.reviewer.kind for event in state_of(work).journal.events} == {"program"}
    assert verify(rebuild(tone_corpus, work).release).passed
    after = read_records(work)
    gone = [(record.question, record.variant) for record in before if record not in after]
    assert gone == [(asked, "original"), (asked, "hallucinated")]
    assert not any(record.reviewed for record in after)


@pytest.mark.slow
def test_audio_plays_and_twins_switch_at_the_same_instant(browser, work):
    with (
        serving(work, "--token", "sixteen-or-more-letters") as (_, link),
        watched_page(browser, link.partition("#")[0]) as page,
    ):
        sign_in(page, link)
        answer_all(page, until=lambda: versions(page) > 1)
        one = sound_after(page, lambda: press(page, "Space"))
        expect(page.locator(".transport .time")).not_to_contain_text("0:00 /")
        other = sound_after(page, lambda: press(page, "t"))
        assert 0 < one["energy"] != other["energy"] > 0
        moved = other["offset"] - one["offset"]
        assert moved >= 1 and moved == pytest.approx(other["clock"] - one["clock"], abs=0.25)

        reach_judging(page)
        timeline = next(state_of(work).reviews()).items[0].record.timeline
        heard = sound_after(page, page.locator(".line").nth(2).click)
        assert (heard["offset"], heard["seconds"]) == pytest.approx(
            (timeline[2].start, timeline[2].end - timeline[2].start)
        )
        heard = sound_after(page, page.locator(".lane .turn").first.click)
        assert heard["offset"] == timeline[0].start
        heard = sound_after(page, page.locator("canvas").click)
        assert heard["offset"] == pytest.approx(heard["seconds"], rel=0.02)
        assert sound_after(page, lambda: press(page, "v"))["energy"] > 0


def begin_texts_with(work, words):
    queue, escaped = work / "review/queue.jsonl", words.replace('"', '\\"')
    starts = r'("(?:text|question)": "|"options": \[")'
    queue.write_text(re.sub(starts, lambda found: found[1] + escaped, queue.read_text()))


def test_text_stays_text_on_the_page(browser, work):
    begin_texts_with(work, HOSTILE)
    with serving(work) as (_, link), watched_page(browser, link) as page:
        sign_in(page, link, name=HOSTILE)
        reach_judging(page)
        for selector in (".asked", ".options .text", ".line", ".reviewer"):
            expect(page.locator(selector).first).to_contain_text(HOSTILE)
        page.fill(".verdict input", HOSTILE)
        press(page, "Escape", "n", "Enter")
        for key in "hg":
            press(page, key)
            expect(page.locator("dialog")).to_contain_text(HOSTILE)
            assert page.locator("body script, img[src=x]").count() == 0
            press(page, "Escape")


@pytest.mark.slow
def test_right_to_left_text_reads_from_the_right_on_the_page_and_in_the_report(browser, work):
    def check_direction():
        holders = each(
            page,
            "body :not(input)",
            f"[...node.childNodes].some((child) => child.data?.includes({ARABIC!r}))"
            " ? [getComputedStyle(node).direction, getComputedStyle(node).textAlign] : null",
        )
        directions, alignments = zip(*filter(None, holders), strict=True)
        assert set(directions) == {"rtl"} and "left" not in alignments

    def translate(row):
        row["question"] = ARABIC
        if row["option_utterances"]:
            row["options"] = [ARABIC + option for option in row["options"]]
        for turn in row["timeline"]:
            turn["text"] = ARABIC + turn["text"]

    begin_texts_with(work, ARABIC)
    queue = work / "review/queue.jsonl"
    queue.write_text(queue.read_text().replace('"question": "', '"language": "ar", "question": "'))
    with serving(work) as (_, link), watched_page(browser, link) as page:
        sign_in(page, link)
        while stage(page) != "judge":
            check_direction()
            keys = {
                "answer": [*"ab"[: versions(page)], "Enter"],
                "lock": "l",
                "pick": ["1", "Enter"],
            }
            press(page, *keys[stage(page)])
        assert each(page, ".asked", "[node.lang, node.dir]") == [["ar", "rtl"]]
        # With an Arabic layout, the key in the place of N gives this letter.
        page.dispatch_event("body", "keydown", {"key": "ى", "code": "KeyN"})
        page.fill(".verdict input", ARABIC)
        assert each(page, ".verdict input", "getComputedStyle(node).direction") == ["rtl"]
        press(page, "Enter", "h")
        assert texts(page, "dialog blockquote") == [ARABIC]
        check_direction()
    edit_rows(work / "release", "meta/rows.parquet", translate)
    report = write_report(WorkFolder(work), pairs=1).as_uri()
    with watched_page(browser, report) as page:
        page.goto(report)
        assert texts(page, "blockquote, article h3") == [ARABIC] * 2
        check_direction()


@pytest.mark.slow
def test_a_lead_judges_a_disputed_question_blind_and_then_settles_it(browser, state, work):
    pair = pairs_of(state)[-1]
    judge(state, FIRST, pair)
    judge(state, SECOND, pair, one_answer=False, comment="B fits too")
    with serving(work) as (_, link), watched_page(browser, link, user_agent="Mozilla/5.0") as page:
        # It passes for a person, in this test's own folder.
        page.add_init_script("Object.defineProperty(navigator, 'webdriver', { value: false })")
        sign_in(page, link, "lead")
        press(page, "g")
        assert "1 disputed question here" in text(page, ".disagreements")
        assert "B fits too" not in page.content()
        click(page, ".disagreements button")
        assert stage(page) == "answer"
        reach_judging(page)
        assert text(page, ".asked") == pair.record.question and "B fits" not in page.content()
        press(page, "a", "Enter", "g")
        row = text(page, ".disagreements tbody tr")
        assert pair.id in row and "rejected, in dispute" in row and "first found no fault" in row
        assert "second said no to “one right answer”.B fits too" in row
        click(page, ".disagreements tbody button")
        press(page, "f")
        assert text(page, "main .primary span") == "Overrule"
        press(page, "Enter", "g")
        assert "approved, as settled" in text(page, ".disagreements tbody tr")
        assert state_of(work).statuses()[pair.id] == "approved"
        press(page, "Escape", "u")
        assert text(page, ".standing .badge") == "rejected, in dispute"

        # Neither a change of mind nor a new comment overrules a no that has been upheld.
        press(page, "n", "f", "Enter")
        change(page, pair.id)
        assert text(page, ".standing .badge") == "rejected, as settled"
        click(page, ".check .yes")
        assert text(page, "main .primary span") != "Overrule"
        press(page, "f", "Enter")
        settle_dispute(state, THIRD, pair, solvable=False)
        change(page, pair.id)
        comment(page, "still fine")
        press(page, "Enter")
        assert state_of(work).statuses()[pair.id] == "rejected"


@pytest.mark.slow
def test_each_swap_of_a_question_has_its_own_check(browser, several_swaps):
    state = state_of(work := several_swaps)
    item = max(pairs_of(state), key=lambda item: len(item.takes))
    _, *others = item.takes
    assert others
    judge(state, PROGRAM, item)
    with serving(work) as (_, link), watched_page(browser, link) as page:
        sign_in(page, link)
        change(page, item.id)
        assert len(texts(page, ".swaps > div")) == len(item.takes)
        press(page, "j", "j", "j", "n", "Enter")
        change(page, item.id)
        assert form(page)[0] == "YYYN" + "Y" * len(others)
    statuses = state_of(work).statuses()
    fallen = {pair.id for pair in pairs_of(state) if others[0] in pair.takes}
    assert {pair.id for pair in pairs_of(state) if statuses[pair.id] == "rejected"} == fallen
    assert fallen < {pair.id for pair in pairs_of(state)}


def stored_form(state, question_id, clip):
    """What `form` must read for the saved verdict, with nothing edited."""
    state.refresh()
    review = state.review(clip)
    item = next(item for item in review.items if item.id == question_id)
    own = review.decisions(PROGRAM)
    verdict = own.verdict(item)
    *first, last = verdict.checks if verdict else [None] * 3
    checks = [*first, *map(own.voice_preserved.get, item.takes), last]
    marks = "".join({True: "Y", False: "N", None: "-"}[check] for check in checks)
    return marks, verdict.comment if verdict else ""


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_the_server_holds_what_the_page_said_through_faults_in_two_tabs(browser, state, work, seed):
    """Requests and replies get lost, and lost requests arrive late."""
    rng, clip = random.Random(seed), pairs_of(state)[0].record.clip_id
    items = pairs_of(state)[:2]
    for item in items:
        judge(state, PROGRAM, item, comment="at first")
    seen, outcomes = {}, set()

    def standing():
        state.refresh()
        return state.journal.events

    def question(page):
        return page.evaluate("view.question_id")

    def noting(page, act):
        """Notes what was saved when the tab got its view."""
        page.evaluate("view.isOld = true")
        act()
        if not page.evaluate("view.isOld") and question(page):
            seen[page] = stored_form(state, question(page), clip)

    def save(page):
        name, entered, before = question(page), form(page), standing()
        was = stored_form(state, name, clip)
        had_seen = seen[page]
        noting(page, lambda: press(page, "Enter"))
        notice, after = text(page, "#notice"), standing()
        if after != before:  # never over something that this tab had not seen, and never twice
            assert was == had_seen and after[:-1] == before
            assert after[-1].action != before[-1].action or entered == had_seen
        if notice.startswith("Saved"):
            assert stored_form(state, name, clip) == entered
            outcomes.add("saved" if after != before else "repeated")
        elif notice.startswith("This was not saved"):
            assert after == before
            outcomes.add("refused")
        else:
            assert notice.startswith("This may not have been saved")

    def undo(page):
        before, named = standing(), page.evaluate("view.last_decision")
        noting(page, lambda: press(page, "u"))
        notice, after = text(page, "#notice"), standing()
        assert after in (before, [event for event in before if event.id != named])
        if notice.startswith("Undone"):
            assert named not in {event.id for event in after}
            if page.evaluate("view.earlier"):
                assert form(page) == seen[page]
            outcomes.add("undone")
        elif notice.startswith("This was not"):
            assert after == before

    def edit_and_save(page):
        if question(page) not in (item.id for item in items):
            noting(page, lambda: change(page, rng.choice(items).id))
        page.keyboard.type(f"{'j' * rng.randrange(4)}{rng.choice('yyn')}a")
        page.fill(".verdict input", str(rng.random())[2:6])
        page.keyboard.press("Escape")
        save(page)

    with (
        serving(work) as (_, link),
        watched_page(browser, link) as one,
        watched_page(browser, link) as other,
    ):
        for page in (one, other):
            page.set_viewport_size({"width": 640, "height": 400})  # less to paint
            sign_in(page, link)
            noting(page, lambda page=page: change(page, items[0].id))
        for _ in range(24):
            page = rng.choice((one, other))
            is_undo = rng.random() < 0.3 and sum(e.action.kind == "verdict" for e in standing()) > 2
            if fault := rng.choice([None, "request", "reply"]):
                lose(page, "undo" if is_undo else "decide", fault)
            (undo if is_undo else edit_and_save)(page)
            if fault and rng.random() < 0.7:
                (undo if is_undo else save)(page)
                before = standing()
                if "may not" not in text(page, "#notice") and fault == "request":
                    page.evaluate("late.pop()()")  # the first try, after the second has an answer
                    assert standing() == before
            if rng.random() < 0.15:
                reload(page)
                seen[page] = stored_form(state, question(page), clip)
        assert outcomes == {"saved", "repeated", "refused", "undone"}

        fresh = state_of(work)
        for page in (one, other):
            for item in items:
                change(page, item.id)
                press(page, "Escape")  # which drops any draft
                change(page, item.id)
                assert form(page) == stored_form(fresh, item.id, clip)
                assert text(page, ".standing .badge") == fresh.statuses()[item.id]
