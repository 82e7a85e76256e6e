"""A build's report: one HTML file that needs no other.

Start at `write_report`. The page is `templates/report.html.jinja`.
"""

import base64
import hashlib
import io
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jinja2
import pyarrow as pa
import soundfile

from hearbuild.audio.io import RATE, decode_flac, encode_flac, sample_at
from hearbuild.corpora.check.findings import Check, lines_of, read_checks
from hearbuild.errors import HearbuildError, InputError
from hearbuild.evaluation.audit import audit
from hearbuild.evaluation.listener import NOT_RUN, Listening
from hearbuild.gates.chain import gate_of, meaning_of
from hearbuild.gates.gate import Thresholds
from hearbuild.planning.rows import RowRecord, are_twins, group_ids, task_names
from hearbuild.pricing import Price
from hearbuild.questions.question import LETTERS
from hearbuild.questions.tasks import in_order, meanings
from hearbuild.release.audit_report import FEW_ROWS_LEGEND, RECIPE_LEGEND, VOICE_LEGEND
from hearbuild.release.card import RecipeCounts
from hearbuild.release.layout import RECORD_SCHEMA
from hearbuild.release.manifest import Manifest
from hearbuild.release.reading import Release
from hearbuild.release.splice_audit import detect_in_release
from hearbuild.review.clips import Status
from hearbuild.review.decisions import Standing, Summary, all_standings, summarise
from hearbuild.review.journal import ReviewFolder
from hearbuild.review.queue import ReviewState
from hearbuild.settings import load_settings
from hearbuild.storage.files import write_bytes
from hearbuild.storage.hashing import digest
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.take_log import LogLine, read_log
from hearbuild.table import column, columns, record_at, records_in

_MARGIN_BINS = 3  # a histogram shows this many below its threshold, even if they are empty

_CONTEXT_SECONDS = 2.0  # on each side of the swapped utterance, in an example's excerpt

# It pauses the other players. The report's policy names its hash, and lets no other script run.
_SCRIPT = (
    'addEventListener("play", ({ target }) => document.querySelectorAll("audio")'
    ".forEach((audio) => audio !== target && audio.pause()), true);"
)


class _Bin(NamedTuple):
    low: float  # exclusive
    high: float
    takes: int
    passes: bool


@dataclass(frozen=True)
class Histogram:
    """The takes' scores at one gate, in bins that meet at its threshold."""

    title: str
    rule: str
    threshold: float
    bins: list[_Bin]

    @property
    def scored(self) -> int:
        return sum(each.takes for each in self.bins)

    @property
    def passed(self) -> int:
        return sum(each.takes for each in self.bins if each.passes)

    @property
    def bins_below(self) -> int:
        return sum(each.high <= self.threshold for each in self.bins)


@dataclass(frozen=True)
class _Side:
    """An example's original or twin, with its audio."""

    record: RowRecord
    excerpt: str  # data URLs
    whole: str


@dataclass(frozen=True)
class Review:
    """What the report says of the review. With no `summary`, there is none or `trouble`."""

    summary: Summary | None = None
    statuses: Mapping[str, Status] | None = None
    standings: Sequence[Standing] = ()
    trouble: str = ""


def write_report(work: WorkFolder, pairs: int) -> Path:
    """Writes the folder's `report.html` with so many `pairs` to listen to, and returns its path.

    A build that left no release gets its funnel and scores, which show why. A folder that is only
    planned gets the price, the counts and the audit of its plan.
    """
    has_release = (release := Release.of(work)).has_manifest
    is_planned = not has_release and not work.takes.is_file()
    if is_planned and not work.plan.is_file():
        raise InputError(f"{work.root}: has nothing to report yet. Run `hearbuild plan` first.")
    manifest = release.manifest if has_release else None
    release = Release(work.release, work, work.plan) if is_planned else release
    rows = release.whole_rows if has_release or is_planned else RECORD_SCHEMA.empty_table()
    thresholds = manifest.gates if manifest else Thresholds.of(load_settings(work.settings))
    takes = _takes(work)
    reasons = Counter(sorted(take.reason for take in takes if take.reason))
    review = _review(work)
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(
            [jinja2.PackageLoader(__package__), jinja2.PackageLoader("hearbuild.review", "page")]
        ),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": "{:,}".format,
        "percent": "{:.0%}".format,
        "noun": lambda count, noun: noun if count == 1 else f"{noun}s",
    }
    html = environment.get_template("report.html.jinja").render(
        name=work.root.name,
        written=datetime.now(UTC),
        script=_SCRIPT,
        script_hash=base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode(),
        manifest=manifest,
        is_planned=is_planned,
        price=Price.read(work) if is_planned else None,
        funnel=work.read_figures(work.funnel),
        audio_findings=lines_of(_checks(work, manifest)),
        takes=len(takes),
        rejections=[(gate_of(r), r, n, meaning_of(r)) for r, n in reasons.most_common()],
        histograms=histograms(takes, thresholds),
        **_counts(rows, review.statuses),
        audit=audit(records_in(rows, RowRecord)),
        detection=detect_in_release(release, rows).as_text() if has_release else "",
        listening=Listening.kept_in(work, manifest) if manifest else None,
        not_listened=NOT_RUN,
        review=review,
        examples=_examples(release, pairs) if has_release else [],
        letters=LETTERS,
        recipes=RecipeCounts.of(rows, manifest.settings["swaps"]["recipes"] if manifest else ()),
        few_rows_legend=FEW_ROWS_LEGEND,
        voice_legend=VOICE_LEGEND,
        recipe_legend=RECIPE_LEGEND,
    )
    write_bytes(work.report, html.encode(errors="replace"))
    return work.report


def histograms(takes: Sequence[LogLine], thresholds: Thresholds) -> list[Histogram]:
    """A histogram for each score that the gates judge."""
    on_held_out = thresholds.similarity_to == "held_out"
    compared = "target's held-out speech" if on_held_out else "target voice"
    return [
        _histogram(
            f"Similarity to the {compared}",
            [thresholds.gated(take.scores) for take in takes],
            rule="above",
            threshold=thresholds.similarity,
            width=0.01,
        ),
        _histogram(
            "Margin over the nearest other voice",
            [take.scores.margin for take in takes],
            rule="above",
            threshold=thresholds.min_margin,
            width=0.02,
            ceiling=2,
        ),
        _histogram(
            "Word error rate",
            [take.scores.wer for take in takes],
            rule="at most",
            threshold=thresholds.max_wer,
            width=0.05,
        ),
        _histogram(
            "Seconds of sound after the last word",
            [take.scores.tail_seconds for take in takes],
            rule="at most",
            threshold=thresholds.max_tail_seconds,
            width=0.05,
        ),
    ]


def _checks(work: WorkFolder, manifest: Manifest | None) -> Mapping[str, Check]:
    """The checks against the audio, without speakers' labels, since a report is passed on."""
    if manifest:
        return manifest.audio_checks
    return {key: line.check.public() for key, line in read_checks(work.checks).items()}


def _takes(work: WorkFolder) -> list[LogLine]:
    """The log of takes, without the speech that each was compared with, which is most of it."""
    try:
        lines = read_log(work.takes) if work.takes.is_file() else ()
        return [replace(line, compared=None) for line in lines if line.attempt is not None]
    except ValueError as error:
        raise InputError(f"{work.takes}: is damaged. Run the build again.") from error


def _counts(rows: pa.Table, statuses: Mapping[str, Status] | None) -> dict[str, Any]:
    """The template's table of rows and questions by task.

    Approvals are as the reviewers stand now, or without `statuses` as the release marks them. They
    count questions, each of which has one row that is no twin.
    """
    tasks = task_names(rows)
    taxonomies = dict(zip(tasks, column(rows, "taxonomy"), strict=True))
    cells: dict[str, Counter[str]] = {task: Counter() for task in in_order(taxonomies)}
    labels = columns(rows, "source_corpus", "overlap", "reviewed")
    for task, group, is_twin, own in zip(
        tasks, group_ids(rows), are_twins(rows), labels, strict=True
    ):
        (corpus, overlap, is_marked), status = own, (statuses or {}).get(group)
        is_approved = is_marked if statuses is None else status == "approved"
        cells[task].update([corpus], rows=1, twins=is_twin, overlap=overlap == "overlap")
        if not is_twin:
            is_unapplied = status == "rejected" or is_approved != is_marked
            cells[task].update(questions=1, approved=is_approved, unapplied=is_unapplied)
    return {
        "corpora": sorted(set(column(rows, "source_corpus"))),
        "tasks": [(taxonomies[task], task, cells[task]) for task in cells],
        "meanings": meanings(cells),
        "totals": sum(cells.values(), Counter()),
    }


def _review(work: WorkFolder) -> Review:
    """Reads the review. Only this part can need the corpus, so the report goes on if it fails."""
    folder = ReviewFolder(work)
    if not folder.decisions.is_dir():
        return Review()
    try:
        state = ReviewState(folder)
        summary = summarise(state, statuses := state.statuses())
        if summary.reviewers:
            return Review(summary, statuses, list(all_standings(state).values()))
    except (HearbuildError, OSError) as error:
        return Review(trouble=str(error))
    return Review()


def _histogram(
    title: str,
    scores: Iterable[float | None],
    rule: Literal["above", "at most"],
    threshold: float,
    width: float,
    ceiling: float = 1,
) -> Histogram:
    """`width` is a bin's. A score above `ceiling` is counted in the last bin."""

    def index(score: float) -> int:
        # Rounding keeps a score on an edge in its own bin, but must not cross the threshold.
        number = math.ceil(round((score - threshold) / width, 9))
        return max(number, 1) if score > threshold else number

    def edge(number: int) -> float:
        return round(threshold + number * width, 9) if number else threshold

    passes_above = rule == "above"
    last = max(index(ceiling), 0) + 1
    counts = Counter(min(index(s), last) for s in scores if s is not None and math.isfinite(s))
    first = min([-_MARGIN_BINS, *counts]) if passes_above else index(0)
    bins = [
        _Bin(edge(n - 1), math.inf if n == last else edge(n), counts[n], (n > 0) == passes_above)
        for n in range(min(first, 0), max([min(3 * _MARGIN_BINS, last), *counts]) + 1)
    ]
    return Histogram(title, f"{rule} {threshold:g}", threshold, bins)


def _examples(release: Release, count: int) -> list[tuple[_Side, _Side]]:
    pairs = _chosen(release.rows, count)
    flacs = dict(release.audio({record.question_id for pair in pairs for record in pair}))

    def side(record: RowRecord, twin: RowRecord) -> _Side:
        assert twin.swap is not None
        if record.question_id not in flacs:
            raise InputError(
                f"{release.folder}: lacks the audio of {record.question_id}. Build it again."
            )
        samples, turn = decode_flac(flacs[record.question_id]), twin.timeline[twin.swap.utterance]
        start = sample_at(max(0, turn.start - _CONTEXT_SECONDS))
        end = sample_at(min(twin.clip_end - twin.clip_start, turn.end + _CONTEXT_SECONDS))
        # The splice is what a listener judges, so only the long audio is lossy.
        excerpt = _data_url("flac", encode_flac(samples[start:end]))
        mp3 = io.BytesIO()
        soundfile.write(mp3, samples, RATE, format="MP3")
        return _Side(record, excerpt, _data_url("mpeg", mp3.getvalue()))

    return [(side(original, twin), side(twin, twin)) for original, twin in pairs]


def _chosen(rows: pa.Table, count: int) -> list[tuple[RowRecord, RowRecord]]:
    """The example pairs: spread over clips, corpora and tasks, and otherwise at random."""
    ids, pairs, is_twin = column(rows, "question_id"), column(rows, "pair_id"), are_twins(rows)
    kinds = list(
        zip(column(rows, "clip_id"), column(rows, "source_corpus"), task_names(rows), strict=True)
    )
    originals = {pairs[place]: place for place in range(len(rows)) if not is_twin[place]}
    twins = sorted(filter(is_twin.__getitem__, range(len(rows))), key=lambda n: digest(ids[n]))
    used: Counter[str] = Counter()
    chosen: list[tuple[RowRecord, RowRecord]] = []
    while twins and len(chosen) < count:
        twin = min(twins, key=lambda place: [used[kind] for kind in kinds[place]])
        used.update(kinds[twin])
        twins = [other for other in twins if pairs[other] != pairs[twin]]
        original = record_at(rows, originals[pairs[twin]], RowRecord)
        chosen.append((original, record_at(rows, twin, RowRecord)))
    return chosen


def _data_url(kind: str, data: bytes) -> str:
    return f"data:audio/{kind};base64,{base64.b64encode(data).decode()}"
