"""The enrichment of each class in far rings, and its bearing on growth (Liao and others 2016)."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from parcelca.factors.classes import ClassScheme
from parcelca.factors.curves import MOST_REFERENCE_CELLS, enrichment_factor
from parcelca.factors.regression import Regression, logistic_regression, sample_outcomes
from parcelca.factors.rings import Rings

MOST_POINTS_ON_A_CURVE = 24


def ring_enrichment(
    rings: Rings, land_use: np.ndarray, scheme: ClassScheme, blocks: np.ndarray
) -> np.ndarray:
    """[block, ring, class]: a class's share of a ring over its share of the study area."""
    class_areas = scheme.totals(land_use, rings.areas) * scheme.visible
    return enrichment_factor(rings.shares(land_use, scheme.visible, blocks), class_areas)


def enrichment_curves(
    rings: Rings, land_use: np.ndarray, scheme: ClassScheme, references: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The outer radii of narrow rings, and the mean enrichment [ring, class] around some cells."""
    width = rings.side * np.ceil(rings.radii[-1] / rings.side / MOST_POINTS_ON_A_CURVE)
    radii = width * np.arange(np.ceil(rings.radii[-1] / width) + 1)
    blocks, at = rings.blocks_of(references[:: len(references) // MOST_REFERENCE_CELLS + 1])
    enrichment = ring_enrichment(replace(rings, radii=radii), land_use, scheme, blocks)
    return radii[1:], np.average(enrichment, axis=0, weights=np.bincount(at))


@dataclass(frozen=True, eq=False)
class LargeNeighbourhood:
    """P_large: a logistic regression of growth on the enrichments, each scaled to [0, 1]."""

    columns: np.ndarray
    """Each term's place in a flattened [ring, class]."""
    low: np.ndarray
    span: np.ndarray
    regression: Regression

    @classmethod
    def fit(
        cls,
        rings: Rings,
        land_use: np.ndarray,
        scheme: ClassScheme,
        cells: np.ndarray,
        grew: np.ndarray,
        *,
        sample: float,
        significance: float,
        seed: int,
        parents: np.ndarray,
    ) -> "LargeNeighbourhood":
        """Fit on a `sample` of `cells`, of which some `grew` and some did not."""
        rows, oversampling = sample_outcomes(grew, sample, seed)
        blocks, at = rings.blocks_of(cells[rows])
        # Shares add up to 1, so the commonest class is the reference and has no term.
        class_areas = scheme.totals(land_use, rings.areas) * scheme.visible
        classes = [k for k in np.flatnonzero(class_areas) if k != class_areas.argmax()]
        terms = {
            ring * scheme.size + k: f"{scheme.names[k]} at {inner:g} to {outer:g} m"
            for k in classes
            for ring, (inner, outer) in enumerate(pairwise(rings.radii))
        }
        columns = np.array(list(terms), int)
        enrichment = ring_enrichment(rings, land_use, scheme, blocks)
        values = enrichment.reshape(len(blocks), -1)[:, columns]
        low, span = values.min(axis=0), np.ptp(values, axis=0)
        span[span < 1e-5] = np.inf
        regression = logistic_regression(
            ((values - low) / span)[at],
            grew[rows],
            list(terms.values()),
            significance=significance,
            oversampling=oversampling,
            parents=parents[rows],
        )
        return cls(columns, low, span, regression)

    def probability(self, enrichment: np.ndarray) -> np.ndarray:
        """For each block. An enrichment beyond the fitted range counts as the end of that range."""
        values = enrichment.reshape(len(enrichment), -1)[:, self.columns]
        return self.regression.probability(((values - self.low) / self.span).clip(0, 1))
