"""The one loop over runs. A batch of them is handed back as sums and scores, never as maps."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from parcelca.engine.simulation import Changes, Simulation
from parcelca.runtime.threads import map_parallel
from parcelca.space.cellspace import SQUARE_METRES_PER_HA

CELLS_PER_BATCH = 40_000

Scorer = Callable[[Sequence[Changes]], dict[str, np.ndarray]]


class Sums(NamedTuple):
    """Square metres over some runs. Areas add up exactly, so batches may join in any order."""

    flows: np.ndarray  # [region, m, k]
    gains: np.ndarray  # [year, region, k]
    losses: np.ndarray
    by_district: np.ndarray  # [district, k]: gains,
    least: np.ndarray  # and the least and most of them in one run.
    most: np.ndarray

    def joined(self, other: "Sums") -> "Sums":
        joins = np.add, np.add, np.add, np.add, np.minimum, np.maximum
        return Sums(*(join(a, b) for join, a, b in zip(joins, self, other, strict=True)))


class Tally(NamedTuple):
    """What a batch of runs did."""

    entries: np.ndarray  # Each slot * classes + k that any run changed to,
    counts: np.ndarray  # in how many runs,
    year_sums: np.ndarray  # and in which years, added up.
    sums: Sums
    scores: dict[str, np.ndarray]


def tally_runs(
    simulation: Simulation,
    runs: int,
    seed: int,
    score: Scorer | None = None,
    district: np.ndarray | None = None,
) -> Iterator[Tally]:
    """Batch after batch, from all threads or the cluster. `district` numbers each cell's."""
    size = int(np.clip(CELLS_PER_BATCH // (len(simulation.cells) + 1), 1, min(runs // 8 + 1, 100)))
    batches = [range(first, min(first + size, runs)) for first in range(0, runs, size)]
    district = np.zeros(len(simulation.land.start), np.uint8) if district is None else district
    work = partial(_tally, simulation, seed, score, district, int(district.max()) + 1)
    # Of a large simulation, half as many runs are in memory at a time.
    return map_parallel(work, batches, threads_each=2 if simulation.is_large else 1)


def score_runs(
    simulation: Simulation, runs: int, seed: int, score: Scorer
) -> dict[str, np.ndarray]:
    """By name, each run's score."""
    batches = [tally.scores for tally in tally_runs(simulation, runs, seed, score)]
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def _tally(
    simulation: Simulation,
    seed: int,
    score: Scorer | None,
    district: np.ndarray,
    districts: int,
    numbers: range,
) -> Tally:
    land, years = simulation.land, simulation.limits.years
    batch = [simulation.run(seed, number) for number in numbers]
    cell, k, year = (
        np.concatenate([getattr(changes, name) for changes in batch])
        for name in ("cells", "classes", "years")
    )
    run = np.repeat(np.arange(len(batch)), [len(changes.cells) for changes in batch])
    m, region, areas = land.start[cell], land.region_of(cell), land.areas[cell]
    regions, classes = simulation.limits.areas.shape[1], land.classes
    by_year = (year - years[0], region), (years[-1] - years[0] + 1, regions, classes)
    by_run = area_by((run, district[cell], k), (len(batch), districts, classes), areas)
    sums = Sums(
        flows=area_by((region, m, k), (regions, classes, classes), areas),
        gains=area_by((*by_year[0], k), by_year[1], areas),
        losses=area_by((*by_year[0], m), by_year[1], areas),
        by_district=by_run.sum(axis=0),
        least=by_run.min(axis=0),
        most=by_run.max(axis=0),
    )
    entry = simulation.slots_of(cell).astype(np.int64) * classes + k
    entries, which, counts = np.unique(entry, return_inverse=True, return_counts=True)
    scores = {"run": np.array(numbers) + 1, **(score(batch) if score else {})}
    scores.setdefault("changed_ha", by_run.sum(axis=(1, 2)) / SQUARE_METRES_PER_HA)
    scores["fallback_share"] = np.array([changes.fallback_share for changes in batch])
    return Tally(entries, counts, np.bincount(which, year), sums, scores)


def area_by(keys: tuple[np.ndarray, ...], shape: tuple[int, ...], areas: np.ndarray) -> np.ndarray:
    """Areas added up into a table, with one key for each of its axes."""
    return np.bincount(np.ravel_multi_index(keys, shape), areas, np.prod(shape)).reshape(shape)
