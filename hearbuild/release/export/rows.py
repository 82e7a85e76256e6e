"""What each format's writer is given: a release's rows, and the means to write their audio."""

import hashlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from hearbuild.audio.io import stated_md5
from hearbuild.errors import InputError
from hearbuild.planning.records import RowRecord
from hearbuild.release.export.prompts import ReplyFormat
from hearbuild.release.layout import AUDIO_MD5
from hearbuild.release.reading import Release
from hearbuild.storage.disk import link_or_copy
from hearbuild.storage.files import write_bytes
from hearbuild.table import columns

AUDIO_FOLDER = "audio"


@dataclass(frozen=True)
class Rows:
    """A release, and how it is to be written."""

    release: Release
    relative_paths: bool
    reply_format: ReplyFormat
    held_out: Collection[str]  # the ids of the rows for validation

    def training(self) -> Iterator[RowRecord]:
        return (each for each in self.release.records() if each.question_id not in self.held_out)

    def validation(self) -> Iterator[RowRecord]:
        return (each for each in self.release.records() if each.question_id in self.held_out)

    def write_audio(
        self, out: Path, suffix: str = "flac", convert: Callable[[bytes], bytes] = bytes
    ) -> dict[str, str]:
        """Gives each path as the export states it, by question id.

        Most questions about a clip share their audio, which is then stored once.
        """
        md5s = dict(columns(self.release.rows, "question_id", AUDIO_MD5))
        paths: dict[str, str] = {}
        written: dict[bytes, Path] = {}
        for question_id, flac in self.release.audio(md5s):
            if md5s[question_id] not in (None, stated_md5(flac)):
                raise InputError(
                    f"{self.release.folder}: the audio of {question_id} is not its own."
                )
            name = f"{AUDIO_FOLDER}/{question_id}.{suffix}"
            path = out / name
            if (first := written.setdefault(hashlib.sha256(flac).digest(), path)) != path:
                link_or_copy(first, path)
            else:
                write_bytes(path, convert(flac))
            paths[question_id] = name if self.relative_paths else str(path)
        if missing := len(md5s) - len(paths):
            raise InputError(
                f"{self.release.folder}: {missing} rows are in no shard. Copy it again."
            )
        return paths
