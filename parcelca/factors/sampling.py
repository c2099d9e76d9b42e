"""Choosing cells to learn from, and holding some out."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

STRIPS = 6
"""For folds, the study area is cut into this many strips, and each strip into as many blocks."""


class Sample(NamedTuple):
    """Cells drawn from several strata, in the order of these."""

    cells: np.ndarray
    stratum: np.ndarray
    weight: np.ndarray  # How many cells each stands for.


def stratified_sample(
    strata: Sequence[np.ndarray], sizes: Iterable[int], rng: np.random.Generator
) -> Sample:
    """Up to so many cells of each stratum, without replacement.

    >>> sample = stratified_sample([np.arange(10), np.array([20])], [2, 2], np.random.default_rng())
    >>> sample.stratum.tolist(), sample.weight.tolist()
    ([0, 0, 1], [5.0, 5.0, 1.0])
    """
    drawn = [
        np.sort(rng.choice(cells, min(size, len(cells)), replace=False))
        for cells, size in zip(strata, sizes, strict=True)
    ]
    stratum = np.repeat(np.arange(len(drawn)), [len(cells) for cells in drawn])
    weight = np.array([len(cells) for cells in strata])[stratum] / np.bincount(stratum)[stratum]
    return Sample(np.concatenate(drawn), stratum, weight)


def spatial_folds(xy: np.ndarray, folds: int) -> np.ndarray:
    """Each point's fold. Blocks hold equally many points, and adjoining ones differ in fold.

    Points in one place, such as the pieces of a parcel given its centre, share a fold.
    """
    strips = max(STRIPS, folds)
    places, point = np.unique(xy[:, 1] + 1j * xy[:, 0], return_inverse=True)  # By y, then x.
    strip, block = np.arange(len(places)) * strips // len(places), np.empty(len(places), int)
    block[np.lexsort((places.imag, strip))] = np.arange(len(places)) * strips**2 // len(places)
    shift = 2 if folds > 2 else 1
    return ((block % strips + shift * (block // strips)) % folds)[point]
