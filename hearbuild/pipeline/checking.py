"""The stage between reading and planning, which checks each transcript against its audio."""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hearbuild.cache import Arrays, Cache
from hearbuild.corpora import Reading
from hearbuild.corpora.check import CHECK_VERSION, check_recording
from hearbuild.corpora.check.findings import Check, CheckLine, lines_of, read_checks
from hearbuild.languages import find_language
from hearbuild.models.registry import Weights, find_transcriber, find_verifier, on_demand
from hearbuild.models.runtime import choose_device
from hearbuild.rights.lists import speakers_in
from hearbuild.rights.traces import fingerprints_of
from hearbuild.settings import Settings
from hearbuild.storage.files import write_jsonl
from hearbuild.storage.hashing import digest
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.scheduler import Report, Workers
from hearbuild.timeline import Recording

CHECKS = "checks"  # the cache's stage

_MOST_NOTES = 30
_MOST_TIMES = 3  # at which one note says that its finding was heard


@dataclass(frozen=True)
class Checked:
    """The recordings as the check leaves them, and what it cost."""

    reading: Reading
    calls: int = 0  # recordings whose result was not stored
    model_seconds: float = 0.0  # of all workers together


class _Models(NamedTuple):
    transcriber: Weights
    verifier: Weights
    device: str
    threads: int
    language: str | None
    plugins: tuple[str, ...]  # one of which may hold the language


@dataclass(frozen=True)
class _Job:
    recording: Recording
    audio: str  # a hash of its files
    models: _Models
    cache: Path

    @property
    def key(self) -> str:
        """The cache's key. It covers the recording's name too, since a takedown purges by that."""
        channels = [
            track.channel if (track.gain, track.offset) == (1, 0) else track[1:]
            for track in self.recording.audio
        ]
        models = (self.models.transcriber.fingerprint, self.models.verifier.fingerprint)
        return digest(CHECK_VERSION, _transcript_hash(self.recording), self.audio, channels, models)


class _RecordingCheck(NamedTuple):
    recording: str
    check: Check
    seconds: float | None  # None if it was stored


_Map = Callable[[Callable[[_Job], _RecordingCheck], Iterable[_Job]], Iterator[_RecordingCheck]]


def check(
    reading: Reading, settings: Settings, work: WorkFolder, workers: Workers, report: Report
) -> Checked:
    """Checks each transcript against its audio, on the workers.

    The results stay in the cache, and in a file that `plan` can read.
    """
    if not settings.reading.check_audio:
        return Checked(reading)
    chosen = workers.models
    models = _models(chosen.transcriber, chosen.verifier, chosen.device, reading, settings)
    return _check(reading, models, work, workers.with_models.map, report)


def check_here(reading: Reading, settings: Settings, work: WorkFolder, report: Report) -> Reading:
    """Runs the same check in this process, for `inspect --listen`, which needs no engine."""
    own = settings.models
    device = choose_device(own, for_labelling=True)
    models = _models(find_transcriber(own), find_verifier(own), device, reading, settings)
    return _check(reading, models, work, map, report).reading


def with_stored_checks(reading: Reading, settings: Settings, work: WorkFolder) -> Reading:
    """Applies what the folder's builds found in these same transcripts. It runs no model."""
    lines = read_checks(work.checks) if settings.reading.check_audio else {}
    checks = {
        each.key: lines[each.key].check
        for each in reading.recordings
        if each.key in lines and lines[each.key].transcript == _transcript_hash(each)
    }
    return _applied(reading, checks)


def notes_on(reading: Reading, work: WorkFolder) -> list[str]:
    """A line for each kind of finding in each recording, and one for all that were not checked."""
    checks = reading.checks
    faulty = {key: each for key, each in checks.items() if each.retiming or each.findings}
    notes = [f"{key}: {text}" for key, text in lines_of(faulty, _MOST_TIMES)]
    if more := len(notes[_MOST_NOTES:]):
        notes[_MOST_NOTES:] = [f"The check of the audio has {more:,} more lines in {work.drops}."]
    if unsure := [key for key in checks if not (checks[key].is_whole or key in faulty)]:
        notes.append(
            f"{len(unsure):,} of {len(checks):,} recordings, such as {unsure[0]}, have too little "
            "clear speech, so their words or voices were not checked. They are kept."
        )
    return notes


def _models(
    transcriber: Weights, verifier: Weights, device: str, reading: Reading, settings: Settings
) -> _Models:
    name, plugins = reading.language, settings.plugins
    listening = transcriber.listening_for(find_language(name, plugins))
    return _Models(
        transcriber=listening,
        verifier=verifier,
        device=device,
        threads=settings.models.threads,
        language=name,
        plugins=plugins,
    )


def _check(
    reading: Reading, models: _Models, work: WorkFolder, run: _Map, report: Report
) -> Checked:
    prints = [source.fingerprint for source in fingerprints_of(reading.recordings, work.root)]
    jobs = [
        _Job(recording, audio, models, work.cache)
        for recording, audio in zip(reading.recordings, prints, strict=True)
    ]
    heard = _hear_all(jobs, run, report)
    checks = {each.recording: each.check for each in heard}
    lines = read_checks(work.checks) | {
        r.key: _line_of(r, checks[r.key]) for r in reading.recordings
    }
    write_jsonl(work.checks, (lines[key].model_dump() for key in sorted(lines)))
    seconds = [each.seconds for each in heard if each.seconds is not None]
    return Checked(_applied(reading, checks), len(seconds), sum(seconds))


def _hear_all(jobs: list[_Job], run: _Map, report: Report) -> list[_RecordingCheck]:
    heard = {
        job.recording.key: _RecordingCheck(job.recording.key, _from_arrays(stored), None)
        for job in jobs
        if (stored := Cache(job.cache).read(CHECKS, job.key))
    }
    waiting = [job for job in jobs if job.recording.key not in heard]
    # Long ones first, so that the workers end together. By chance too, so that partitions that
    # run at once each begin elsewhere, and find the rest stored.
    waiting.sort(key=lambda job: -job.recording.seconds * random.SystemRandom().uniform(1, 2))
    lengths = {job.recording.key: job.recording.seconds for job in waiting}
    done = 0.0
    for each in run(_listen, waiting) if waiting else ():
        heard[each.recording] = each
        done += lengths[each.recording]
        report(done, sum(lengths.values()), f"{len(heard):,} of {len(jobs):,} recordings")
    return [heard[job.recording.key] for job in jobs]


def _listen(job: _Job) -> _RecordingCheck:
    cache, models = Cache(job.cache), job.models

    def compute() -> Arrays:
        transcriber = on_demand(models.transcriber, models.device, models.threads)()
        verifier = on_demand(models.verifier, models.device, models.threads)()
        language = find_language(models.language, models.plugins)
        found = check_recording(job.recording, transcriber, verifier, language)
        return {"json": np.array(found.model_dump_json())}

    stored = cache.fetch(CHECKS, job.key, [f"recording:{job.recording.key}"], compute)
    return _RecordingCheck(job.recording.key, _from_arrays(stored), cache.stage_seconds.get(CHECKS))


def _from_arrays(stored: Arrays) -> Check:
    return Check.model_validate_json(str(stored["json"]))


def _transcript_hash(recording: Recording) -> str:
    said = [(each.speaker, each.start, each.end, each.text) for each in recording.utterances]
    return digest(recording.key, said)


def _line_of(recording: Recording, found: Check) -> CheckLine:
    return CheckLine(
        recording=recording.key,
        transcript=_transcript_hash(recording),
        voices=sorted(map(recording.voice_id, speakers_in(recording))),
        check=found,
    )


def _applied(reading: Reading, checks: Mapping[str, Check]) -> Reading:
    recordings = (checks[r.key].applied_to(r) if r.key in checks else r for r in reading.recordings)
    return replace(reading, recordings=tuple(recordings), checks=checks)
