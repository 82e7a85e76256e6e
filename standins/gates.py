"""Gates that are a seeded coin, so that a plan can be played out with no audio."""

from hearbuild.planning.selection import swaps_to_make
from hearbuild.storage.hashing import rng_for


def run_gates(plan, pass_rate=lambda swap: 0.5):
    outcomes = {}
    while pending := swaps_to_make(plan, outcomes):
        for _, swap in pending:
            outcomes[swap.id] = rng_for("gate", swap.id).random() < pass_rate(swap)
    return outcomes


def uneven_pass_rate(plan):
    """Some voices hardly ever pass, and long or early utterances seldom do."""
    rates = {}
    for clip_plan in plan.clips:
        for swap in clip_plan.swaps:
            slot = clip_plan.clip.timeline[swap.utterance]
            voice = rng_for("voice", swap.target_speaker).choice([0.05, 0.4, 0.9])
            length = 0.95 ** len(slot.text.split())
            rates[swap] = voice * length * slot.end / clip_plan.clip.span.seconds
    return rates.__getitem__
