"""The table `[homes]`, from a cadastre's columns and from what was last built in each zone."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from parcelca.config.planning import ANY_ZONE, MOST_PER_HA
from parcelca.errors import InputError
from parcelca.io.drafting.cadastre import least_study
from parcelca.io.drafting.columns import BUILDING_VALUE, HOMES, LAND_VALUE, amount_column
from parcelca.io.drafting.layers import InputLayer
from parcelca.io.drafting.toml import Table, as_comment, as_line
from parcelca.io.drafting.words import group_of
from parcelca.io.inputs import Inputs
from parcelca.io.loading import read_inputs
from parcelca.io.past_building import recent_building
from parcelca.io.reading.files import Files
from parcelca.planning.past_homes import RecentLots
from parcelca.space.cellspace import SQUARE_METRES_PER_HA

ASSUMED_GROWTH = 0.05
ASSUMED_REDEVELOP = 0.25
BUILT_OUT = 0.5
"""A town is built out if its new homes would take over this share of the room on open land."""
SMALLEST_HOUSE_LOT = 200
"""In m². Homes on less land are flats, which are zoned by density."""
REMARKS = {
    "existing": "where it is blank, each row is one home",
    "land_value": "redevelopment needs it to exceed the building's",
    "redevelop_from": "an assumption: homes may replace these uses too",
}


@dataclass(frozen=True)
class GuessedHomes:
    table: Table
    """Without the zones."""
    recent: dict[str, RecentLots]
    """For the zones with enough building of their own, and last for any other."""
    demand: int
    is_built_out: bool


def rounded(number: float) -> float:
    """
    >>> rounded(3749.2), rounded(0.0151)
    (3700, 0.015)
    """
    near = float(f"{number:.2g}")
    return int(near) if near.is_integer() else near


def guess_homes(tables: Table, cells: InputLayer, files: Files) -> GuessedHomes | None:
    """None unless one class of parcels has the homes. `tables` are the study's."""
    urban = [name for name, entry in tables["classes"].items() if entry["role"] == "urban"]
    count = amount_column(cells.table, HOMES)
    named = [name for name in urban if group_of(name) == "residential"]
    names = named or (urban if count else [])
    if cells.kind != "polygons" or len(names) != 1:
        return None
    table: Table = {"class": names[0]} | ({"existing": {"column": count}} if count else {})
    values = {
        "building_value": amount_column(cells.table, BUILDING_VALUE),
        "land_value": amount_column(cells.table, LAND_VALUE),
    }
    if all(values.values()):
        table |= {key: {"column": column} for key, column in values.items()}
    start, end = tables["run"]["simulate"]
    is_trend = end not in tables["land_use"] and len(tables["land_use"]) > 1
    study = least_study(**tables, homes=table, demand=is_trend and {"source": "trend"})
    try:
        lots = read_inputs(study, files=files)
    except InputError:  # The draft is still of use, and `check` names any fault in the rest of it.
        return None
    assert lots.homes is not None
    homes = lots.homes
    recent, stated = recent_building(lots, homes), homes.on_other_uses[lots.start == homes.k]
    if not recent or not (named or np.mean(stated > 0) > 0.5):
        return None
    if lots.demand:
        demand = lots.demand.total[homes.k]
    elif end in lots.maps:
        demand = homes.counts.sum(where=(lots.maps[end] == homes.k) & (lots.start != homes.k))
    else:
        demand = max(rounded(ASSUMED_GROWTH * homes.standing(lots.maps[start]).sum()), 1)
    is_built_out = end not in lots.maps and demand > BUILT_OUT * _room(lots, homes.k, recent)
    if is_built_out and "land_value" in table and len(urban) > 1:
        table["redevelop_from"] = [name for name in urban if name not in names]
    zones = zip(lots.zoning.sets, recent, strict=False)
    own = {min(zone): last for zone, last in zones if len(zone) == 1 and last.is_of_zone}
    own = dict(sorted(own.items())) | {ANY_ZONE: recent[-1]}
    return GuessedHomes(table, own, round(demand), bool(is_built_out))


def _room(lots: Inputs, k: int, recent: list[RecentLots]) -> float:
    """Roughly the homes that the open land holds."""
    zone = lots.zoning.zone
    sites = lots.buildable.areas / np.array([last.m2_per_home for last in recent])[zone]
    is_open = lots.scheme.convertible[lots.start, k] & lots.zoning.admits[zone, k]
    return float(sites.sum(where=is_open))


def homes_lines(homes: GuessedHomes) -> Iterator[str]:
    yield "[homes]"
    if "existing" not in homes.table:
        yield "# No column seems to count homes. So each row is one, even a block of flats."
    yield from (as_line(key, value, REMARKS.get(key, "")) for key, value in homes.table.items())
    yield ""
    yield "[homes.zones]  # a zone without a rule is built on as densely as it last was"
    yield '# Start from these, and put in the rules of the by-law. "*" is every other zone.'
    redevelop = {"redevelop": ASSUMED_REDEVELOP} if homes.is_built_out else {}
    for zone, last in homes.recent.items():
        basis = f"the median of {last.lots:,} {'recent' if last.is_dated else 'built'} lots"
        basis += ", moved towards the town's" if last.is_blended else ""
        if zone != ANY_ZONE or not redevelop:
            yield f"# {as_line(zone, _rule(last.m2_per_home) | redevelop, basis)}"
    if redevelop:
        yield from as_comment(
            "CHECK: there is little open land for the new homes. It is an assumption that built "
            "lots with room for twice their homes take part, at this multiple of an empty lot's "
            "chance."
        )
        yield as_line(ANY_ZONE, redevelop)


def _rule(m2_per_home: float) -> Table:
    if m2_per_home < SMALLEST_HOUSE_LOT:
        return {"per_ha": rounded(min(SQUARE_METRES_PER_HA / m2_per_home, MOST_PER_HA))}
    return {"min_lot_m2": rounded(m2_per_home)}
