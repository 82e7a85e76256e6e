"""Releases at an address: sending one to the Hub or a bucket, and reading one from there.

`publish` verifies a release and sends only what has changed, and `local_release` fetches a
temporary copy. `store.py` says what any such place must do, and `hub.py` and `bucket.py` do it.
Those two import heavy clients, so they are loaded only once there is an address.
"""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from pydantic import ValidationError

from hearbuild.errors import HearbuildError, InputError
from hearbuild.release.layout import CARD_FILE, GOLD, RECORDS_FILE
from hearbuild.release.manifest import History, Manifest, Version, check_unchanged, read_manifest
from hearbuild.release.packing import ReleaseKind
from hearbuild.release.publish.store import (
    LEDGER_FILE,
    SHARD,
    UNFINISHED,
    Change,
    Content,
    Ledger,
    Store,
    explaining_failures,
)
from hearbuild.release.reading import Release, work_folder_of
from hearbuild.release.verify import verify_release
from hearbuild.rights.lineage import check_none_is_due, note_copy
from hearbuild.rights.lists import check_no_takedown_is_open
from hearbuild.storage.files import expand_home, restore_folder
from hearbuild.storage.hashing import file_sha256
from hearbuild.storage.workfolder import MANIFEST_FILE
from hearbuild.synthesis.scheduler import Report

_ADDRESS = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://([^/]*)")
_SECRET = re.compile(r":.*@")

_ADVICE = "Check the address and your credentials. The same command then goes on where it stopped."


@dataclass(frozen=True)
class Publication:
    """What is now at an address."""

    address: str
    release_version: int
    rows: int
    files_written: int
    files_removed: int
    bytes_sent: int
    notes: list[str]


def publish(
    kind: ReleaseKind,
    path: Path,
    address: str | PathLike[str],
    check_fit: Callable[[Release], None],
    plugins: Sequence[str] = (),
    replace: bool = False,
    squash_history: bool = False,
    report: Report = lambda *_: None,
) -> Publication:
    """Verifies a release, and sends what has changed to an address. See `hearbuild.publish`.

    `check_fit` refuses a release that is sound but unfit, such as one that fails its audit.
    """
    from hearbuild.release.publish.hub import Hub

    work = work_folder_of(path)
    folder = work.release if work else Release.open(path).folder.resolve()
    store = destination(address, work.root if work else folder, squash_history)
    with work.locked() if work else nullcontext(), explaining_failures(store.address, _ADVICE):
        release = Release(folder, work)  # under the lock, so that no build replaces it
        versions, files = _contents(release)
        change = _find_change(store, release, versions, files, replace=replace)
        if files:
            report(0, 1, "verifying")
            _verify(kind, release, plugins)
            # Nothing may hold up a takedown, and it sends no row that is not there already.
            if change and not _only_takes_down(change, versions):
                check_fit(release)
        notes = [
            "The release is outside its work folder, so a takedown will not list this address."
        ]
        if work:  # First, since what a killed run has sent holds voices too.
            notes = note_copy(work, "published", store.address)
        sent = store.apply(change, report) if change else 0
        if squash_history and isinstance(store, Hub):
            store.squash_history()
        notes += store.finish(bool(versions[-1].takedowns))
    return Publication(
        address=store.address,
        release_version=versions[-1].number,
        rows=versions[-1].rows,
        files_written=len(change.written) if change else 0,
        files_removed=len(change.removed) if change else 0,
        bytes_sent=sent,
        notes=notes,
    )


def destination(address: str | PathLike[str], beside: Path, squash_history: bool = False) -> Store:
    """The store to publish to, after the checks that need no release.

    `beside` is the folder that is published, which a local address must lie apart from.
    """
    from hearbuild.release.publish.bucket import Bucket
    from hearbuild.release.publish.hub import Hub

    store = _open_store(address)
    if isinstance(store, Hub) and store.revision:
        raise InputError(f"{store.address}: names a revision, and a release goes to main.")
    if squash_history and not isinstance(store, Hub):
        raise InputError("--squash-history: is only for hf://datasets/OWNER/NAME.")
    folder = store.local_folder if isinstance(store, Bucket) else None
    if folder and (folder.is_relative_to(beside) or beside.is_relative_to(folder)):
        raise InputError(f"{folder}: is in or around {beside}. Name a place apart from it.")
    return store


def check_contact(contact: str | None, remedy: str) -> None:
    """Refuses to publish with no contact for takedowns. `remedy` ends the message."""
    if not (contact and contact.strip()):
        raise InputError(
            "A published release must say where a speaker asks to be taken down, and "
            f"release.contact is not set. {remedy}"
        )


@contextmanager
def local_release(
    given: str | PathLike[str], *, with_audio: bool = True, checked: bool = True
) -> Iterator[Path]:
    """Yields a folder with the release: a path as it is, or a temporary copy of an address.

    Args:
        with_audio: Whether to copy the shards too.
        checked: Whether to compare the copy's hashes with its manifest.
    """
    if not _is_address(given):
        yield expand_home(given)
        return
    store = _open_store(given)
    with tempfile.TemporaryDirectory(prefix="hearbuild-release-") as scratch:
        copy = Path(scratch).resolve()
        with explaining_failures(store.address, "Check the address and your credentials."):
            names = _fetch(store, copy, with_audio)
        try:
            if checked and MANIFEST_FILE in names:
                manifest = read_manifest(copy)
                needed = {*names, *(manifest.files if with_audio else [RECORDS_FILE])}
                check_unchanged(copy, manifest, sorted(needed - {MANIFEST_FILE, CARD_FILE}))
            yield copy
        except HearbuildError as error:
            error.args = (str(error).replace(str(copy), store.address),)
            raise


def _contents(release: Release) -> tuple[list[Version], dict[str, Content]]:
    """The release's versions and files. It has no files if a takedown has left no row."""
    folder = release.folder
    if work := release.work:
        check_no_takedown_is_open(work.root)
        check_none_is_due(work)
        restore_folder(folder)
        versions = History.of(work).versions
        if versions and not (versions[-1].rows or release.has_manifest):
            return versions, {}
    manifest = release.manifest
    saved = f" --config {work.released_settings} --out {work.root}" if work else ""
    check_contact(
        manifest.settings["release"].get("contact"),
        f"Add it, which makes no new speech: hearbuild build{saved} --set release.contact=ADDRESS",
    )
    hashes = manifest.files | {MANIFEST_FILE: file_sha256(folder / MANIFEST_FILE)}
    present = (name for name in hashes if (folder / name).is_file())  # `_verify` names the rest
    return manifest.versions, {n: Content(hashes[n], (folder / n).stat().st_size) for n in present}


def _verify(kind: ReleaseKind, release: Release, plugins: Sequence[str]) -> None:
    if problems := verify_release(kind, release, plugins).problems:
        raise HearbuildError(
            f"{release.folder} failed its checks, so nothing was sent. Problems: "
            f"{len(problems):,}, which `hearbuild verify` lists. The first: {problems[0]}"
        )


def _only_takes_down(change: Change, versions: Sequence[Version]) -> bool:
    """Whether the versions since the published one hold a takedown, and add no row."""
    published = change.published
    if change.broke_off and published in versions[1:]:  # It is not all there yet.
        published = versions[versions.index(published) - 1]
    if published not in versions:
        return False
    before, *since = versions[versions.index(published) :]
    return before.takedowns < versions[-1].takedowns and not any(each.added for each in since)


def _find_change(
    store: Store,
    release: Release,
    versions: list[Version],
    files: dict[str, Content],
    replace: bool,
) -> Change | None:
    """What must change for the store to hold this release. None if it is up to date.

    Unless `replace` is set, it refuses to overwrite a release that this one does not follow from.
    """
    sizes = store.sizes()
    before = _ledger(store, sizes, replace)
    if before and not replace and before.version not in versions:
        raise InputError(
            f"{store.address}: holds version {before.version.number} of a release, and this one, "
            f"version {versions[-1].number}, does not follow from it. It may be an older copy, "
            "with a voice that was taken down since. If it is meant to, add --replace."
        )
    there = _preset_in(store, before) if before and files and not replace else None
    if there not in (None, release.preset):
        raise InputError(
            f"{store.address}: holds a release of {there}, and this one is of {release.preset}. "
            "Name another address, or add --replace."
        )
    own = {name: each for name, each in (before.files if before else {}).items() if name in sizes}
    for name in sorted(sizes.keys() - own.keys()):
        if name in files or SHARD.fullmatch(name):
            raise InputError(
                f"{store.address}: holds a {name} that hearbuild did not put there, and that a "
                "reader would take for this release's. Move it, or name another address."
            )
    intact = {n: each for n, each in own.items() if each and each.size == sizes[n] and not replace}
    ledger = Ledger(version=versions[-1], files=dict(files), preset=release.preset)
    is_same_ledger = before and (before.version, before.files) == (ledger.version, ledger.files)
    if (is_same_ledger and intact == files) or not (before or files):
        return None
    # The manifest always, since it marks a version as whole.
    written = {n: each for n, each in files.items() if intact.get(n) != each or n == MANIFEST_FILE}
    removed = sorted(own.keys() - files.keys())
    return Change(
        release=release.folder,
        ledger=ledger,
        intact=intact,
        written=written,
        removed=removed,
        published=before.version if before else None,
        broke_off=any(name.endswith(UNFINISHED) for name in own),
    )


def _ledger(store: Store, sizes: dict[str, int], replace: bool) -> Ledger | None:
    """The store's list of hearbuild's files, or None if it holds no release.

    With `replace`, the manifest of a release that was copied there by hand stands for one.
    """
    try:
        if LEDGER_FILE in sizes:
            return Ledger.model_validate_json(store.read(LEDGER_FILE))
        if MANIFEST_FILE not in sizes:
            return None
        manifest = Manifest.model_validate_json(store.read(MANIFEST_FILE))
    except ValidationError as error:
        name = LEDGER_FILE if LEDGER_FILE in sizes else MANIFEST_FILE
        raise InputError(
            f"{store.address}: its {name} is damaged, or is not of this hearbuild. Upgrade, "
            "remove that file, or name another address."
        ) from error
    if not replace:
        raise InputError(
            f"{store.address}: holds a release that `hearbuild publish` did not put there. Add "
            "--replace to replace the files that its manifest lists."
        )
    files = dict.fromkeys([*manifest.files, MANIFEST_FILE])
    return Ledger(version=manifest.versions[-1], files=files)


def _preset_in(store: Store, ledger: Ledger) -> str | None:
    """The preset of what is published. An earlier hearbuild's ledger leaves it to the manifest."""
    if not ledger.preset and ledger.files.get(MANIFEST_FILE):
        with suppress(ValidationError, OSError):
            return Manifest.model_validate_json(store.read(MANIFEST_FILE)).preset
    return ledger.preset


def _fetch(store: Store, copy: Path, with_audio: bool) -> list[str]:
    sizes = store.sizes()
    shards = sorted(filter(SHARD.fullmatch, sizes))
    if any(name.endswith(UNFINISHED) for name in shards):
        raise InputError(
            f"{store.address}: a version is being published there. Try again soon. If that has "
            "stopped, publish again."
        )
    names = [name for name in (MANIFEST_FILE, CARD_FILE, RECORDS_FILE) if name in sizes]
    if not (shards or MANIFEST_FILE in names):
        raise InputError(f"{store.address}: holds no release, or none that you may read.")
    names += sorted(filter(GOLD.fullmatch, sizes))
    # The published HEAR has its answers in its shards alone.
    if with_audio or RECORDS_FILE not in names:
        names += shards
    needed, free = sum(sizes[name] for name in names), shutil.disk_usage(copy).free
    if needed > free:
        raise HearbuildError(
            f"{store.address}: its copy needs {needed / 1e9:,.2f} GB, and {copy.parent} has "
            f"{free / 1e9:,.2f} GB free. Set TMPDIR to a folder with room."
        )
    for name in names:
        store.download(name, copy)
    return names


def _is_address(given: str | PathLike[str]) -> bool:
    return isinstance(given, str) and bool(_ADDRESS.match(given.strip()))


def _open_store(given: str | PathLike[str]) -> Store:
    """The store that an address names. A path stands for its `file://` address."""
    from hearbuild.release.publish.bucket import Bucket
    from hearbuild.release.publish.hub import Hub

    text = str(given).strip()
    if not text:
        raise InputError("The address is empty. Name one, such as s3://BUCKET/NAME.")
    if not (parts := _ADDRESS.match(text)):
        return Bucket(f"file://{expand_home(given).resolve()}")
    scheme = parts[1].lower()
    if _SECRET.search(parts[2]) or "?" in text:
        raise InputError(
            f"{scheme}://...: holds a password or a query, and addresses are stored and shown. "
            "Give credentials as the service's own tools take them."
        )
    if scheme in ("http", "https"):
        raise InputError(
            f"{text}: is a web address. Write it as hf://datasets/OWNER/NAME or s3://BUCKET/NAME."
        )
    return (Hub if scheme == "hf" else Bucket)(scheme + text[len(scheme) :])
