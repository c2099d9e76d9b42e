"""Running this module compiles the engine's loop, which takes longest, into the cache."""

import numpy as np

from parcelca.engine.inputs import Land, Limits, Rule, equal_scores
from parcelca.engine.simulation import Simulation

if __name__ == "__main__":
    both, start = np.ones(2, bool), np.zeros(2, np.uint8)
    land = Land(
        start, np.ones(2), both, ~np.eye(2, dtype=bool), start, both[None], ~both[:1], np.zeros(2)
    )
    Simulation(land, Rule(equal_scores), Limits.of_flows(np.arange(2), np.eye(2, k=1))).run(0)
