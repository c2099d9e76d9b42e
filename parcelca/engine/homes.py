"""Building homes on sites: open cells that are admitted, and built ones that are redeveloped.

A site plans its homes when it starts, and builds them over some years. A built parcel is
redeveloped at a multiple of an empty lot's chance. That needs no score from the model: each
region has a clock, on which every empty lot starts at the rate 1, in whatever order the model
picks them.
"""

import math

import numpy as np

from parcelca.engine.chance import Purpose, uniform
from parcelca.engine.state import BEGUN, LOGGED, Ledger, Run, Sites
from parcelca.runtime.compiled import inner, kernel

LEAST_HOMES = 1e-6
LAND_A_YEAR = 10_000.0
"""The square metres that even a small site builds on in a year."""


@inner
def homes_due(ledger: Ledger, region: int) -> float:
    """The homes that have been released and are not yet built; 0 if none."""
    margin, k = len(ledger.net), ledger.homes_class
    due = ledger.released[region, margin, k]
    if ledger.whole_homes:
        due = math.floor(due + 0.5)
    left = due - ledger.used[region, margin, k]
    return left if left > LEAST_HOMES else 0.0


@inner
def plan_site(sites: Sites, key: np.uint64, site: int) -> tuple[float, float]:
    """Its homes, and the share of its land that they take: as on a past parcel of its size."""
    fixed = sites.fixed[site]
    draw = uniform(key, 0, Purpose.PAST_CASE.value, fixed["cell"])
    of_capacity, of_land = sites.cases[fixed["first_case"] + int(draw * fixed["cases"])]
    return fixed["capacity"] * of_capacity, of_land


@inner
def in_whole_homes(homes: float, capacity: float, are_whole: bool) -> float:
    """At least one, and no more than there is room for."""
    return min(max(math.floor(homes + 0.5) if are_whole else homes, 1.0), capacity)


@inner
def begin_site(run: Run, ledger: Ledger, site: int, year: int) -> None:
    """Plan a site, and build its first year's homes. The larger it is, the more years it takes."""
    sites = run.sites
    fixed, state = sites.fixed[site], sites.state[site]
    homes, of_land = plan_site(sites, run.key, site)
    planned = in_whole_homes(homes, fixed["capacity"], ledger.whole_homes)
    land = fixed["land"] * max(of_land, planned / fixed["capacity"])
    years = max(math.ceil(min(math.sqrt(planned), land / LAND_A_YEAR)), 1)
    state["planned"], state["pace"] = planned, math.ceil(planned / years)
    state["land_planned"] = land
    sites.begun[sites.counts[BEGUN]] = site
    sites.counts[BEGUN] += 1
    _build(sites, ledger, site, min(planned, state["pace"]), year)


@inner
def continue_sites(sites: Sites, ledger: Ledger, year: int) -> None:
    """Sites that are under way come before new ones."""
    for nth in range(sites.counts[BEGUN]):
        state = sites.state[sites.begun[nth]]
        if state["built"] < state["planned"]:
            homes = min(state["planned"] - state["built"], state["pace"] * (year - state["year"]))
            _build(sites, ledger, sites.begun[nth], homes, year)


@inner
def wait_for_turn(run: Run, ledger: Ledger, region: int, year: int) -> bool:
    """Redevelop the parcels that come before the next empty lot. Say if any homes are still due."""
    turns = run.sites.turns[region]
    if turns["next"] < turns["last"]:
        # Each wait is drawn anew. Else one that outlasts a year's demand would never end.
        wait = turns["next"] + len(run.sites.fixed) - turns["empty"]
        u = uniform(run.key, wait, Purpose.TURN.value, region)
        _redevelop(run, ledger, region, turns["clock"] - math.log(u) / turns["empty"], year)
    return homes_due(ledger, region) > 0


@inner
def make_up_homes(run: Run, ledger: Ledger, year: int) -> None:
    """No empty lot is left for what is due: finish the sites, redevelop, and then fill them up."""
    sites = run.sites
    for fills_up in range(2):
        for nth in range(sites.counts[BEGUN]):
            site = sites.begun[nth]
            goal = math.inf if fills_up else sites.state[site]["planned"]
            _build(sites, ledger, site, goal - sites.state[site]["built"], year)
        for region in range(0 if fills_up else len(sites.turns)):
            _redevelop(run, ledger, region, math.inf, year)


@inner
def _redevelop(run: Run, ledger: Ledger, region: int, until: float, year: int) -> None:
    sites = run.sites
    turns = sites.turns[region]
    while homes_due(ledger, region) > 0 and turns["next"] < turns["last"]:
        waiting = sites.waiting[turns["next"]]
        if waiting["turn"] > until:
            turns["clock"] = until
            return
        turns["clock"], turns["next"] = waiting["turn"], turns["next"] + 1
        begin_site(run, ledger, waiting["site"], year)


@inner
def _build(sites: Sites, ledger: Ledger, site: int, homes: float, year: int) -> None:
    """As many of some homes as capacity and demand allow."""
    fixed, state = sites.fixed[site], sites.state[site]
    homes = min(homes, fixed["capacity"] - state["built"], homes_due(ledger, fixed["region"]))
    if homes <= LEAST_HOMES:
        return
    ledger.used[fixed["region"], len(ledger.net), ledger.homes_class] += homes
    built = state["built"] + homes
    as_planned = state["land_planned"] * min(built / state["planned"], 1.0)
    at_capacity = fixed["land"] * built / fixed["capacity"]
    land = max(min(max(as_planned, at_capacity), fixed["land"]), state["land"])
    entry = sites.log[sites.counts[LOGGED]]
    entry["cell"], entry["year"] = fixed["cell"], year
    entry["homes"], entry["land"] = homes, land - state["land"]
    sites.counts[LOGGED] += 1
    state["built"], state["land"], state["year"] = built, land, year


@kernel
def homes_on_whole_cells(
    sites: Sites, key: np.uint64, chosen: np.ndarray, are_whole: bool
) -> np.ndarray:
    """Under a demand in hectares, all of a cell is built on as the built part of its case was."""
    found = np.empty(len(chosen))
    for nth, site in enumerate(chosen):
        homes, of_land = plan_site(sites, key, site)
        found[nth] = in_whole_homes(homes / of_land, sites.fixed[site]["capacity"], are_whole)
    return found
