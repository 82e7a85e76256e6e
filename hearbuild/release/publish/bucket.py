"""S3, Google Cloud Storage, a folder, or any other file system that fsspec knows.

These cannot replace several files at once. So each is first sent to a name of its hash, where no
reader looks, and then all are copied into place by the service itself.
"""

import posixpath
from pathlib import Path

import fsspec
from fsspec.asyn import AsyncFileSystem

from hearbuild.errors import InputError
from hearbuild.models.runtime import one_line
from hearbuild.release.layout import GOLD_FOLDER, RECORDS_FILE
from hearbuild.release.publish.store import (
    LEDGER_FILE,
    OWN_FOLDER,
    SHARD,
    WHY_UNFINISHED,
    Change,
    Store,
)
from hearbuild.storage.workfolder import MANIFEST_FILE
from hearbuild.synthesis.scheduler import Report

_STAGED = f"{OWN_FOLDER}/staged"


class Bucket(Store):
    """A release in a bucket or a folder, reached through fsspec."""

    def __init__(self, address: str) -> None:
        try:
            self._files, root = fsspec.url_to_fs(address, skip_instance_cache=True)
        except Exception as error:  # An unknown scheme, a missing package, or a client's own.
            raise InputError(f"{address}: cannot be opened ({one_line(error)}).") from error
        self._root = root.rstrip("/")
        if not self._root:
            raise InputError(f"{address}: names no bucket or folder.")
        self.address = address.rstrip("/")

    @property
    def local_folder(self) -> Path | None:
        """Its folder, if the address is on this machine."""
        return Path(self._root).resolve() if "file" in self._protocols else None

    @property
    def _protocols(self) -> tuple[str, ...]:
        given = self._files.protocol
        return (given,) if isinstance(given, str) else tuple(given)

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}"

    def sizes(self) -> dict[str, int]:
        return {
            name: size
            for folder in ("", "data", "meta", GOLD_FOLDER, OWN_FOLDER)
            for name, size in self._sizes_in(folder).items()
        }

    def _sizes_in(self, folder: str) -> dict[str, int]:
        self._files.invalidate_cache()
        try:
            listed = self._files.ls(self._path(folder).rstrip("/"), detail=True)
        except FileNotFoundError:
            return {}
        return {
            posixpath.join(folder, name): each["size"]
            for each in listed
            if each["type"] == "file" and (name := posixpath.basename(each["name"]))
        }

    def download(self, name: str, folder: Path) -> None:
        (folder / name).parent.mkdir(exist_ok=True)
        self._files.get_file(self._path(name), str(folder / name))

    def apply(self, change: Change, report: Report) -> int:
        # A bucket has no folders, and s3fs would create one whose name is misspelt.
        if not isinstance(self._files, AsyncFileSystem):
            for folder in {"data", "meta", _STAGED, *map(posixpath.dirname, change.written)}:
                self._files.makedirs(self._path(folder), exist_ok=True)
        sent = self._stage(change, report)
        self._switch(change)
        return sent

    def _stage(self, change: Change, report: Report) -> int:
        """Sends the new files to the staging folder, and returns the bytes sent."""
        staged, sent = self._sizes_in(_STAGED), 0
        # A shard's name changes with the number of shards.
        earlier_names = {content: name for name, content in change.intact.items()}
        total, done = sum(content.size for content in change.written.values()), 0
        for number, (name, content) in enumerate(change.written.items()):
            report(done, total, f"{number:,} of {len(change.written):,} files")
            target = f"{_STAGED}/{content.sha256}"
            if staged.get(target) != content.size:
                if content in earlier_names:
                    self._files.cp_file(self._path(earlier_names[content]), self._path(target))
                else:
                    self._files.put_file(str(change.release / name), self._path(target))
                    sent += content.size
            done += content.size
        return sent

    def _switch(self, change: Change) -> None:
        """Copies the staged files into place, and last the manifest, which marks them whole."""
        self._write(LEDGER_FILE, change.unfinished_ledger.as_bytes())
        for name in change.signs:
            self._write(name, WHY_UNFINISHED)
        if self._files.exists(self._path(MANIFEST_FILE)):
            self._files.rm_file(self._path(MANIFEST_FILE))
        for name in change.outdated:
            self._files.rm_file(self._path(name))
        for name in sorted(change.written, key=lambda name: name == MANIFEST_FILE):
            staged = f"{_STAGED}/{change.written[name].sha256}"
            self._files.cp_file(self._path(staged), self._path(name))
        for name in change.signs:
            self._files.rm_file(self._path(name))
        self._write(LEDGER_FILE, change.ledger.as_bytes())

    def _write(self, name: str, data: bytes) -> None:
        """Writes a small file whole or not at all, in a folder too."""
        self._files.pipe_file(temporary := self._path(f"{_STAGED}/writing"), data)
        self._files.mv(temporary, self._path(name))

    def finish(self, has_had_takedown: bool) -> list[str]:
        for name in self._sizes_in(_STAGED):
            self._files.rm_file(self._path(name))
        notes = self._abort_uploads() if "s3" in self._protocols else []
        if has_had_takedown and not self.local_folder:
            notes.append(
                "If the bucket keeps versions or deleted objects, those still hold what was taken "
                f"down. Delete them yourself, also under {OWN_FOLDER}/."
            )
        return notes

    def _abort_uploads(self) -> list[str]:
        """Deletes the parts of killed uploads, which S3 keeps but does not list as objects."""
        bucket, prefix, _ = self._files.split_path(self._root)
        prefix = posixpath.join(prefix, "")
        try:
            # A large file is copied into place in parts too.
            for folder in (OWN_FOLDER, "data", "meta"):
                for upload in self._uploads(bucket, prefix, folder):
                    self._files.abort_mpu(bucket, upload["Key"], upload["UploadId"])
        except OSError as error:
            return [f"Parts of unfinished uploads may remain under {prefix} ({one_line(error)})."]
        return []

    def _uploads(self, bucket: str, prefix: str, folder: str) -> list[dict[str, str]]:
        """Up to a thousand of hearbuild's unfinished uploads in one folder."""
        asked = {"Bucket": bucket, "Prefix": f"{prefix}{folder}/"}
        listed = self._files.call_s3("list_multipart_uploads", **asked).get("Uploads", ())
        names = (each["Key"].removeprefix(prefix) for each in listed)
        return [
            each
            for each, name in zip(listed, names, strict=True)
            if folder == OWN_FOLDER or SHARD.fullmatch(name) or name == RECORDS_FILE
        ]
