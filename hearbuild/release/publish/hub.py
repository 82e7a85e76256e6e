"""A dataset repository on the Hugging Face Hub, where a version is one commit if it fits one."""

import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from huggingface_hub import (
    CommitOperationAdd,
    CommitOperationDelete,
    DatasetCard,
    DatasetInfo,
    HfApi,
)
from huggingface_hub.errors import RepositoryNotFoundError

from hearbuild.errors import InputError
from hearbuild.release.layout import CARD_FILE
from hearbuild.release.publish.store import LEDGER_FILE, WHY_UNFINISHED, Change, Store
from hearbuild.storage.workfolder import MANIFEST_FILE
from hearbuild.synthesis.scheduler import Report

_ADDRESS = re.compile(r"hf://datasets/(\w[\w.-]*/\w[\w.-]*)(?:@([^\s]+?))?/?", re.ASCII)
_KIND = "dataset"
_MOST_FILES_A_COMMIT = 99  # The Hub advises under 100.
_FREE_PRIVATE_BYTES = 100e9

_Operation = CommitOperationAdd | CommitOperationDelete


class Hub(Store):
    """A release in a dataset repository, named as `hf://datasets/OWNER/NAME[@REVISION]`."""

    def __init__(self, address: str) -> None:
        if not (parts := _ADDRESS.fullmatch(address)):
            raise InputError(f"{address}: write a Hub address as hf://datasets/OWNER/NAME.")
        self.address, self._repository, self.revision = address.rstrip("/"), parts[1], parts[2]
        self._api, self._is_squashed, self._has_gated = HfApi(), False, False

    @cached_property
    def _info(self) -> DatasetInfo | None:
        """The repository's state, or None if there is none. Asked once, so all is of one commit."""
        with suppress(RepositoryNotFoundError):
            return self._api.dataset_info(
                self._repository, revision=self.revision, files_metadata=True
            )
        return None

    def sizes(self) -> dict[str, int]:
        files = self._info.siblings if self._info else None
        return {file.rfilename: file.size or 0 for file in files or ()}

    def download(self, name: str, folder: Path) -> None:
        commit = self._info.sha if self._info else None
        # Not into the Hub's cache, which would keep the voices after a takedown.
        self._api.hf_hub_download(
            self._repository, name, repo_type=_KIND, revision=commit, local_dir=folder
        )

    def apply(self, change: Change, report: Report) -> int:
        repository = self._repository
        self._check_card(change)
        self._check_room(change)
        if self._info is None:
            self._api.create_repo(repository, repo_type=_KIND, private=True)
        # Before any voice is there. Its owner may open it afterwards, and it then stays open.
        self._has_gated = change.published is None and not (self._info and self._info.gated)
        if self._has_gated:
            self._api.update_repo_settings(repository, repo_type=_KIND, gated="manual")
        additions, sent, done = {}, 0, 0
        total = sum(content.size for content in change.written.values())
        for number, (name, content) in enumerate(change.written.items()):
            report(done, total, f"{number:,} of {len(change.written):,} files")
            additions[name] = CommitOperationAdd(name, change.release / name)
            # The Hub takes no content twice, whether it has been renamed or never committed.
            self._api.preupload_lfs_files(repository, [additions[name]], repo_type=_KIND)
            if content not in change.intact.values():
                sent += content.size
            done += content.size
        commits, parent = self._commits(change, additions), self._info.sha if self._info else None
        for number, operations in enumerate(commits, start=1):
            part = f", part {number} of {len(commits)}" if len(commits) > 1 else ""
            parent = self._api.create_commit(
                repository,
                operations,
                repo_type=_KIND,
                commit_message=f"Publish version {change.ledger.version.number}{part}",
                parent_commit=parent,
            ).oid
        return sent

    def _check_card(self, change: Change) -> None:
        """Has the Hub check the card's header first. Its client would wait for the commit."""
        if CARD_FILE in change.written:
            try:
                DatasetCard.load(change.release / CARD_FILE).validate()
            except ValueError as error:
                raise InputError(
                    f"{self.address}: the card's header is refused, so nothing was sent "
                    f"({' '.join(str(error).split())}). Mend the setting, such as release.licence, "
                    "or your edit of the card, and build again, which makes no new speech."
                ) from error

    def _check_room(self, change: Change) -> None:
        """Refuses a first publication that is too large for a free account.

        The Hub does not tell the client an organisation's allowance, so that is not checked.
        """
        size = sum(content.size for content in change.written.values())
        is_private = self._info is None or self._info.private
        if change.published is None and is_private and size > _FREE_PRIVATE_BYTES:
            user, owner = self._api.whoami(), self._repository.partition("/")[0]
            if user["name"].lower() == owner.lower() and user.get("isPro") is False:
                raise InputError(
                    f"{self.address}: the release takes {size / 1e9:,.0f} GB, and a free account "
                    f"has {_FREE_PRIVATE_BYTES / 1e9:.0f} GB of private storage, so nothing was "
                    "sent. Use a paid account, or create the repository as a public one, which "
                    "publishing then gates."
                )

    def _commits(
        self, change: Change, additions: dict[str, CommitOperationAdd]
    ) -> list[list[_Operation]]:
        """The operations of each commit. If there are several, loaders fail until the last."""
        ledger = CommitOperationAdd(LEDGER_FILE, change.ledger.as_bytes())
        if len(additions) + len(change.removed) < _MOST_FILES_A_COMMIT:
            return [[*additions.values(), ledger, *map(CommitOperationDelete, change.removed)]]
        steps: list[_Operation] = [
            CommitOperationAdd(LEDGER_FILE, change.unfinished_ledger.as_bytes()),
            *(CommitOperationAdd(name, WHY_UNFINISHED) for name in change.signs),
            *map(CommitOperationDelete, {MANIFEST_FILE} & self.sizes().keys()),
            *map(CommitOperationDelete, change.outdated),
            *(additions[name] for name in additions if name != MANIFEST_FILE),
        ]
        manifest = [additions[MANIFEST_FILE]] if MANIFEST_FILE in additions else []
        firsts = range(0, len(steps), _MOST_FILES_A_COMMIT)
        return [
            *(steps[first : first + _MOST_FILES_A_COMMIT] for first in firsts),
            [*manifest, ledger, *map(CommitOperationDelete, change.signs)],
        ]

    def squash_history(self) -> None:
        """Replaces the history of `main` with one commit, which cannot be undone."""
        self._api.super_squash_history(self._repository, branch="main", repo_type=_KIND)
        self._is_squashed = True

    def finish(self, has_had_takedown: bool) -> list[str]:
        notes = []
        if self._info is None:
            notes.append("The new repository is private and gated. Open it in its settings.")
        elif self._has_gated:
            notes.append("The repository is now gated, so that readers accept the agreement.")
        elif not (self._info.private or self._info.gated):
            notes.append("The repository is public and not gated, so nobody sees the agreement.")
        if self._is_squashed:
            notes.append(
                "The history of main is squashed. Other branches, tags, pull requests and the "
                "Hub's converted copy may still hold earlier versions."
            )
        elif has_had_takedown and self._info:
            notes.append(
                "Unless it has been squashed, the Hub's history still holds what was taken down. "
                "Publishing again with --squash-history replaces it with one commit, for good."
            )
        return notes
