"""Patches, which are cells that touch if only at a corner, and random tiles of their sizes."""

import math
from dataclasses import dataclass

import numpy as np

from parcelca.engine.chance import run_key, uniform
from parcelca.runtime.compiled import inner, kernel
from parcelca.runtime.threads import map_chunks
from parcelca.space.cellspace import CellSpace
from parcelca.space.neighbourhood import Adjacency, links, neighbour

SIZE_RATIO = 3.0
"""Between the areas of one class of patch sizes and the next."""
BEND = 0.3
"""How far a tile's sides stray from a square's, as a share of their length."""
DRAW_OF_TILES = 2**32 + 1
"""Beyond the number of any run."""


@dataclass(frozen=True, eq=False)
class PatchSizes:
    """The patches in which some classes grew."""

    classes: list[int]
    sizes: np.ndarray
    """Square metres, falling."""
    shares: np.ndarray
    """The part of the new land that lay in patches of each size."""
    mean_size: float
    changed_share: float
    """Of the land that could have gone to these classes."""
    years: int

    def __post_init__(self) -> None:
        # They may come from a file, and kernels check no bounds.
        numbers = np.array(
            [*self.sizes, *self.shares, self.mean_size, self.changed_share, self.years]
        )
        if not (
            len(self.sizes) == len(self.shares) > 0 < len(self.classes) and (numbers > 0).all()
        ):
            raise ValueError("its patches have no sizes")

    @classmethod
    def of(cls, areas: np.ndarray, classes: list[int], open_area: float, years: int) -> PatchSizes:
        """From the square metres of each patch.

        >>> found = PatchSizes.of(np.array([100.0, 100, 800]), [1], 1e4, 10)
        >>> found.sizes.tolist(), found.shares.tolist(), found.changed_share
        ([800.0, 100.0], [0.8, 0.2], 0.1)
        """
        _, kind = np.unique(-np.round(np.log(areas) / np.log(SIZE_RATIO)), return_inverse=True)
        totals = np.bincount(kind, areas)
        sizes, shares = totals / np.bincount(kind), totals / totals.sum()
        return cls(
            classes, sizes, shares, float(areas.mean()), float(areas.sum() / open_area), years
        )

    def tiles(self, xy: np.ndarray, scale: float, seed: int) -> np.ndarray:
        """A number for each point's tile, in a random division into tiles of these sizes.

        Land goes to the largest tiles first, each taken by chance. The rest is left to the next.
        """
        chances = self.shares / self.shares[::-1].cumsum()[::-1]
        how = np.sqrt(scale * self.sizes), chances, run_key(seed, DRAW_OF_TILES)
        return np.concatenate(map_chunks(lambda part: _tiles(xy[part], *how), len(xy), 200_000))


@kernel
def _tiles(xy: np.ndarray, sides: np.ndarray, chances: np.ndarray, key: np.uint64) -> np.ndarray:
    found, across = np.empty(len(xy), np.int32), np.empty((len(sides), 2))
    for size in range(len(sides)):
        angle = 2 * math.pi * uniform(key, size, 0, 0)
        across[size, 0], across[size, 1] = math.cos(angle), math.sin(angle)
        across[size] /= sides[size]
    for at in range(len(xy)):
        for size in range(len(sides)):
            u = across[size, 0] * xy[at, 0] + across[size, 1] * xy[at, 1]
            v = across[size, 0] * xy[at, 1] - across[size, 1] * xy[at, 0]
            row = math.floor(v + BEND * _zigzag(0.41 * u) + 0.5)
            column = math.floor(u + BEND * _zigzag(0.53 * v) + 0.618 * row + 0.5)
            draw = uniform(key, size, 1, (row << 32) + column + (1 << 62))
            if draw < chances[size] or size == len(sides) - 1:
                found[at] = int(draw * 2.0**52) & 0x7FFFFFFF  # Its last digits name the tile.
                break
    return found


@inner
def _zigzag(x: float) -> float:
    return 4 * abs(x - math.floor(x) - 0.5) - 1


def patch_areas(
    space: CellSpace, touching: Adjacency, cells: np.ndarray, parts: np.ndarray | None = None
) -> np.ndarray:
    """The square metres of each patch that some cells form, or that their `parts` add up to."""
    is_member = np.zeros(space.size, np.uint8)
    is_member[cells] = 1
    areas = space.areas[cells] if parts is None else parts
    return np.bincount(patch_numbers(is_member, touching, 0)[cells], areas)


@kernel
def patch_numbers(land_use: np.ndarray, touching: Adjacency, skipped: int) -> np.ndarray:
    """Each cell's patch, numbered from 0 within its class. Cells of one class may be skipped."""
    parent, classes = np.empty(len(land_use), np.int32), 0
    for cell in range(len(land_use)):
        parent[cell], classes = cell, max(classes, int(land_use[cell]) + 1)
        if land_use[cell] == skipped:
            continue
        for link in links(touching, cell):
            other = neighbour(touching, cell, link)
            if 0 <= other < cell and land_use[other] == land_use[cell]:
                a, b = _root(parent, cell), _root(parent, other)
                parent[max(a, b)] = min(a, b)
    # A parent comes before its children, so numbers can take the parents' place in one pass.
    counts = np.zeros(classes, np.int32)
    for cell in range(len(land_use)):
        if parent[cell] == cell:
            parent[cell] = counts[land_use[cell]]
            counts[land_use[cell]] += 1
        else:
            parent[cell] = parent[parent[cell]]
    return parent


@inner
def _root(parent: np.ndarray, cell: int) -> int:
    while parent[cell] != cell:
        parent[cell] = parent[parent[cell]]
        cell = parent[cell]
    return cell
