"""The homes that zoning leaves room for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from parcelca.space.cellspace import SQUARE_METRES_PER_HA

LAND_FOR_LOTS = 0.85
"""The share of a tract that its new streets leave."""
NEW_STREET = 15.0
"""The metres of frontage that a new street needs."""
NARROWEST_LOT = 3.5
"""Twice the area over the perimeter, in metres: the width of a long strip."""
ROUNDING = 1e-6
LIKE_SMALL_LOTS = 0.1, 0.9
"""A lot is like those of its zone if it has nine tenths of what the smallest tenth have."""


class Allowance(NamedTuple):
    """What one zone allows. Without a stated density or lot size, `recent_m2` is set."""

    per_ha: float | None = None
    min_lot_m2: float | None = None
    min_frontage: float | None = None
    homes_per_lot: int = 1
    recent_m2: float | None = None
    """The land of a home that was last built."""


class Lots(NamedTuple):
    """Some cells of one zone."""

    buildable: np.ndarray
    frontage: np.ndarray | None = None
    """None where streets are not known, or do not matter."""
    is_usual_size: np.ndarray | bool = False
    """Whether it is empty, and homes in its zone stand on lots as small."""
    is_usual_frontage: np.ndarray | bool = False


def allowed_homes(rule: Allowance, lots: Lots, are_whole: bool = True) -> np.ndarray:
    """The homes that a rule allows on each cell. Only a grid's cells can hold parts of one.

    >>> lots = Lots(np.array([4e3, 4e4, 4e4]), frontage=np.array([50, 50, 10]))
    >>> allowed_homes(Allowance(min_lot_m2=3700, min_frontage=45), lots).tolist()
    [1.0, 9.0, 0.0]
    """

    def floor(number: np.ndarray) -> np.ndarray:
        return np.floor(number * (1 + ROUNDING)) if are_whole else number

    allowed = np.full(len(lots.buildable), np.inf)
    if rule.per_ha is not None:
        allowed = floor(lots.buildable / SQUARE_METRES_PER_HA * rule.per_ha)
    if lot_m2 := rule.min_lot_m2 or rule.recent_m2:
        sites = lots.buildable / lot_m2
        count = np.maximum(floor(sites), lots.is_usual_size)
        if rule.min_frontage and lots.frontage is not None:
            along = np.maximum(floor(lots.frontage / rule.min_frontage), lots.is_usual_frontage)
            has_street = lots.frontage * (1 + ROUNDING) >= NEW_STREET
            count = np.maximum(np.minimum(count, along), floor(LAND_FOR_LOTS * sites) * has_street)
        allowed = np.minimum(allowed, count * rule.homes_per_lot)
    return allowed if rule.homes_per_lot else np.zeros_like(allowed)


@dataclass(frozen=True, eq=False)
class Parcels:
    """What capacity needs to know of each cell, under any zoning."""

    areas: np.ndarray
    standing: np.ndarray
    """Its homes at the start."""
    is_open: np.ndarray
    is_built: np.ndarray
    """Whether it has homes, or another use that may be redeveloped for them."""
    is_cheap: np.ndarray | bool
    """Whether its building is worth less than its land."""
    are_whole: bool
    width: Callable[[np.ndarray], np.ndarray]
    """Of some cells, in metres."""
    frontage: Callable[[np.ndarray], np.ndarray] | None
    """Of some cells, in metres. None where streets are not known."""


@dataclass(frozen=True, eq=False)
class Capacity:
    """The homes that each cell may gain."""

    homes: np.ndarray
    """What is allowed less what stands, on cells that a street reaches."""
    landlocked: np.ndarray
    """The same on open cells that none reaches."""
    is_landlocked: np.ndarray
    redevelop: np.ndarray
    """The multiple of an empty lot's chance at which a built parcel takes part."""
    available: np.ndarray
    """The part of `homes` that a simulation can use: on open land, or by redevelopment."""


def measure_capacity(
    parcels: Parcels,
    buildable: np.ndarray,
    zone: np.ndarray,
    rules: Sequence[Sequence[Allowance]],
    redevelop: np.ndarray,
) -> Capacity:
    """`rules` and `redevelop` are by zone. All of a zone's rules apply, and none closes it."""
    allowed, is_landlocked = np.zeros(len(zone)), np.zeros(len(zone), bool)
    empty = np.flatnonzero(parcels.is_open & (buildable > 0))
    if parcels.frontage:
        is_landlocked[empty] = parcels.frontage(empty) == 0
    counted = np.flatnonzero((parcels.is_open | parcels.is_built) & (buildable > 0))
    counted = counted[np.argsort(zone[counted], kind="stable")]
    ends = np.searchsorted(zone[counted], np.arange(len(rules) + 1))
    for own, first, last in zip(rules, ends, ends[1:], strict=False):
        if own and len(cells := counted[first:last]):
            needs_frontage = any(rule.min_frontage for rule in own)
            lots = _lots(parcels, cells, buildable, is_landlocked, needs_frontage)
            allowed[cells] = np.min([allowed_homes(r, lots, parcels.are_whole) for r in own], 0)
    allowed[empty[parcels.width(empty) < NARROWEST_LOT]] = 0
    room = (allowed - parcels.standing).clip(0)
    takes_part = parcels.is_built & parcels.is_cheap & (room > 0) & (room >= parcels.standing)
    homes, rate = room * ~is_landlocked, redevelop[zone] * takes_part
    available = homes * (parcels.is_open | (rate > 0))
    return Capacity(homes, room * is_landlocked, is_landlocked, rate, available)


def measure_pieces(
    pieces: Parcels,
    parcel: np.ndarray,
    buildable: np.ndarray,
    zone: np.ndarray,
    rules: Sequence[Sequence[Allowance]],
    redevelop: np.ndarray,
) -> Capacity:
    """Rules hold for a parcel's part in a zone, and its pieces share the homes by their land.

    The width and frontage of `pieces` are those of their `parcel`.
    """
    use = 2 * pieces.is_open + pieces.is_built
    key = np.ravel_multi_index((parcel, zone, use), (parcel.max() + 1, len(rules), 4))
    _, first, part = np.unique(key, return_index=True, return_inverse=True)
    areas, land = np.bincount(part, pieces.areas), np.bincount(part, buildable)
    share_of_parcel = areas / np.bincount(parcel, pieces.areas)[parcel[first]]

    def frontage(some: np.ndarray) -> np.ndarray:
        """A part has its share of its parcel's, and the use of any new street."""
        assert pieces.frontage is not None
        whole = pieces.frontage(first[some])
        return np.maximum(whole * share_of_parcel[some], np.minimum(whole, NEW_STREET))

    parts = replace(
        pieces,
        areas=areas,
        standing=np.bincount(part, pieces.standing),
        is_open=pieces.is_open[first],
        is_built=pieces.is_built[first],
        is_cheap=np.bincount(part, np.broadcast_to(pieces.is_cheap, part.shape)) > 0,
        width=lambda some: pieces.width(first[some]),
        frontage=frontage if pieces.frontage else None,
    )
    found = measure_capacity(parts, land, zone[first], rules, redevelop)
    so_far = pd.Series(buildable).groupby(part).cumsum() / land[part].clip(ROUNDING)

    def shared(homes: np.ndarray) -> np.ndarray:
        up_to = (homes[part] * so_far).round()
        return (up_to - up_to.groupby(part).shift(fill_value=0)).to_numpy()

    homes, is_landlocked = shared(found.homes), found.is_landlocked[part] & (buildable > 0)
    rate = found.redevelop[part] * (homes > 0)
    return Capacity(homes, shared(found.landlocked), is_landlocked, rate, shared(found.available))


def _lots(
    parcels: Parcels,
    cells: np.ndarray,
    buildable: np.ndarray,
    is_landlocked: np.ndarray,
    needs_frontage: bool,
) -> Lots:
    if not parcels.are_whole:
        return Lots(buildable[cells])
    has_homes, is_empty = parcels.standing[cells] > 0, parcels.is_open[cells]

    def is_usual(own: np.ndarray, of_homes: np.ndarray) -> np.ndarray:
        tenth, nearly = LIKE_SMALL_LOTS
        least = np.quantile(of_homes, tenth, method="lower") if len(of_homes) else np.inf
        return is_empty & (own >= nearly * least)

    lots = Lots(buildable[cells], None, is_usual(buildable[cells], parcels.areas[cells[has_homes]]))
    if not (needs_frontage and parcels.frontage):
        return lots
    # What a landlocked parcel could hold is what it would with all the frontage that it needs.
    frontage = np.where(is_landlocked[cells], np.inf, parcels.frontage(cells))
    is_usual_frontage = is_usual(frontage, frontage[has_homes & (frontage > 0)])
    return lots._replace(frontage=frontage, is_usual_frontage=is_usual_frontage)
