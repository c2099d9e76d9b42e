"""Zoning: where each class may take land."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from parcelca.factors.classes import ClassScheme
from parcelca.space.cover import NOISE, Cover
from parcelca.space.shares import SLIVER, Shares

Zones = frozenset[str]


class Rezoned(NamedTuple):
    zone: str
    like: str | None
    cells: np.ndarray


@dataclass(frozen=True)
class Zoning:
    """Each cell's zone, and each zone's rules. The last zone is the land outside all others.

    Where zones overlap, each combination counts as a zone, with a name such as "R1 + wetland".
    A cell that is partly protected takes the zone of the rest.
    """

    sets: list[Zones]
    """For each zone, the names that it combines."""
    zone: np.ndarray
    first_zone: np.ndarray
    """Before any rezoning."""
    protected: np.ndarray
    """For each zone."""
    admits: np.ndarray
    """[zone, k]"""
    protected_share: np.ndarray
    """For each class, the share of its demand that may be built on protected land."""
    protection: tuple[Cover, ...]
    """The protected zones, and the areas that are rezoned to one."""
    was_protected: np.ndarray
    """For each cell, whether it was closed in the training years, so that a fit leaves it out."""
    labels: tuple[str, ...] = ()
    """The zones of the layer, also those outside the study area."""
    rezoned: dict[str, str | None] = field(default_factory=dict)
    """The zones that areas are rezoned to, and the zone that each is like."""

    @classmethod
    def none(cls, cells: int, scheme: ClassScheme) -> Zoning:
        """Everything is allowed everywhere."""
        zone, admits = np.zeros(cells, np.uint8), np.ones((1, scheme.size), bool)
        shares = np.zeros(scheme.size)
        return cls([Zones()], zone, zone, np.zeros(1, bool), admits, shares, (), zone > 0)

    @classmethod
    def of_zones(
        cls,
        parts: Shares,
        scheme: ClassScheme,
        *,
        protected: Collection[str],
        protected_in_training: Collection[str],
        only: Mapping[str, Collection[str]],
        protected_share: Mapping[str, float],
        rezonings: Sequence[Rezoned] = (),
    ) -> Zoning:
        """`parts` divides the cells by sets of zones. `only` confines classes to some zones.

        A fit leaves a cell out if one of its zones was closed, or if such zones cover half of it.
        """
        was_protected = parts.covered(_has_any(parts.values, protected_in_training)) > 0.5 - NOISE
        if protected_in_training:
            zone, sets = _prevailing_zones(parts)
            was_protected |= _has_any(sets, protected_in_training)[zone]
        is_closed = _has_any(parts.values, protected)
        part = parts.covered(is_closed)
        zone, sets = _prevailing_zones(_of_the_rest(parts, is_closed, part))
        new = dict.fromkeys(Zones([area.zone]) for area in rezonings)
        added = [zones for zones in new if zones not in sets]
        zone[zone == len(sets) - 1] += len(added)
        sets = [*sets[:-1], *added, Zones()]
        first_zone = zone = zone.astype(np.min_scalar_type(len(sets)))
        for name, _, cells in rezonings:
            zone = zone.copy()
            zone[cells] = sets.index(Zones([name]))
        likes = {area.zone: area.like for area in rezonings}
        ruled = [zones | {like for name in zones if (like := likes.get(name))} for zones in sets]
        is_protected = _has_any(sets, protected)
        admits = np.ones((len(sets), scheme.size), bool)
        admits[is_protected] = False
        for name, allowed in only.items():
            admits[:, scheme.number(name)] &= _has_any(ruled, allowed)
        shares, protection = scheme.by_class(protected_share, 0), (Cover.of_shares(part),)
        zones = sets, zone, first_zone, is_protected
        return cls(*zones, admits, shares, protection, was_protected, rezoned=likes)

    @property
    def names(self) -> list[str]:
        return [_name_of(zones) for zones in self.sets[:-1]]


def _of_the_rest(parts: Shares, is_closed: np.ndarray, closed_share: np.ndarray) -> Shares:
    """For the cells that are closed in part, the shares of the land that is not."""
    is_partly = (closed_share > NOISE) & (closed_share < 1 - NOISE)
    if not is_partly.any():
        return parts
    matrix = parts.matrix.copy()
    cell = np.repeat(np.arange(len(is_partly)), np.diff(matrix.indptr))
    at = np.flatnonzero(is_partly[cell])
    matrix.data[at] *= ~is_closed[matrix.indices[at]] / (1 - closed_share[cell[at]])
    matrix.eliminate_zeros()
    return Shares(matrix, parts.values)


def _name_of(zones: Zones) -> str:
    return " + ".join(sorted(zones))


def _prevailing_zones(parts: Shares) -> tuple[np.ndarray, list[Zones]]:
    """Each cell's set of zones, as a position in a list of sets. The last is the empty set."""
    if not len(parts.values):
        return np.zeros(parts.matrix.shape[0], np.int32), [Zones()]
    parts = parts.rarest_first()
    matrix, sets = parts.matrix, list(parts.values)
    matrix.sort_indices()
    code = parts.largest(gaps_compete=True).codes.astype(np.int32)
    number = {zones: at for at, zones in enumerate(sets)}
    has_overlap = parts.covered(np.array([len(zones) > 1 for zones in sets], bool)) > NOISE
    for cell in np.flatnonzero(has_overlap & (np.diff(matrix.indptr) > 1)):
        row = slice(*matrix.indptr[cell : cell + 2])
        shares = {sets[at]: s for at, s in zip(matrix.indices[row], matrix.data[row], strict=True)}
        if zones := _zones_that_apply(shares):
            code[cell] = number.setdefault(zones, len(number))
    ordered = [*sorted(filter(None, number), key=_name_of), Zones()]
    position = {zones: at for at, zones in enumerate(ordered)}
    return np.array([position[zones] for zones in (*number, Zones())], np.int32)[code], ordered


def _zones_that_apply(parts: Mapping[Zones, float]) -> Zones:
    """Zones that lie side by side compete for a cell, and those on top of each other do not.

    A zone applies if it covers more than each of its rivals, and than the land outside them all.
    """
    shares: dict[str, float] = defaultdict(float)
    for zones, share in parts.items():
        for zone in sorted(zones):
            shares[zone] += share
    rivals = {
        zone: set(shares).difference(*(z for z in parts if zone in z and parts[z] > SLIVER))
        - {zone}
        for zone in shares
    }
    applying = {zone for zone, share in shares.items() if share > 0.5 + NOISE}
    while left := [z for z in shares if z not in applying and not rivals[z] & applying]:
        outside = {}
        for zone in left:
            beside = rivals[zone].intersection(left)
            rest = 1 - sum(share for z, share in parts.items() if zone in z or z & beside)
            if shares[zone] + NOISE > max([rest, *(shares[rival] for rival in beside)]):
                outside[zone] = round(rest, 6)
        if not outside:
            break
        applying.add(min(outside, key=outside.__getitem__))  # Base zones leave the least outside.
    return Zones(applying)


def _has_any(sets: Iterable[Zones], wanted: Collection[str]) -> np.ndarray:
    """The name "" stands for the land outside all zones."""
    return np.array([not (zones or {""}).isdisjoint(wanted) for zones in sets], bool)
