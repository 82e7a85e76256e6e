"""Keeping recordings and voices out of a build."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from hearbuild.corpora.names import Names, listed, speakers_in, suggestion
from hearbuild.corpora.withdrawals import Withdrawals
from hearbuild.errors import InputError
from hearbuild.settings import Settings
from hearbuild.timeline import Barrier, Recording, Sound, Utterance

# Transcript times are not exact.
_MARGIN_SECONDS = 0.2


class Restrictions:
    """The `rights` lists of the settings, and the takedowns of the work folder."""

    def __init__(self, settings: Settings, work: Path | None) -> None:
        self.rights = settings.rights
        self.withdrawn_speakers, self.withdrawn_recordings = Withdrawals.of(work).names
        self.do_not_clone = Names(listed(self.rights.do_not_clone))
        self.speakers = Names(listed(self.rights.exclude_speakers))
        self.recordings = Names(listed(self.rights.exclude_recordings))

    def excludes(self, key: str) -> bool:
        """Whether the recording with this `Recording.key` must not even be read."""
        return key in self.recordings or key in self.withdrawn_recordings

    def apply(self, recording: Recording) -> Recording:
        if not (self.do_not_clone or self.speakers or self.withdrawn_speakers):
            return recording
        speakers = speakers_in(recording)
        unclonable, barred, withdrawn = (
            frozenset(speaker for speaker in speakers if f"{recording.key}/{speaker}" in names)
            for names in (self.do_not_clone, self.speakers, self.withdrawn_speakers)
        )
        # Clips are cut around a listed speaker. A takedown sets no barrier, since the clips that
        # it spared must be cut as before, to keep their takes.
        events: Iterable[Utterance | Sound] = (*recording.utterances, *recording.sounds)
        barriers = [
            Barrier(max(0, e.start - _MARGIN_SECONDS), e.end + _MARGIN_SECONDS, "excluded_speaker")
            for e in events
            if e.speaker in barred
        ]
        return replace(
            recording,
            barriers=tuple(sorted((*recording.barriers, *barriers))),
            unclonable=unclonable | barred | withdrawn,
            excluded=barred | withdrawn,
        )

    def check(self, recordings: Sequence[Recording], skipped: Iterable[str]) -> list[str]:
        """Refuses a list entry that names nothing that was read. Gives warnings."""
        keys = {recording.key for recording in recordings}.union(skipped)
        warnings = self._check("exclude_recordings", self.recordings, keys, "recording")
        if recordings and (self.rights.do_not_clone or self.rights.exclude_speakers):
            voices = {r.voice_id(speaker) for r in recordings for speaker in speakers_in(r)}
            warnings += self._check("do_not_clone", self.do_not_clone, voices, "speaker")
            warnings += self._check("exclude_speakers", self.speakers, voices, "speaker")
        return warnings

    def _check(self, setting: str, names: Names, ids: set[str], kind: str) -> list[str]:
        if getattr(self.rights, setting) and not names:
            return [f"rights.{setting}: the list is empty."]
        if not (names and (unmatched := names.unmatched(ids))):
            return []
        more = f", nor do {len(unmatched) - 1} more entries" if unmatched[1:] else ""
        problem = (
            f"rights.{setting}: {unmatched[0][:80]!r} names no {kind} in the chosen split{more}."
            f"{suggestion(unmatched[0], ids)}"
        )
        if self.rights.allow_unmatched:
            return [problem]
        raise InputError(
            f"{problem} If the list covers more than this build, set rights.allow_unmatched=true."
        )
