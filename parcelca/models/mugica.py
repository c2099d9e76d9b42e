"""MUGICA (Barreira-González, Aguilera-Benavente and Gómez-Delgado 2019).

    P(i, k) = N(i, k) * A(i) * S(i) * Z(i, k) * R

This file measures the curves behind N, and gives A * S as the score. The engine does the rest.
"""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Discriminator, Field, Tag

from parcelca.engine.inputs import Rule
from parcelca.errors import InputError
from parcelca.factors.accessibility import accessibility
from parcelca.factors.curves import (
    DISTANCES,
    distances_to_measure,
    effect_by_metre,
    log_enrichment_factor,
    neighbourhood_index,
)
from parcelca.factors.regression import Suitability
from parcelca.models.evidence import Conditions, Evidence, Outlook
from parcelca.models.growth import LEAST_EVENTS, coefficients_table, fit_suitability
from parcelca.models.model import (
    MOST_CELLS_WITH_FACTORS,
    Binding,
    Columns,
    Explanation,
    Fit,
    Model,
    Note,
)
from parcelca.settings import Metres
from parcelca.space.neighbourhood import Neighbourhood

DEFAULT_RADIUS = 250.0

CurveSet = Literal["A", "B", "C", "D"]
HandCurves = dict[str, dict[str, Annotated[list[tuple[Metres, float]], Field(min_length=1)]]]


class Curve(NamedTuple):
    """The effect of a neighbour's class on a growing class."""

    growing: int
    neighbour: int
    metres: list[float]
    effect: np.ndarray


@dataclass(frozen=True, eq=False, kw_only=True)
class MugicaFit(Fit):
    curves: list[Curve]
    suitabilities: dict[str, tuple[list[int], Suitability]]
    """By the growth that it explains: the classes that use a regression, and the regression."""


def _kind_of_curves(value: Any) -> str:
    return "by hand" if isinstance(value, dict) else "set"


class Mugica(Model):
    """The settings of `mugica`."""

    fit_type = MugicaFit
    run_settings = ("accessibility", "alpha", "disturbance", "synchrony")
    uses_roads = True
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

    def fit(self, evidence: Evidence) -> MugicaFit:
        if isinstance(self.curves, dict):
            curves, notes = _curves_by_hand(self.curves, evidence), list[Note]()
        else:
            curves, notes = _measured_curves(self, evidence)
        key = "suitability", self.suitability, self.significance, self.seed
        suitabilities, more = evidence.shared(key, lambda: self._suitabilities(evidence))
        tables = {"curves": _curves_table(curves, evidence.scheme.names)}
        if by_growth := {name: s.regression for name, (_, s) in suitabilities.items()}:
            tables["coefficients"] = coefficients_table(by_growth)
        notes += more
        return MugicaFit(curves=curves, suitabilities=suitabilities, tables=tables, notes=notes)

    def bind(self, fit: MugicaFit, evidence: Evidence, outlook: Outlook) -> Binding:
        scheme, neighbourhood = evidence.scheme, self.neighbourhood(evidence)
        farthest = neighbourhood.max_distance
        effect = np.zeros((int(np.ceil(farthest)) + 1, scheme.size, scheme.size))
        for k, neighbour, metres, values in fit.curves:
            effect[:, neighbour, k] = effect_by_metre(metres, values, farthest)
        typical_cost = float(self._travel_cost(evidence, evidence.conditions).mean())
        access = accessibility(self._travel_cost(evidence, outlook.conditions), typical_cost)
        surface = partial(_suitability, evidence, outlook.conditions)

        def score(cells: np.ndarray) -> np.ndarray:
            scores = np.tile(scheme.takes.astype(np.float32), (len(cells), 1))
            for users, values in surfaces:
                scores[:, users] = values[cells, None]
            return scores * np.broadcast_to(access, evidence.start.shape)[cells, None]

        def explain() -> Explanation:
            columns = {}
            if evidence.space.size <= MOST_CELLS_WITH_FACTORS:
                for name, (_, suitability) in fit.suitabilities.items():
                    is_of_all = name == "all" and self.suitability == "all_growth"
                    title = "suitability" if is_of_all else f"suitability_{name}"
                    columns[title] = surface(suitability)
                if outlook.conditions.roads is not None:
                    columns["accessibility"] = access.astype(np.float32)
            return Explanation({}, columns, [])

        surfaces = [(users, surface(each)) for users, each in fit.suitabilities.values()]
        rule = Rule(
            score,
            neighbourhood=neighbourhood,
            effect=effect,
            rescale_local=True,
            disturbance=None if self.disturbance == "off" else self.alpha,
            add_disturbance=self.disturbance == "add",
            synchrony=self.synchrony,
        )
        return Binding(rule, explain)

    def features(self, fit: MugicaFit, evidence: Evidence) -> Columns:
        columns = super().features(fit, evidence)
        if evidence.conditions.roads is not None:
            columns["travel cost"] = self._travel_cost(evidence, evidence.conditions)
        return columns

    def neighbourhood(self, evidence: Evidence, default: float | None = None) -> Neighbourhood:
        return super().neighbourhood(evidence, DEFAULT_RADIUS)

    def _travel_cost(self, evidence: Evidence, conditions: Conditions) -> np.ndarray:
        cost = evidence.travel_cost(conditions, self.accessibility)
        return np.zeros(1) if cost is None else cost

    def _suitabilities(
        self, evidence: Evidence
    ) -> tuple[dict[str, tuple[list[int], Suitability]], list[Note]]:
        """Under `all_growth`, a class that was not growing still gets a regression of its own."""
        together = evidence.growing & (self.suitability == "all_growth")
        groups: list[tuple[str, int | None, list[int]]] = []
        if together.any():
            groups.append(("all", None, np.flatnonzero(together).tolist()))
        for k in np.flatnonzero(evidence.scheme.takes & ~together).tolist():
            groups.append((evidence.scheme.names[k], k, [k]))
        notes: list[Note] = []
        fitted = {
            name: (users, suitability)
            for name, k, users in groups
            if (suitability := fit_suitability(evidence, k, self.significance, self.seed, notes))
        }
        return fitted, notes


def _suitability(evidence: Evidence, conditions: Conditions, fitted: Suitability) -> np.ndarray:
    """S, in (0, 1]: the probability over its highest on the land that can change."""

    def measure() -> np.ndarray:
        probability = fitted.probability(conditions.drivers, np.arange(evidence.space.size))
        top = probability.max(where=evidence.scheme.gives[evidence.start], initial=1e-300)
        return (probability / top).clip(1e-20, 1).astype(np.float32)

    return evidence.shared(fitted, measure, under=conditions)


def _measured_curves(model: Mugica, evidence: Evidence) -> tuple[list[Curve], list[Note]]:
    """A and C are measured around new growth, B and D around all cells; C and D are ln vEF."""
    scheme, land_use = evidence.scheme, evidence.first_map
    neighbourhood, is_of_growth = model.neighbourhood(evidence), model.curves in ("A", "C")
    distances = distances_to_measure(neighbourhood)
    class_areas = scheme.totals(land_use, evidence.space.areas) * scheme.visible
    exerting = np.flatnonzero(scheme.visible & ~scheme.having("open")).tolist()
    curves, notes = list[Curve](), list[Note]()
    for k in np.flatnonzero(scheme.takes).tolist():
        references = np.flatnonzero(land_use == k)
        if is_of_growth and evidence.training is not None:
            was_other = scheme.visible[land_use] & (land_use != k)
            grown = np.flatnonzero(was_other & (evidence.training.after == k))
            if len(grown) >= LEAST_EVENTS or len(grown) > len(references):
                references = grown
            else:
                text = (
                    f"'{scheme.names[k]}' grew on {len(grown)} cells in training, so its curves "
                    "are measured around all its cells."
                )
                notes.append(Note(text, k))
        around = neighbourhood, references, land_use, scheme.visible, distances
        key = "vNI", is_of_growth, k, model.radius, model.window, model.window_size
        curve = evidence.shared(key, partial(neighbourhood_index, *around))
        if model.curves in ("C", "D"):
            curve = log_enrichment_factor(curve, class_areas)
        curves += [Curve(k, neighbour, distances, curve[:, neighbour]) for neighbour in exerting]
    return curves, notes


def _curves_by_hand(given: HandCurves, evidence: Evidence) -> list[Curve]:
    curves, number = [], evidence.scheme.number
    for growing, by_neighbour in given.items():
        for neighbour, points in by_neighbour.items():
            distances, effects = zip(*sorted(points), strict=True)
            if len(set(distances)) < len(distances):
                raise InputError(f"the curve of '{neighbour}' on '{growing}' repeats a distance.")
            classes = number(growing), number(neighbour)
            curves.append(Curve(*classes, [*distances], np.array(effects)))
    return curves


def _curves_table(curves: list[Curve], names: list[str]) -> pd.DataFrame:
    rows = [
        (names[k], names[neighbour], distance, effect)
        for k, neighbour, metres, effects in curves
        for distance, effect in zip(metres, effects, strict=True)
    ]
    return pd.DataFrame(rows, columns=["growing", "neighbour", "metres", "effect"])
