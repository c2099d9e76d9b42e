"""Tables of hectares: what was asked against what was placed, and where it went."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from parcelca.analysis.ensemble import Ensemble, area_by
from parcelca.analysis.homes import ELSEWHERE
from parcelca.engine.chance import demand_draw
from parcelca.engine.inputs import Land
from parcelca.engine.simulation import Changes
from parcelca.engine.steps import TOLERANCE
from parcelca.factors.classes import ClassScheme
from parcelca.planning.constraints import Buildable
from parcelca.planning.demand import Demand
from parcelca.planning.zoning import Zoning
from parcelca.space.cellspace import SQUARE_METRES_PER_HA

MOST_SHORTFALLS_NAMED = 20
SCARCE_ABOVE = 0.5
"""The share of the open land that a demand takes."""


def demand_table(
    demand: Demand | None,
    scheme: ClassScheme,
    land: Land,
    ensemble: Ensemble,
    simulated: Changes,
    years: tuple[int, int],
    seed: int,
) -> pd.DataFrame:
    """Net change of each class that is asked for any, or changes in a run. Losses are negative.

    A demand from a table gives a row for each of its years and regions. All columns can be summed:
    a gain is missing in the year in which it was due, unless it was made up for later.
    """
    keys = simulated.years - years[0], land.region_of(simulated.cells)
    gained, lost = (
        area_by((*keys, classes), ensemble.gains.shape, land.buildable[simulated.cells])
        for classes in (simulated.classes, land.start[simulated.cells])
    )
    is_by_year = demand is not None and demand.is_table
    knots = demand.years if demand and is_by_year else np.array(years)
    allocated, mean = (
        np.add.reduceat(by_year, knots[:-1] - years[0] + 1)
        for by_year in (gained - lost, ensemble.gains - ensemble.losses)
    )
    asked, is_range = np.full((2, *allocated.shape), np.nan), demand is not None and demand.is_range
    if demand is not None:
        asked = np.array([demand.low, demand.high])
        asked = asked if is_by_year else asked.sum(axis=1, keepdims=True)
    is_shown = np.nan_to_num(asked).any(axis=(0, 1)) | (ensemble.gains + ensemble.losses).any(
        axis=0
    )
    is_homes = np.arange(land.classes) == (demand.homes_class if demand else -1)
    asked_homes, asked = np.where(is_homes, asked, np.nan), np.where(is_homes, np.nan, asked)
    draws = [demand_draw(seed, run) for run in range(len(ensemble.runs))] if is_range else 0
    requested = asked[0] + np.mean(draws) * (asked[1] - asked[0])
    hectares = {
        "requested_ha": requested,
        "allocated_ha": allocated,
        "missing_ha": _missing(requested, allocated) if demand else requested,
        "mean_of_runs_ha": mean,
    }
    if is_range:
        hectares |= {"requested_low_ha": asked.min(axis=0), "requested_high_ha": asked.max(axis=0)}
    span, r, k = np.nonzero(np.broadcast_to(is_shown, allocated.shape))
    table = pd.DataFrame({name: _hectares(values[span, r, k]) for name, values in hectares.items()})
    if ensemble.homes and is_homes.any():
        wanted = asked_homes[0] + np.mean(draws) * (asked_homes[1] - asked_homes[0])
        built = np.add.reduceat(ensemble.homes.by_region, knots[:-1] - years[0] + 1)[..., None]
        built = np.where(is_homes, built, np.nan)
        homes = {"requested": wanted, "allocated": built, "missing": _missing(wanted, built)}
        table = table.assign(**{f"{n}_homes": v[span, r, k].round(2) for n, v in homes.items()})
    table.insert(0, "class", np.array(scheme.names)[k])
    if is_by_year:
        table["year"] = knots[1:][span]
    if demand and demand.regions:
        table["region"] = np.array(demand.regions)[r]
    return table


def _missing(requested: np.ndarray, allocated: np.ndarray) -> np.ndarray:
    """Along the first axis, the gains that were due and never made up for."""
    due = np.nan_to_num(requested).cumsum(axis=0)
    behind = ((due - allocated.cumsum(axis=0)) * (due > 0)).clip(0)
    return np.diff(np.minimum.accumulate(behind[::-1])[::-1], axis=0, prepend=0)


def by_class(table: pd.DataFrame) -> pd.DataFrame:
    """A demand table summed over its years and regions."""
    if "year" not in table:
        return table
    hectares = table.filter(regex="_(ha|homes)$").groupby(table["class"], sort=False)
    return hectares.sum(min_count=1).reset_index()


def shortfalls(table: pd.DataFrame, last_year: int, why: str) -> Iterator[str]:
    """In words, each class, region and year of a demand table that is over 1% off."""
    rows = table.assign(year=table.get("year", last_year), region=table.get("region", ""))
    groups = rows.groupby(["class", "region"], sort=False)
    rows = rows.assign(due=groups["requested_ha"].cumsum(), placed=groups["allocated_ha"].cumsum())
    gap, margin = rows["due"] - rows["placed"], TOLERANCE * rows["due"].abs() + 1e-4
    is_short = (gap > margin) & (rows["requested_ha"] > 0)
    # Where gains fall short so must losses, and a parcel's overshoot is made up for in later years.
    is_final = (rows["year"] == rows["year"].max()) & (rows["due"] != 0)
    is_supplied = ~rows["region"].isin(rows["region"][is_short]) | (rows["due"] > 0)
    is_over = (gap.abs() > margin) & is_final & is_supplied & ~((gap > 0) & (rows["due"] > 0))
    off = rows.assign(gap=gap, is_short=is_short)[is_short | is_over]
    largest = off["gap"].abs().nlargest(MOST_SHORTFALLS_NAMED).index.sort_values()
    for row in off.loc[largest].to_dict("records"):
        where = f" in '{row['region']}'" if row["region"] else ""
        asked = f"{row['due']:+,.2f} ha{where} by {row['year']}"
        if row["is_short"]:
            yield f"'{row['class']}' is {row['gap']:,.2f} ha short of {asked}: {why}."
        else:
            yield f"'{row['class']}' changes by {row['placed']:+,.2f} ha, not {asked}."
    if len(off) > len(largest):
        yield f"Smaller misses of the demand, which demand.csv lists: {len(off) - len(largest):,}."


def missing_homes(table: pd.DataFrame) -> Iterator[str]:
    """In words, each region of a demand table that is over 1% short of its homes."""
    if "missing_homes" not in table:
        return
    sums = (
        table.filter(like="_homes").groupby(table.get("region", pd.Series("", table.index))).sum()
    )
    # Homes are whole, and a range or a region's share need not be.
    is_short = sums["missing_homes"] > np.maximum(TOLERANCE * sums["requested_homes"], 0.5)
    for region, row in sums[is_short].nlargest(MOST_SHORTFALLS_NAMED, "missing_homes").iterrows():
        where = f" in '{region}'" if region else ""
        yield (
            f"The demand is {row['missing_homes']:,.0f} homes short of "
            f"{row['requested_homes']:,.0f}{where}: the capacity that is open to it has run out."
        )


class Scarcity(NamedTuple):
    """A demand that takes most of the land that is open to it."""

    classes: list[str]
    """Empty for all that gain."""
    region: str
    asked_ha: float
    open_ha: float


def scarce_land(
    demand: Demand,
    scheme: ClassScheme,
    start: np.ndarray,
    zonings: Sequence[Zoning],
    buildables: Sequence[Buildable],
    region: np.ndarray | None,
) -> list[Scarcity]:
    """For all gains together, then for confined classes. Within each, the scarcest region first.

    Land is open if it can give, and any of the `zonings` admits the class. A range is its mean.
    """
    asked = np.nansum(demand.mean, axis=0).clip(0) * (1 - zonings[0].protected_share)
    asked[:, np.arange(scheme.size) == demand.homes_class] = 0
    areas = reduce(np.maximum, (buildable.areas for buildable in buildables))
    can_give = np.logical_and(scheme.gives, ~(demand.total >= 0))[start]
    gaining = np.flatnonzero(asked.any(axis=0))
    rules = np.vstack([zoning.admits[:, gaining] for zoning in zonings]).T
    # Classes that are confined to the same zones, or to some of them, compete for that land.
    groups = [gaining, *(gaining[(rules <= zones).all(axis=1)] for zones in rules)]
    found = []
    for group in map(list, filter(None, dict.fromkeys(map(tuple, groups)))):
        is_asked = np.isin(np.arange(scheme.size), group)
        is_open = can_give & np.any([(z.admits @ is_asked)[z.zone] for z in zonings], axis=0)
        if region is None:
            land = np.array([areas.sum(where=is_open)])
        else:
            land = np.bincount(region, areas * is_open, len(asked))
        wanted = asked[:, group].sum(axis=1)
        names = [scheme.names[k] for k in group] if len(group) < len(gaining) else []
        for r in np.argsort(-wanted / np.maximum(land, 1), kind="stable"):
            if wanted[r] > SCARCE_ABOVE * land[r]:
                place = demand.regions[r] if demand.regions else ""
                found.append(Scarcity(names, place, *_hectares(np.array([wanted[r], land[r]]))))
    return found


def district_table(
    districts: tuple[list[str], np.ndarray],
    scheme: ClassScheme,
    land: Land,
    ensemble: Ensemble,
    simulated: Changes,
) -> pd.DataFrame:
    """What each class gains in each district: in the consensus, and its range over the runs."""
    (names, district), (least, mean, most) = districts, ensemble.district_gains
    keys = district[simulated.cells], simulated.classes
    agreed = area_by(keys, mean.shape, land.buildable[simulated.cells])
    homes_class = land.housing.k if land.housing else -1
    is_shown = most.any(axis=0) | (np.arange(land.classes) == homes_class)
    d, k = np.argwhere(np.outer(np.bincount(district) > 0, is_shown)).T
    hectares = {"consensus_ha": agreed, "mean_ha": mean, "least_ha": least, "most_ha": most}
    hectares |= dict(zip(("low_ha", "high_ha"), ensemble.district_ranges, strict=True))
    table = pd.DataFrame(
        {
            "district": np.array([*names, ELSEWHERE if names else "all"])[d],
            "class": np.array(scheme.names)[k],
            **{name: _hectares(values[d, k]) for name, values in hectares.items()},
        }
    )
    if ensemble.homes is None:
        return table
    homes = np.where(k == homes_class, ensemble.homes.by_district[:, d], np.nan).round(2)
    return table.assign(**dict(zip(("mean_homes", "low_homes", "high_homes"), homes, strict=True)))


def _hectares(square_metres: np.ndarray) -> np.ndarray:
    return (square_metres / SQUARE_METRES_PER_HA).round(4) + 0.0
