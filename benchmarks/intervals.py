"""How often the 95% intervals of `score` hold the true accuracy, on simulated recordings.

python benchmarks/intervals.py
"""

import sys
from itertools import product
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from standins.scores import coverage

_LOWEST = 0.93


def main() -> None:
    print("Recordings  Lowest  Mean")
    lowest = 1.0
    for recordings in (2, 3, 5, 10, 30, 100):
        cases = product((0.05, 0.2, 0.5, 0.9), (0.001, 0.05, 0.2), (5, 50), (False, True))
        shares = [coverage(recordings, *case, draws=1000) for case in cases]
        print(f"{recordings:>10}  {min(shares):>6.1%}  {sum(shares) / len(shares):.1%}")
        lowest = min(lowest, *shares)
    sys.exit(lowest < _LOWEST)


if __name__ == "__main__":
    main()
