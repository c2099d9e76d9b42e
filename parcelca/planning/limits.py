"""From the change asked of each class to the limits that the engine keeps."""

from dataclasses import replace

import numpy as np
lazy from scipy.optimize import linprog

from parcelca.engine.inputs import UNLIMITED, Land, Limits, conversions, limits_table
from parcelca.planning.demand import Demand


def limits_for(
    demand: Demand | None,
    land: Land,
    ease: np.ndarray,
    years: np.ndarray,
    expected_flows: np.ndarray | None = None,
) -> Limits:
    """The limits by the end of each period in `years`.

    Gains come first: what one class cannot give, the other losing classes do. With
    `expected_flows`, [m, k] over the whole run, a class may both gain and lose.
    """
    if demand is None:
        return Limits.none(years, land.classes)
    convertible, regions = conversions(ease), demand.low.shape[1]
    leads_to = np.linalg.matrix_power(convertible | np.eye(land.classes, dtype=bool), land.classes)
    is_asked = ((demand.low > 0) | (demand.high > 0)).any(axis=(0, 1))
    takers = is_asked if expected_flows is None else convertible.sum(axis=0) > 0
    open_areas = land.buildable * (land.may_admit @ takers)[land.zone]
    supply = np.bincount(land.groups(), open_areas, regions * land.classes)
    supply = supply.reshape(regions, land.classes)
    rates = None
    if expected_flows is not None:
        rates = expected_flows / np.maximum(supply.sum(axis=0), 1e-9)[:, None] / np.ptp(years)
        rates = rates * _admitted_shares(land, open_areas, regions)

    def limits_of(change: np.ndarray) -> Limits:
        tables = np.zeros((*change.shape[:2], land.classes + 1, land.classes + 1))
        left, net = supply.copy(), np.zeros(land.classes)
        for span, region in np.ndindex(change.shape[:2]):
            if not demand.covers(span, region):
                continue
            able = left[region] * (leads_to @ (change[span, region] > 0))
            asked = _with_losses_passed_on(change[span, region], able)
            balanced = _balanced(asked, able)
            if rates is not None:
                expected = rates[region] * left[region, :, None] * np.diff(demand.years)[span]
                flows = fit_flows(expected, left[region], asked, convertible)
                tables[span, region] = limits_table(flows.sum(axis=0), UNLIMITED, flows)
            elif (change[:, region] < 0).any():
                tables[span, region] = _limits(balanced, able, convertible)
            else:
                losses = np.where(np.isnan(asked), UNLIMITED, 0)
                tables[span, region] = limits_table(balanced.clip(0), losses, UNLIMITED)
            net += balanced
            left[region] = (left[region] + balanced.clip(max=0)).clip(0)
        # One loser's total follows from the gains, and a limit on it would only hold them back.
        losers = tables[:, :, :-1, -1].sum(axis=0) > 0
        tables[0, :, :-1, -1][losers & (losers.sum(axis=1, keepdims=True) == 1)] = UNLIMITED
        limits = Limits.released_evenly(years, demand.years, tables, net)
        return replace(limits, homes_class=demand.homes_class)

    low = limits_of(demand.low)
    return replace(low, high=limits_of(demand.high)) if demand.is_range else low


def _admitted_shares(land: Land, open_areas: np.ndarray, regions: int) -> np.ndarray:
    """[region, m, k]: how much of the open land of class m zoning lets class k have."""
    shares, admits = np.ones((regions * land.classes, land.classes)), land.may_admit
    for k in np.flatnonzero((admits < admits.any(axis=1, keepdims=True)).any(axis=0)):
        parts = open_areas * admits[land.zone, k], open_areas
        shares[:, k] = _ratio(*(np.bincount(land.groups(), part, len(shares)) for part in parts))
    return shares.reshape(regions, land.classes, land.classes)


def _with_losses_passed_on(change: np.ndarray, supply: np.ndarray) -> np.ndarray:
    """What a class is asked to lose beyond its supply, the other losers do.

    >>> _with_losses_passed_on(np.array([-4.0, -2, 6]), np.array([1.0, 9, 0])).tolist()
    [-1.0, -5.0, 6.0]
    """
    losses = np.where(change < 0, -change, 0)
    if (losses <= supply).all():
        return change
    return np.where(change < 0, -_share_out(losses.sum(), losses, supply), change)


def _balanced(change: np.ndarray, supply: np.ndarray) -> np.ndarray:
    """A change in which the classes that give as needed (NaN) do so in proportion to their land."""
    asked = np.nan_to_num(change)
    return asked - _share_out(max(asked.sum(), 0), supply * np.isnan(change), np.inf)


def _limits(change: np.ndarray, supply: np.ndarray, convertible: np.ndarray) -> np.ndarray:
    """One region's table for one span of years, where each class's loss is limited too."""
    gains = change.clip(0)
    losses = _share_out(gains.sum(), (-change).clip(0), supply)
    if convertible[np.ix_(losses > 0, gains > 0)].all():
        return limits_table(gains, losses, UNLIMITED)
    flows = _route(gains, losses, convertible, supply)
    return limits_table(flows.sum(axis=0), flows.sum(axis=1), flows)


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


# A flow that was never expected may still be the only way to a class that has to grow.
LEAST_RATE = 1e-9
MOST_SWEEPS = 5_000


def fit_flows(
    expected: np.ndarray, supply: np.ndarray, request: np.ndarray, convertible: np.ndarray
) -> np.ndarray:
    """The flows [m, k] nearest to `expected` that add up to the requested net changes.

    `supply` is each class's area that can change. Classes whose request is NaN make up the
    balance together, and none of them gains.
    This is iterative proportional fitting of the whole transition table, with longer steps.

    >>> expected, supply = np.array([[0, 10.0], [10, 0]]), np.array([100.0, 100])
    >>> fit_flows(expected, supply, np.array([-9.0, 9]), expected > 0).round().tolist()
    [[0.0, 15.0], [6.0, 0.0]]
    """
    asked = np.nan_to_num(request).clip(0).sum()
    if asked > (available := supply[~(request >= 0)].sum()):
        request = np.where(request > 0, request * available / asked, request)
    while True:
        flows = _fitted(expected, supply, request, convertible)
        gains = np.isnan(request) & (flows.sum(axis=0) - flows.sum(axis=1) > 1e-9 * supply.sum())
        if not gains.any():
            return flows
        request = np.where(gains, 0, request)


def _fitted(
    expected: np.ndarray, supply: np.ndarray, request: np.ndarray, convertible: np.ndarray
) -> np.ndarray:
    table = np.maximum(expected, LEAST_RATE * supply[:, None]) * convertible
    np.fill_diagonal(table, np.maximum(supply - table.sum(axis=1), LEAST_RATE * supply))
    is_open = np.isnan(request)
    wanted = np.where(is_open, 0, supply + request).clip(0)
    rest = max(supply.sum() - wanted.sum(), 0)
    member = np.eye(len(table))  # The classes that give as needed move as one.
    member[is_open] = member[is_open.argmax()]
    for _ in range(MOST_SWEEPS):
        ends = table.sum(axis=0)
        wanted[is_open] = _ratio(ends[is_open] * rest, ends[is_open].sum())
        plain = _ratio(wanted, ends)
        bold = member @ _balancing(member.T @ table @ member, (wanted - supply) @ member)
        table *= np.where(plain > 1, np.maximum(plain, bold), np.minimum(plain, bold))
        table *= _ratio(supply, table.sum(axis=1))[:, None]
        if np.abs(table.sum(axis=0) - wanted).max() <= 1e-10 * supply.sum():
            break
    np.fill_diagonal(table, 0)
    return table


def _balancing(table: np.ndarray, net: np.ndarray) -> np.ndarray:
    """Half the step, for each column, after which its class would have its net change.

    It looks only at the land that moves. Where that is little, a plain sweep hardly changes it.
    """
    moved = table - np.diag(table.diagonal())
    gain, loss = moved.sum(axis=0) + 1e-30, moved.sum(axis=1) + 1e-30
    # The root of gain * factor - loss / factor = net.
    larger = (np.sqrt(net**2 + 4 * gain * loss) + abs(net)) / 2
    return np.sqrt(np.where(net > 0, larger / gain, loss / larger).clip(1 / 4, 4))


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.zeros_like(part), where=whole > 0)
