import math
import re
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from hearbuild import BuildError, InputError, load_settings, plan, verify
from hearbuild.gates.chain import _LABELS, meaning_of
from hearbuild.gates.gate import Scores, Thresholds
from hearbuild.questions.tasks import TASKS
from hearbuild.review.report import histograms, write_report
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.take_log import LogLine
from standins.editing import edit_rows
from standins.tones import ToneModels
from tests.browsing import chromium, watched_page
from tests.releases import read_records
from tests.review.reviewing import (
    FIRST,
    HOSTILE,
    PROGRAM,
    SECOND,
    copy_of,
    history_of,
    judge,
    pairs_of,
    rebuild,
    remarks_in,
    settle_dispute,
    state_of,
)

# Gives each one's length, and how many are sounding once it has begun.
_PLAY_EACH = """async (all) => {
  const played = [];
  for (const each of all) {
    each.loop = true;
    await each.play();
    played.push([each.duration, all.filter((one) => !one.paused).length]);
  }
  return played;
}"""


@given(st.lists(st.floats(-1, 1) | st.just(0.7)), st.lists(st.floats(0, 9)), st.floats(0, 2))
def test_a_histogram_puts_each_take_on_its_side_of_the_threshold(similarities, rates, max_wer):
    scores = [Scores(similarity=s) for s in (*similarities, math.nan)]
    scores += [Scores(wer=rate) for rate in (*rates, max_wer)]
    takes = [LogLine("", "", 0, "a", "b", "", 0, 0, None, each, None, None) for each in scores]
    voice, _, words, _ = histograms(takes, Thresholds(0.7, "reference", max_wer, 0.1))
    assert (voice.scored, voice.passed) == (len(similarities), sum(s > 0.7 for s in similarities))
    assert (words.scored, words.passed) == (len(rates) + 1, sum(r <= max_wer for r in rates) + 1)
    assert voice.bins[voice.bins_below - 1].high == 0.7


@pytest.mark.slow
def test_the_report_stands_alone_plays_and_keeps_text_as_text(cli, tone_builds, tmp_path):
    def spoil(row):
        row["question"] = HOSTILE + row["question"]
        for turn in row["timeline"]:
            turn["text"] = '">' + HOSTILE

    built = tone_builds["hear"]
    work = copy_of(built, tmp_path)
    ledger = state_of(work)
    judge(ledger, PROGRAM.model_copy(update={"name": HOSTILE}), pairs_of(ledger)[0])
    edit_rows(work / "release", "meta/rows.parquet", spoil)
    assert cli("report", work, "--pairs", 2).returncode == 0
    alone = (work / "report.html").rename(tmp_path / "alone.html").as_uri()
    with chromium() as browser, watched_page(browser, alone) as page:
        page.goto(alone)
        assert page.locator("body script, img").count() == 0
        expect(page.locator("article h3").first).to_contain_text(HOSTILE)
        expect(page.locator("#review tr", has_text=HOSTILE)).to_contain_text("program")
        expect(page.locator("#review")).to_contain_text("Judged: 1 of")
        expect(page.locator("#counts .total")).to_contain_text(str(built.funnel.rows))
        assert page.locator(".threshold").all_text_contents() == ["0.75", "0", "0", "0.1"]
        assert page.locator("#audit tbody tr").count() >= page.locator("#counts tbody tr").count()
        page.click("h1")
        played = page.locator("audio").evaluate_all(_PLAY_EACH)
        assert len(played) == 8 and min(seconds for seconds, _ in played) > 2
        assert {sounding for _, sounding in played} == {1}


def test_the_report_stays_out_of_the_release(tone_builds, tmp_path):
    work = copy_of(tone_builds["cash"], tmp_path)
    html = write_report(WorkFolder(work), pairs=0).read_text()
    assert "<audio" not in html and str(tmp_path) not in html and "id9" not in html
    assert verify(work / "release").passed


def test_the_report_counts_and_audits_each_recipe(tone_builds, tmp_path):
    work = copy_of(tone_builds["hear"], tmp_path)
    twins = [record for record in read_records(work / "release") if record.swap]

    def rename(row):
        if row["question_id"] == twins[0].question_id:
            row["swap"]["recipe"] = "mine"

    edit_rows(work / "release", "meta/rows.parquet", rename)
    html = write_report(WorkFolder(work), pairs=0).read_text()
    takes = len({twin.swap.take_id for twin in twins})
    assert '<td>mine<td class="n">1<td class="n">1\n' in html
    assert f'<td>All<td class="n">{len(twins)}<td class="n">{takes}\n' in html
    assert f'<td>{twins[0].task} <span class="muted">mine</span>' in html


def test_a_build_that_left_no_release_still_shows_its_scores(tone_corpus, tmp_path):
    with pytest.raises(BuildError):
        garbling = ToneModels(garbles=lambda _: True)
        rebuild(tone_corpus, tmp_path, "limit_clips=1", "swaps.max_takes=1", models=garbling)
    html = write_report(WorkFolder(tmp_path), pairs=4).read_text()
    assert "left no release" in html and "word_errors" in html and "are above 0.75<" in html
    assert "The transcriber heard other words." in html
    assert " gave 1 clip." in html


def test_every_task_and_rejection_has_its_own_explanation():
    assert len({task.asks for task in TASKS.shipped.values() if "?" in task.asks}) == len(
        TASKS.shipped
    )
    assert len(set(filter(None, map(meaning_of, _LABELS)))) == len(_LABELS)


def test_the_headline_follows_the_review_and_claims_no_more_than_the_audit(
    tone_corpus, work, state
):
    def report():
        html = write_report(WorkFolder(work), pairs=0).read_text()
        return html.partition("<header>")[2].partition("</header>")[::2]

    approved, rejected = pairs_of(state)[:2]
    judge(state, SECOND, approved, options_match=False)
    settle_dispute(state, FIRST, approved)
    judge(state, FIRST, rejected, solvable=False, comment="mumbled")
    questions = sum(size.questions for size in state.queue.sizes.values())
    started = datetime.now(UTC).replace(microsecond=0)
    headline, body = report()
    assert datetime.fromisoformat(re.search('datetime="(.*?)"', headline)[1]) >= started
    assert f"<b>1 of {questions}</b>released questions approved by a person" in headline
    assert f"Judged: 2 of {questions} questions." in body
    assert re.search(rf"Open, and not judged.*<b>{questions - 2}</b>", body)
    assert re.search(rf'class="total">.*?>{questions}<td class="n">1\s*</table>', body, re.DOTALL)
    assert "does not yet reflect the review of 2 of its questions" in headline
    assert "too few rows to tell" in headline and "Passed" not in headline
    assert ">too few rows to tell" in body and ">ok" not in body
    assert "<b>take</b> is one attempt" in headline and approved.record.as_task().asks in body

    before = history_of(state, FIRST)
    rebuild(tone_corpus, work)
    headline, body = report()
    assert f"<b>1 of {questions - 1}</b>" in headline and "does not yet reflect" not in headline
    assert f"2 of {questions} questions, of which the release holds {questions - 1}." in body
    why, _, kept = body.partition("Rejected: 1 question<")[2].partition(
        "Rejected once, and overruled: 1 "
    )
    assert rejected.id in why and "said no to “solvable”" in why and "mumbled" in why
    assert approved.id in kept and "(overruled)" in kept
    assert history_of(state, FIRST) == before
    assert remarks_in(before[rejected.id]) == [("first", "said no to “solvable”", "mumbled")]

    next((work / "review/decisions").iterdir()).write_text("damaged\n")
    headline, body = report()
    assert ">Unknown<" in headline and "approved" not in headline
    assert "line 1: is not a review decision" in body


def test_a_planned_folder_shows_its_price_counts_and_audit(tone_corpus, tmp_path):
    work = WorkFolder.open(tmp_path)
    with pytest.raises(InputError, match="Run `hearbuild plan` first"):
        write_report(work, pairs=4)
    settings = load_settings(None, [f"corpora.voxmm={tone_corpus}", "split=all", "limit_clips=2"])
    rows = len(plan(settings, tmp_path).read_text().splitlines())
    html = write_report(work, pairs=4).read_text()
    assert f"<b>{rows}</b>rows" in html and "Takes that must pass" in html
    assert "GPU hours" not in html and "hearbuild calibrate" in html
    assert re.findall(r'<section id="(\w+)"', html) == ["price", "counts", "recipes", "audit"]
    assert "<audio" not in html and "id9" not in html

    work.price.write_text("{")
    html = write_report(work, pairs=4).read_text()
    assert "no price that can be read" in html and 'id="audit"' in html
