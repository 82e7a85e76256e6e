"""How many twins and takes each recipe gave, for the card and the report."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple, Self

import pyarrow as pa

from hearbuild.planning.records import UNRECORDED, are_twins, recipe_names
from hearbuild.table import column, columns


class RecipeCount(NamedTuple):
    recipe: str
    twins: int
    takes: int  # distinct, since one serves several questions and overlapping clips


@dataclass(frozen=True)
class RecipeCounts:
    """`used` has only the recipes that gave a twin, and `unused` the others that were asked for."""

    used: list[RecipeCount]
    unused: list[str]
    twins: int
    takes: int

    @classmethod
    def of(cls, rows: pa.Table, asked: Sequence[str] = ()) -> Self:
        places = columns(rows, "clip_id", "swap.utterance", "swap.to_speaker")
        made = zip(recipe_names(rows), places, column(rows, "swap.take_id"), strict=True)
        twins = list(compress(made, are_twins(rows)))
        # A row of the first release names no take, but then each swap of a clip had its own.
        named = {place: take for _, place, take in twins if take}
        takes = defaultdict[str, list[Hashable]](list)
        for recipe, place, take in twins:
            # A build takes out every twin that a recipe which is no longer asked for may have made.
            name = recipe or (asked[0] if len(asked) == 1 else UNRECORDED)
            takes[name].append(take or named.get(place, place))
        return cls(
            [RecipeCount(name, len(own), len(set(own))) for name, own in sorted(takes.items())],
            [] if UNRECORDED in takes else [name for name in asked if name not in takes],
            len(twins),
            len({take for own in takes.values() for take in own}),
        )
