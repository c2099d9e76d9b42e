"""The pattern of a map. A patch is a set of cells of one class that touch, if only at a corner."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from parcelca.analysis.metrics import ratio
from parcelca.factors.patches import patch_numbers
from parcelca.runtime.compiled import kernel
from parcelca.runtime.threads import map_threads
from parcelca.space.cellspace import SQUARE_METRES_PER_HA, CellSpace
from parcelca.space.gaps import Groups
from parcelca.space.neighbourhood import Borders, links, neighbour

SIZE_CLASSES = {"under_1_ha": 1, "1_to_10_ha": 10, "10_to_100_ha": 100, "from_100_ha": np.inf}


def pattern(
    land_use: np.ndarray,
    space: CellSpace,
    *,
    classes: Sequence[int] | None = None,
    borders: Borders | None = None,
) -> pd.DataFrame:
    """A row for each of `classes`, from a map of class numbers. Other cells count as outside.

    - `patch_count`: 0 or more.
    - `mean_patch_ha`, `largest_patch_ha`: hectares; NaN without a patch.
    - `edge_density_m_per_ha`: metres of border with the other classes for each hectare of all.
    - `nearest_patch_m`: the mean over the patches of the metres from edge to edge to the nearest
      other patch of the class; NaN with fewer than two.

    Parameters
    ----------
    land_use : ndarray
        The class number of each cell of `space`.
    space : ParcelSpace or GridSpace
    classes : sequence of int, optional
        All that occur, by default.
    borders : Borders, optional
        `space.borders()`, to share it between several maps.
    """
    numbers = np.unique(land_use) if classes is None else np.array(classes, int)
    is_inside = np.isin(np.arange(max(int(land_use.max()), numbers.max(initial=0)) + 1), numbers)
    borders = borders or space.borders(is_inside[land_use])
    patch = patch_numbers(land_use, borders.adjacency, -1)
    edges = _edge_lengths(land_use, borders, is_inside)
    hectares = space.areas.sum(where=is_inside[land_use]) / SQUARE_METRES_PER_HA

    def measure(k: int) -> dict[str, float]:
        cells = np.flatnonzero(land_use == k)
        patches = Groups(cells, patch[cells])
        count = patches.size
        areas = _patch_areas(patches, space.areas, count) / SQUARE_METRES_PER_HA
        return {
            "patch_count": count,
            "mean_patch_ha": areas.mean() if count else np.nan,
            "largest_patch_ha": areas.max() if count else np.nan,
            "edge_density_m_per_ha": float(ratio(edges[k], hectares)),
            "nearest_patch_m": space.gaps(patches, patches).mean() if count > 1 else np.nan,
        }

    rows = dict(zip(numbers.tolist(), map_threads(measure, numbers.tolist()), strict=True))
    return pd.DataFrame.from_dict(rows, orient="index")


def summarise_patches(square_metres: np.ndarray) -> dict[str, float]:
    """The number and sizes of some patches, and the share of their land in each class of size."""
    areas = square_metres / SQUARE_METRES_PER_HA
    size = np.searchsorted([*SIZE_CLASSES.values()], areas.round(6), side="right")
    shares = ratio(np.bincount(size, areas, len(SIZE_CLASSES)), areas.sum())
    return {
        "area_ha": float(areas.sum()),
        "patch_count": len(areas),
        "mean_patch_ha": float(areas.mean()) if len(areas) else np.nan,
        "largest_patch_ha": float(areas.max()) if len(areas) else np.nan,
        **{f"share_{name}": float(s) for name, s in zip(SIZE_CLASSES, shares, strict=True)},
    }


@kernel
def _patch_areas(patches: Groups, areas: np.ndarray, count: int) -> np.ndarray:
    # np.bincount would copy both arrays, which on a large grid is the peak of memory.
    sums = np.zeros(count)
    for member, cell in enumerate(patches.cells):
        sums[patches.group[member]] += areas[cell]
    return sums


@kernel
def _edge_lengths(land_use: np.ndarray, borders: Borders, is_inside: np.ndarray) -> np.ndarray:
    metres, touching = np.zeros(len(is_inside)), borders.adjacency
    for cell in range(len(land_use)):
        for link in links(touching, cell):
            other = neighbour(touching, cell, link)
            if other >= 0 and land_use[other] != land_use[cell] and is_inside[land_use[other]]:
                metres[land_use[cell]] += borders.length[link]
    return metres
