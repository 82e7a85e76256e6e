"""Packing against FLAC encoding alone, for AMI and for a tenth as much. Linux only.

    python benchmarks/packing.py AMI SPEECH [--preset cash] [--every N]

The rows are AMI's real plan, as if every swap passed. No model runs: each meeting's audio is the
WAV files under SPEECH (16 kHz), repeated to its length, and a take is other speech as long as its
slot. Packing is all from chosen rows to a finished release, in a driver and one worker; times are
their CPU seconds together. All of AMI needs 20 GB in the temporary folder.
"""

import argparse
import math
import os
import re
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from ami_parts import copy_of
from processes import own_process, peak_megabytes

from hearbuild import load_settings
from hearbuild.audio.clean_speech import CROSS_FADE_SECONDS
from hearbuild.audio.io import RATE, read_span
from hearbuild.cache import Cache
from hearbuild.corpora import read_corpora
from hearbuild.gates.gate import Scores
from hearbuild.models.registry import ModelChoice, Weights
from hearbuild.pipeline.kinds import CLIPS
from hearbuild.pipeline.planning import read, write_plan
from hearbuild.release.clip_rows import built_rows
from hearbuild.release.kept import Kept
from hearbuild.release.manifest import Manifest
from hearbuild.release.packing import NewRows, write_release
from hearbuild.release.shards import write_shard
from hearbuild.rights.provenance import Provenance
from hearbuild.rights.traces import fingerprints_of
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.requests import SwapRequests
from hearbuild.synthesis.revoicing import SwapResult
from hearbuild.synthesis.splice import FITTED_STAGE
from hearbuild.synthesis.takes import Take
from hearbuild.timeline import Span

LENGTH_STEP_SECONDS = 300


def add_audio(settings, corpus, speech):
    """Meetings of about one length are links to one file."""
    heard = np.concatenate(
        [soundfile.read(p, dtype="int16")[0] for p in sorted(speech.rglob("*.wav"))]
    )
    (corpus / "audio").mkdir()
    made = {}
    for recording in read_corpora(settings, need_audio=False).recordings:
        seconds = math.ceil(recording.seconds / LENGTH_STEP_SECONDS) * LENGTH_STEP_SECONDS
        path = corpus / "audio" / f"{recording.id}.Mix-Headset.wav"
        if made.setdefault(seconds, path) == path:
            soundfile.write(path, np.resize(heard, seconds * RATE), RATE)
        else:
            path.hardlink_to(made[seconds])


def passing_takes(planned, cache):
    builder, results = SwapRequests(planned.recordings), {}
    for row in planned.first_choice.rows:
        if row.swap and row.swap.id not in results:
            request = builder.request_for(row.clip, row.swap)
            span = Span(0, request.slot.spans[0].seconds + 2 * CROSS_FADE_SECONDS)
            audio = read_span(request.slot.tracks, span)
            cache.fetch_audio(FITTED_STAGE, request.swap_id, (), audio.copy)
            take = Take(0, 0, 0, None, Scores(0.9, 0.1, 0.9, 0, request.text, 0), request.swap_id)
            results[request.swap_id] = SwapResult(request, (take,))
    return results


def timed_shard(shard):
    """Runs in the worker, and times the encoder's calls as they happen."""
    write, encoding = soundfile.write, np.zeros(2)

    def timed_write(buffer, *arguments, **options):
        started = time.process_time()
        write(buffer, *arguments, **options)
        encoding[:] += time.process_time() - started, buffer.getbuffer().nbytes

    soundfile.write = timed_write
    written = write_shard(shard)
    soundfile.write = write
    return written, encoding, time.process_time(), peak_megabytes()


def audio_bytes(release):
    """Of each row's own audio. `answer_audio` repeats an option, so it does not count."""
    import pyarrow.parquet as pq

    return sum(
        column.total_uncompressed_size
        for metadata in map(pq.read_metadata, release.glob("data/*.parquet"))
        for group in map(metadata.row_group, range(metadata.num_row_groups))
        for column in map(group.column, range(group.num_columns))
        if re.fullmatch(r"(audio|option_audio_.)\.bytes", column.path_in_schema)
    )


def pack(settings, out):
    work = WorkFolder.open(out)
    planned = write_plan(read(settings, work, need_audio=True), settings, work)
    results = passing_takes(planned, Cache(work.cache))
    rows, recordings, reports = planned.first_choice.rows, planned.recordings, []
    models = ModelChoice(
        *(Weights(kind, kind, (), ()) for kind in ("piper", "ge2e", "whisper")), "cpu", 1
    )

    def write_shards(shards):
        with own_process() as worker:
            for shard in shards:
                written, *report = worker.submit(timed_shard, shard).result()
                reports.append(report)
                yield written

    started = time.process_time()
    new = NewRows(*built_rows(rows, results, recordings))
    provenance = Provenance().with_rows(rows, recordings)
    provenance.save(work)
    manifest = Manifest.of(settings, models)
    manifest.sources = fingerprints_of([recordings[key] for key in provenance.recordings_used], out)
    write_release(CLIPS, work, manifest, Kept(CLIPS.schema.empty_table()), new, write_shards)
    driver = time.process_time() - started
    _, worker, worker_peak = reports[-1]
    distinct, encoded_bytes = sum(report[0] for report in reports)
    each = distinct * audio_bytes(work.release) / encoded_bytes
    seconds = driver + worker
    print(f"  {len(rows):,} rows: driver {driver:.1f} s, worker {worker:.1f} s")
    print(f"  Encoding each row, {each:.1f} s / packing: {each / seconds:.0%} (at least 70%)")
    print(f"  Encoding each distinct audio, {distinct:.1f} s / packing: {distinct / seconds:.0%}")
    print(
        f"  Peak memory: driver {peak_megabytes():.0f} MB, worker {worker_peak:.0f} MB", flush=True
    )
    return np.array([seconds, peak_megabytes(), worker_peak])


def measure(ami, speech, preset, every):
    print("Every meeting" if every == 1 else f"One meeting in {every}", flush=True)
    with tempfile.TemporaryDirectory() as name:
        corpus = copy_of(ami, Path(name, "ami"), every=every)
        settings = load_settings(
            None, [f"preset={preset}", f"corpora.ami={corpus}", "split=all", "models=lite"]
        )
        add_audio(settings, corpus, speech)
        with own_process() as driver:
            return driver.submit(pack, settings, Path(name, "out")).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ami", type=Path)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--preset", default="hear")
    parser.add_argument("--every", type=int, default=1, help="use one meeting in so many")
    given = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    tenth, whole = (
        measure(given.ami, given.speech, given.preset, given.every * step) for step in (10, 1)
    )
    seconds, _, worker = whole / tenth
    print(f"Time, at ten times the input: {seconds:.1f} (at most 11)")
    print(f"Memory: worker {worker:.2f} (at most 1.5), driver {whole[1] / 2000:.0%} of 2 GB")


if __name__ == "__main__":
    main()
