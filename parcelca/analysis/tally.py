"""A batch of runs as sums, which are all that a thread or a cluster's worker hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from parcelca.engine.simulation import Changes, Simulation
from parcelca.space.cellspace import SQUARE_METRES_PER_HA

Scorer = Callable[[Sequence[Changes]], dict[str, np.ndarray]]


@dataclass(frozen=True)
class Job:
    """What all batches of an ensemble share."""

    simulation: Simulation
    seed: int
    score: Scorer | None
    district: np.ndarray
    districts: int

    @classmethod
    def of(
        cls, simulation: Simulation, seed: int, score: Scorer | None, district: np.ndarray | None
    ) -> "Job":
        district = np.zeros(len(simulation.land.start), np.uint8) if district is None else district
        return cls(simulation, seed, score, district, int(district.max()) + 1)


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


def tally_runs(job: Job, numbers: range) -> Tally:
    simulation, land, years = job.simulation, job.simulation.land, job.simulation.demand.years
    batch = [simulation.run(job.seed, number) for number in numbers]
    cell, k, year = (
        np.concatenate([getattr(changes, name) for changes in batch])
        for name in ("cells", "classes", "years")
    )
    run = np.repeat(np.arange(len(batch)), [len(changes.cells) for changes in batch])
    m, region, areas = land.start[cell], land.region_of(cell), land.areas[cell]
    regions, classes = simulation.demand.limits.shape[1], land.classes
    by_year = (year - years[0], region), (years[-1] - years[0] + 1, regions, classes)
    by_run = area_by((run, job.district[cell], k), (len(batch), job.districts, classes), areas)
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
    scores = {
        "run": np.array(numbers) + 1,
        **(job.score(batch) if job.score else {}),
        "changed_ha": by_run.sum(axis=(1, 2)) / SQUARE_METRES_PER_HA,
        "fallback_share": np.array([changes.fallback_share for changes in batch]),
    }
    return Tally(entries, counts, np.bincount(which, year), sums, scores)


def area_by(keys: tuple[np.ndarray, ...], shape: tuple[int, ...], areas: np.ndarray) -> np.ndarray:
    """Areas added up into a table, with one key for each of its axes."""
    return np.bincount(np.ravel_multi_index(keys, shape), areas, np.prod(shape)).reshape(shape)
