"""Zoning: where each class may take land."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from parcelca.engine.inputs import Land
from parcelca.factors.classes import ClassScheme
from parcelca.space.shares import Shares


@dataclass(frozen=True)
class Zoning:
    """Each cell's zone, and each zone's rules. The last zone is the land outside all others."""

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
        return cls(
            [], zone, np.zeros(1, bool), admits, np.zeros(scheme.size), zone, np.zeros(1, bool)
        )

    @classmethod
    def of_zones(
        cls,
        zones: Shares,
        scheme: ClassScheme,
        *,
        protected: Collection[str] = (),
        protected_in_training: Collection[str] = (),
        only: Mapping[str, Collection[str]] | None = None,
        protected_share: Mapping[str, float] | None = None,
    ) -> "Zoning":
        """A cell takes the zone that covers most of it. `only` confines classes to some zones."""
        names = list(zones.values)
        is_protected = np.append(zones.values.isin(protected), False)
        admits = np.repeat(~is_protected[:, None], scheme.size, axis=1)
        for name, allowed in (only or {}).items():
            admits[:, scheme.number(name)] &= np.append(zones.values.isin(allowed), False)
        codes = zones.largest(gaps_compete=True).codes
        zone = np.where(codes < 0, len(names), codes).astype(np.min_scalar_type(len(names)))
        share = scheme.by_class(protected_share or {}, 0)
        part = zones.covered(is_protected[:-1])
        is_whole = ((part == 0) | (part == 1)).all()  # As on a raster, where it saves memory.
        return cls(
            names,
            zone,
            is_protected,
            admits,
            share,
            part.astype(np.uint8) if is_whole else part,
            np.append(zones.values.isin(protected_in_training), False),
        )

    @property
    def is_protected(self) -> np.ndarray:
        """For each cell."""
        return self.protected[self.zone]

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
