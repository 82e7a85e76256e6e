"""Tables with one row for each utterance, as spreadsheets, scripts and ELAN save them.

Most have a header that names the columns. ELAN's export mostly has none, and its columns are the
user's choice. A row is the tier, perhaps its participant, the times in one or more notations, the
annotation and perhaps its file. Or the times come first, and a header gives each tier a column.
"""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from statistics import median
from typing import NamedTuple

from hearbuild.corpora.documents import quoted, seconds_at, span_at
from hearbuild.corpora.draft import NotATranscriptError, Segment, TimedWord, Transcript
from hearbuild.corpora.formats.tiers import Tier, add_tiers
from hearbuild.errors import InputError
from hearbuild.languages.readings import pieces_of
from hearbuild.storage.text import MAX_TITLE_ROWS, clean, possible_headers
from hearbuild.timeline import UNINTELLIGIBLE, Span

_Rows = list[tuple[str, list[str]]]
"""Each row's place, for messages, and its cells."""


# Headers without spaces, signs or unit. Where two fit a column, the earlier one is taken.
_HEADERS = {
    "start": ("start", "starttime", "begin", "begintime", "sttime", "onset", "tmin", "from"),
    "end": ("end", "endtime", "stop", "stoptime", "entime", "offset", "tmax", "to"),
    "duration": ("duration", "dur"),
    "speaker": (
        "speaker",
        "speakerid",
        "speakername",
        "speakerlabel",
        "spk",
        "spkr",
        "participant",
        "who",
    ),
    "text": (
        "text",
        "transcript",
        "transcription",
        "words",
        "utterance",
        "sentence",
        "word",
        "content",
    ),
    "recording": ("recording", "recordingid", "session", "sessionid", "file", "filename", "audio"),
    "tier": ("tier", "tiername", "tierid"),
}
_UNIT = re.compile(r"(?<![a-z])(ms|msec|millis(econds)?|s|secs?|seconds|h*:?mm:ss[.a-z]*)\W*$")
_ADVICE = "Head the columns start, end, speaker and text."
_TOTALS = ("total", "totals", "grandtotal", "sum", "汇总", "合计", "总计", "المجموع", "الإجمالي")
_MAX_CELL = 131_072  # characters
_WITHOUT_HOURS = re.compile(r"[0-5]\d:\d\d[.,]\d")  # Excel's mm:ss.0
_WRAP_SECONDS = 50 * 60  # Times that fall back this far have lost their hours.
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_WHISPER_CPP_HEADERS = (["start", "end", "speaker", "text"], ["start", "end", "text"])
_FASTEST_MILLISECONDS_A_WORD = 30

# ELAN's export.
_TIME = re.compile(r"\d[\d:.,]{0,19}")
_OFFSET = re.compile(r"#.* -- offset: -?[1-9]")
_SHORTEST_MILLISECONDS = 50  # the median; whole numbers that lie closer are seconds
_ROUNDING_SECONDS = 0.11  # by which a duration may differ from its end less its start


class _Header(NamedTuple):
    """A table's header row, with the index of each column that we know."""

    delimiter: str
    line: int
    cells: list[str]
    columns: dict[str, int]


def parse_spreadsheet(text: str, path: Path, is_one_speakers: bool = False) -> Transcript:
    """Parses a CSV or TSV table. `is_one_speakers` lets it do without a speaker column."""
    try:
        header = _find_header(text, path)
    except InputError:
        if exported := _try_elan_table(text, path, is_one_speakers):
            return exported
        raise
    has_speakers = is_one_speakers or header.columns.keys() & {"speaker", "tier"}
    rows = list(_rows(text, header, path))
    transcript = Transcript(path)
    if _ends_in_totals(rows, header):
        transcript.warnings.append(f"{rows.pop()[0]}: is a row of totals, so it is left out.")
    if _is_whisper_cpps(rows, header):
        header = header._replace(cells=["start_ms", "end_ms", *header.cells[2:]])
        transcript.model_labelled = transcript.yields = True
    elif not has_speakers:
        raise InputError(f"{path}, line {header.line}: has no speaker column. {_ADVICE}")
    tiers: dict[str | None, dict[tuple[str, str], list[Segment]]] = defaultdict(dict)
    times: list[tuple[str, str]] = []
    is_word_list = _name(header.cells[header.columns.get("text", 0)]) == "word"
    if "speaker" in header.columns:
        _refuse_shifted_rows(rows, header)
    latest: dict[tuple[str | None, str | None], float] = {}
    for where, row in rows:
        cells = {name: row[i] if i < len(row) else "" for name, i in header.columns.items()}
        times += [(cells[name], where) for name in ("start", "end", "duration") if name in cells]
        start = _seconds(cells, "start", header, where)
        voice = (cells.get("recording"), cells.get("speaker"))
        if _WITHOUT_HOURS.fullmatch(cells["start"]):
            if latest.get(voice, 0.0) - start > _WRAP_SECONDS:
                raise InputError(
                    f"{where}: the times start again at {cells['start']}, as when a spreadsheet "
                    "leaves out the hours. Format them as [h]:mm:ss.000, and save again."
                )
            latest[voice] = start
        if "end" in cells:
            span = span_at(start, _seconds(cells, "end", header, where), where)
        else:
            span = span_at(start, start + _seconds(cells, "duration", header, where), where)
        if cells.get("recording") == "":
            raise InputError(f"{where}: names no recording. Fill that column in every row.")
        said = (cells["text"] or UNINTELLIGIBLE) if "text" in cells else None
        words = (TimedWord(said, *span),) if said and is_word_list else ()
        segment = Segment(cells.get("speaker"), span, said, words)
        if cells.get("tier") and said:
            own = tiers[cells.get("recording")].setdefault((cells["tier"], voice[1] or ""), [])
            own.append(segment._replace(speaker=None))
        else:
            transcript.session(cells.get("recording")).segments.append(segment)
    _refuse_doubtful_decimals(times)
    for recording, found in tiers.items():
        listed = [Tier(name, own, speaker) for (name, speaker), own in found.items()]
        add_tiers(transcript, listed, is_one_speakers, recording)
    if "text" not in header.columns:
        transcript.warnings.append(f"{path}: has no text column, so it is read as speaker turns.")
    return transcript


def _find_header(text: str, path: Path) -> _Header:
    """The line that names most of the known columns. Raises if a needed one is absent."""
    best = _Header(delimiter=",", line=0, cells=[], columns={})
    for line, delimiter, cells in possible_headers(io.StringIO(text), most=MAX_TITLE_ROWS + 1):
        names = [_name(cell) for cell in cells]
        columns = {
            column: names.index(found)
            for column, known in _HEADERS.items()
            if (found := next((name for name in known if name in names), None))
        }
        if len(columns) > len(best.columns):
            best = _Header(delimiter, line, cells, columns)
    if len(best.columns) < 2 or not best.columns.keys() & {"start", "end", "text"}:
        opening = quoted(text[:1000].strip().partition("\n")[0])
        raise NotATranscriptError(
            f"{path}: has no header row that we know; it opens with {opening}. {_ADVICE}"
        )
    absent = []
    if "start" not in best.columns:
        absent.append("start")
    if not best.columns.keys() & {"end", "duration"}:
        absent.append("end")
    # Without text it lists speaker turns, unless a column that we do not know may be the text.
    if "text" not in best.columns and sum(map(bool, best.cells)) > len(best.columns):
        absent.append("text")
    if absent:
        known = best.columns.values()
        unknown = [quoted(cell) for at, cell in enumerate(best.cells) if cell and at not in known]
        advice = f"If it is headed {' or '.join(unknown)}, rename it." if unknown else _ADVICE
        raise InputError(f"{path}, line {best.line}: has no {' or '.join(absent)} column. {advice}")
    names = [_name(cell) for cell in best.cells]
    for index in best.columns.values():
        if names.count(names[index]) > 1:
            raise InputError(f"{path}, line {best.line}: has two {names[index]} columns. Keep one.")
    return best


def _name(cell: str) -> str:
    cell = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", clean(cell[:100])).lower()
    return re.sub(r"[\W_]", "", _UNIT.sub("", cell))


def _rows(text: str, header: _Header, path: Path) -> Iterator[tuple[str, list[str]]]:
    titles = [cell.strip() for cell in header.cells]
    last_title = max(index for index, title in enumerate(titles) if title)
    for where, row in _cells(text, header, path):
        is_comment = row and row[0].startswith("#") and not any(row[1:])
        if not any(cell.strip("-: ") for cell in row) or is_comment or row == titles:
            continue
        if any(row[last_title + 1 :]):
            raise InputError(
                f"{where}: has more cells than the header. Put a value that holds "
                f"{header.delimiter!r} in double quotes."
            )
        yield where, row


def _cells(text: str, header: _Header, path: Path) -> _Rows:
    body = "\n".join(line.rstrip(" ") for line in text.split("\n")[header.line :])
    try:
        return list(_split(body, header, path, csv.QUOTE_MINIMAL))
    except InputError:
        # Scripts write tab-separated text with no quoting, so a quotation mark is just text.
        if header.delimiter != "\t" or f'"{header.delimiter}' in body:
            raise
        return list(_split(body, header, path, csv.QUOTE_NONE))


def _split(body: str, header: _Header, path: Path, quoting: int) -> Iterator[tuple[str, list[str]]]:
    # The library's own limit is the whole process's, so whatever was read before would set it.
    csv.field_size_limit(max(len(body), csv.field_size_limit()))
    reader = csv.reader(
        io.StringIO(body),
        delimiter=header.delimiter,
        quoting=quoting,  # type: ignore[arg-type]
        skipinitialspace=True,
        strict=True,
    )
    while True:
        where = f"{path}, line {header.line + reader.line_num + 1}"
        try:
            row = next(reader, None)
            if any(_holds_rows(cell, header) for cell in row or ()):
                raise csv.Error
        except csv.Error as error:
            raise InputError(
                f"{where}: a quotation mark is not closed, or text follows it. Put the whole "
                'cell in quotes, and write "" for a mark inside it.'
            ) from error
        if row is None:
            return
        if any(len(cell) > _MAX_CELL for cell in row):
            raise InputError(
                f"{where}: a cell is longer than the limit of {_MAX_CELL:,} characters. "
                "Split it over several rows, or close its quotation mark."
            )
        yield where, [cell.strip() for cell in row]


def _holds_rows(cell: str, header: _Header) -> bool:
    """Whether a stray quotation mark has drawn later rows into the cell."""
    for line in cell.split("\n")[1:]:
        parts = line.split(header.delimiter)
        times = sum(bool(re.fullmatch(r"\s*\d[\d:.,]*\s*", part)) for part in parts)
        if times >= 2 and len(parts) >= len(header.columns):
            return True
    return False


def _ends_in_totals(rows: _Rows, header: _Header) -> bool:
    """Whether the last row is a spreadsheet's totals.

    Read as an utterance, that row would add a speaker, who may talk over all the others.
    """
    last = rows[-1][1] if rows else []
    worded = [n for n, cell in enumerate(last) if any(map(str.isalpha, cell))]
    if len(worded) != 1 or (column := worded[0]) == header.columns.get("text"):
        return False
    is_a_name = any(row[column : column + 1] == [last[column]] for _, row in rows[:-1])
    return _name(last[column]) in _TOTALS and not is_a_name


def _is_whisper_cpps(rows: _Rows, header: _Header) -> bool:
    """Whether the table is whisper.cpp's, whose header does not say that it counts milliseconds.

    It is told by its times, which are multiples of ten, and its speakers, which are channels.
    """
    titles = [cell.strip().lower() for cell in header.cells if cell.strip()]
    if titles not in _WHISPER_CPP_HEADERS or header.columns["text"] != len(titles) - 1 or not rows:
        return False
    paces = []
    for _, row in rows:
        start, end, *speaker, text = [*row, "", "", ""][: len(titles)]
        if not re.fullmatch(r"\d{0,11}0 \d{0,11}0( [01?])?", " ".join([start, end, *speaker])):
            return False
        paces.append((int(end) - int(start)) / max(1, len(pieces_of(text))))
    return median(paces) > _FASTEST_MILLISECONDS_A_WORD


def _refuse_shifted_rows(rows: _Rows, header: _Header) -> None:
    """Refuses a row that lacks its speaker's cell, and so has its text there.

    A row may still leave off an empty last cell.
    """
    column, last = header.columns["speaker"], max(header.columns.values())
    names = {row[column] for _, row in rows if len(row) > last}
    for where, row in rows:
        if column < len(row) <= last and row[column] and row[column] not in names:
            raise InputError(f"{where}: has fewer cells than the header. Give it one a column.")


def _seconds(cells: dict[str, str], column: str, header: _Header, where: str) -> float:
    title = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header.cells[header.columns[column]]).lower()
    unit = _UNIT.search(title)
    cell = cells[column]
    if unit and unit[1].startswith(("ms", "milli")):
        if not re.fullmatch(r"\d{1,12}([.,]\d{1,2}|\.\d{4,})?", cell):
            raise InputError(f"{where}: {quoted(cell)} is not milliseconds. Write them as 62500.")
        return seconds_at(float(cell.replace(",", ".")) / 1000, where)
    return seconds_at(cell, f"{where}, {column}")


def _refuse_doubtful_decimals(times: list[tuple[str, str]]) -> None:
    """Refuses a time such as 1,234 where the others leave open if it is 1.234 or 1234."""
    signs = {found[1] for cell, _ in times if (found := re.search(r"([.,])\d+$", cell))}
    doubtful = [(m[1], cell, at) for cell, at in times if (m := _MAYBE_THOUSANDS.fullmatch(cell))]
    whole = sum(cell.isdecimal() for cell, _ in times)
    # Or every time is a whole number, but for those that look like thousands.
    if doubtful and (len(signs) > 1 or (whole > 1 and whole + len(doubtful) == len(times))):
        _, cell, where = min(doubtful, key=lambda found: found[0])
        raise InputError(
            f"{where}: in {cell}, the sign could mark thousands or decimals. "
            "Write all times alike, as 1234.0 or 1.2340."
        )


def _try_elan_table(text: str, path: Path, is_one_speakers: bool) -> Transcript | None:
    """Tries the text as ELAN's export, with each delimiter that it may have."""
    for delimiter in "\t,;":
        rows: _Rows = []
        with suppress(InputError):
            rows = _cells(text, _Header(delimiter, line=0, cells=[], columns={}), path)
        # Too many other lists have a name, two numbers and a remark between commas.
        is_likely = delimiter == "\t" or any(len(row) > 4 for _, row in rows)
        if is_likely and (transcript := _parse_elan_table(rows, path, is_one_speakers)):
            return transcript
    return None


def _parse_elan_table(rows: _Rows, path: Path, is_one_speakers: bool) -> Transcript | None:
    """Reads rows as ELAN's export. None if they are not one."""
    media = [where for where, row in rows if row and _OFFSET.match(row[0])]
    rows = [(at, row) for at, row in rows if any(row) and not row[0].startswith("#")]
    while rows and sum(map(bool, rows[0][1])) == 1:
        rows = rows[1:]  # a title
    has_header = rows and any(cell.startswith("Begin Time") for cell in rows[0][1])
    titles = rows[0][1] if has_header else []
    width = max((len(row) for _, row in rows), default=0)
    rows = [(at, row + [""] * (width - len(row))) for at, row in rows if row != titles]
    times = _time_columns(rows)
    if not times or times[-1] + 1 == width or times[0] not in ((0, 1, 2) if titles else (1, 2)):
        return None
    if not (spans := _spans(rows, times)):
        return None
    if media:
        raise InputError(
            f"{media[0]}: the media has an offset, which the times may or may not include. "
            "Use the .eaf file."
        )
    found: dict[str | None, dict[tuple[str, str], list[Segment]]] = defaultdict(dict)
    for (where, row), span in zip(rows, spans, strict=True):
        labels = dict(enumerate(row[times[-1] + 1 :], start=times[-1] + 1))
        files = [labels.pop(i) for i in list(labels) if labels[i].lower().endswith(".eaf")]
        if times[0]:
            text, *others = labels.values() or [""]
            if any(others):
                raise InputError(f"{where}: has cells after the annotation. Export it without.")
            said = {(row[0], row[1] if times[0] == 2 else ""): text or UNINTELLIGIBLE}
        else:
            said = {("".join(titles[i : i + 1]), ""): text for i, text in labels.items() if text}
        tiers = found[PureWindowsPath(files[0]).stem if files else None]
        for tier, text in said.items():
            tiers.setdefault(tier, []).append(Segment(None, span, text))
    transcript = Transcript(path, yields=True)
    for recording, tiers in found.items():
        listed = [Tier(name, own, participant) for (name, participant), own in tiers.items()]
        add_tiers(transcript, listed, is_one_speakers, recording)
    return transcript


def _time_columns(rows: _Rows) -> list[int]:
    """The first run of columns that hold times. Empty if the first row has none, as a header."""
    times: list[int] = []
    for index, cell in enumerate(rows[0][1] if rows else ()):
        if _TIME.fullmatch(cell) and 2 * sum(_is_time(row[index]) for _, row in rows) > len(rows):
            times.append(index)
        elif len(times) > 1:
            break
        else:
            times = []
    # ELAN gives start, end and duration in the same notations, so this number is a participant.
    if len(times) > 2 and all(row[times[0]].isdecimal() for _, row in rows):
        times = times if rows[0][1][times[1]].isdecimal() else times[1:]
    return times if len(times) > 1 else []


def _is_time(cell: str) -> bool:
    return bool(_TIME.fullmatch(cell))


def _spans(rows: _Rows, times: list[int]) -> list[Span]:
    """Each row's span, from the notation that a spreadsheet is least likely to have rounded."""
    notations = defaultdict(list)
    for index in times:
        cells = [row[index] for _, row in rows]
        is_whole = 2 * sum(map(str.isdecimal, cells)) > len(cells) and not any(
            re.fullmatch(r"\d+[.,]\d+", cell) for cell in cells
        )
        if colons := cells[0].count(":"):
            notation = "frames" if colons > 2 else "clock"
        else:
            notation = "ms" if is_whole else "s"
        notations[notation].append(index)
    notation = next((n for n in ("s", "clock", "ms") if len(notations[n]) > 1), "")
    if len(notations[notation]) not in (2, 3):
        return []
    unit = "e-3" if notation == "ms" else ""
    spans = []
    for where, row in rows:
        if not all(row[index] for index in times):
            raise InputError(f"{where}: lacks a time. Give it, or remove the row.")
        start, end, *duration = (row[index] + unit for index in notations[notation])
        span = span_at(start, end, where)
        if duration and abs(seconds_at(duration[0], where) - span.seconds) > _ROUNDING_SECONDS:
            raise InputError(
                f"{where}: {quoted(duration[0])} is not the time from start to end. Export it "
                "again, or head the columns start, end, speaker and text."
            )
        spans.append(span)
    is_doubtful = unit and 1000 * median(s.seconds for s in spans) < _SHORTEST_MILLISECONDS
    return [] if is_doubtful else spans
