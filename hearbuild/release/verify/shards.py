"""Checks of the shards: their columns, and that their audio is what the records say.

Start at `check_shards`. A row must have sound wherever its question needs some, and differ from its
twin only in the swapped utterance. Most of a row's audio repeats the row before, and
`PromptDecoder` decodes only the rest.
"""

import hashlib
import io
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import soundfile

from hearbuild.audio.io import RATE, Pcm, Samples, decode_flac, sample_at, stated_md5, to_pcm
from hearbuild.audio.measures import (
    FRAME,
    SHORTEST_SECONDS,
    SILENT_DB,
    frame_decibels,
    is_within,
    silences_in,
    speech_level,
)
from hearbuild.errors import UnreadableError
from hearbuild.languages import recorded_language
from hearbuild.parallel import fork_count, forked_map
from hearbuild.planning.rows import RowRecord
from hearbuild.release.clip_rows import reference_in
from hearbuild.release.layout import AUDIO_MD5, OPTION_AUDIO_COLUMNS, data_schema, text_columns
from hearbuild.release.reading import Release
from hearbuild.release.shards import Cell, flac_in, opened_parquet
from hearbuild.synthesis.splice import slot_of
from hearbuild.table import Record, column, columns, record_at
from hearbuild.timeline import Span, Turn

_FRAME_SAMPLES = 4096
_FRAME_START = b"\xff\xf8\xc5\x08"  # of so many samples of 16 bits, mono, at 16 kHz
_STATED_FRAME_SAMPLES = slice(8, 12)  # the least and the most, in the file's header

# Longer than a build allows, since the frames of a clip fall elsewhere than its recording's.
_SHORTEST_SECONDS = 1.5 * SHORTEST_SECONDS

_MAX_FADE = sample_at(0.05)  # twins may differ this far beside the slot, where the splice fades
# Two takes of one sentence barely correlate; a copy that was only made louder or noisier does.
_MAX_LIKENESS = 0.9
_MAX_LIKENESS_MIXED = 0.999  # where both twins hold the same other speakers
_SKETCH_SIZE = 2000  # samples of a slot by which twins are compared
_GROUPS_A_JOB = 4
_ROWS_AT_ONCE = 4
_PROMPTS_IN_MEMORY, _VOICES_IN_MEMORY = 4, 16
_MOST_FORKS = 4  # Each takes about 100 MB, and a large release's records take 500 MB.


@dataclass(frozen=True)
class Sketch(ABC):
    """Enough of a row's audio to compare it with its twin's, which another process may read."""

    key: str  # the same in both twins

    @abstractmethod
    def problems_beside(self, twin: Self) -> Iterator[str]:
        """Yields what is wrong with this row's audio, given its twin's sketch."""


Finding = str | Sketch
"""A row's problem, or what is still to be compared."""


class _RowGroups(NamedTuple):
    shard: Path
    numbers: range


def check_shards(release: Release) -> Iterator[str]:
    """Yields each problem of the shards of a `hear` or `cash` release."""
    return check_rows(release, RowRecord, _AudioChecker(release.rows).check)


def check_rows(
    release: Release,
    model: type[Record],
    check_audio: Callable[[Cell, Record], Iterable[Finding]],
) -> Iterator[str]:
    """Yields a problem unless each record has one row in the shards, which says the same.

    `check_audio` runs in several processes, so it can compare rows only by giving a `Sketch`.
    """
    rows, preset = release.rows, release.manifest.preset
    schema, texts, md5s = data_schema(preset), text_columns(preset), column(rows, AUDIO_MD5)
    places = {name: place for place, name in enumerate(column(rows, "question_id"))}
    has_md5s = any(md5s)  # The first release's records have none.

    def check_row(row: Cell) -> Iterator[Finding]:
        if (place := places.get(row["question_id"])) is None:
            return
        record = record_at(rows, place, model)
        values = record.model_dump(mode="json", include=set(texts))
        yield from (
            f"its {name} is not its record's" for name in texts if row[name] != values[name]
        )
        yield from check_audio(row, record)
        if has_md5s and md5s[place] != stated_md5(flac_in(row["audio"]) or b""):
            yield f"its audio is not that of its record's {AUDIO_MD5}"

    def check_groups(job: _RowGroups) -> list[tuple[str, list[Finding]]] | None:
        try:
            return [(row["question_id"], list(check_row(row))) for row in _rows_in(job)]
        except UnreadableError:
            return None

    jobs: list[_RowGroups] = []
    names = {file: file.relative_to(release.folder).as_posix() for file in release.shards}
    for file, name in names.items():
        yield from (f"{name}: {problem}" for problem in _check_footer(file, schema, jobs))
    unseen, waiting, unreadable = dict.fromkeys(places), dict[str, Sketch](), list[Path]()
    checked = forked_map(check_groups, jobs, fork_count(None, min(len(jobs) // 2, _MOST_FORKS)))
    for found, job in zip(checked, jobs, strict=True):
        if found is None:
            unreadable.append(job.shard)
        for question_id, findings in found or ():
            if question_id not in unseen:
                yield f"{question_id}: has no record, or is in the shards twice"
                continue
            del unseen[question_id]
            yield from (f"{question_id}: {problem}" for problem in _problems(findings, waiting))
    yield from (f"{names[file]}: is not readable parquet" for file in dict.fromkeys(unreadable))
    yield from (f"{question_id}: is in no shard" for question_id in unseen)


def silent_rows(release: Release, rows: pa.Table) -> set[str]:
    """The ids of those among these released rows that have a silent part."""
    places, silent = {name: place for place, name in enumerate(column(rows, "question_id"))}, set()
    for name, cells in release.cells(places, ["audio", *OPTION_AUDIO_COLUMNS]):
        prompt, *options = (to_pcm(decode_flac(flac)) for flac in cells if flac is not None)
        if any(_silent_parts(record_at(rows, places[name], RowRecord), prompt, options)):
            silent.add(name)
    return silent


def _check_footer(shard: Path, schema: pa.Schema, jobs: list[_RowGroups]) -> Iterator[str]:
    """Adds the shard's row groups to `jobs`, if they can be checked."""
    try:
        with opened_parquet(shard) as parquet:
            stated, size = parquet.schema_arrow, parquet.metadata.num_rows
            groups = range(parquet.num_row_groups)
    except UnreadableError:
        yield "is not readable parquet"
        return
    if not stated.equals(schema) or not size:
        yield "is empty, or does not have the published columns"
        return
    if stated.metadata != schema.metadata:
        yield "its metadata does not mark the audio columns"
    jobs += (_RowGroups(shard, groups[n : n + _GROUPS_A_JOB]) for n in groups[::_GROUPS_A_JOB])


def _rows_in(job: _RowGroups) -> Iterator[Cell]:
    """A few at a time, since every process holds some."""
    with opened_parquet(job.shard) as parquet:
        for number in job.numbers:
            for batch in parquet.iter_batches(_ROWS_AT_ONCE, [number], use_threads=False):
                yield from batch.to_pylist()


def _problems(findings: Iterable[Finding], waiting: dict[str, Sketch]) -> Iterator[str]:
    """Twins may come in any order: the first waits for the second."""
    for finding in findings:
        if isinstance(finding, str):
            yield finding
        elif twin := waiting.pop(finding.key, None):
            yield from finding.problems_beside(twin)
        else:
            waiting[finding.key] = finding


@dataclass(frozen=True)
class _SlotSketch(Sketch):
    outside: tuple[int, bytes]  # the prompt's length, and a hash
    inside: Pcm
    options: int  # a hash
    max_likeness: float

    def problems_beside(self, twin: Self) -> Iterator[str]:
        if (self.outside, self.options) != (twin.outside, twin.options):
            yield "differs from its twin outside the swapped utterance"
        elif _alike(self.inside, twin.inside, self.max_likeness):
            yield "is the same as its twin inside the swapped utterance"


class _DecodedPrompt:
    """Decoded and sketched once for all the rows that have it."""

    def __init__(self, flac: bytes, pcm: Pcm) -> None:
        self.flac, self.pcm = flac, pcm
        self._sketches: dict[tuple[int, int], tuple[tuple[int, bytes], Pcm]] = {}

    def outside_and_inside(self, slot: slice) -> tuple[tuple[int, bytes], Pcm]:
        if (key := (slot.start, slot.stop)) not in self._sketches:
            outside = hashlib.sha256(self.pcm[: max(0, slot.start - _MAX_FADE)].data)
            outside.update(self.pcm[slot.stop + _MAX_FADE :].data)
            inside = self.pcm[slot]
            # At scattered points: with an even step, two different pitches can look alike.
            points = np.random.default_rng(0).permutation(len(inside))[:_SKETCH_SIZE]
            self._sketches[key] = (len(self.pcm), outside.digest()), inside[points]
        return self._sketches[key]


class _AudioChecker:
    """Checks one row's audio at a time, and remembers the last prompts that it decoded."""

    def __init__(self, rows: pa.Table) -> None:
        self._timelines = rows["timeline"]
        self._twins: dict[str | None, list[tuple[int, str, int, bool | None]]] = defaultdict(list)
        named = columns(rows, "pair_id", "question_id", "swap.utterance", "swap.mixed")
        for place, (pair_id, question_id, utterance, mixed) in enumerate(named):
            if utterance is not None:
                self._twins[pair_id].append((place, question_id, utterance, mixed))
        self._decoder, self._prompts = (
            PromptDecoder(),
            deque[_DecodedPrompt](maxlen=_PROMPTS_IN_MEMORY),
        )
        self._voice = lru_cache(_VOICES_IN_MEMORY)(_decode_pcm)

    def _prompt(self, flac: bytes) -> _DecodedPrompt:
        """`lru_cache` would hash each row's megabytes, and unequal ones differ in their header."""
        for prompt in self._prompts:
            if prompt.flac == flac:
                return prompt
        self._prompts.append(_DecodedPrompt(flac, self._decoder.decode(flac)))
        return self._prompts[-1]

    def check(self, row: Cell, record: RowRecord) -> Iterator[Finding]:
        options = [flac_in(row[name]) for name in OPTION_AUDIO_COLUMNS]
        has_options = record.option_speakers is not None
        if any((row[name] is not None) != has_options for name in OPTION_AUDIO_COLUMNS):
            yield "option audio belongs on CVA rows, and only there"
        elif has_options and len(set(options)) < len(options):
            yield "offers one voice sample twice"
        right = dict(enumerate(options)).get(record.answer_idx)
        if "answer_audio" in row and flac_in(row["answer_audio"]) != right:
            yield "its answer_audio is not the right option's"
        try:
            prompt = self._prompt(flac_in(row["audio"]) or b"")
            voices = [self._voice(option) for option in options if option is not None]
        except (soundfile.SoundFileError, ValueError, MemoryError):  # a header may state any length
            yield "its audio does not decode as 16 kHz mono"
            return
        clip_length, pcm = sample_at(record.clip_end) - sample_at(record.clip_start), prompt.pcm
        has_appendix = has_options or record.reference_speaker is not None
        if len(pcm) < clip_length or (len(pcm) > clip_length) != has_appendix:
            yield "its audio is not as long as its clip and voices"
        else:
            yield from _silent_parts(record, pcm, voices)
            if not _holds_in_order(pcm[clip_length:], voices):
                yield "its prompt does not hold its option voices in order"
        yield from self._sketches(record, prompt, hash(tuple(options)))

    def _sketches(
        self, record: RowRecord, prompt: _DecodedPrompt, options: int
    ) -> Iterator[Sketch]:
        """One for a twin, and for an original one for each of its twins."""
        for place, twin_id, utterance, mixed in self._twins.get(record.pair_id, ()):
            if record.swap and record.question_id != twin_id:
                continue
            if 0 <= utterance < len(turns := self._timelines[place]):
                slot = slot_of(Turn(**turns[utterance].as_py()))
                outside, inside = prompt.outside_and_inside(slot)
                limit = _MAX_LIKENESS_MIXED if mixed else _MAX_LIKENESS
                yield _SlotSketch(
                    key=twin_id, outside=outside, inside=inside, options=options, max_likeness=limit
                )


def _holds_in_order(appendix: Pcm, voices: Sequence[Pcm]) -> bool:
    data, position = appendix.tobytes(), 0
    for voice in voices:
        position = data.find(voice.tobytes(), position)
        if position < 0:
            return False
    return True


def _alike(one: Pcm, other: Pcm, limit: float) -> bool:
    """Whether two slots correlate. A silent one counts too, since it holds no other voice."""
    first, second = one.astype(float), other.astype(float)
    norms = float(np.linalg.norm(first) * np.linalg.norm(second))
    return abs(float(first @ second)) >= limit * norms


def _silent_parts(record: RowRecord, prompt: Pcm, options: Sequence[Pcm]) -> Iterator[str]:
    """Yields a problem for each turn or voice sample of a row that is silent."""
    clip_length = sample_at(record.clip_end) - sample_at(record.clip_start)
    spans = [Span(turn.start, turn.end) for turn in record.timeline]
    if _is_any_middle_silent(prompt[:clip_length], spans):
        silences = silences_in(_as_samples(prompt[:clip_length]), _SHORTEST_SECONDS)
        for index, span in enumerate(spans):
            if span.start < span.end and is_within(silences, span):
                yield f"its turn {index} is silent"
    if record.reference_speaker:
        appended, language = _as_samples(prompt[clip_length:]), recorded_language(record.language)
        if _is_silent(reference_in(appended, language)):
            yield "its reference voice is silent"
    if any(_is_silent(_as_samples(option)) for option in options):
        yield "one of its option voices is silent"


def _is_any_middle_silent(clip: Pcm, spans: Sequence[Span]) -> bool:
    """A quick first test: a silent span has a silent middle, which is one frame to measure."""
    frames = clip[: len(clip) // FRAME * FRAME].reshape(-1, FRAME)
    middles = ((span.start + span.end) / 2 * RATE / FRAME for span in spans)
    chosen = frames[[int(middle) for middle in middles if 0 <= middle < len(frames)]]
    return bool((frame_decibels(_as_samples(chosen.ravel())) <= SILENT_DB).any())


def _is_silent(voice: Samples) -> bool:
    return not speech_level(voice)


def _as_samples(pcm: Pcm) -> Samples:
    return np.multiply(pcm, np.float32(1 / 32768), dtype=np.float32)


class PromptDecoder:
    """Decodes prompts from FLAC, but only the frames that the last prompts did not have.

    A FLAC frame depends on no other. Those of a clip's prompts are equal byte for byte, except in a
    twin's slot and in the voices after the clip.
    """

    def __init__(self) -> None:
        # By a frame's number. Comparing a few frames is quicker than hashing one.
        self._known: dict[int, list[tuple[bytes, Pcm]]] = defaultdict(list)

    def decode(self, flac: bytes) -> Pcm:
        """The prompt's samples. Raises ValueError unless it is 16 kHz mono of 16 bits."""
        frames = flac.split(_FRAME_START)[1:]
        with _opened(flac) as file:
            is_usual = flac[_STATED_FRAME_SAMPLES] == _FRAME_SAMPLES.to_bytes(2) * 2
            # Those four bytes can also occur by chance inside a frame.
            if not (is_usual and 0 < len(frames) == file.frames // _FRAME_SAMPLES):
                return _decode_pcm(flac)
            # The last frame has the short rest after it.
            known = [*map(self._find, range(len(frames) - 1), frames), None]
            if not all(own is not None or _is_at(n, frames[n]) for n, own in enumerate(known)):
                return _decode_pcm(flac)
            pcm = _read_around(file, known)
        if sum(samples is None for samples in known) > len(known) / 2:  # another clip
            self._known.clear()
            known = [None] * len(known)
        for number, (frame, samples) in enumerate(zip(frames[:-1], known, strict=False)):
            if samples is None:
                own = pcm[number * _FRAME_SAMPLES :][:_FRAME_SAMPLES]
                self._known[number].append((frame, own.copy()))
        return pcm

    def _find(self, number: int, frame: bytes) -> Pcm | None:
        for each, samples in self._known[number]:
            if each == frame:
                return samples
        return None


def _decode_pcm(flac: bytes) -> Pcm:
    """Decodes a FLAC file. Raises ValueError unless it is 16 kHz mono of 16 bits."""
    with _opened(flac) as file:
        file.seek(0)  # as `soundfile.read` does, which fails where the first frame is missing
        pcm: Pcm = file.read(dtype="int16")
    return pcm


def _is_at(number: int, frame: bytes) -> bool:
    """Seeking goes by the number that a frame states, as UTF-8, and playing by its place."""
    return frame.startswith(chr(number).encode(errors="surrogatepass"))


def _read_around(file: soundfile.SoundFile, known: Sequence[Pcm | None]) -> Pcm:
    """The whole file, given the samples of some of its frames."""
    # With both its neighbours, since a decoder that seeks passes over damage without a word.
    wanted = {n + step for n, own in enumerate(known) if own is None for step in (-1, 0, 1)}
    pcm = np.empty(file.frames, np.int16)
    for is_wanted, run in groupby(range(len(known)), wanted.__contains__):
        numbers = list(run)
        first, end = numbers[0], numbers[-1] + 1
        part = pcm[first * _FRAME_SAMPLES : end * _FRAME_SAMPLES if end < len(known) else None]
        if is_wanted:
            file.seek(first * _FRAME_SAMPLES)
            if len(file.read(out=part)) < len(part):
                raise ValueError("the audio is cut short")
        else:
            np.concatenate([own for own in known[first:end] if own is not None], out=part)
    return pcm


@contextmanager
def _opened(flac: bytes) -> Iterator[soundfile.SoundFile]:
    with soundfile.SoundFile(io.BytesIO(flac)) as file:
        if (file.samplerate, file.channels, file.subtype) != (RATE, 1, "PCM_16"):
            raise ValueError("the audio is not 16 kHz mono of 16 bits")
        yield file
