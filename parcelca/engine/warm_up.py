"""Running this module compiles the engine's loop into the cache, and then what follows a run."""

import numpy as np

from parcelca.engine.chance import lottery_key, thresholds
from parcelca.engine.inputs import Land, Limits, Rule, equal_scores
from parcelca.engine.local import sum_neighbours
from parcelca.engine.simulation import Simulation
from parcelca.space.gaps import Groups, outline_gaps
from parcelca.space.geometry.outlines import build_outlines
from parcelca.space.neighbourhood import no_links

if __name__ == "__main__":
    both, start, areas = np.ones(2, bool), np.zeros(2, np.uint8), np.ones(2)
    cells = np.arange(2, dtype=np.int32)
    land = Land(start, areas, both, ~np.eye(2, dtype=bool), start, both[None], ~both[:1], 0 * areas)
    simulation = Simulation(land, Rule(equal_scores), Limits.of_flows(np.arange(2), np.eye(2, k=1)))
    simulation.run(0)
    simulation.potentials(cells, 1)
    thresholds(lottery_key(0), 0, 0, cells)
    sums = np.zeros(2, np.float32), np.zeros((2, 2), np.int32)
    sum_neighbours(cells, no_links(2), start, areas, both, np.zeros((1, 2, 2)), *sums)
    patches = Groups(np.arange(2), cells)
    outline_gaps(build_outlines(np.eye(2, 4), cells, 2), patches, patches, np.inf)
