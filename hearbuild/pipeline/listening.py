"""Running the listener on a release, and keeping what it finds for the card, report and review."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from hearbuild.evaluation.listener import listen_to
from hearbuild.evaluation.listener.results import Listening
from hearbuild.progress import Stages
from hearbuild.release.card import replace_listener_section
from hearbuild.release.reading import Release
from hearbuild.storage.files import write_bytes


def listen_at(
    path: Path,
    assignments: Sequence[str] = (),
    threshold: float | None = None,
    plugins: Sequence[str] = (),
    keep: bool = True,
) -> Listening:
    """A release outside its work folder, or in one that cannot be written, stays as it is."""
    work = (release := Release.open(path)).work
    kept_in = work if keep and work and os.access(work.root, os.W_OK) else None
    with kept_in.locked() if kept_in else nullcontext(), Stages()("Listening") as progress:
        release = Release(release.folder, work)  # read under the lock, which keeps builds out
        listening = listen_to(release, assignments, threshold, plugins, progress)
        if kept_in:
            write_bytes(kept_in.listening, listening.model_dump_json().encode())
            replace_listener_section(release.folder, listening.as_markdown())
    return listening
