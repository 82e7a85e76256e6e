"""Checking a finished release from its files, and against the takedowns of its work folder.

Start at `verify_release`, which needs no model: `records.py` checks the answers and pairs, and
`shards.py` the columns and audio. `regate` runs the gates again on the audio that shipped.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hearbuild.audio.io import decode_flac
from hearbuild.cache import Cache
from hearbuild.errors import InputError, UnreadableError
from hearbuild.gates.chain import GateChain, plugin_gates
from hearbuild.gates.gate import FittedTake, GateContext
from hearbuild.languages import Language, find_language
from hearbuild.models.registry import (
    GateModels,
    Weights,
    find_transcriber,
    find_verifier,
    on_demand,
)
from hearbuild.models.runtime import choose_device
from hearbuild.parallel import threaded_map, usable_cores
from hearbuild.planning.rows import RowRecord, splices
from hearbuild.plugins import load_plugin
from hearbuild.release.layout import CARD_FILE, RECORDS_FILE
from hearbuild.release.manifest import Manifest
from hearbuild.release.packing import ReleaseKind
from hearbuild.release.reading import Release
from hearbuild.storage.hashing import file_sha256
from hearbuild.storage.workfolder import MANIFEST_FILE
from hearbuild.synthesis.revoicing import embed_voices
from hearbuild.synthesis.splice import slot_of
from hearbuild.synthesis.take_log import TakeKey, passed_takes, read_log, take_of
from hearbuild.table import columns, record_at

_CHECKED = (
    "Checked now, with no model: the files' hashes, the columns, each answer against its timeline, "
    "that twins differ only in the swapped utterance, and the stored gate scores."
)
_CHECKED_IN_SCRIPTS = (
    "Checked now, with no model: the files' hashes, the columns, each answer against its script, "
    "the pairs, and the stored gate scores. Each line passed the gates when it was made."
)


@dataclass(frozen=True)
class Verification:
    """What `verify_release` found: a line for each problem, and the size of what it checked."""

    rows: int
    pairs: int
    problems: tuple[str, ...]
    scope: tuple[str, ...] = ()  # what was checked, now and by the build, for people

    @property
    def passed(self) -> bool:
        return not self.problems


@dataclass(frozen=True)
class Regating:
    """What `regate` found: a line for each row that fails, and how many swaps it heard."""

    swaps: int
    without_reference: int  # swaps on which only the word gate could run
    mixed: int  # swaps left out, since other speakers talk over the shipped take
    problems: tuple[str, ...]


def verify_release(
    kind: ReleaseKind, release: Release, plugins: Sequence[str] = ()
) -> Verification:
    """Checks a release's hashes, counts, records and shards, with no model.

    `plugins` are the user's own copies of any that the release's tasks come from.
    """
    manifest, problems = release.manifest, []
    check_plugins(manifest, plugins)
    try:
        release.check_takedowns()
    except InputError as error:
        problems.append(str(error))
    problems += _check_files(release.folder, manifest)
    try:
        counts = kind.count(release.whole_rows)
        if counts != manifest.counts:
            problems.append(f"{MANIFEST_FILE}: its counts are not those of {RECORDS_FILE}")
        problems += kind.check(release, plugins)
    except UnreadableError as error:
        return Verification(rows=0, pairs=0, problems=(*problems, str(error)))
    scope = (_CHECKED_IN_SCRIPTS,) if release.is_benchmark else (_CHECKED, manifest.audio_coverage)
    return Verification(rows=counts.rows, pairs=counts.pairs, problems=tuple(problems), scope=scope)


def regate(
    release: Release,
    assignments: Sequence[str],
    on_swap: Callable[[int, int], None],
    plugins: Sequence[str] = (),
) -> Regating:
    """Runs the gates again on the shipped audio of a release that has passed `verify`.

    The voices' references are private, so the speaker gate needs the work folder around it.

    Args:
        assignments: Settings as for `--set`, which say where local weights are.
        on_swap: Gets the number of swaps that are done, and of all.
    """
    release.refuse_benchmark()
    manifest, rows = release.manifest, release.rows
    language = find_language(manifest.language, plugins)
    models = _gate_models(manifest, assignments, language)
    logged = passed_takes(read_log(release.work.takes)) if release.work else {}
    places, heard_alone, mixed = {}, set(), set()
    named = zip(columns(rows, "question_id", "clip_id"), splices(rows), strict=True)
    for place, ((question_id, clip_id), splice) in enumerate(named):
        if splice and splice.mixed:
            mixed.add((clip_id, splice))
        elif splice:
            heard_alone.add((clip_id, splice))
            places[question_id] = place
    verdicts: dict[tuple[TakeKey, int], str | None] = {}
    problems, without_reference = [], set()
    # An empty cache, since a stored score would prove nothing.
    with tempfile.TemporaryDirectory(prefix="hearbuild-regate-") as scratch:
        gates = GateChain(
            GateContext(models, manifest.gates, Cache(Path(scratch)), language),
            plugin_gates(plugins),
        )
        for question_id, audio in release.audio(places):
            record = record_at(rows, places[question_id], RowRecord)
            assert record.splice is not None
            key = take_of(record.clip_id, record.splice)
            turn = record.as_timeline()[record.splice.utterance]
            take = decode_flac(audio)[slot_of(turn)]
            if (heard := (key, hash(take.tobytes()))) not in verdicts:
                line = logged.get(key)
                if line and line.compared:
                    fitted = FittedTake(take, line.text, embed_voices(gates, **vars(line.compared)))
                else:
                    without_reference.add(key)
                    fitted = FittedTake(take, turn.text)
                verdicts[heard] = gates.run([fitted])[0].reason
                on_swap(len(verdicts), len(heard_alone))
            if reason := verdicts[heard]:
                problems.append(f"{record.question_id}: its audio fails the gates ({reason})")
    return Regating(
        swaps=len(verdicts),
        without_reference=len(without_reference),
        mixed=len(mixed),
        problems=tuple(problems),
    )


def check_plugins(manifest: Manifest, given: Sequence[str]) -> None:
    """Refuses a release with a plug-in's task, unless one of the `given` plug-ins has it."""
    known = {name for source in given for name in load_plugin(source).names("task")}
    for plugin in manifest.plugins:
        if missing := [name for name in plugin.tasks if name not in known]:
            raise InputError(
                f"The task {missing[0]} of this release is from the plug-in {plugin.name}. If you "
                "trust your copy of that code, name it with --plugin."
            )


def _check_files(release: Path, manifest: Manifest) -> Iterator[str]:
    names = (path.relative_to(release).as_posix() for path in release.rglob("*") if path.is_file())
    # Git and the Hub's client keep files of their own in a copy, under names with a dot.
    present = {name for name in names if not any(part[0] == "." for part in name.split("/"))}
    listed = sorted(present & manifest.files.keys())
    hashes = threaded_map(file_sha256, (release / name for name in listed), usable_cores())
    found = dict(zip(listed, hashes, strict=True))
    for name in sorted({*present, *manifest.files, RECORDS_FILE, CARD_FILE} - {MANIFEST_FILE}):
        if name not in present:
            yield f"{name}: is missing"
        elif name not in manifest.files:
            # Any other is the builder's own, such as a licence, and `publish` does not send it.
            if name.endswith(".parquet") or name in (CARD_FILE, RECORDS_FILE):
                yield f"{name}: is not in the manifest"
        elif found[name] != manifest.files[name]:
            yield f"{name}: its SHA-256 is not the manifest's"


def _gate_models(manifest: Manifest, assignments: Sequence[str], language: Language) -> GateModels:
    settings = manifest.model_settings(("verifier", "verifier_weights", "whisper"), assignments)
    device = choose_device(settings)
    transcriber = find_transcriber(settings).listening_for(language)
    found = {"verifier": find_verifier(settings), "transcriber": transcriber}
    for role, weights in found.items():
        _check_same(role, weights, manifest)
    return GateModels(
        verifier=on_demand(found["verifier"], device, settings.threads),
        transcriber=on_demand(found["transcriber"], device, settings.threads),
    )


def _check_same(role: str, weights: Weights, manifest: Manifest) -> None:
    if sorted(weights.hashes) != sorted(manifest.models[role].sha256.values()):
        raise InputError(
            f"{weights.files[0].parent}: these are not the {role} weights in the manifest. "
            "Name the right ones with --set models.whisper or models.verifier_weights."
        )
