"""Many runs on all cores, kept as sums: memory does not grow by a map for each run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from parcelca.analysis.homes import HomesTally, NewHomes
from parcelca.analysis.indicators import MIDDLE_90
from parcelca.engine.inputs import Selection
from parcelca.engine.simulation import Changes, Simulation
from parcelca.runtime.memory import hand_back_freed
from parcelca.runtime.threads import map_parallel, thread_count
from parcelca.space.cellspace import SQUARE_METRES_PER_HA

CELLS_PER_BATCH, FEW_CELLS = 40_000, 4_000
MOST_KEPT_BY_RUN = 5_000_000
"""Numbers by run, district and class. The ranges of districts rest on the runs that fit."""
MOST_INTERIM_BYTES = 100_000_000
"""A very large map keeps counts for fewer years than the engine has."""
MOST_EXAMPLES, CELLS_OF_EXAMPLES = 10, 10_000_000

Scores = dict[str, np.ndarray]
"""By name, a score for each run."""
Scorer = Callable[[Sequence[Changes]], Scores]
Measure = Callable[[Changes], dict[Any, float]]


@dataclass(frozen=True)
class Ensemble:
    """How often each cell changed. Arrays by slot have a row for each of `cells`."""

    start: np.ndarray
    cells: np.ndarray
    counts: np.ndarray
    """[slot, k]: the runs in which the cell became k. If only a part did, that part counts."""
    year_sums: np.ndarray
    """For each slot, the years of those changes added up."""
    interim_years: np.ndarray
    """Years between the first and the last."""
    interim_counts: np.ndarray
    """[slot, i]: the runs in which the cell changed by interim year i, and after the one before."""
    regional_flows: np.ndarray
    """[region, m, k]: the mean area that went from m to k."""
    gains: np.ndarray
    """[year, region, k]: the mean area that k gained in each year, counted from the start."""
    losses: np.ndarray
    district_gains: np.ndarray
    """[least, mean or most over the runs, district, k]"""
    district_ranges: np.ndarray
    """[low or high, district, k]: they hold 90% of the runs."""
    runs: pd.DataFrame
    """A row of scores for each run."""
    totals: pd.DataFrame
    """A row of indicators for each run, by name and unit."""
    homes: NewHomes | None
    first_runs: list[Changes]
    """Those that were kept whole."""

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
        frequency[self.cells] = np.minimum((self.counts[:, k] + stayed) / len(self.runs), 1)
        return frequency

    def year_of_change(self) -> np.ndarray:
        """For each cell, the mean year of change over the runs in which it changed; else NaN."""
        with np.errstate(invalid="ignore"):
            return self._for_all_cells(self.year_sums / self._times_changed(), np.nan)

    def interim_frequencies(self, slots: np.ndarray) -> Iterator[np.ndarray]:
        """For each of `interim_years`, the share of the runs in which `slots` have changed."""
        for changed in accumulate(self.interim_counts[slots].T):
            yield np.minimum(changed / len(self.runs), 1)

    def _times_changed(self) -> np.ndarray:
        return np.minimum(np.einsum("sk->s", self.counts), len(self.runs))

    def _for_all_cells(self, by_slot: np.ndarray, elsewhere: float) -> np.ndarray:
        values = np.full(len(self.start), elsewhere, float)
        values[self.cells] = by_slot
        return values


def count_examples(cells: int) -> int:
    """How many runs are kept whole on a map of this size, if the study asks for no more."""
    return int(np.clip(CELLS_OF_EXAMPLES // cells, 1, MOST_EXAMPLES))


def run_ensemble(
    simulation: Simulation,
    runs: int,
    seed: int,
    *,
    score: Scorer | None = None,
    measure: Measure | None = None,
    district: np.ndarray | None = None,
    zone: np.ndarray | None = None,
    keep: int = 0,
    advance: Callable[[int], None] | None = None,
) -> Ensemble:
    """Run `runs` times. `advance` is told the number of runs that have just finished.

    `district` numbers each cell's district, for the range of what is gained in each, and `zone`
    its zone, for the homes of each year. The first `keep` runs are kept whole.
    """
    land, slots, years = simulation.land, len(simulation.cells), simulation.limits.years
    counts = np.zeros((slots, land.classes), np.min_scalar_type(runs))
    year_sums = np.zeros(slots, np.min_scalar_type(runs * int(years[-1])))
    if simulation.builds_in_part:
        counts, year_sums = (
            counts.astype(np.float32 if simulation.is_large else float),
            year_sums * 1.0,
        )
    interim_years = _thinned(years, MOST_INTERIM_BYTES, slots * counts.itemsize)
    interim = np.zeros((slots, len(interim_years)), counts.dtype)
    homes = (
        HomesTally(land, years, simulation.limits.areas.shape[1], zone) if land.housing else None
    )
    sums, rows, totals, by_run, kept = None, [], [], [], 0
    first_runs: list[Changes] = []
    for tally in _tally_runs(simulation, runs, seed, score, measure, district, keep):
        first_runs += tally.whole
        parts = np.broadcast_to(tally.parts, tally.slots.shape).astype(counts.dtype)
        np.add.at(
            counts.ravel(), tally.slots.astype(np.int64) * land.classes + tally.classes, parts
        )
        np.add.at(year_sums, tally.slots, tally.years.astype(year_sums.dtype) * parts)
        period = interim_years.searchsorted(tally.years)
        is_early = period < len(interim_years)
        flat = tally.slots[is_early].astype(np.int64) * len(interim_years) + period[is_early]
        np.add.at(interim.ravel(), flat, parts[is_early])
        sums = tally.sums if sums is None else sums.joined(tally.sums)
        rows.append(tally.scores)
        totals += tally.totals
        if kept < MOST_KEPT_BY_RUN:
            by_run.append(tally.by_run)
            kept += tally.by_run.size
        if homes:
            homes.add(tally.homes)
        if advance:
            advance(len(tally.scores["run"]))
        if simulation.is_large:
            del tally, period, flat
            hand_back_freed()
    assert sums is not None
    by_district = np.concatenate(by_run)
    return Ensemble(
        start=land.start,
        cells=simulation.cells,
        counts=counts,
        year_sums=year_sums,
        interim_years=interim_years,
        interim_counts=interim,
        regional_flows=sums.flows / runs,
        gains=sums.gains / runs,
        losses=sums.losses / runs,
        district_gains=np.array([sums.least, sums.by_district / runs, sums.most])[..., :-1],
        district_ranges=np.quantile(by_district[..., :-1], MIDDLE_90, axis=0),
        runs=pd.DataFrame(_concatenated(rows)),
        totals=pd.DataFrame(totals),
        homes=homes.means(runs, sums.by_district[:, -1], by_district[..., -1]) if homes else None,
        first_runs=first_runs,
    )


def _thinned(years: np.ndarray, most_bytes: int, bytes_each: int) -> np.ndarray:
    """The years between the first and the last, or as many as fit, evenly spread."""
    periods = min(len(years) - 1, most_bytes // max(bytes_each, 1) + 1)
    return years[np.linspace(0, len(years) - 1, periods + 1).round().astype(int)][1:-1]


class Sums(NamedTuple):
    """Square metres over some runs. Batches join in their order, whatever thread ran them."""

    flows: np.ndarray  # [region, m, k]
    gains: np.ndarray  # [year, region, k]
    losses: np.ndarray
    by_district: np.ndarray  # [district, k]: gains,
    least: np.ndarray  # and the least and most of them in one run.
    most: np.ndarray

    def joined(self, other: Sums) -> Sums:
        joins = np.add, np.add, np.add, np.add, np.minimum, np.maximum
        return Sums(*(join(a, b) for join, a, b in zip(joins, self, other, strict=True)))


class Tally(NamedTuple):
    """What a batch of runs did."""

    slots: np.ndarray  # Of each change in each run,
    classes: np.ndarray  # its new class,
    years: np.ndarray  # its year,
    parts: np.ndarray | int  # and the share of the cell that it took.
    homes: np.ndarray  # Instalments.
    sums: Sums
    by_run: np.ndarray  # [run, district, k], and then a column of homes.
    scores: Scores
    totals: list[dict[Any, float]]
    whole: list[Changes]  # The runs to keep.


def _tally_runs(
    simulation: Simulation,
    runs: int,
    seed: int,
    score: Scorer | None = None,
    measure: Measure | None = None,
    district: np.ndarray | None = None,
    keep: int = 0,
) -> Iterator[Tally]:
    """The one loop over runs: batch after batch, from all threads or the cluster."""
    size = int(np.clip(CELLS_PER_BATCH // (len(simulation.cells) + 1), 1, min(runs // 8 + 1, 100)))
    batches = [range(first, min(first + size, runs)) for first in range(0, runs, size)]
    district = np.zeros(len(simulation.land.start), np.uint8) if district is None else district
    districts = int(district.max()) + 1
    work = partial(_tally, simulation, seed, score, measure, district, districts, keep)
    rule = simulation.rule
    if rule.rescorer and rule.selection == Selection.LOTTERY and len(simulation.cells) < FEW_CELLS:
        # Such runs are mostly Python, and threads would only wait for each other.
        return map_parallel(work, batches, threads_each=thread_count())
    # Of a large simulation, half as many runs are in memory at a time.
    return map_parallel(work, batches, threads_each=2 if simulation.is_large else 1)


def score_runs(simulation: Simulation, runs: int, seed: int, score: Scorer) -> Scores:
    """By name, each run's score."""
    return _concatenated([tally.scores for tally in _tally_runs(simulation, runs, seed, score)])


def _concatenated(batches: list[Scores]) -> Scores:
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def _tally(
    simulation: Simulation,
    seed: int,
    score: Scorer | None,
    measure: Measure | None,
    district: np.ndarray,
    districts: int,
    keep: int,
    numbers: range,
) -> Tally:
    land, years = simulation.land, simulation.limits.years
    batch = [simulation.run(seed, number) for number in numbers]
    steps = [changes.year_by_year(land) for changes in batch]
    cell, k, year, areas = map(np.concatenate, zip(*steps, strict=True))
    run = np.repeat(np.arange(len(batch)), [len(cells) for cells, *_ in steps])
    m, region = land.start[cell], land.region_of(cell)
    regions, classes = simulation.limits.areas.shape[1], land.classes
    elapsed, by_year = year - years[0], (years[-1] - years[0] + 1, regions, classes)
    by_run = area_by((run, district[cell], k), (len(batch), districts, classes + 1), areas)
    scores = {"run": np.array(numbers) + 1, **(score(batch) if score else {})}
    scores.setdefault("changed_ha", by_run.sum(axis=(1, 2)) / SQUARE_METRES_PER_HA)
    scores["fallback_share"] = np.array([changes.fallback_share for changes in batch])
    homes = [changes.homes for changes in batch if changes.homes is not None]
    for of_run, built in zip(by_run, homes, strict=False):
        of_run[:, -1] = np.bincount(district[built["cell"]], built["homes"], districts)
    sums = Sums(
        flows=area_by((region, m, k), (regions, classes, classes), areas),
        gains=area_by((elapsed, region, k), by_year, areas),
        losses=area_by((elapsed, region, m), by_year, areas),
        by_district=by_run.sum(axis=0),
        least=by_run.min(axis=0),
        most=by_run.max(axis=0),
    )
    parts = areas / land.buildable[cell] if simulation.builds_in_part else 1
    changed = simulation.slots_of(cell), k, year, parts, np.concatenate(homes or [np.zeros(0)])
    totals = [*map(measure, batch)] if measure else []
    return Tally(*changed, sums, by_run, scores, totals, batch[: max(keep - numbers.start, 0)])


def area_by(keys: tuple[np.ndarray, ...], shape: tuple[int, ...], areas: np.ndarray) -> np.ndarray:
    """Areas added up into a table, with one key for each of its axes."""
    sums = np.bincount(np.ravel_multi_index(keys, shape), areas, np.prod(shape))
    return sums.astype(float, copy=False).reshape(shape)
