"""Keeping land for the classes that zoning or costs confine.

A set of classes can meet its demand only while the land open to any of them covers what they
still need (Hall's condition). So other classes may take just what that land has to spare.
"""

from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np
import pandas as pd

from parcelca.engine.admission import SLACK
from parcelca.engine.inputs import UNLIMITED, Land, Limits
from parcelca.engine.state import ANY_CLASS, Board, Reserves
from parcelca.runtime.threads import map_chunks

MOST_SETS = 63
"""All sets of up to six growing classes. With more classes, the smallest sets."""


@dataclass(frozen=True)
class Supply:
    """The land that can change, by the classes to which it is open."""

    takers: np.ndarray
    """For each slot, a bit for each such class."""
    parts: pd.DataFrame
    """The `area` of each `region`, `source` class and `takers`."""
    unit: np.ndarray
    """For each class, the square metres that one unit of its demand needs."""
    has_homes: bool

    @classmethod
    def of(cls, land: Land, board: Board, flows: np.ndarray, limits: Limits) -> Supply | None:
        """None if no class is confined, or none can take what another needs."""
        growing, admits = np.flatnonzero(flows.any(axis=0)), land.timeless().admits
        is_zoned = (admits[:, growing] != admits[:, growing[:1]]).any()
        if len(growing) < 2 or not (is_zoned or (board.ease[land.convertible] == 0).any()):
            return None
        totals, areas = limits.drawn(1).areas[-1], land.buildable[board.cell]
        unit = np.ones(land.classes)
        if limits.homes_class >= 0:
            unit[limits.homes_class] = land.area_per_home * _share_on_open_land(land)
        group, zone = land.groups()[board.cell], land.zone[board.cell]
        takers = np.zeros(len(areas), np.uint64)
        for k in growing:
            # A parcel larger than a class's whole demand is of no use to it.
            fits = (areas <= totals[board.region, -1, k] * (1 + SLACK)) | (k == limits.homes_class)
            takers[flows[group, k] & admits[zone, k] & fits] |= np.uint64(1) << np.uint64(k)
        keys = {"region": board.region, "source": land.start[board.cell], "takers": takers}
        slots = pd.DataFrame(keys | {"area": areas}, copy=False)

        def summed(rows: pd.DataFrame) -> pd.DataFrame:
            return rows.groupby(list(keys), as_index=False).sum()

        parts = summed(pd.concat(map_chunks(lambda at: summed(slots[at]), len(slots), 500_000)))
        supply = cls(takers, parts, unit, limits.homes_class >= 0)
        return supply if len(supply.reserves(totals).classes) else None

    def reserves(self, totals: np.ndarray) -> Reserves:
        """For the final limits [region, m, k] of a run. Only sets that could run short are kept."""
        region, source, takers, area = (self.parts[name].to_numpy() for name in self.parts)
        totals = totals.copy()
        totals[:, -1, :-1] *= self.unit
        limited = [m for m in np.unique(source).tolist() if (totals[:, m, :-1] < UNLIMITED).all()]
        classes, sources, spares = [], [], []
        for m in (ANY_CLASS, *limited):
            pool, need = area * ((source == m) | (m == ANY_CLASS)), totals[:, m, :-1].copy()
            whole = np.bincount(region, pool * (takers > 0), len(totals))
            growing = np.flatnonzero(need.any(axis=0)).tolist()
            sets = (*combinations(growing, n) for n in range(1, len(growing)))
            open_to = {}
            for members in islice(sets, max(MOST_SETS, len(growing))):
                bits = np.uint64(sum(1 << k for k in members))
                land = np.bincount(region, pool * (takers & bits > 0), len(totals))
                open_to[members, bits] = land = np.where(land < whole, land, np.inf)
                # Classes that cannot all have their fill share what there is.
                asked = need[:, members].sum(axis=1)
                need[:, members] *= np.minimum(land / np.maximum(asked, 1e-9), 1)[:, None]
            if self.has_homes:  # Their land is only a guess, so it gives them no right of way.
                need *= np.minimum(whole / np.maximum(need.sum(axis=1), 1e-9), 1)[:, None]
            for (members, bits), land in open_to.items():
                if (land < totals[:, m, :-1].sum(axis=1)).any():
                    classes.append(bits)
                    sources.append(m)
                    spares.append(land - need[:, members].sum(axis=1))
        spare = np.array(spares, float).reshape(-1, len(totals))
        return Reserves(self.takers, np.array(classes, np.uint64), np.array(sources, int), spare)


def _share_on_open_land(land: Land) -> float:
    """Roughly, of the new homes. The others come of redevelopment."""
    rooms = land.rooms().values()
    empty = sum(room.capacity.sum(where=room.redevelop == 0) for room in rooms)
    built = sum((room.capacity * room.redevelop).sum() for room in rooms)
    return float(empty / max(empty + built, 1e-9))


def no_reserves() -> Reserves:
    nothing = np.zeros(0, np.uint64)
    return Reserves(nothing, nothing, np.zeros(0, int), np.zeros((0, 1)))
