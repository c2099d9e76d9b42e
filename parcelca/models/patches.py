"""Making a lottery grow in patches like those of the training period.

The map is divided into random tiles, whose cells draw the same threshold. Each cell's own chance
stays as it was. The tiles have the sizes of the observed patches, all scaled so that a trial of
the training period's amount of growth forms patches of the observed mean size: a tile is seldom
open or attractive throughout, so it must be larger than its patch.
"""

from collections.abc import Callable
from itertools import chain

import numpy as np

from parcelca.engine.chance import lottery_key, thresholds
from parcelca.factors.patches import PatchSizes, patch_areas
from parcelca.models.evidence import Evidence
from parcelca.runtime.threads import map_chunks

FEWEST_CELLS, ENOUGH_PATCHES = 10, 10
SCALES = 1 / 16, 32
MOST_TRIALS, CLOSE_ENOUGH = 5, 0.06
CELLS_OF_A_TRIAL, MOST_DRAWS = 100_000, 10
"""On a small map a trial is several draws."""
MOST_CELLS_TRIED, SQUARE_SIDE = 1_500_000, 200
"""Of a larger map only some squares are tried, each so many cells across."""


def observed_patches(evidence: Evidence) -> PatchSizes | None:
    """Those of the latest period that has enough, or else of the one with most.

    None if hardly any cell changed in any.
    """
    best, most = None, 0
    for then in chain([evidence], (period.as_training() for period in evidence.periods[1:])):
        patches, count = _patches_of_training(then)
        if count > most:
            best, most = patches, count
        if most >= ENOUGH_PATCHES:
            break
    return best


def _patches_of_training(evidence: Evidence) -> tuple[PatchSizes | None, int]:
    """Also their number. They are those of the urban classes, or else of all that grew.

    Other classes often gain single cells, by errors of the maps, and would scatter the towns.
    """
    training, scheme, space = evidence.training, evidence.scheme, evidence.space
    if training is None:
        return None, 0
    choices = scheme.having("urban"), evidence.growing & scheme.takes
    growing = next((classes for classes in choices if classes.any()), scheme.takes)
    could, did = evidence.growth(growing, from_change=True)
    cells = could[did]
    if len(cells) < FEWEST_CELLS:
        return None, 0
    is_new = np.zeros(space.size, bool)
    is_new[cells] = True
    areas = patch_areas(space, space.neighbourhood(0, among=is_new).adjacency, cells)
    classes, open_area = np.flatnonzero(growing).tolist(), space.areas[could].sum()
    return PatchSizes.of(areas, classes, open_area, training.years), len(areas)


def fitted_tiles(
    patches: PatchSizes, evidence: Evidence, score: Callable[[np.ndarray], np.ndarray], seed: int
) -> np.ndarray | None:
    """Each cell's tile. None if cells that each draw their own threshold form such patches."""
    space, scheme, classes = evidence.space, evidence.scheme, patches.classes
    xy = np.concatenate(map_chunks(space.centres, space.size, 200_000))
    np.subtract(xy, xy.min(axis=0), out=xy).round(2, out=xy)
    is_open = scheme.gives & ~np.isin(np.arange(scheme.size), classes)
    cells = np.flatnonzero(is_open[evidence.start] & ~evidence.was_protected)
    if len(cells) > MOST_CELLS_TRIED:
        side = SQUARE_SIDE * evidence.typical_area**0.5
        column, row = ((along[cells] / side).astype(np.int16) for along in xy.T)
        cells = cells[(0.7549 * column + 0.5698 * row) % 1 < MOST_CELLS_TRIED / len(cells)]
    if not len(cells):
        return None
    chances = np.concatenate(
        map_chunks(lambda part: score(cells[part])[:, classes].sum(axis=1), len(cells), 50_000)
    )
    areas, touching = space.areas[cells], evidence.neighbourhood(0).adjacency
    wanted = patches.changed_share * areas.sum()

    def too_small(tiles: np.ndarray) -> float:
        """The log of the observed mean size over the trial's."""
        sizes = []
        for draw in range(int(np.clip(CELLS_OF_A_TRIAL // len(cells), 1, MOST_DRAWS))):
            lateness = thresholds(lottery_key(seed), draw, 0, tiles) / (chances + 1e-30)
            sizes.append(patch_areas(space, touching, cells[_earliest(lateness, areas, wanted)]))
        return float(np.log(patches.mean_size / np.concatenate(sizes).mean()))

    if too_small(cells.astype(np.int32)) < CLOSE_ENOUGH:
        return None
    tried: dict[float, float] = {}
    scale = 2.0
    while scale not in tried and len(tried) < MOST_TRIALS:
        tried[scale] = gap = too_small(patches.tiles(xy[cells], scale, seed))
        if abs(gap) > CLOSE_ENOUGH:  # Patches grow about as the 0.6th power of their tiles.
            scale = float(np.clip(scale * np.exp(gap / 0.6), *SCALES))
    return patches.tiles(xy, min(tried, key=lambda scale: abs(tried[scale])), seed)


def _earliest(lateness: np.ndarray, areas: np.ndarray, wanted: float) -> np.ndarray:
    """The first cells that make up an area."""
    most = min(int(wanted / areas.min()) + 1, len(areas))
    first = np.argpartition(lateness, most - 1)[:most]
    first = first[np.argsort(lateness[first], kind="stable")]
    return first[: np.searchsorted(areas[first].cumsum(), wanted) + 1]
