"""A synthetic street of six lots, to be saved in all the forms that users bring."""

import numpy as np
import shapely

from parcelca import Study
from parcelca.io.checks import checked_inputs
from tests.towns import parcels

USES = ["vacant", "house", "vacant", "forêt", "house", "vacant"]
CLASSES = {"vacant": {"role": "open"}, "house": {"role": "urban"}, "forêt": {"role": "fixed"}}
WIDTHS = np.array([20, 30, 40, 50, 60, 70])
EAST = np.cumsum(WIDTHS)


def street(**columns):
    """Lots from west to east, each 100 m deep."""
    shapes = shapely.box(EAST - WIDTHS, -100, EAST, 0)
    return parcels(shapes, **{"lot": [f"00{n}" for n in range(6)], "use": USES} | columns)


def study_of(cells, folder=".", **changes):
    tables = {
        "cells": cells,
        "land_use": {2020: {"column": "use"}},
        "classes": CLASSES,
        "model": {"name": "mugica"},
        "demand": {"gain_ha": {"house": 0.4}},
        "run": {"simulate": [2020, 2025], "runs": 3},
    }
    return Study(folder=folder, **tables | changes)


def read(cells, folder=".", **changes):
    study = study_of(cells, folder, **changes)
    return checked_inputs(study.settings)


def uses(inputs, year=2020):
    return list(inputs.scheme.named(inputs.maps[year]).astype(object))
