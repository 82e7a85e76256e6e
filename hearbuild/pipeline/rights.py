"""What keeps recordings and voices out of a build.

That is the folder's lists and takedowns, the blocklist, and other releases with which it must share
no recording. `in_force` and `usable` run before planning, and `RightsCheck` on the rows.
"""

import fnmatch
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from hearbuild.corpora.table import Reading, Skipped, wanted_sources
from hearbuild.errors import BuildError, InputError
from hearbuild.pipeline.kinds import kind_of
from hearbuild.pipeline.takedown import take_down, trace_earlier_takedowns
from hearbuild.planning.drafter import twinned_tasks
from hearbuild.recipes.table import find_recipes
from hearbuild.release.manifest import check_takedowns_are_known
from hearbuild.release.reading import NoReleaseError, Release, work_folder_of
from hearbuild.rights.lineage import ancestors_of, descend, pointer_to, takedowns_due
from hearbuild.rights.lists import (
    Names,
    Withdrawals,
    check_no_takedown_is_open,
    listed,
    rights_folder,
    speakers_in,
    with_kept_lists,
)
from hearbuild.rights.provenance import Provenance
from hearbuild.rights.traces import (
    TAKEN_DOWN_COPY,
    Reach,
    SourceFingerprint,
    fingerprints_of,
    heard_today,
    reach,
)
from hearbuild.settings import Settings
from hearbuild.settings.groups import PUBLIC_CORPORA
from hearbuild.storage.files import write_bytes
from hearbuild.storage.workfolder import MANIFEST_FILE, WorkFolder
from hearbuild.table import column
from hearbuild.timeline import Barrier, Recording

_MEETING = re.compile(r"(?<![a-z0-9])(b[a-z]{2}\d{3}|(?:e[ns]|i[bns]|ts)\d{4}[a-z]?)(?![a-z0-9])")
_OUR_CLIP = re.compile(r"(ami|icsi|voxmm|custom)_[0-9a-f]{12}")
# A user's `call1` is not someone else's.
_SHORTEST_CUSTOM_NAME = 11
_SHA256 = re.compile(r"\b[0-9a-f]{64}\b")
_CELLS = re.compile(r"[,;\t]")
_MARGIN_SECONDS = 0.2  # around a stretch that was taken down
_MOST_NAMED = 5  # in a message

_KEEP_APART = (
    "and a test set must share nothing with training data. Divide the recordings with "
    "split/train.txt and test.txt, or ask for the overlap with --split all."
)


def in_force(settings: Settings, work: WorkFolder, *, may_remove: bool) -> Settings:
    """Applies the takedowns that the folder still lacks, and adds its stored lists to settings.

    It lacks those made since in the folders that it descends from. The caller holds a lock. With
    `may_remove`, that is on the whole folder, and rows may go.
    """
    check_no_takedown_is_open(work.root)
    loose = descend(work, settings)
    for each in (work, *ancestors_of(work)):
        check_takedowns_are_known(each, Release.of(each).manifest_if_sound)
    own = Withdrawals.of(work.root)
    if due := own.lacking([*takedowns_due(work), *loose]):
        _apply(Withdrawals(takedowns=[*own.takedowns, *due]), work, may_remove)
    if may_remove and not settings.is_transfer:
        trace_earlier_takedowns(work)
    return with_kept_lists(settings, work).with_rights(follows=(pointer_to(work),))


def _apply(withdrawals: Withdrawals, work: WorkFolder, may_remove: bool) -> None:
    if not (work.cache.exists() or Release.of(work).exists):
        withdrawals.finished().save(work.root)
    elif may_remove:
        withdrawals.save(work.root)
        take_down(kind_of(Release.of(work)), work, speakers=(), recordings=())
    else:
        raise InputError(
            f"{work.root}: has not had a takedown of the folder that it descends from. Apply it "
            f"with `hearbuild takedown {work.root}`."
        )


def check_permission(settings: Settings) -> None:
    """Refuses to clone the voices of the user's own corpus until they confirm that they may."""
    own = [corpus for corpus in settings.corpora if corpus not in PUBLIC_CORPORA]
    if not own or settings.rights.may_clone_custom:
        return
    uses_engine = settings.swaps.matched_control or any(
        recipe.audio != "real" for recipe in find_recipes(settings.swaps.recipes)
    )
    if uses_engine and twinned_tasks(settings):
        raise InputError(
            f"This would clone the voices in your `{own[0]}` corpus. If you may, confirm it "
            "by adding --set rights.may_clone_custom=true. Name any speaker who has not agreed "
            "in rights.do_not_clone."
        )


def usable(reading: Reading, settings: Settings, work: WorkFolder, *, is_frozen: bool) -> Reading:
    """Leaves out what was taken down, and what would mix a test set with training data.

    With `is_frozen` it does only the first, since the questions' own build was allowed the rest.
    """
    reading = _without_withdrawn(reading, work)
    return reading if is_frozen else _apart_from_other_releases(reading, settings, work)


def _without_withdrawn(reading: Reading, work: WorkFolder) -> Reading:
    """Leaves out what the folder's takedowns cover under other names."""
    withdrawals = Withdrawals.of(work.root)
    if not (traces := withdrawals.traces):
        return reading
    named = {r.voice_id(speaker) for r in reading.recordings for speaker in r.excluded}
    found = {
        each.key: reach(traces, each, named.__contains__)
        for each in heard_today(reading.recordings, work)
    }
    voices = {voice for each in found.values() for voice in each.voices}
    # An id that is hers in one recording and someone else's in another loses only her stretches.
    voices.difference_update(*(each.others for each in found.values()))
    recordings, notes = [], [f"{v} was taken down under another name." for v in sorted(voices)]
    for each in reading.recordings:
        labels = {speaker for speaker in speakers_in(each) if each.voice_id(speaker) in voices}
        own = found.get(each.key, Reach(False, {}, [], set()))
        spans = [*own.spans, *(s for v in own.voices.keys() - voices for s in own.voices[v])]
        barriers = (
            Barrier(a - _MARGIN_SECONDS, b + _MARGIN_SECONDS, TAKEN_DOWN_COPY) for a, b in spans
        )
        if spans:
            notes.append(f"{each.key}: {len(spans):,} stretches were taken down.")
        recordings.append(
            replace(
                each,
                barriers=tuple(sorted((*each.barriers, *barriers))),
                excluded=each.excluded | labels,
                unclonable=each.unclonable | labels,
            )
        )
    why = "It holds a recording that was taken down."
    copies = [Skipped(key, TAKEN_DOWN_COPY, why) for key in found if found[key].is_whole]
    notes += [f"{each.recording} is left out. {why}" for each in copies]
    return replace(reading, recordings=tuple(recordings)).without(copies, notes)


def _apart_from_other_releases(reading: Reading, settings: Settings, work: WorkFolder) -> Reading:
    """Leaves out recordings that would put a test set into training data, or the reverse."""
    shared = _shared_with_other_side(reading.recordings, settings, work)
    skipped = [
        Skipped(key, "in_other_release", f"It is in {other}, {_KEEP_APART}")
        for key, other in shared.items()
    ]
    notes = [
        f"{count:,} recordings are left out. They are in {other}, {_KEEP_APART}"
        for other, count in Counter(shared.values()).items()
    ]
    return reading.without(skipped, notes)


def check_still_apart(used: Sequence[Recording], settings: Settings, work: WorkFolder) -> None:
    """Fails if another build has meanwhile released one of these recordings on the other side."""
    for key, other in _shared_with_other_side(used, settings, work).items():
        raise BuildError(f"{key}: is now in {other}, {_KEEP_APART} Or build again without it.")


def _shared_with_other_side(
    recordings: Sequence[Recording], settings: Settings, work: WorkFolder
) -> dict[str, str]:
    """For each recording that a release of the other preset has, that release.

    The recordings that this folder has already released stay its own.
    """
    if (settings.split or "").lower() == "all":
        return {}
    own = Release.of(work)
    is_released = own.has_manifest and own.preset == settings.preset
    released = set(Provenance.read(work).recordings_used if is_released else ())
    new, shared = [each for each in recordings if each.key not in released], dict[str, str]()
    for other in work.others():
        with suppress(InputError, OSError):
            release = Release.of(other)
            if release.has_manifest and {release.preset, settings.preset} == {"hear", "cash"}:
                found = OtherRelease.at(other.root).shared(new, work.root)
                shared |= dict.fromkeys(found, f"the {release.preset} release {other.root}")
    return shared


class RightsCheck:
    """Reads the blocklist and the releases that the build must share no recording with."""

    def __init__(self, settings: Settings, work: WorkFolder) -> None:
        self._settings = settings
        self._work = work
        self._blocklist = _Blocklist(settings.rights.blocklist, work.root)
        self._others = [OtherRelease.at(path) for path in settings.rights.disjoint_from]

    def check(self, provenance: Provenance, recordings: Mapping[str, Recording]) -> list[str]:
        """Fails if the rows use a barred recording, and otherwise returns notes.

        It is called on the planned rows, and again on the final ones.
        """
        used = [recordings[key] for key in provenance.recordings_used if key in recordings]
        missing = [key for key in provenance.recordings_used if key not in recordings]
        if missing and (self._settings.rights.blocklist or self._others):
            raise BuildError(
                f"{_some(missing, ', ')}: released, but cannot be read now, and so not checked "
                "against rights.blocklist or --disjoint-from. Restore it, or add it to "
                "rights.exclude_recordings."
            )
        if barred := self._barred(used):
            # The rest of the corpus too, or each new plan could bring in another.
            path = rights_folder(self._work.root) / "barred-recordings.txt"
            everywhere = set(self._barred(list(recordings.values())))
            if str(path) in self._settings.rights.exclude_recordings:
                everywhere.update(listed([str(path)]))
            write_bytes(path, "".join(f"{key}\n" for key in sorted(everywhere)).encode())
            raise BuildError(
                f"{len(barred)} of this build's recordings may not be used: "
                f"{_some([f'{key} {why}' for key, why in sorted(barred.items())], '; ')}. "
                f"To build without them, add {path} to rights.exclude_recordings."
            )
        return [*self._shared_speakers(provenance, used), *self._notes(used)]

    def _barred(self, recordings: Sequence[Recording]) -> dict[str, str]:
        why = "is on the blocklist, or is a copy of one that was taken down"
        barred = dict.fromkeys(self._blocklist.among(recordings), why)
        for other in self._others:
            for key, how in other.shared(recordings, self._work.root).items():
                barred[key] = f"is in {other.path} ({how})"
        return barred

    @cached_property
    def _their_voices(self) -> list[set[str]]:
        return [other.voices(self._settings) for other in self._others]

    def _shared_speakers(self, provenance: Provenance, used: Sequence[Recording]) -> Iterator[str]:
        voices = {voice for clip in provenance.clips.values() for voice in clip.speakers}
        voices.update(voice for row in provenance.rows.values() for voice in row.voices)
        local = tuple(f"{each.key}/" for each in used if not each.global_speakers)
        ours = {voice for voice in voices if not voice.startswith(local)}
        for other, theirs in zip(self._others, self._their_voices, strict=True):
            if shared := sorted(ours & theirs):
                speaking = f"but {len(shared)} speakers: {_some(shared, ', ')}"
            elif ours and theirs:
                speaking = "and no speaker, as far as ids tell"
            else:
                speaking = "and ids do not tell whether a speaker is"
            yield f"No recording is shared with {other.path}, {speaking}."

    def _notes(self, used: Sequence[Recording]) -> Iterator[str]:
        release = self._settings.release
        if self._settings.rights.blocklist:
            yield f"No recording used is among the blocklist's {self._blocklist.size} entries."
        lacking = [] if release.contact or release.synthetic_source else ["release.contact"]
        if any(recording.corpus == "custom" for recording in used):
            lacking += [
                f"release.{name}"
                for name in ("custom_credit", "custom_licence")
                if not getattr(release, name)
            ]
        if lacking:
            yield f"Before you publish, set {', '.join(lacking)}, which the card prints."


def _some(names: Sequence[str], joiner: str) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else ""
    return joiner.join(names[:_MOST_NAMED]) + more


@dataclass(frozen=True)
class OtherRelease:
    """A release with which a build must share no recording: ours, or the published HEAR."""

    path: Path
    names: frozenset[str]  # of its recordings from public corpora, in lower case
    sources: list[SourceFingerprint] = field(default_factory=list)

    @classmethod
    def at(cls, path: Path) -> "OtherRelease":
        """Reads it. Only names are used, so a takedown that is still open there does no harm."""
        try:
            release = Release.open(path, check_takedowns=False)
        except NoReleaseError as error:
            raise InputError(
                f"--disjoint-from {path}: holds no release. Name a finished build, its release, or "
                "a folder with HEAR's parquet files."
            ) from error
        if not release.has_manifest:
            return cls(path, frozenset(_id_starts(release)))
        sources = release.manifest.sources
        names = {name for each in sources for name in _names(each.corpus, each.recording_id)}
        if release.work:  # Only its work folder knows what the user's own recordings are called.
            with suppress(InputError):
                keys = Provenance.read(release.work).recordings_used
                names.update(name for key in keys for name in _names(*key.split("/", 1)))
        return cls(path, frozenset(names), sources)

    def shared(self, recordings: Sequence[Recording], work: Path) -> dict[str, str]:
        """Each shared recording's key, and how it was known."""
        found = {r.key: "by its name" for r in recordings if self._has_name(r.corpus, r.id)}
        rest = [r for r in recordings if r.key not in found and r.audio] if self.sources else []
        by_hash = {source.fingerprint: source for source in self.sources}
        by_length = sorted(self.sources, key=lambda source: source.seconds)
        lengths = [source.seconds for source in by_length]
        for recording, own in zip(rest, fingerprints_of(rest, work), strict=True):
            first = bisect_left(lengths, recording.seconds - 1)
            near = by_length[first : bisect_right(lengths, recording.seconds + 1)]
            if same := by_hash.get(own.fingerprint) or next(filter(own.sounds_like, near), None):
                found[recording.key] = f"a copy of {same.key}"
        return found

    def _has_name(self, corpus: str, recording_id: str) -> bool:
        # Published ids give no corpus, and may start with the name of a video.
        is_video = not self.sources and len(recording_id) >= _SHORTEST_CUSTOM_NAME
        names = _names(corpus, recording_id) | ({recording_id.casefold()} if is_video else set())
        return not self.names.isdisjoint(names)

    def voices(self, settings: Settings) -> set[str]:
        """Its speakers, from its work folder or else from our transcripts of its recordings."""
        if (work := work_folder_of(self.path)) and (heard := Provenance.read(work)).rows:
            in_clips = {v for clip in heard.clips.values() for v in (*clip.speakers, *clip.others)}
            return in_clips.union(*(added.voices for added in heard.rows.values()))
        voices: set[str] = set()
        every_split = settings.model_copy(update={"split": "all"})
        for corpus in settings.corpora.keys() & PUBLIC_CORPORA:
            for source in wanted_sources(every_split, corpus, False, []):
                if self._has_name(corpus, source.id):
                    with suppress(InputError):
                        voices.update(f"{corpus}/{u.speaker}" for u in source.read().utterances)
        return voices


def _names(corpus: str, recording_id: str) -> set[str]:
    """The names by which a recording is known in other releases.

    A user's copy of a meeting, such as `ES2004a.Mix-Headset`, keeps the meeting's name.
    """
    name = recording_id.casefold()
    return {name} if corpus in PUBLIC_CORPORA else set(_MEETING.findall(name))


def _id_starts(release: Release) -> Iterator[str]:
    """`Bmr019` of `Bmr019_c3_VC`. A video's name may hold an underscore itself."""
    columns = [name for name in ("question_id", "clip_id") if name in release.rows.column_names]
    ids = {str(name) for each in columns for name in column(release.rows, each)}
    if not columns or any(map(_OUR_CLIP.match, ids)):
        raise InputError(
            f"{release.folder}: its ids do not name their recordings. Name a whole release, "
            f"with its {MANIFEST_FILE}."
        )
    for name in map(str.casefold, ids):
        parts = name.split("_")
        yield from ("_".join(parts[:count]) for count in range(1, len(parts) + 1))
        yield from _MEETING.findall(name)


class _Blocklist:
    """`rights.blocklist`, and the sound of the recordings that were taken down.

    Most entries name nothing in a given build, so a line is read in every likely way.
    """

    def __init__(self, entries: Sequence[str], work: Path) -> None:
        self._work = work
        lines = list(listed(entries))
        names = {part.strip() for line in lines for part in (line, *_CELLS.split(line))}
        names.update(line.split()[0] for line in lines if line.split())
        self._names = Names(names)
        self._patterns = [name.casefold() for name in names if "*" in name]
        self._hashes = {found for line in lines for found in _SHA256.findall(line.lower())}
        self._hashes.update(h for each in Withdrawals.of(work).takedowns for h in each.fingerprints)
        self.size = len(lines)

    def among(self, recordings: Sequence[Recording]) -> list[str]:
        blocked = {recording.key for recording in recordings if self._is_named(recording)}
        if self._hashes:
            sources = zip(recordings, fingerprints_of(recordings, self._work), strict=True)
            blocked |= {each.key for each, source in sources if source.fingerprint in self._hashes}
        return sorted(blocked)

    def _is_named(self, recording: Recording) -> bool:
        forms = (recording.key.casefold(), recording.id.casefold())
        return (
            recording.key in self._names
            or recording.corpus in self._names
            or any(fnmatch.fnmatchcase(form, each) for each in self._patterns for form in forms)
        )
