"""How many swaps a build in shards makes, against the same build in one piece.

    python benchmarks/shards.py corpora.ami=/data/ami split=test

Takes settings as KEY=VALUE. It needs only transcripts: a seeded coin stands in for the gates.
"""

import sys

from hearbuild.corpora import read_corpora
from hearbuild.gates.gate import Scores
from hearbuild.pipeline.partitions import Partition
from hearbuild.planning.planner import make_plan
from hearbuild.settings import load_settings
from hearbuild.storage.hashing import rng_for
from hearbuild.synthesis.next_swaps import SwapRounds
from hearbuild.synthesis.revoicing import SwapResult
from hearbuild.synthesis.takes import Take

SHARDS = 4
PASS_RATE = 0.5


def toss(requests):
    for request in requests:
        reason = None if rng_for(request.swap_id).random() < PASS_RATE else "low_similarity"
        yield SwapResult(request, (Take(0, 0, 0, reason, Scores(), None),))


def made(plan, recordings, own=None):
    rounds = SwapRounds(plan, recordings, own=own)
    return {result.request.swap_id for result in rounds.run(toss)}


def main():
    for preset in ("cash", "hear"):
        settings = load_settings(None, [*sys.argv[1:], f"preset={preset}"])
        read = read_corpora(settings, need_audio=False).recordings
        plan, recordings = make_plan(read, settings), {each.key: each for each in read}
        whole = made(plan, recordings)
        shards = set().union(
            *(made(plan, recordings, Partition(n, SHARDS).recordings(plan)) for n in range(SHARDS))
        )
        print(
            f"{preset}: {len(whole)} swaps in one piece. {SHARDS} shards make "
            f"{len(shards - whole) / len(whole):.0%} more, and leave "
            f"{len(whole - shards) / len(whole):.0%} to pack."
        )


if __name__ == "__main__":
    main()
