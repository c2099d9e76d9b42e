"""The named tuples that kernels take.

Only cells that can change have a state. Each has a slot. Slots are grouped by region and starting
class (group = region * classes + class), so a step passes over a group with no more land to give.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from parcelca.runtime.compiled import inner
from parcelca.space.neighbourhood import Adjacency

ANY_CLASS = -1
# The entries of a run's clock, by which it is resumed: its period, the step within that, the phase,
# the number of stale buffers, and whether the caller has been asked to make the step's proposals.
CLOCK = PERIOD, NTH, PHASE, STALE, HANDED_OVER = range(5)


class Phase(IntEnum):
    """The kinds of step in a period, each tried only if demand is left after the one before."""

    SCHEDULED = 0  # The rule, with a share of the period's demand.
    CATCH_UP = 1  # The rule again, for all cells and in the order in which they would propose.
    FALLBACK = 2  # The rule has stalled: a draw weighted by score alone.
    ANY_SOURCE = 3  # At a deadline: gains are met even if a class then loses more than asked.
    NEAREST = 4  # At the last one: no cell fits, so the smallest is taken if that comes nearer.


class Board(NamedTuple):
    """What all runs share."""

    cell: np.ndarray  # For each slot.
    slot: np.ndarray  # For each cell; -1 if it cannot change.
    region: np.ndarray  # For each slot.
    first_slot: np.ndarray  # For each group; then the number of slots.
    smallest: np.ndarray  # For each group, the least buildable area among its slots.
    area: np.ndarray  # For each cell, as its neighbours see it.
    ease: np.ndarray  # [m, k]


class Influence(NamedTuple):
    """How a cell's class reaches the local terms of the cells that see it."""

    seen_by: Adjacency
    effect: np.ndarray  # [metres, l, k], in units of `unit`.
    seen_area: np.ndarray  # For each slot, the area of its visible neighbours.
    weight: np.ndarray  # For each class.
    unit: float  # 0 if the rule has no local term.


class Options(NamedTuple):
    """The rule's scalar settings."""

    schedule: int
    synchrony: float
    selection: int
    years_per_draw: int  # Periods cut from one such span share its random numbers.
    steps: int
    rescale_local: bool
    disturbance: float  # Negative for none.
    add_disturbance: bool
    compete_freely: bool
    may_sleep: (
        bool  # Whether a potential of 0, or any in a lottery, holds until a neighbour changes.
    )


def _record(**fields: type) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


SITE = _record(
    cell=np.int32,
    region=np.int32,
    first_case=np.int32,
    cases=np.int32,
    usual_part=np.float32,
    capacity=float,
    land=float,
)
SITE_STATE = _record(
    planned=float,  # Homes.
    land_planned=float,
    pace=float,  # Homes a year.
    built=float,
    land=float,
    year=np.int32,  # In which it last built.
    worn=float,  # Of a built parcel's threshold, under earlier plans.
)
WAITING = _record(site=np.int32, turn=float)
TURNS = _record(clock=float, empty=np.int64, next=np.int64, last=np.int64)
INSTALMENT = _record(cell=np.int32, year=np.int16, homes=float, land=float)
"""The homes that a cell gets in a year, and the square metres of open land that they take."""
BEGUN, LOGGED = range(2)


class Sites(NamedTuple):
    """Where one run can build homes: each slot, and then each parcel that may be redeveloped."""

    cases: np.ndarray  # As in `Housing`.
    fixed: np.ndarray  # For each site, under the plan that holds.
    state: np.ndarray  # For each site.
    begun: np.ndarray  # Sites, in the order in which they began.
    waiting: np.ndarray  # Built parcels, by region and then by their turn on its clock.
    turns: np.ndarray  # For each region: its clock, its empty lots, and its stretch of `waiting`.
    log: np.ndarray  # Instalments.
    counts: np.ndarray  # Of `begun` and `log`.


class Race(NamedTuple):
    """One run's lottery. Under another selection it has no slots."""

    tile: np.ndarray  # For each cell; empty if each draws for itself.
    clock: np.ndarray  # [group, k]
    rate: np.ndarray  # [k, slot]: the potential at the last update, in two bytes.
    due: np.ndarray  # [k, slot]: on the clock. Without a rate, what is left of the threshold, or 0.


class Run(NamedTuple):
    """One run's state."""

    key: np.uint64  # Stands for the seed and the run's number.
    number: int
    lottery_key: np.uint64  # Stands for the seed alone.
    race: Race
    score: np.ndarray  # [slot, k], or one row for all.
    permitted: np.ndarray  # [slot, k] by zoning, or one row for all.
    buildable: np.ndarray  # For each slot the square metres that it gives, or one value for all.
    sites: Sites
    local: np.ndarray  # [slot, k], as integers: sums are exact, and undone exactly.
    now: np.ndarray  # For each slot, its class.
    year: np.ndarray  # For each slot, the year of its last change.
    asleep: np.ndarray  # For each slot, whether its potentials need no new look.
    inertia: np.ndarray  # For each class.
    gap: np.ndarray  # For each class, demand less allocation at the last step.


@inner
def is_permitted(run: Run, slot: int, k: int) -> bool:
    return run.permitted[min(slot, len(run.permitted) - 1), k]


@inner
def buildable_area(run: Run, slot: int) -> float:
    return run.buildable[min(slot, len(run.buildable) - 1)]


class Reserves(NamedTuple):
    """Land kept for some sets of classes. Classes are bits."""

    takers: np.ndarray  # For each slot, the classes to which it is open.
    classes: np.ndarray  # For each set.
    source: np.ndarray  # For each set, the class whose land is meant, or ANY_CLASS.
    spare: np.ndarray  # [set, region]: the square metres that other classes may still take.


class Ledger(NamedTuple):
    """Square metres by region from class to class, with margins as in `Limits.areas`."""

    years: np.ndarray
    limits: np.ndarray
    most: np.ndarray  # The last limits and their slack.
    net: np.ndarray
    is_asked: np.ndarray  # [period, region, k]: whether the class is to gain then.
    is_deadline: np.ndarray  # For each period.
    reserves: Reserves
    released: np.ndarray  # The limits at this step.
    used: np.ndarray
    by_phase: np.ndarray  # The area admitted in each phase.
    homes_class: int  # The class whose gains are counted in homes, or -1.
    whole_homes: bool
    area_per_home: float  # Roughly.


class Scratch(NamedTuple):
    """Working space for a step."""

    local_base: np.ndarray  # For each class: the local term is base + slope * sum.
    local_slope: np.ndarray
    potential: np.ndarray  # For each class, of the cell at hand.
    drawn_for: np.ndarray  # [a power of two, k]: tiles whose threshold was drawn of late,
    threshold: np.ndarray  # and those thresholds.
    wanted: np.ndarray  # For each class, whether the group at hand may still go to it.
    updating: np.ndarray  # A batch of slots that update.
    queue_start: np.ndarray  # [group, k]: a queue of proposals for each flow.
    queue_room: np.ndarray
    queue_size: np.ndarray
    priority: np.ndarray  # For each queued proposal.
    proposer: np.ndarray
    area_by_time: np.ndarray  # A histogram of when a lottery's slots are due.
    changed: np.ndarray  # The slots that changed in this step,
    was: np.ndarray  # and their classes before it.


class Step(NamedTuple):
    """Where the run stands."""

    number: int
    phase: int
    year: int
