"""The land that constraints and protected zones leave to build on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from parcelca.space.cellspace import CellSpace, exact_areas
from parcelca.space.cover import Cover, covered_together

LEAST_LEFT = 200.0
"""Square metres. Less than this, or than 1% of a cell, comes of two layers' borders that differ."""


@dataclass(frozen=True, eq=False)
class Buildable:
    """Square metres for each cell."""

    areas: np.ndarray
    is_closed: np.ndarray
    """Whether nothing is left of it, or only a sliver."""
    unconstrained: np.ndarray
    """With its protected land, some of which `protected_development` may open."""
    inside: dict[str, np.ndarray] = field(default_factory=dict)
    """By indicator, the part of `areas` that lies in it; for a closed cell, of `unconstrained`."""

    @classmethod
    def whole(cls, areas: np.ndarray) -> Buildable:
        return cls(areas, np.zeros(len(areas), bool), areas)

    @classmethod
    def of(
        cls,
        space: CellSpace,
        constraints: Mapping[str, Cover],
        protection: Sequence[Cover],
        indicators: Mapping[str, Cover],
    ) -> Buildable:
        def left_by(*covers: Cover) -> np.ndarray:
            if not any(len(cover.cells) for cover in covers):
                return space.areas
            free = 1 - covered_together(space, covers)
            return exact_areas(space.areas * free) * (free > 0)

        closing, unconstrained = (
            [*constraints.values(), *protection],
            left_by(*constraints.values()),
        )
        areas = left_by(*closing) if protection else unconstrained
        is_closed = is_sliver(areas, space.areas)

        def inside(cover: Cover) -> np.ndarray:
            found = areas - left_by(*closing, cover)
            if is_closed.any() and (areas < unconstrained).any():
                found[is_closed] = (unconstrained - left_by(*constraints.values(), cover))[
                    is_closed
                ]
            return found.clip(0)

        return cls(areas, is_closed, unconstrained, {n: inside(c) for n, c in indicators.items()})


def is_sliver(left: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Whether so little is left of each cell that it is closed.

    >>> is_sliver(np.array([150, 150, 900, 900]), np.array([200, 1e3, 5e4, 1e5])).tolist()
    [False, True, False, True]
    """
    is_closed = left < whole / 2
    is_closed[is_closed] = left[is_closed] < np.maximum(LEAST_LEFT, whole[is_closed] / 100)
    return is_closed
