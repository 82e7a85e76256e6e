"""What Do You Like: two speakers state a preference, and one asks what their own is."""

from itertools import combinations, product
from random import Random
from typing import Any

from hearbuild.storage.hashing import digest, rng_for
from hearbuild.transfer.script import CastScripts, Script, ScriptLine, chunks, shipped_texts


def wdyl_scripts(seed: int, items_per_cast: int) -> list[CastScripts]:
    """Every possible script once, shuffled and grouped by cast.

    Any two differ in their topic, their kind of preference, or the values that they offer.
    """
    texts, groups = shipped_texts("wdyl.yaml"), []
    topics, kinds = texts["topics"].items(), texts["kinds"].items()
    for (topic, values), (kind, wordings) in product(topics, kinds):
        rng = rng_for(seed, "wdyl", topic, kind)
        choices = [
            (stated, other)
            for stated in combinations(values, 2)
            for other in values
            if other not in stated
        ]
        rng.shuffle(choices)
        for chunk in chunks(choices, items_per_cast):
            question = rng.choice(wordings["questions"]).format(topic=topic)
            scripts = (
                _script(
                    topic,
                    kind,
                    stated=stated,
                    other=other,
                    question=question,
                    wordings=wordings,
                    rng=rng,
                )
                for stated, other in chunk
            )
            groups.append(CastScripts(2, tuple(scripts)))
    rng_for(seed, "wdyl").shuffle(groups)
    return groups


def _script(
    topic: str,
    kind: str,
    *,
    stated: tuple[str, str],
    other: str,
    question: str,
    wordings: dict[str, Any],
    rng: Random,
) -> Script:
    """One script. Each speaker states one of `stated`, and `other` is the third option."""
    forms = rng.sample(wordings["statements"], 2)
    if rng.random() < 0.5:  # the third option is then heard, and turned down
        forms[rng.randrange(2)] = rng.choice(wordings["contrasts"])
    said = zip(forms, rng.sample(stated, 2), rng.sample((0, 1), 2), strict=True)
    statements = [
        ScriptLine(form.format(topic=topic, value=value, other=other), (who, who), _option(value))
        for form, value, who in said
    ]
    options = tuple(map(_option, (*stated, other)))
    return Script(
        key=digest(topic, kind, stated, other),
        lines=(*statements, ScriptLine(question, speakers=(0, 1))),
        deciding_line=2,
        question=question,
        options=options,
    )


def _option(value: str) -> str:
    name = value.removeprefix("the ")
    return name[0].upper() + name[1:]
