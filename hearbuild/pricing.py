"""What a build will cost, from its plan: takes, hours and disk. See docs/build.md.

`Price` is what `plan`, `calibrate` and `report` show. Its `Disk` is an estimate, which the check
for free space uses too. Its takes and hours come from a `Pilot`: what real takes have shown of the
models, kept in the work folder for the next price.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Literal, NamedTuple, Self

from pydantic import (
    BaseModel,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    model_validator,
)

from hearbuild.audio.clean_speech import REFERENCE_SECONDS
from hearbuild.audio.io import RATE, encode_flac, packed_seconds, read_span
from hearbuild.errors import HearbuildError, InputError
from hearbuild.languages import ENGLISH
from hearbuild.planning.rows import Row, Swap
from hearbuild.planning.selection import Selection
from hearbuild.questions.question import LETTERS
from hearbuild.settings import Settings
from hearbuild.settings.groups import Microphone
from hearbuild.settings.models import ModelSet
from hearbuild.storage.files import MEBIBYTE, read_bytes, write_json
from hearbuild.storage.hashing import digest, rng_for
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.revoicing import SwapResult
from hearbuild.timeline import Clip, Recording, Span

# The voices that follow a clip are estimated from so many questions.
_ROWS_SAMPLED = 500
# Where a corpus's audio is at hand, the start of a few clips is encoded to measure its bytes.
_CLIPS_MEASURED = 12
_SECONDS_MEASURED = 20
_PAUSE_SECONDS = 0.5  # round each announcement

_PILOTS_KEPT = 20  # in a work folder, each for other settings
# Of these two groups, the settings that decide how takes fare.
_SWAP_SETTINGS = ("recipes", "recipe_shares", "matched_control", "max_takes")
_MODEL_SETTINGS = (
    "verifier",
    "verifier_weights",
    "whisper",
    "whisper_backend",
    "whisper_screen",
    "max_mishearings",
    "takes_per_pass",
    "content_weights",
)

# A 90% interval, in standard errors.
_ERRORS_EITHER_WAY = 1.645


class Range(NamedTuple):
    """A figure that is known only within limits."""

    low: float
    high: float

    @classmethod
    def of(cls, values: Iterable[float]) -> Self:
        """From the least of the values to the greatest."""
        ordered = sorted(values)
        return cls(ordered[0], ordered[-1])

    @classmethod
    def total(cls, ranges: "Iterable[Range]") -> Self:
        """The sum of the ranges."""
        parts = list(ranges)
        return cls(sum(part.low for part in parts), sum(part.high for part in parts))

    def times(self, factor: float) -> "Range":
        return Range(self.low * factor, self.high * factor)

    def as_text(self, form: str = ",.0f") -> str:
        """The range in this number format, or one number where both ends print alike."""
        return " to ".join(dict.fromkeys(format(end, form) for end in self))

    def as_amount(self) -> str:
        """As text, with decimals only where the figure is small."""
        return self.as_text(",.0f" if self.low >= 10 else ".1f" if self.low >= 1 else ".2f")

    def as_bytes(self) -> str:
        """As text in MB or GB."""
        unit, size = ("GB", 1e9) if self.high >= 1e9 else ("MB", 1e6)
        return f"{self.times(1 / size).as_amount()} {unit}"


# The takes that are drawn for each that passes the gates, until a pilot has measured it.
_TAKES_A_SWAP: dict[ModelSet, Range] = {
    "lite": Range(1.5, 3.2),  # measured: see "Yield" in benchmarks/README.md
    "full": Range(4, 12),  # a guess, since none of these models has run on real weights
}

# The references that the engine prepares for a voice: one, or all four where they are tried.
_REFERENCES_A_VOICE = Range(1, 4)

# As 16 kHz FLAC, AMI's headset mix took 8,600 to 13,700, and read speech 16,700 to 17,400.
AUDIO_BYTES_A_SECOND = Range(8_600, 17_400)
_AMI_MIX_BYTES_A_SECOND = Range(8_600, 13_700)

# A raw take, the fitted one and their scores: 27,000 on AMI, and 39,000 on read speech.
_TAKE_BYTES_A_SECOND = Range(27_000, 39_000)

# A prepared voice, for each second of its reference. Piper's is measured. XTTS stores 133 kB of
# latents for 30 s, and a server's voice is the 16-bit audio, as which any other engine is counted.
_VOICE_BYTES_A_SECOND = {"piper": 190_000, "xtts": 4_400, "xtts-fp32": 4_400, "server": 32_000}


class Disk(NamedTuple):
    """The bytes that a plan's release and its cache take."""

    release: Range
    cache: Range

    @classmethod
    def of(cls, release: Range, take_seconds: Range, voice_bytes: Range) -> Self:
        """Estimate the cache from the seconds of all takes and the bytes of the prepared voices."""
        least, most = _TAKE_BYTES_A_SECOND
        takes = Range(take_seconds.low * least, take_seconds.high * most)
        return cls(release, Range.total([takes, voice_bytes]))

    @classmethod
    def of_plan(
        cls,
        planned: Selection,
        recordings: Mapping[str, Recording],
        settings: Settings,
        takes_a_swap: float | None,
    ) -> Self:
        """Estimate the disk for these rows.

        `takes_a_swap` is how many takes a pilot drew for each swap that passed, controls included.
        Without a pilot, a range is assumed.
        """
        slots = {
            twin.swap: group.clip.utterances[twin.swap.utterance].span.seconds
            for group in planned.groups
            for twin in group.twins
        }
        seconds = sum({swap.id: slots[swap] for swap in slots}.values())
        assumed = _TAKES_A_SWAP[settings.models.set].times(_takes_a_slot(settings))
        takes = Range.of([takes_a_swap]) if takes_a_swap else assumed
        voices = len({swap.target for swap in slots if not swap.recorded})
        voice_rate = max(_voice_bytes_a_second(each.engine) for each in settings.models.engines)
        return cls.of(
            release=_release_bytes(planned, recordings, settings),
            take_seconds=takes.times(seconds),
            voice_bytes=_REFERENCES_A_VOICE.times(voices * REFERENCE_SECONDS * voice_rate),
        )

    @property
    def total(self) -> Range:
        return Range.total(self)

    def still_to_store(self, work: WorkFolder) -> float:
        """The most bytes that the build may yet write.

        That counts a whole release, since the old one stays until the new one is done.
        """
        packed, cached = _bytes_in(work.packing, "*.parquet"), _bytes_in(work.cache, "*/*/*.npz")
        return max(0, self.release.high - packed) + max(0, self.cache.high - cached)


class Timing(BaseModel, frozen=True, allow_inf_nan=False):
    """How long one worker needs to draw a take and put it through the gates."""

    seconds_a_take: PositiveFloat
    takes: PositiveInt  # that were timed
    on_gpu: bool

    @classmethod
    def of(cls, seconds: float, takes: int, device: str) -> Self | None:
        """The timing of so many takes in so many seconds, or None if none was timed."""
        if not (seconds and takes):
            return None
        return cls(seconds_a_take=seconds / takes, takes=takes, on_gpu=device == "cuda")


class Pilot(BaseModel, frozen=True, allow_inf_nan=False):
    """How real takes fared, in `calibrate` or in a build.

    It names no speaker, recording or address, so its file can be copied to another work folder.
    """

    conditions: dict[str, str]
    swaps: PositiveInt
    passed: NonNegativeInt
    takes: NonNegativeInt  # that an engine drew, for swaps and their controls
    error: NonNegativeFloat  # the standard error of the takes for a gated swap, as a share
    timing: Timing | None

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        if self.passed > self.swaps:
            raise ValueError("more swaps passed than were tried")
        return self

    @classmethod
    def of(
        cls, settings: Settings, results: Iterable[SwapResult], timing: Timing | None
    ) -> Self | None:
        """Count the results of these swaps. None if no swap was tried."""
        if not (tried := [result for result in results if result.takes]):
            return None
        spoken = [[part for part in each.parts if not part.request.recorded] for each in tried]
        takes = [sum(len(part.takes) for part in parts) for parts in spoken]
        passes = [result.winner is not None for result in tried]
        return cls(
            conditions=conditions_of(settings),
            swaps=len(tried),
            passed=sum(passes),
            takes=sum(takes),
            error=_error_of_ratio(takes, passes),
            timing=timing,
        )


class _PilotFile(BaseModel):
    format_version: Literal[1]
    pilots: list[Pilot]  # the latest first


class PriceItem(NamedTuple):
    """One line of a printed price, and what its figure rests on."""

    label: str
    figure: str
    basis: Literal["plan", "pilot", "estimate"]


@dataclass(frozen=True)
class Price:
    """The cost of a whole build, whatever the folder holds already. None means not known.

    Args:
        gated_takes: The distinct takes that the planned rows need, each of which must pass the
            gates.
        distinct_hours: The hours of the recordings that the clips cover, each counted once.
        takes_to_draw: The takes that an engine must make, passed or not, at the pilot's rate.
        hours: The time that one worker would need for those, at the pilot's speed.
    """

    engines: tuple[str, ...]
    gated_takes: int
    disk: Disk
    notes: tuple[str, ...]
    rows: int | None = None
    distinct_hours: float | None = None
    takes_to_draw: int | None = None
    hours: float | None = None
    on_gpu: bool = False
    format_version: Literal[1] = 1

    @classmethod
    def of(
        cls,
        planned: Selection,
        queued: int,
        recordings: Mapping[str, Recording],
        settings: Settings,
        work: WorkFolder,
    ) -> Self:
        """Price a plan for the models of these settings, using the folder's pilot of them.

        Args:
            planned: The rows if each first-choice swap passes.
            queued: How many takes the plan has, with its spares.
            recordings: The plan's recordings by key.
        """
        pilot, notes = find_pilot(work, settings)
        needed = len({twin.swap.id for group in planned.groups for twin in group.twins})
        takes_a_swap = pilot.takes / pilot.passed if pilot and pilot.passed else None
        to_draw = None if takes_a_swap is None else round(needed * takes_a_swap)
        timing = pilot.timing if pilot else None
        clips = ((group.clip.recording, group.clip.span) for group in planned.groups)
        return cls(
            engines=tuple(each.engine for each in settings.models.engines),
            gated_takes=needed,
            disk=Disk.of_plan(planned, recordings, settings, takes_a_swap),
            notes=tuple(notes or _notes_on_pilot(pilot, needed, queued)) if needed else (),
            rows=len(planned.rows),
            distinct_hours=distinct_seconds(clips) / 3600,
            takes_to_draw=to_draw,
            hours=to_draw * timing.seconds_a_take / 3600 if timing and to_draw else None,
            on_gpu=bool(timing and timing.on_gpu),
        )

    def lines(self) -> list[PriceItem]:
        """The figures that are known, labelled and formatted for people."""
        worker = "GPU" if self.on_gpu else "CPU worker"
        lines = [
            PriceItem("Rows", _shown(self.rows), "plan"),
            PriceItem("Hours of distinct audio", _shown(self.distinct_hours), "plan"),
            PriceItem("Takes that must pass", _shown(self.gated_takes), "plan"),
            PriceItem("Takes to draw", _shown(self.takes_to_draw), "pilot"),
            PriceItem(f"{worker} hours", _shown(self.hours), "pilot"),
            PriceItem("Disk", self.disk.total.as_bytes(), "estimate"),
            PriceItem("  release", self.disk.release.as_bytes(), "estimate"),
            PriceItem("  cache", self.disk.cache.as_bytes(), "estimate"),
        ]
        return [line for line in lines if line.figure]

    def save(self, work: WorkFolder) -> None:
        """Write it into the work folder, for the report."""
        write_json(work.price, asdict(self))

    @classmethod
    def read(cls, work: WorkFolder) -> Self | None:
        """The price that was saved in the folder, or None if this version cannot read one."""
        try:
            return TypeAdapter(cls).validate_json(read_bytes(work.price, MEBIBYTE))
        except (InputError, ValueError):
            return None


def distinct_seconds(clips: Iterable[tuple[Hashable, Span]]) -> float:
    """The seconds that clips cover, counting overlaps once. Each is its recording and its span."""
    spans = defaultdict[Hashable, set[Span]](set)
    for recording, span in clips:
        spans[recording].add(span)
    seconds = 0.0
    for own in spans.values():
        reached = 0.0
        for start, end in sorted(own):
            seconds += max(0, end - max(start, reached))
            reached = max(reached, end)
    return seconds


def _shown(figure: float | None) -> str:
    if figure is None:
        return ""
    return f"{figure:,}" if isinstance(figure, int) else Range(figure, figure).as_amount()


def _notes_on_pilot(pilot: Pilot | None, needed: int, queued: int) -> list[str]:
    """Notes on how far the price can be trusted, and on whether the spares will last."""
    if pilot is None:
        return [
            "The takes and the hours are not known until `hearbuild calibrate` has run a pilot."
        ]
    text = f"The pilot passed {pilot.passed:,} of {pilot.swaps:,} swaps, in {pilot.takes:,} takes."
    if margin := _ERRORS_EITHER_WAY * pilot.error:
        text += f" By chance alone, the takes to draw may be {margin:.0%} more or fewer."
    if not pilot.timing:
        text += " It has no timing, so the hours are not known."
    if (passing := round(queued * pilot.passed / pilot.swaps)) >= needed:
        return [text]
    return [
        text,
        f"The spares may run out: of {queued:,} swaps, expect {passing:,} to pass, and the plan "
        f"needs {needed:,}. The release would then be smaller than planned.",
    ]


def find_pilot(work: WorkFolder, settings: Settings) -> tuple[Pilot | None, list[str]]:
    """The folder's pilot for these settings, or else a note on why its file is not used."""
    again = "Run `hearbuild calibrate` with these settings."
    if (pilots := _read_pilots(work)) is None:
        return None, [
            f"{work.pilot.name} is not used: it is damaged or of another version. {again}"
        ]
    wanted = conditions_of(settings)

    def differences(pilot: Pilot) -> list[str]:
        return [name for name in wanted if pilot.conditions.get(name) != wanted[name]]

    nearest = min(pilots, key=lambda pilot: len(differences(pilot)), default=None)
    if nearest and (names := differences(nearest)):
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        differing = ", ".join(names[:3]) + more
        return None, [f"{work.pilot.name} is not used: it differs in {differing}. {again}"]
    return nearest, []


def save_pilot(work: WorkFolder, pilot: Pilot | None) -> None:
    """Add a pilot to the folder's.

    Of those under equal settings, the counts from most swaps and the timing of most takes are kept.
    """
    if pilot is None:
        return
    saved = _read_pilots(work) or []
    alike = [pilot, *(each for each in saved if each.conditions == pilot.conditions)]
    timing = max(
        (each.timing for each in alike if each.timing), key=lambda t: t.takes, default=None
    )
    best = max(alike, key=lambda each: each.swaps).model_copy(update={"timing": timing})
    pilots = [best, *(each for each in saved if each not in alike)][:_PILOTS_KEPT]
    write_json(work.pilot, _PilotFile(format_version=1, pilots=pilots).model_dump())


def conditions_of(settings: Settings) -> dict[str, str]:
    """The settings that decide how takes fare. Each is hashed, since it may hold a path."""
    saved = settings.for_saving()
    engines = [
        engine.model_dump(exclude={"engine_url", "engine_python"})
        for engine in settings.models.engines
    ]
    gates = saved["gates"] | {"similarity": settings.similarity_threshold}
    values = {
        "models.engine": engines[0],
        "models.fallback_engines": engines[1:],
        **{f"models.{name}": saved["models"][name] for name in _MODEL_SETTINGS},
        **{f"gates.{name}": value for name, value in gates.items()},
        **{f"swaps.{n}": saved["swaps"][n] for n in _SWAP_SETTINGS},
        "corpora": sorted(settings.corpora),
        "reading.microphone": settings.reading.microphone,
    }
    if settings.language not in (None, ENGLISH.name):
        values["language"] = settings.language
    return {name: digest(value, length=8) for name, value in values.items()}


def _read_pilots(work: WorkFolder) -> list[Pilot] | None:
    """The folder's pilots, or None if their file is damaged or of another version."""
    try:
        if not work.pilot.exists():
            return []
        return _PilotFile.model_validate_json(read_bytes(work.pilot, MEBIBYTE)).pilots
    except (InputError, ValueError):
        return None


def _error_of_ratio(takes: list[int], passes: list[bool]) -> float:
    """The standard error of the takes for each swap that passes, as a share of that ratio."""
    if not any(passes) or not any(takes):
        return 0
    ratio = sum(takes) / sum(passes)
    residuals = (drawn - ratio * passed for drawn, passed in zip(takes, passes, strict=True))
    return math.hypot(*residuals) / sum(takes)


def _release_bytes(
    planned: Selection, recordings: Mapping[str, Recording], settings: Settings
) -> Range:
    """The size of the shards, which store once what rows share.

    That is a clip, and the voices of a question and its twins. Clips and slots are counted exactly,
    and the voices from a sample of the questions.
    """
    originals = [row for row in planned.rows if row.swap is None]
    drawn = rng_for("price").sample(originals, min(len(originals), _ROWS_SAMPLED))
    voices = fmean(_appended_seconds(row) + _column_seconds(row, settings.preset) for row in drawn)
    by_corpus: dict[str, list[Row]] = defaultdict(list)
    for row in planned.rows:
        by_corpus[row.clip.corpus].append(row)
    sizes = []
    for corpus, rows in by_corpus.items():
        clips = list(dict.fromkeys(row.clip for row in rows))
        measured = _flac_bytes_a_second(clips, recordings)
        rate = measured or _audio_bytes_a_second(corpus, settings.reading.microphone)
        slots = [_slot_seconds(row.clip, row.swap) for row in rows if row.swap]
        seconds = sum(clip.span.seconds for clip in clips) + voices * (len(rows) - len(slots))
        sizes.append(rate.times(seconds + sum(slots) * _takes_a_slot(settings)))
    return Range.total(sizes)


def _takes_a_slot(settings: Settings) -> int:
    """A matched control is a second take, in the slot's own voice."""
    return 2 if settings.swaps.matched_control else 1


def _slot_seconds(clip: Clip, swap: Swap) -> float:
    turn = clip.timeline[swap.utterance]
    return turn.end - turn.start


def _appended_seconds(row: Row) -> float:
    """The voices, announcements and pauses that follow the row's clip."""
    if row.reference_voice:
        cues, voices, pauses = ["reference"], [row.reference_voice], 3
    elif row.option_voices:
        cues, voices, pauses = ["options", *LETTERS], [*row.option_voices], 2 + 2 * len(LETTERS)
    else:
        return 0
    spoken = sum(len(row.question.language.announcement(cue)) for cue in cues) / RATE
    return spoken + sum(voice.seconds for voice in voices) + pauses * _PAUSE_SECONDS


def _column_seconds(row: Row, preset: str) -> float:
    """The audio in other columns: each option's voice, and in `hear` the right one again."""
    voices = row.option_voices
    answer = [voices[row.answer_idx]] if voices and preset == "hear" else []
    return sum(voice.seconds for voice in (*voices, *answer))


def _flac_bytes_a_second(
    clips: Sequence[Clip], recordings: Mapping[str, Recording]
) -> Range | None:
    """The rate of a few clips' starts as FLAC, or None if no audio is quick to read."""
    heard = [clip for clip in clips if recordings[clip.recording].audio]
    size = seconds = 0.0
    for clip in rng_for("price").sample(heard, min(len(heard), _CLIPS_MEASURED)):
        tracks = recordings[clip.recording].audio
        span = Span(clip.start, min(clip.end, clip.start + _SECONDS_MEASURED))
        # A plan needs no audio, so it is for the build to say that a file is damaged.
        with suppress(HearbuildError):
            if not any(packed_seconds(track.path) for track in tracks):
                size += len(encode_flac(read_span(tracks, span)))
                seconds += span.seconds
    return Range.of([size / seconds]) if seconds else None


def _audio_bytes_a_second(corpus: str, microphone: Microphone) -> Range:
    is_known = (corpus, microphone) == ("ami", "mix")
    return _AMI_MIX_BYTES_A_SECOND if is_known else AUDIO_BYTES_A_SECOND


def _voice_bytes_a_second(engine: str) -> float:
    return _VOICE_BYTES_A_SECOND.get(engine, _VOICE_BYTES_A_SECOND["server"])


def _bytes_in(folder: Path, pattern: str) -> int:
    return sum(file.stat().st_size for file in folder.glob(pattern))
