"""New hard negatives for the questions of an earlier build."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hearbuild.corpora import read_corpora
from hearbuild.errors import InputError
from hearbuild.pipeline.checking import with_stored_checks
from hearbuild.pipeline.planning import plan_from
from hearbuild.pipeline.rights import usable
from hearbuild.planning.frozen import Frozen
from hearbuild.recipes.table import find_recipes
from hearbuild.release.manifest import check_takedowns_are_known
from hearbuild.release.reading import Release, work_folder_of
from hearbuild.review.journal import ReviewFolder
from hearbuild.rights.lineage import adopt
from hearbuild.rights.lists import Withdrawals
from hearbuild.rights.provenance import Aliases
from hearbuild.settings import Settings, load_settings
from hearbuild.storage.files import expand_home, link_or_copy, write_bytes
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.take_log import read_log

# They decide the clips and the voice samples, which frozen questions refer to.
_FIXED = ("preset", "seed", "split", "limit_clips", "clips")
_EQUAL_SHARES = "swaps.recipe_shares=null"


@dataclass(frozen=True)
class Regeneration:
    """A finished build, and the settings with which its questions get new hard negatives."""

    source: WorkFolder
    settings: Settings
    new_questions: bool

    @classmethod
    def of(
        cls,
        source: Path,
        recipes: Sequence[object],
        new_questions: bool,
        assignments: Sequence[str],
    ) -> "Regeneration":
        """Loads the build's settings with the changes, and refuses any that changes a question."""
        work = _finished_build(source)
        before = load_settings(work.released_settings)
        flags = {"swaps.recipes": list(recipes) or None}
        # Shares that were for other recipes go with them.
        others = [_EQUAL_SHARES] if recipes else []
        settings = load_settings(work.released_settings, [*others, *assignments], flags)
        for name in _FIXED:
            if getattr(settings, name) != getattr(before, name):
                raise InputError(f"Changing {name} would change the questions. Run a new build.")
        for name in ("exclude_speakers", "exclude_recordings"):
            if getattr(settings.rights, name) != getattr(before.rights, name):
                raise InputError(
                    f"Changing rights.{name} would change the questions. Run a new build, or "
                    "`hearbuild takedown` on the first one."
                )
        return cls(work, settings, new_questions)

    def frozen(self) -> Frozen:
        """The first build's questions."""
        return Frozen.of(Release.open(self.source.root).records(), self.new_questions)

    def check_destination(self, out: Path) -> None:
        """Refuses an `out` inside the first build's folder."""
        if expand_home(out).resolve().is_relative_to(self.source.root):
            raise InputError(f"--out {out}: is in the first build's folder. Name one outside it.")

    def adopt(self, work: WorkFolder) -> list[str]:
        """Makes the folder follow the first build's takedowns. Returns notes."""
        if Withdrawals.of(self.source.root).lacking(Withdrawals.of(work.root).takedowns):
            raise InputError(
                f"{work.root}: has had a takedown that {self.source.root} has not, whose cache "
                "would bring the voice back. Run it there too, or name a new --out."
            )
        return adopt(work, self.source, self.settings, is_regenerated=True)

    def share_cache_with(self, work: WorkFolder) -> None:
        """Links the first build's cache into `work`, and copies its reviews. Call `adopt` first."""
        for folder in (self.source.cache, self.source.analysis):
            for file in folder.rglob("[!.]*.*"):
                copy = work.root / file.relative_to(self.source.root)
                if file.is_file() and not copy.exists():
                    link_or_copy(file, copy)
        # Copied afresh, since reviewers add to them. A decision covers only the audio it names.
        for file in ReviewFolder(self.source).decisions.glob("[!.]*.jsonl"):
            write_bytes(ReviewFolder(work).decisions / file.name, file.read_bytes())


@dataclass(frozen=True)
class Forecast:
    """What one recipe would give by itself, if every swap passed."""

    recipe: str
    twins: dict[str, int]  # by task
    swaps: int
    new_swaps: int  # not tried in the first build
    new_takes: int
    notes: tuple[str, ...]


def forecast(regeneration: Regeneration) -> list[Forecast]:
    """What each recipe would give, for `--dry-run`. It writes nothing, and makes no take."""
    source, settings = regeneration.source, regeneration.settings
    reading = read_corpora(settings, need_audio=True, work=source.root)
    reading = replace(reading, recordings=Aliases.of(source).applied_to(reading.recordings))
    reading = usable(
        with_stored_checks(reading, settings, source), settings, source, is_frozen=True
    )
    tried = Counter(line.swap_id for line in read_log(source.takes) if line.attempt is not None)
    takes_a_swap = tried.total() / len(tried) if tried else settings.swaps.max_takes
    forecasts, frozen = [], regeneration.frozen()
    with tempfile.TemporaryDirectory(prefix="hearbuild-forecast-") as scratch:
        for name in settings.swaps.recipes:
            flags = {"swaps.recipes": [name]}
            alone = load_settings(None, [_EQUAL_SHARES], flags, settings.for_saving())
            planned = plan_from(reading, alone, Path(scratch), frozen)
            twins = [row for row in planned.first_choice.rows if row.swap]
            swaps = {row.swap.id: row.swap for row in twins if row.swap}.values()
            new = [swap for swap in swaps if swap.id not in tried]
            forecasts.append(
                Forecast(
                    recipe=find_recipes([name])[0].name,
                    twins=dict(Counter(sorted(str(row.question.task) for row in twins))),
                    swaps=len(swaps),
                    new_swaps=len(new),
                    new_takes=round(takes_a_swap * sum(swap.recorded is None for swap in new)),
                    notes=planned.plan.notes,
                )
            )
    return forecasts


def _finished_build(source: Path) -> WorkFolder:
    work = work_folder_of(source)
    if work is None or not work.released_settings.is_file():
        raise InputError(f"{source}: is not the work folder of a finished build. Name its --out.")
    release = Release.open(work.root)
    release.refuse_benchmark()
    check_takedowns_are_known(work, release.manifest)
    return work
