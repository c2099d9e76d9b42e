"""Many runs on all cores, kept as sums: memory does not grow with the number of runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from parcelca.engine.simulation import Changes, Simulation
from parcelca.threads import in_threads

Scorer = Callable[[Sequence[Changes]], dict[str, np.ndarray]]
CELLS_PER_BATCH = 40_000


@dataclass(frozen=True)
class Ensemble:
    """How often each cell changed. Arrays by slot have a row for each of `cells`."""

    start: np.ndarray
    cells: np.ndarray
    counts: np.ndarray
    """[slot, k]: the number of runs in which the cell changed, and ended as k."""
    year_sums: np.ndarray
    """For each slot, the years of those changes added up."""
    flows: np.ndarray
    """[m, k]: the mean area that went from m to k."""
    runs: pd.DataFrame
    """A row of scores for each run."""

    def frequency_of_change(self) -> np.ndarray:
        """For each cell, the share of the runs in which it changed."""
        return self._for_all_cells(self.counts.sum(axis=1) / len(self.runs), 0)

    def frequency_of(self, k: int) -> np.ndarray:
        """For each cell, the share of the runs in which it ended as class k."""
        frequency = (self.start == k).astype(float)
        stayed = (len(self.runs) - self.counts.sum(axis=1)) * (self.start[self.cells] == k)
        frequency[self.cells] = (self.counts[:, k] + stayed) / len(self.runs)
        return frequency

    def year_of_change(self) -> np.ndarray:
        """For each cell, the mean year of change over the runs in which it changed; else NaN."""
        with np.errstate(invalid="ignore"):
            return self._for_all_cells(self.year_sums / self.counts.sum(axis=1), np.nan)

    def _for_all_cells(self, by_slot: np.ndarray, elsewhere: float) -> np.ndarray:
        values = np.full(len(self.start), elsewhere, float)
        values[self.cells] = by_slot
        return values


def run_ensemble(
    simulation: Simulation,
    runs: int,
    seed: int,
    *,
    score: Scorer | None = None,
    advance: Callable[[int], None] | None = None,
) -> Ensemble:
    """Run `runs` times. `advance` is told the number of runs that have just finished."""
    land, slots = simulation.land, len(simulation.cells)
    counts = np.zeros((slots, land.classes), np.min_scalar_type(runs))
    year_sums, flows = np.zeros(slots, np.int64), np.zeros(land.classes**2)

    def run_batch(numbers: range) -> tuple[list[Changes], dict[str, np.ndarray]]:
        batch = [simulation.run(seed, number) for number in numbers]
        fallback_shares = np.array([changes.fallback_share for changes in batch])
        scores = score(batch) if score else {}
        return batch, {"run": np.array(numbers) + 1, **scores, "fallback_share": fallback_shares}

    size = int(np.clip(CELLS_PER_BATCH // (slots + 1), 1, runs // 8 + 1))
    rows = []
    for batch, scores in in_threads(
        run_batch, (range(runs)[a : a + size] for a in range(0, runs, size))
    ):
        cells, classes, years = (
            np.concatenate([getattr(changes, name) for changes in batch])
            for name in ("cells", "classes", "years")
        )
        slot = simulation.slots_of(cells).astype(np.int64)
        np.add.at(counts.ravel(), slot * land.classes + classes, counts.dtype.type(1))
        np.add.at(year_sums, slot, years.astype(np.int64))
        flow = land.start[cells].astype(int) * land.classes + classes
        flows += np.bincount(flow, land.areas[cells], len(flows))
        rows.append(scores)
        if advance:
            advance(len(batch))
    table = pd.DataFrame({name: np.concatenate([row[name] for row in rows]) for name in rows[0]})
    mean_flows = flows.reshape(land.classes, land.classes) / runs
    return Ensemble(land.start, simulation.cells, counts, year_sums, mean_flows, table)
