"""Writes a plan as uneven gates would leave it, for `hearbuild audit` to judge.

python benchmarks/thinned_plan.py PLAN.jsonl KEY=VALUE...
"""

import sys
from pathlib import Path

from hearbuild.corpora import read_corpora
from hearbuild.pipeline.planning import plan_from
from hearbuild.planning.rows import RowRecord
from hearbuild.planning.selection import choose_rows
from hearbuild.settings import load_settings
from hearbuild.storage.files import write_jsonl

sys.path.insert(0, str(Path(__file__).parents[1]))

from standins.gates import run_gates, uneven_pass_rate

if __name__ == "__main__":
    settings = load_settings(None, sys.argv[2:])
    reading, out = read_corpora(settings, need_audio=False), Path(sys.argv[1])
    plan = plan_from(reading, settings, out.with_suffix(".cache"), None).plan
    outcomes = run_gates(plan, uneven_pass_rate(plan))
    rows = choose_rows(plan, outcomes).rows
    write_jsonl(out, (RowRecord.of(row).model_dump(mode="json") for row in rows))
    twins = [row.swap.id for row in rows if row.swap]
    print(f"{sum(outcomes.values())} of {len(outcomes)} swaps passed.")
    print(f"{len(rows)} rows, with {len(twins)} twins from {len(set(twins))} swaps.")
