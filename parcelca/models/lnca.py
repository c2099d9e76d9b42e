"""Logistic-LNCA (Liao and others 2016): logistic CA with a large neighbourhood.

    P(i, k) = P_local(i, k) * Omega_small(i, k) * allowed(i, k) * P_large(i, k) * R

This file gives P_local * P_large as the score, anew each year. The engine does the rest.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from parcelca.engine.inputs import Rescore, Rule
from parcelca.factors.classes import ClassScheme
from parcelca.factors.curves import MOST_REFERENCE_CELLS, enrichment_factor
from parcelca.factors.regression import (
    Regression,
    Suitability,
    logistic_regression,
    sample_outcomes,
)
from parcelca.factors.rings import Rings
from parcelca.models.evidence import Evidence, Outlook
from parcelca.models.growth import LEAST_EVENTS, coefficients_table, fit_suitability
from parcelca.models.model import Binding, Columns, Fit, Model, Note
from parcelca.runtime.compiled import kernel
from parcelca.settings import Metres

PAPER_RINGS = [30.0 * cells for cells in range(11, 82, 10)]
LEAST_PROBABILITY = 1e-15
"""A product of two of these is still above 0 in single precision."""
MOST_POINTS_ON_A_CURVE = 24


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
    ) -> LargeNeighbourhood:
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


@dataclass(frozen=True, eq=False, kw_only=True)
class LncaFit(Fit):
    """The two regressions by growing class. Where one is missing, its factor is 1."""

    local: dict[int, Suitability]
    large: dict[int, LargeNeighbourhood]


class Lnca(Model):
    """The settings of `lnca`."""

    fit_type = LncaFit
    run_settings = ("alpha", "synchrony", "radius", "window", "window_size")
    search_space: ClassVar[dict[str, list[Any]]] = {
        "large_neighbourhood": [True, False],
        "rings": [[100, 300, 600], [330, 930, 1_530], PAPER_RINGS],
        "alpha": [0.1, 0.4, 1.0],
    }

    name: str = "lnca"
    large_neighbourhood: bool = True
    rings: list[Annotated[Metres, Field(le=1e7)]] = Field(PAPER_RINGS, max_length=41)
    sample: float = Field(0.2, gt=0, le=1)
    significance: float = Field(0.05, gt=0, le=1)
    ring_significance: float = Field(1.0, gt=0, le=1)
    alpha: float = Field(0.4, ge=0, le=10)
    synchrony: float = Field(1.0, gt=0, le=1)

    @field_validator("rings")
    @classmethod
    def _refuse_odd_rings(cls, radii: list[float]) -> list[float]:
        if len(radii) < 2 or any(a >= b for a, b in pairwise(radii)):
            raise ValueError(
                "list the rings' borders in rising metres, as in [300, 600, 900] for two rings."
            )
        return radii

    def fit(self, evidence: Evidence) -> LncaFit:
        rings, names = self._rings(evidence), evidence.scheme.names
        key = "P_local", self.significance, self.seed
        local, notes = evidence.shared(key, lambda: self._local(evidence))
        large, more = self._large(evidence, rings) if self.large_neighbourhood else ({}, [])
        key_of_curves = "curves", *self.rings
        curves = evidence.shared(key_of_curves, lambda: _enrichment_table(rings, evidence))
        tables = {"enrichment": curves} if len(curves) else {}
        for title, fits in (("coefficients", local), ("ring_coefficients", large)):
            if by_growth := {names[k]: fit.regression for k, fit in fits.items()}:
                tables[title] = coefficients_table(by_growth)
        return LncaFit(local=local, large=large, tables=tables, notes=notes + more)

    def bind(self, fit: LncaFit, evidence: Evidence, outlook: Outlook) -> Binding:
        scheme, rings, conditions = evidence.scheme, self._rings(evidence), outlook.conditions
        candidates = np.flatnonzero(scheme.gives[evidence.start])
        is_gaining = outlook.gaining(scheme) | evidence.growing
        local = {k: each for k, each in fit.local.items() if is_gaining[k]}
        large = {k: each for k, each in fit.large.items() if is_gaining[k]}

        def local_surfaces() -> np.ndarray:
            surfaces = np.ones((len(local) + 1, evidence.space.size), np.float32)
            for surface, suitability in zip(surfaces[1:], local.values(), strict=True):
                probability = suitability.probability(conditions.drivers, candidates)
                surface[candidates] = probability.clip(LEAST_PROBABILITY)
            return surfaces

        row_of_class = np.zeros(scheme.size, np.int64)
        row_of_class[list(local)] = np.arange(1, len(local) + 1)
        p_local = evidence.shared(("P_local", *local.values()), local_surfaces, under=conditions)
        p_large = _p_large_of(large, rings, candidates, evidence)
        factors, at_start = (p_local, row_of_class, rings.block), p_large(evidence.start)

        def score(cells: np.ndarray) -> np.ndarray:
            scores = np.empty((len(cells), scheme.size), np.float32)
            _multiply(cells, *factors, at_start, scores)
            return scores

        def rescorer(cells: np.ndarray, _run: int) -> Rescore:
            def rescore(year: int, land_use: np.ndarray, scores: np.ndarray) -> slice:
                if year > outlook.years[0]:
                    _multiply(cells, *factors, p_large(land_use), scores)
                return slice(None)

            return rescore

        rule = Rule(
            score,
            rescorer if large else None,
            neighbourhood=self.neighbourhood(evidence),
            effect=np.eye(scheme.size)[None],
            disturbance=self.alpha or None,
            synchrony=self.synchrony,
        )
        return Binding(rule)

    def features(self, fit: LncaFit, evidence: Evidence) -> Columns:
        columns, rings = super().features(fit, evidence), self._rings(evidence)
        blocks = np.arange(len(rings.places))
        enrichment = ring_enrichment(rings, evidence.start, evidence.scheme, blocks)
        for large in fit.large.values():
            values = enrichment.reshape(len(blocks), -1)[:, large.columns].T[:, rings.block]
            columns |= dict(zip(large.regression.table["term"][1:], values, strict=True))
        return columns

    def _rings(self, evidence: Evidence) -> Rings:
        return Rings.of(evidence.space, self.rings)

    def _local(self, evidence: Evidence) -> tuple[dict[int, Suitability], list[Note]]:
        """P_local by class, and notes on the fit."""
        notes = []
        if evidence.training is None:
            notes.append(Note("With one map, growth is fitted on where the classes stand."))
        fitted = {
            k: suitability
            for k, _, _ in _takers(evidence)
            if (suitability := fit_suitability(evidence, k, self.significance, self.seed, notes))
        }
        return fitted, notes

    def _large(
        self, evidence: Evidence, rings: Rings
    ) -> tuple[dict[int, LargeNeighbourhood], list[Note]]:
        """P_large by class, and notes on the fit."""
        fitted, notes = {}, []
        for k, name, grown in _takers(evidence):
            cells, grew = evidence.growth(grown, from_change=True)
            if min(grew.sum(), (~grew).sum()) < LEAST_EVENTS:
                text = f"There is too little to fit the rings on ({name}), so P_large is 1."
                notes.append(Note(text, k))
                continue
            fitted[k] = LargeNeighbourhood.fit(
                rings,
                evidence.first_map,
                evidence.scheme,
                cells,
                grew,
                sample=self.sample,
                significance=self.ring_significance,
                seed=self.seed,
                parents=evidence.space.parents_of(cells),
            )
            if grew.sum() < (terms := np.count_nonzero(fitted[k].regression.coefficients)):
                text = (
                    f"P_large of '{name}' has {terms} terms for {grew.sum()} cells of growth, and "
                    "may fit noise. Use fewer rings, or set `ring_significance`."
                )
                notes.append(Note(text, k))
        return fitted, notes


def _takers(evidence: Evidence) -> Iterator[tuple[int, str, np.ndarray]]:
    """Each class that can gain land, as a number, a name and a mask."""
    for k in np.flatnonzero(evidence.scheme.takes).tolist():
        yield k, evidence.scheme.names[k], np.arange(evidence.scheme.size) == k


def _p_large_of(
    large: dict[int, LargeNeighbourhood], rings: Rings, candidates: np.ndarray, evidence: Evidence
) -> Callable[[np.ndarray], np.ndarray]:
    """From a map to P_large[block, k], which is 1 for a class without a regression."""
    blocks, _ = rings.blocks_of(candidates)

    def p_large(land_use: np.ndarray) -> np.ndarray:
        by_block = np.ones((len(rings.places), evidence.scheme.size), np.float32)
        if large and len(blocks):
            enrichment = ring_enrichment(rings, land_use, evidence.scheme, blocks)
            for k, fitted in large.items():
                by_block[blocks, k] = fitted.probability(enrichment).clip(LEAST_PROBABILITY)
        return by_block

    return p_large


@kernel
def _multiply(
    cells: np.ndarray,
    p_local: np.ndarray,
    row_of_class: np.ndarray,
    block: np.ndarray,
    p_large: np.ndarray,
    scores: np.ndarray,
) -> None:
    for slot, cell in enumerate(cells):
        for k in range(len(row_of_class)):
            scores[slot, k] = p_local[row_of_class[k], cell] * p_large[block[cell], k]


def _enrichment_table(rings: Rings, evidence: Evidence) -> pd.DataFrame:
    """The mean enrichment of every class around the cells that went to each growing class."""
    scheme, land_use, rows = evidence.scheme, evidence.first_map, []
    present = np.flatnonzero(scheme.totals(land_use, rings.areas) * scheme.visible)
    for _, name, grown in _takers(evidence):
        cells, grew = evidence.growth(grown, from_change=True)
        if grew.any():
            radii, enrichment = enrichment_curves(rings, land_use, scheme, cells[grew])
            rows += [
                (name, scheme.names[neighbour], round(metres, 1), value)
                for neighbour in present
                for metres, value in zip(radii, enrichment[:, neighbour], strict=True)
            ]
    return pd.DataFrame(rows, columns=["growing", "neighbour", "metres", "enrichment"])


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
