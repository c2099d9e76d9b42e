"""The experiments of a sensitivity analysis, each as variants of the study.

Drivers, neighbourhood and cell size follow Li and Li 2015; schedule, selection and surface follow
Lei and others 2024. Variants that differ in their rule alone share a fit.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from parcelca.config.schema import StudyFile
from parcelca.engine.inputs import Rule, Schedule
from parcelca.io.inputs import Inputs
from parcelca.models.acca import Acca
from parcelca.space.grid import GridSpace

RADII = [50.0, 100.0, 250.0, 500.0]
WINDOWS = [3, 5, 7]
CELL_SIZES_FOR_PARCELS = [50.0, 100.0, 250.0]
CELL_SIZE_FACTORS = [2.5, 5]


@dataclass(frozen=True)
class Fitting:
    """How a fit differs from the study's."""

    settings: tuple[tuple[str, Any], ...] = ()
    without_driver: str | None = None
    cell_size: float | None = None


@dataclass(frozen=True)
class Running:
    """How a fitted rule is changed."""

    fields: tuple[tuple[str, Any], ...] = ()
    surface: str | None = None

    def applied(self, rule: Rule, inputs: Inputs, seed: int) -> Rule:
        rule = replace(rule, **dict(self.fields))
        if self.surface is None:
            return rule
        surface = _surface(self.surface, inputs, seed)
        return replace(rule, score=lambda cells: surface[cells], rescorer=None)


@dataclass(frozen=True)
class Variant:
    """A row of the table."""

    experiment: str
    name: str
    value: float | None = None
    fitting: Fitting = Fitting()
    running: Running = Running()
    against: Variant | None = None
    """What its change is measured from."""


REFERENCE = Variant("reference", "as in the study")


def _drivers(study: StudyFile, inputs: Inputs) -> Iterator[Variant]:
    for name in inputs.conditions.drivers:
        yield Variant("drivers", name, fitting=Fitting(without_driver=name), against=REFERENCE)


def _neighbourhood(study: StudyFile, inputs: Inputs) -> Iterator[Variant]:
    radii, windows = study.sensitivity.radii, study.sensitivity.windows
    if radii is None and windows is None:
        radii, windows = (RADII, None) if inputs.space.has_form else (None, WINDOWS)
    for radius in radii or ():
        fitting = Fitting((("radius", radius),))
        yield Variant("neighbourhood", f"{radius:g} m", radius, fitting, against=REFERENCE)
    for size in windows or ():
        fitting = Fitting((("window", study.model.window or "moore"), ("window_size", size)))
        yield Variant("neighbourhood", f"{size} x {size} cells", size, fitting, against=REFERENCE)


def _cell_size(study: StudyFile, inputs: Inputs) -> Iterator[Variant]:
    sizes, space = CELL_SIZES_FOR_PARCELS, inputs.space
    if isinstance(space, GridSpace):
        side = np.sqrt(space.cell_width * space.cell_height)
        sizes = [float(f"{side * factor:.2g}") for factor in CELL_SIZE_FACTORS]
    for size in sizes if study.sensitivity.cell_sizes is None else study.sensitivity.cell_sizes:
        yield Variant("cell_size", f"{size:g} m", size, Fitting(cell_size=size), against=REFERENCE)


def _schedule(study: StudyFile, inputs: Inputs) -> Iterator[Variant]:
    for alpha in study.sensitivity.alphas:
        name = "CA" if alpha == 1 else "ACA"
        plain = _running(study, schedule=Schedule.ALPHA_ASYNCHRONOUS, synchrony=alpha)
        delayed = _running(study, schedule=Schedule.ACCA, synchrony=alpha)
        yield (base := Variant("schedule", f"{name}, alpha {alpha:g}", alpha, running=plain))
        yield Variant("schedule", f"ACCA, alpha {alpha:g}", alpha, running=delayed, against=base)


def _selection(study: StudyFile, inputs: Inputs) -> Iterator[Variant]:
    for name, schedule in (("CA", Schedule.ALPHA_ASYNCHRONOUS), ("ACCA", Schedule.ACCA)):
        running, base = _running(study, schedule=schedule, synchrony=1.0), None
        for selection in ("highest", "roulette"):
            # A setting of the fit, since a model may shape its scores for the selection.
            settings = () if selection == study.model.selection else (("selection", selection),)
            label = f"{name}, {selection}"
            yield (base := Variant("selection", label, None, Fitting(settings), running, base))


def _surfaces(study: StudyFile, inputs: Inputs) -> Iterator[Variant]:
    yield (fitted := Variant("surface", "fitted", running=_running(study)))
    for name in ("constant", "uniform", "normal"):
        running = replace(fitted.running, surface=name)
        yield Variant("surface", name, running=running, against=fitted)


EXPERIMENTS: dict[str, Callable[[StudyFile, Inputs], Iterator[Variant]]] = {
    "drivers": _drivers,
    "neighbourhood": _neighbourhood,
    "cell_size": _cell_size,
    "schedule": _schedule,
    "selection": _selection,
    "surface": _surfaces,
}


def competes_freely(study: StudyFile) -> bool:
    """Whether rules are changed under free competition. Only ACCA's potential is made for it."""
    return isinstance(study.model, Acca)


def _running(study: StudyFile, **fields: Any) -> Running:
    if competes_freely(study):
        fields["compete_freely"] = True
    return Running(tuple(sorted(fields.items())))


def _surface(kind: str, inputs: Inputs, seed: int) -> np.ndarray:
    """[cell, k]: a softmax of ones or of noise, over the classes that can change."""
    rng, in_play = np.random.default_rng(seed), inputs.scheme.gives | inputs.scheme.takes
    draw: Any = {"constant": np.ones, "uniform": rng.random, "normal": rng.standard_normal}[kind]
    surface = np.zeros((inputs.space.size, len(in_play)), np.float32)
    surface[:, in_play] = softmax(draw((len(surface), in_play.sum()), dtype=np.float32), axis=1)
    return surface
