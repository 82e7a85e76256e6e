"""One HTML file that needs no other, and runs no script."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from hearbuild.errors import HearbuildError, InputError
from hearbuild.evaluation.audit import audit
from hearbuild.gates.chain import gate_of
from hearbuild.gates.gate import Thresholds
from hearbuild.planning.records import RowRecord
from hearbuild.questions.question import LETTERS
from hearbuild.questions.tasks import in_order
from hearbuild.release.manifest import MANIFEST_FILE, read_manifest
from hearbuild.release.reading import read_records
from hearbuild.release.splice_audit import detect_in_release
from hearbuild.review.agreement import Summary, summarise
from hearbuild.review.folder import ReviewFolder
from hearbuild.review.report.examples import examples
from hearbuild.review.report.histograms import histograms
from hearbuild.review.state import ReviewState
from hearbuild.settings import load_settings
from hearbuild.storage.files import MEBIBYTE, read_text, write_bytes
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.log import LogLine, read_log

REPORT_FILE = "report.html"


def write_report(work: WorkFolder, pairs: int) -> Path:
    """A build that left no release gets its funnel and scores, which show why."""
    has_release = (work.release / MANIFEST_FILE).is_file()
    if not has_release and not work.takes.is_file():
        raise InputError(f"{work.root}: has nothing to report yet. Run `hearbuild build` first.")
    manifest = read_manifest(work.release) if has_release else None
    records = read_records(work.release) if has_release else []
    thresholds = manifest.gates if manifest else Thresholds.of(load_settings(work.settings))
    takes = _takes(work)
    reasons = Counter(sorted(take.reason for take in takes if take.reason))
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(
            [jinja2.PackageLoader(__package__), jinja2.PackageLoader("hearbuild.review", "page")]
        ),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,}".format, "percent": "{:.0%}".format}
    html = environment.get_template("report.html.jinja").render(
        name=work.root.name,
        manifest=manifest,
        funnel=_funnel(work),
        takes=len(takes),
        rejections=[(gate_of(r), r, n) for r, n in reasons.most_common()],
        histograms=histograms(takes, thresholds),
        **_counts(records),
        audit=audit(records),
        detection=detect_in_release(work.release, records).as_text(),
        review=_review(work),
        examples=examples(work.release, records, pairs),
        letters=LETTERS,
    )
    path = work.root / REPORT_FILE
    write_bytes(path, html.encode(errors="replace"))
    return path


def _takes(work: WorkFolder) -> list[LogLine]:
    try:
        lines = read_log(work.takes) if work.takes.is_file() else ()
        return [line for line in lines if line.attempt is not None]
    except ValueError as error:
        raise InputError(f"{work.takes}: is damaged. Run the build again.") from error


def _funnel(work: WorkFolder) -> dict[str, Any] | None:
    if not work.funnel.is_file():
        return None
    try:
        return dict(json.loads(read_text(work.funnel, MEBIBYTE)))
    except (ValueError, TypeError) as error:
        raise InputError(f"{work.funnel}: is damaged. Run the build again.") from error


def _counts(records: Sequence[RowRecord]) -> dict[str, Any]:
    taxonomies = {record.task: record.taxonomy for record in records}
    cells: dict[str, Counter[str]] = {task: Counter() for task in in_order(taxonomies)}
    for record in records:
        cells[record.task].update(
            [record.source_corpus],
            rows=1,
            twins=record.swap is not None,
            overlap=record.overlap == "overlap",
            reviewed=record.reviewed,
        )
    return {
        "corpora": sorted({record.source_corpus for record in records}),
        "tasks": [(taxonomies[task], task, cells[task]) for task in cells],
        "totals": sum(cells.values(), Counter()),
    }


def _review(work: WorkFolder) -> Summary | str:
    """Or why there is none. Only this part can need the corpus, so the rest goes on without."""
    folder = ReviewFolder(work)
    try:
        summary = summarise(ReviewState(folder)) if folder.decisions.is_dir() else None
    except HearbuildError as error:
        return f"The decisions cannot be counted. {error}"
    return summary if summary and summary.reviewers else "No question has been judged."
