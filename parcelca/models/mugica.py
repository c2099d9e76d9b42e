"""MUGICA (Barreira-González, Aguilera-Benavente and Gómez-Delgado 2019).

    P(i, k) = N(i, k) * A(i) * S(i) * Z(i, k) * R

This file measures the curves behind N, and gives A * S as the score. The engine does the rest.
"""

from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Discriminator, Field, Tag

from parcelca.engine.inputs import Rule
from parcelca.errors import InputError
from parcelca.factors.accessibility import accessibility, travel_cost
from parcelca.factors.curves import (
    DISTANCES,
    distances_to_measure,
    effect_by_metre,
    log_enrichment_factor,
    neighbourhood_index,
)
from parcelca.factors.regression import Suitability
from parcelca.models.evidence import Conditions, Evidence
from parcelca.models.growth import LEAST_EVENTS, coefficients_table, fit_suitability
from parcelca.models.model import MOST_CELLS_WITH_FACTORS, Fit, Model
from parcelca.settings import Metres
from parcelca.space.neighbourhood import Neighbourhood

DEFAULT_RADIUS = 250.0

CurveSet = Literal["A", "B", "C", "D"]
HandCurves = dict[str, dict[str, Annotated[list[tuple[Metres, float]], Field(min_length=1)]]]
Curves = dict[tuple[int, int], tuple[list[float], np.ndarray]]
"""By (neighbour's class l, growing class k): distances, and the effect at each."""
Suitabilities = dict[str, tuple[np.ndarray, Suitability]]
"""By the growth that it explains: the classes that use a regression, and the regression."""


def _kind_of_curves(value: Any) -> str:
    return "by hand" if isinstance(value, dict) else "set"


class Mugica(Model):
    """The settings of `mugica`."""

    search_space: ClassVar[dict[str, list[Any]]] = {
        "radius": list(DISTANCES),
        "curves": ["A", "B", "C", "D"],
        "accessibility": [1, 2, 3, 4],
    }

    name: str = "mugica"
    curves: Annotated[
        Annotated[CurveSet, Tag("set")] | Annotated[HandCurves, Tag("by hand")],
        Discriminator(_kind_of_curves),
    ] = "C"
    accessibility: Literal[1, 2, 3, 4] = 1
    suitability: Literal["all_growth", "by_class"] = "all_growth"
    significance: float = Field(0.05, gt=0, le=1)
    alpha: float = Field(0.4, ge=0, le=10)
    disturbance: Literal["multiply", "add", "off"] = "multiply"
    synchrony: float = Field(1.0, gt=0, le=1)

    def fit(self, evidence: Evidence) -> Fit:
        scheme, space = evidence.scheme, evidence.space
        dynamics = self._dynamics(scheme, self.synchrony)
        neighbourhood = self._neighbourhood(evidence, DEFAULT_RADIUS)
        curves, curve_notes = self._curves(evidence, neighbourhood)
        farthest = neighbourhood.max_distance
        effect = np.zeros((int(np.ceil(farthest)) + 1, scheme.size, scheme.size))
        for (neighbour, k), curve in curves.items():
            effect[:, neighbour, k] = effect_by_metre(*curve, farthest)
        suitabilities, notes = evidence.shared(
            ("suitability", self.suitability, self.significance),
            lambda: self._suitabilities(evidence),
        )
        typical_cost = float(self._travel_cost(evidence, evidence.conditions).mean())

        def factors(conditions: Conditions) -> tuple[np.ndarray, np.ndarray]:
            """A, and a row of S for each regression after one for the classes that have none."""
            access = accessibility(self._travel_cost(evidence, conditions), typical_cost)
            surfaces = np.ones((len(suitabilities) + 1, space.size), np.float32)
            for row, (_, suitability) in enumerate(suitabilities.values(), start=1):
                probability = suitability.probability(conditions.drivers, np.arange(space.size))
                top = probability.max(where=evidence.giving[evidence.start], initial=1e-300)
                surfaces[row] = (probability / top).clip(1e-20, 1)
            return access, surfaces

        def rule(conditions: Conditions) -> Rule:
            access, surfaces = factors(conditions)
            surfaces *= access
            surface_of_class = np.zeros(scheme.size, int)
            for row, (classes, _) in enumerate(suitabilities.values(), start=1):
                surface_of_class[classes] = row
            return Rule(
                score=lambda cells: surfaces[:, cells].T[:, surface_of_class] * scheme.takes,
                neighbourhood=neighbourhood,
                effect=effect,
                rescale_local=True,
                disturbance=None if self.disturbance == "off" else self.alpha,
                add_disturbance=self.disturbance == "add",
                **dynamics,
            )

        tables = {"curves": _curves_table(curves, evidence)}
        if suitabilities:
            by_growth = {name: s.regression for name, (_, s) in suitabilities.items()}
            tables["coefficients"] = coefficients_table(by_growth)
        columns = {}
        if space.size <= MOST_CELLS_WITH_FACTORS:
            access, surfaces = factors(evidence.conditions)
            names = [f"suitability_{name}" for name in suitabilities]
            names = ["suitability"] if names and self.suitability == "all_growth" else names
            columns = dict(zip(names, surfaces[1:], strict=True))
            if evidence.conditions.roads is not None:
                columns["accessibility"] = access.astype(np.float32)
        return Fit(rule, tables, curve_notes + notes, columns)

    def _curves(self, evidence: Evidence, around: Neighbourhood) -> tuple[Curves, list[str]]:
        given = self.curves
        if isinstance(given, dict):
            return _curves_by_hand(given, evidence), []
        key = "curves", given, self.radius, self.window, self.window_size
        return evidence.shared(key, lambda: _measured_curves(given, evidence, around))

    def _travel_cost(self, evidence: Evidence, conditions: Conditions) -> np.ndarray:
        roads = conditions.roads
        if roads is None:
            return np.zeros(1)

        def measure() -> np.ndarray:
            return travel_cost(roads, evidence.space.centres(), self.accessibility)

        if roads is not evidence.conditions.roads:
            return measure()
        return evidence.shared(("travel cost", self.accessibility), measure)

    def _suitabilities(self, evidence: Evidence) -> tuple[Suitabilities, list[str]]:
        scheme, notes = evidence.scheme, list[str]()
        groups = {"all": (evidence.growing, scheme.takes)}
        if self.suitability == "by_class":
            each = np.eye(scheme.size, dtype=bool)
            groups = {scheme.names[k]: (each[k], each[k]) for k in np.flatnonzero(evidence.growing)}
        fitted = {
            name: (users, suitability)
            for name, (grown, users) in groups.items()
            if (suitability := fit_suitability(evidence, grown, name, self.significance, notes))
        }
        return fitted, notes


def _measured_curves(
    curve_set: CurveSet, evidence: Evidence, neighbourhood: Neighbourhood
) -> tuple[Curves, list[str]]:
    """A and C are measured around new growth, B and D around all cells; C and D are ln vEF."""
    scheme, land_use = evidence.scheme, evidence.first_map
    distances = distances_to_measure(neighbourhood)
    class_areas = scheme.totals(land_use, evidence.space.areas) * scheme.visible
    exerting = np.flatnonzero(scheme.visible & ~scheme.having("open")).tolist()
    curves: Curves = {}
    notes = []
    for k in np.flatnonzero(scheme.takes).tolist():
        references = np.flatnonzero(land_use == k)
        if curve_set in "AC" and evidence.training is not None:
            was_other = scheme.visible[land_use] & (land_use != k)
            grown = np.flatnonzero(was_other & (evidence.training.after == k))
            if len(grown) >= LEAST_EVENTS or len(grown) > len(references):
                references = grown
            elif evidence.growing[k]:
                notes.append(
                    f"'{scheme.names[k]}' grew on {len(grown)} cells in training, so its curves "
                    "are measured around all its cells."
                )
        curve = neighbourhood_index(neighbourhood, references, land_use, scheme.visible, distances)
        if curve_set in "CD":
            curve = log_enrichment_factor(curve, class_areas)
        curves |= {(neighbour, k): (distances, curve[:, neighbour]) for neighbour in exerting}
    return curves, notes


def _curves_by_hand(given: HandCurves, evidence: Evidence) -> Curves:
    curves: Curves = {}
    for growing, by_neighbour in given.items():
        for neighbour, points in by_neighbour.items():
            distances, effects = zip(*sorted(points), strict=True)
            if len(set(distances)) < len(distances):
                raise InputError(f"the curve of '{neighbour}' on '{growing}' repeats a distance.")
            pair = evidence.scheme.number(neighbour), evidence.scheme.number(growing)
            curves[pair] = list(distances), np.array(effects)
    return curves


def _curves_table(curves: Curves, evidence: Evidence) -> pd.DataFrame:
    names = evidence.scheme.names
    rows = [
        (names[k], names[neighbour], distance, effect)
        for (neighbour, k), curve in curves.items()
        if evidence.growing[k]
        for distance, effect in zip(*curve, strict=True)
    ]
    return pd.DataFrame(rows, columns=["growing", "neighbour", "metres", "effect"])
