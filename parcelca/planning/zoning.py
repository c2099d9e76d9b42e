"""Zoning: where each class may take land."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from parcelca.engine.inputs import Land
from parcelca.factors.classes import ClassScheme
from parcelca.space.shares import SLIVER, Shares

Zones = frozenset[str]
NOISE = 1e-6
"""In a share of a cell."""


@dataclass(frozen=True)
class Zoning:
    """Each cell's zone, and each zone's rules. The last zone is the land outside all others.

    Where zones overlap, each combination counts as a zone, with a name such as "R1 + wetland".
    """

    names: list[str]
    zone: np.ndarray
    protected: np.ndarray
    """For each zone."""
    admits: np.ndarray
    """[zone, k]"""
    protected_share: np.ndarray
    """For each class, the share of its demand that may be built on protected land."""
    protected_part: np.ndarray
    """For each cell, the share of it that is protected, whichever zone it takes."""
    protected_in_training: np.ndarray
    """For each zone, whether it was closed in the training years, so that a fit leaves it out."""

    @classmethod
    def none(cls, cells: int, scheme: ClassScheme) -> "Zoning":
        """Everything is allowed everywhere."""
        zone, admits = np.zeros(cells, np.uint8), np.ones((1, scheme.size), bool)
        closed = np.zeros(1, bool)
        return cls([], zone, closed, admits, np.zeros(scheme.size), zone, closed)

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
    ) -> "Zoning":
        """`parts` divides the cells by sets of zones. `only` confines classes to some zones.

        A cell is protected if one of its zones is, or if protected zones together cover half of it.
        """
        zone, sets = _prevailing_zones(parts)
        names = [_name_of(zones) for zones in sets]
        closures = {"protected in training": protected_in_training, "protected": protected}
        is_closed = np.array([_has_any(sets, closed) for closed in closures.values()])
        for row, (words, closed) in enumerate(closures.items()):
            part = parts.covered(_has_any(parts.values, closed))
            # Cells that only several zones together close get a copy of their zone, put first.
            cells = (part > 0.5 - NOISE) & ~is_closed[row, zone]
            copied, copy = np.unique(zone[cells], return_inverse=True)
            zone += len(copied)
            zone[cells] = copy
            sets = [sets[z] for z in copied] + sets
            names = [f"{names[z]} (mostly {words})".strip() for z in copied] + names
            is_closed = np.hstack([is_closed[:, copied], is_closed])
            is_closed[row, : len(copied)] = True
        admits = np.repeat(~is_closed[1][:, None], scheme.size, axis=1)
        for name, allowed in only.items():
            admits[:, scheme.number(name)] &= _has_any(sets, allowed)
        is_whole = ((part == 0) | (part == 1)).all()  # As on a raster, where it saves memory.
        return cls(
            names=names[:-1],
            zone=zone.astype(np.min_scalar_type(len(names))),
            protected=is_closed[1],
            admits=admits,
            protected_share=scheme.by_class(protected_share, 0),
            protected_part=part.astype(np.uint8) if is_whole else part,
            protected_in_training=is_closed[0],
        )

    @property
    def is_protected(self) -> np.ndarray:
        """For each cell."""
        return self.protected[self.zone]

    @property
    def was_protected(self) -> np.ndarray:
        """For each cell, in the training years."""
        return self.protected_in_training[self.zone]

    def admits_alike(self, other: "Zoning", cells: np.ndarray) -> bool:
        """Whether both admit the same classes on each of some cells."""
        own, others = (np.packbits(z.admits, axis=1)[z.zone[cells]] for z in (self, other))
        return np.array_equal(own, others)

    def land(
        self,
        start: np.ndarray,
        areas: np.ndarray,
        scheme: ClassScheme,
        later: Mapping[int, "Zoning"] | None = None,
    ) -> Land:
        """A map under this zoning and any later ones, as the engine takes it.

        The engine's zones are the combinations of zones that a cell passes through.
        """
        later = {year: other for year, other in (later or {}).items() if other is not self}
        zone, example = self.zone, None
        for other in later.values():
            pairs = zone.astype(np.int64) * len(other.protected) + other.zone
            _, example, zone = np.unique(pairs, return_index=True, return_inverse=True)
        own = slice(None) if example is None else self.zone[example]
        return Land(
            start=start,
            areas=areas,
            visible=scheme.visible,
            convertible=scheme.convertible,
            zone=zone,
            admits=self.admits[own],
            protected=self.protected[own],
            protected_share=self.protected_share,
            later_admits={year: z.admits[z.zone[example]] for year, z in later.items()},
        )


def _name_of(zones: Zones) -> str:
    return " + ".join(sorted(zones))


def _prevailing_zones(parts: Shares) -> tuple[np.ndarray, list[Zones]]:
    """Each cell's set of zones, as a position in a list of sets. The last is the empty set."""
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
