"""The real program, in real Chromium."""

import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from hearbuild import verify
from tests.browsing import chromium, watched_page
from tests.releases import read_records
from tests.review.at_the_page import (
    answer_all,
    press,
    reach_judging,
    serving,
    sign_in,
    sound_after,
    versions,
)
from tests.review.reviewing import HOSTILE, rebuild, state_of


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with chromium() as started:
        yield started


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


def test_text_stays_text_on_the_page(browser, work):
    queue = work / "review/queue.jsonl"
    escaped = HOSTILE.replace('"', '\\"')
    texts = r'("(?:text|question)": "|"options": \[")'
    queue.write_text(re.sub(texts, lambda found: found[1] + escaped, queue.read_text()))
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
