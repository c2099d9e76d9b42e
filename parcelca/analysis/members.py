"""From the tracts of a past year, which are simulated, to today's lots, which are scored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from parcelca.analysis.ensemble import Ensemble
from parcelca.engine.simulation import Changes


@dataclass(frozen=True, eq=False)
class Members:
    """The lots of each tract. By default each lot is a tract of its own."""

    tract: np.ndarray | None = None
    """For each lot."""
    follows: np.ndarray | bool = True
    """For each lot, whether it changes with its tract. One under stricter rules does not."""

    def values(self, of_tracts: Any) -> Any:
        return of_tracts if self.tract is None else of_tracts[self.tract]

    def shared_out(self, of_tracts: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Amounts divided among the lots that follow each tract, by their weights."""
        if self.tract is None:
            return of_tracts
        weights = weights * self.follows
        whole = np.bincount(self.tract, weights)[self.tract]
        return of_tracts[self.tract] * np.divide(weights, whole, where=whole > 0, out=0 * whole)

    def changes(self, changes: Changes) -> Changes:
        if self.tract is None:
            return changes
        nth, lots = self._lots_of[changes.cells].tocoo().coords
        return Changes(lots, changes.classes[nth], changes.years[nth], changes.fallback_share)

    def ensemble(
        self, ensemble: Ensemble, start: np.ndarray, of_tracts: np.ndarray, of_lots: np.ndarray
    ) -> Ensemble:
        """`of_tracts` and `of_lots` are their buildable square metres."""
        if self.tract is None:
            return ensemble
        slot, lots = self._lots_of[ensemble.cells].tocoo().coords
        names = "counts", "year_sums", "interim_counts"
        by_lot = {name: getattr(ensemble, name)[slot] for name in names}
        runs = [self._with_amounts(run, of_tracts, of_lots) for run in ensemble.first_runs]
        return replace(ensemble, start=start, cells=lots, first_runs=runs, **by_lot)

    def _with_amounts(self, run: Changes, of_tracts: np.ndarray, of_lots: np.ndarray) -> Changes:
        """A lot gives the same share of its land as its tract, and gets homes by its land."""
        areas = homes = None
        if run.areas is not None:
            nth, lots = self._lots_of[run.cells].tocoo().coords
            areas = (run.areas / of_tracts[run.cells])[nth] * of_lots[lots]
        if run.homes is not None:
            nth, lots = self._lots_of[run.homes["cell"]].tocoo().coords
            homes, shares = run.homes[nth], self.shared_out(np.ones(len(of_tracts)), of_lots)[lots]
            homes["land"] *= of_lots[lots] / np.maximum(of_tracts[homes["cell"]], 1e-9)
            homes["cell"], homes["homes"] = lots, homes["homes"] * shares
        return replace(self.changes(run), areas=areas, homes=homes)

    def scoring[Score](
        self, score: Callable[[Sequence[Changes]], Score]
    ) -> Callable[[Sequence[Changes]], Score]:
        """What scores runs on lots, made to take runs on tracts."""
        return lambda runs: score([self.changes(run) for run in runs])

    @cached_property
    def _lots_of(self) -> sparse.csr_array:
        assert self.tract is not None
        lots = np.flatnonzero(self.follows)
        shape = self.tract.max() + 1, len(self.tract)
        return sparse.csr_array((np.ones(len(lots), bool), (self.tract[lots], lots)), shape)
