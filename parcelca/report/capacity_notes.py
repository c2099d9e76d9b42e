"""In words, what a study's capacity for homes rests on."""

from collections.abc import Iterator

import numpy as np

from parcelca.config.planning import ZoneRule
from parcelca.errors import listed
from parcelca.io.plans import Planner
from parcelca.planning.past_homes import RecentLots


def rules_in_words(planner: Planner) -> list[str]:
    """For each zone of the last plan, what its capacity rests on."""
    case = planner.last
    assert case.homes is not None
    texts, admits = [], case.zoning.admits[:, case.homes.k]
    for own, recent in zip(planner.rules_of(case), planner.recent_lots_of(case), strict=True):
        parts = [rule_in_words(rule) for rule in own if rule.states_density]
        redevelop = [f"redevelop {rule.redevelop:g}" for rule in own if rule.redevelop]
        texts.append("; ".join([*(parts or [rule_in_words(recent)]), *redevelop]))
    return np.where(admits, texts, "no homes").tolist()


def capacity_notes(planner: Planner) -> Iterator[str]:
    """What the homes rest on, where the study does not say it."""
    case, capacity = planner.last, [*planner.plans.values()][-1].capacity
    if not (case.homes and capacity and planner.housing):
        return
    stated, zoning, names = planner.rules_of(case), case.zoning, [*case.zoning.names, "(none)"]
    has_room = np.bincount(zoning.zone, capacity.available, len(stated)) > 0
    has_rule = np.array([any(rule.states_density for rule in own) for own in stated])
    if len(unruled := np.flatnonzero(has_room & ~has_rule)):
        where = f"Zones without a rule ({listed((names[z] for z in unruled), 6)}) take"
        yield (
            f"{where if zoning.names else 'Without a rule, all land takes'} the density of "
            "what was last built. capacity.csv says on which lots."
        )
    is_named = np.array([not zones.isdisjoint(case.homes.rules) for zones in zoning.sets])
    if len(
        barred := np.flatnonzero(is_named & ~zoning.admits[:, case.homes.k] & ~zoning.protected)
    ):
        yield f"zoning.only keeps homes out of {listed(names[z] for z in barred)}, rule or not."
    if capacity.redevelop.any():
        yield "Redevelopment is an assumption: its rates are stated, not learnt or tested."
    elif any(rule.redevelop for own in stated for rule in own):
        has_demand = case.demand and case.demand.homes_class >= 0
        why = "no built parcel qualifies" if has_demand else "that needs a demand in homes"
        yield f"Nothing is redeveloped: {why}."
    start, scheme = planner.lots.start, case.scheme
    is_left_out = (scheme.having("urban", "fixed") & ~case.homes.built_classes)[start]
    if left_out := case.homes.on_other_uses.sum(where=is_left_out):
        yield f"homes.existing on other built classes, not counted as homes: {left_out:,.0f}."
    if case.zoning.protected_share[case.homes.k]:
        yield "Protected land has no capacity, so protected_development brings no homes there."
    parcels, parcel = case.space.uncut()
    if count := len(np.unique(np.arange(parcels.size)[parcel][capacity.is_landlocked])):
        yield (
            f"Open parcels that no street reaches are not built on: {count:,}, with room for "
            f"{capacity.landlocked.sum():,.0f} homes."
        )
    if case.space.has_form and not planner.has_streets:
        yield (
            "Too few streets are known to tell frontage, so no parcel is landlocked and "
            "min_frontage does not apply. Name a layer in homes.streets."
        )
    if not case.space.has_form and case.homes.table.existing is None:
        yield "Without homes.existing, each built cell of the grid counts as one home."
    if (planner.housing.cases == 1).all() and len(planner.housing.cases) == 1:
        yield "The maps show no parcel that was built below its capacity, so all are filled."


def rule_in_words(rule: ZoneRule | RecentLots | None) -> str:
    if rule is None:
        return "no rule"
    if isinstance(rule, RecentLots):
        lots = f"{rule.lots:,} lots " + ("last built" if rule.is_dated else "that stand")
        where = "zone" if rule.is_of_zone else "town"
        if rule.is_blended:
            return f"{rule.m2_per_home:,.0f} m² a home, between {lots} in the zone and the town's"
        return f"{rule.m2_per_home:,.0f} m² a home, as on {lots} in the {where}"
    parts = {
        "{:,.4g} homes a hectare": rule.per_ha,
        "lots of {:,.0f} m²": rule.min_lot_m2,
        "{:,.4g} m of frontage": rule.min_frontage,
        "{} homes a lot": None if rule.homes_per_lot == 1 else rule.homes_per_lot,
    }
    return ", ".join(text.format(value) for text, value in parts.items() if value is not None)
