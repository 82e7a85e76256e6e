"""A gate that rejects takes which reach full scale, or which start with a long silence."""

import numpy as np

from hearbuild.gates import RATE, FittedTake, Gate


class CleanLevels(Gate):
    name = "clean_levels"

    def check(self, take: FittedTake) -> str | None:
        levels = np.abs(take.samples)
        if levels.max() > 0.95:
            return f"it peaks at {levels.max():.2f} of full scale"
        if (lead_in := np.argmax(levels > 0.1 * levels.max()) / RATE) > 0.5:
            return f"it starts after {lead_in:.1f} s of silence"
        return None


GATE = CleanLevels()
