"""Demand: from the change asked of each class to the limits that the engine keeps."""

import numpy as np

from parcelca.engine.inputs import UNLIMITED, Demand, Land, limits_table
from parcelca.errors import InputError
from parcelca.factors.flows import fit_flows
from parcelca.factors.legend import Legend


def observed_change(
    start: np.ndarray, end: np.ndarray, areas: np.ndarray, legend: Legend
) -> np.ndarray:
    """Each class's change in total area. Nothing else of the later map is used.

    A cell without a class at either date is left out of both totals.
    """
    known = (start != legend.unknown) & (end != legend.unknown)
    return legend.totals(end, areas * known) - legend.totals(start, areas * known)


def within_roles(change: np.ndarray, legend: Legend) -> np.ndarray:
    """The part of a change that the roles allow, with losses scaled to supply the gains.

    If no class that may give land lost any, those that may give are left open (NaN).
    """
    gains, losses = change.clip(0) * legend.takes, (-change).clip(0) * legend.gives
    if not losses.any():
        return np.where(legend.gives & (gains == 0), np.nan, gains)
    return gains - losses * (gains.sum() / losses.sum())


def demand_for(
    request: np.ndarray | None,
    land: Land,
    ease: np.ndarray,
    years: np.ndarray,
    expected_flows: np.ndarray | None = None,
) -> Demand:
    """Limits for a net change in square metres by class; NaN lets a class give as needed.

    Gains come first: what one class cannot give, the other losing classes do. With
    `expected_flows` a class may both gain and lose.
    """
    if request is None:
        return Demand.none(years, land.classes)
    is_open, asked = np.isnan(request), np.nan_to_num(request)
    gains, losses = asked.clip(0), (-asked).clip(0)
    if losses.sum() > gains.sum() * (1 + 1e-9):
        raise InputError("the classes lose more than others gain. Say which class gains the rest.")
    convertible = (ease > 0) & ~np.eye(len(ease), dtype=bool)
    if expected_flows is not None:
        movable = _supply(land, convertible.sum(axis=0) > 0)
        return Demand.of_flows(years, fit_flows(expected_flows, movable, request, convertible))
    supply = _supply(land, gains > 0)
    rest = max(gains.sum() - losses.sum(), 0)
    expected = losses + _share_out(rest, supply * is_open, np.inf)
    net = gains - expected
    if not losses.any():
        totals = limits_table(gains, UNLIMITED * is_open, UNLIMITED)
        return Demand.released_evenly(years, totals, net)
    losses = _share_out(gains.sum(), expected, supply)
    if not convertible[np.ix_(losses > 0, gains > 0)].all():
        flows = _route(gains, losses, convertible, _supply(land, convertible.sum(axis=0) > 0))
        totals = limits_table(flows.sum(axis=0), flows.sum(axis=1), flows)
    elif np.count_nonzero(losses) == 1:
        totals = limits_table(gains, UNLIMITED * (losses > 0), UNLIMITED)
    else:
        totals = limits_table(gains, losses, UNLIMITED)
    return Demand.released_evenly(years, totals, net)


def _supply(land: Land, takers: np.ndarray) -> np.ndarray:
    """Each class's area in the zones where any of the takers may build."""
    is_open_zone = land.may_admit @ takers
    return np.bincount(land.start, land.areas * is_open_zone[land.zone], land.classes)


def _share_out(total: float, weights: np.ndarray, most: np.ndarray | float) -> np.ndarray:
    """Divide a total in proportion to weights, passing on whatever exceeds a class's `most`."""
    shares, is_full = np.zeros(len(weights)), np.zeros(len(weights), bool)
    while (weights * ~is_full).any():
        free = weights * ~is_full
        shares = np.where(is_full, most, free / free.sum() * (total - shares[is_full].sum()))
        if not (shares > most).any():
            break
        is_full |= shares > most
        shares = np.minimum(shares, most)
    return shares


def _route(
    gains: np.ndarray, losses: np.ndarray, convertible: np.ndarray, supply: np.ndarray
) -> np.ndarray:
    """Flows [m, k] that meet as much of the totals as the allowed conversions can.

    Without them one loser could fill the only gainer that another is allowed to supply. A flow
    beyond its proportional part costs more, and so does a detour through a third class.
    """
    from scipy.optimize import linprog

    total, classes = gains.sum(), np.eye(len(gains))
    m, k = np.tile(np.nonzero(convertible), 2)
    is_extra = np.arange(len(m)) >= len(m) // 2
    net_gain = classes[:, k] - classes[:, m]
    flows = np.zeros(convertible.shape)
    if not len(m):
        return flows
    solution = linprog(
        c=1e-3 * (1 + is_extra) - net_gain[gains > 0].sum(axis=0),
        A_ub=np.vstack([net_gain, -net_gain, classes[:, m]]),
        b_ub=np.concatenate([gains, losses, supply]) / total,
        bounds=np.column_stack([0 * m, np.where(is_extra, 1, losses[m] * gains[k] / total**2)]),
    )
    np.add.at(flows, (m, k), solution.x * total)
    return flows
