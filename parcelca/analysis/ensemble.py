"""Many runs on all cores, kept as sums: memory does not grow by a map for each run."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from parcelca.analysis.tally import Scorer, tally_runs
from parcelca.engine.simulation import Simulation
from parcelca.runtime.memory import hand_back_freed


@dataclass(frozen=True)
class Ensemble:
    """How often each cell changed. Arrays by slot have a row for each of `cells`."""

    start: np.ndarray
    cells: np.ndarray
    counts: np.ndarray
    """[slot, k]: the number of runs in which the cell changed, and ended as k."""
    year_sums: np.ndarray
    """For each slot, the years of those changes added up."""
    regional_flows: np.ndarray
    """[region, m, k]: the mean area that went from m to k."""
    gains: np.ndarray
    """[year, region, k]: the mean area that k gained in each year, counted from the start."""
    losses: np.ndarray
    district_gains: np.ndarray
    """[least, mean or most over the runs, district, k]"""
    runs: pd.DataFrame
    """A row of scores for each run."""

    @property
    def flows(self) -> np.ndarray:
        """[m, k], over all regions."""
        return self.regional_flows.sum(axis=0)

    def frequency_of_change(self) -> np.ndarray:
        """For each cell, the share of the runs in which it changed."""
        return self._for_all_cells(self._times_changed() / len(self.runs), 0)

    def frequency_of(self, k: int) -> np.ndarray:
        """For each cell, the share of the runs in which it ended as class k."""
        frequency = (self.start == k).astype(float)
        stayed = (len(self.runs) - self._times_changed()) * (self.start[self.cells] == k)
        frequency[self.cells] = (self.counts[:, k] + stayed) / len(self.runs)
        return frequency

    def year_of_change(self) -> np.ndarray:
        """For each cell, the mean year of change over the runs in which it changed; else NaN."""
        with np.errstate(invalid="ignore"):
            return self._for_all_cells(self.year_sums / self._times_changed(), np.nan)

    def _times_changed(self) -> np.ndarray:
        return np.einsum("sk->s", self.counts)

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
    district: np.ndarray | None = None,
    advance: Callable[[int], None] | None = None,
) -> Ensemble:
    """Run `runs` times. `advance` is told the number of runs that have just finished.

    `district` numbers each cell's district, for the range of what is gained in each.
    """
    land, slots = simulation.land, len(simulation.cells)
    counts = np.zeros((slots, land.classes), np.min_scalar_type(runs))
    year_sums = np.zeros(slots, np.min_scalar_type(runs * int(simulation.limits.years[-1])))
    sums, rows = None, []
    for tally in tally_runs(simulation, runs, seed, score, district):
        counts.ravel()[tally.entries] += tally.counts.astype(counts.dtype)
        np.add.at(year_sums, tally.entries // land.classes, tally.year_sums.astype(year_sums.dtype))
        sums = tally.sums if sums is None else sums.joined(tally.sums)
        rows.append(tally.scores)
        if simulation.is_large:
            hand_back_freed()
        if advance:
            advance(len(tally.scores["run"]))
    assert sums is not None
    return Ensemble(
        start=land.start,
        cells=simulation.cells,
        counts=counts,
        year_sums=year_sums,
        regional_flows=sums.flows / runs,
        gains=sums.gains / runs,
        losses=sums.losses / runs,
        district_gains=np.array([sums.least, sums.by_district / runs, sums.most]),
        runs=pd.DataFrame({name: np.concatenate([row[name] for row in rows]) for name in rows[0]}),
    )
