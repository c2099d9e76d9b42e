"""Synthetic towns of lots along one street, whose capacity can be worked out by hand."""

from typing import NamedTuple

import shapely

from parcelca import Study
from tests.towns import parcels

CLASSES = {
    "field": {"role": "open"},
    "houses": {"role": "urban"},
    "works": {"role": "urban"},
    "road": {"role": "ignored"},
}


class Lot(NamedTuple):
    width: float
    depth: float
    use: str = "field"
    zone: str = "A"
    units: int = 0
    behind: Lot | None = None


def street(*lots, **columns):
    """The lots from west to east, each followed by any behind it, and last the road."""
    rows, x = [], 0
    for first in lots:
        lot, y = first, 0
        while lot:
            rows.append((shapely.box(x, y, x + lot.width, y + lot.depth), *lot[2:5]))
            lot, y = lot.behind, y + lot.depth
        x += first.width
    rows.append((shapely.box(0, -10, x, 0), "road", "A", 0))
    shapes, use, zone, units = zip(*rows, strict=True)
    return parcels(shapes, use=use, zone=zone, units=units, **columns)


def street_study(layer, **tables):
    usual = {
        "cells": {"file": layer},
        "land_use": {2020: {"column": "use"}},
        "classes": CLASSES,
        "zoning": {"column": "zone"},
        "model": {"name": "acca"},
        "demand": {"homes": 1},
        "run": {"simulate": [2020, 2030], "runs": 4},
    }
    return Study(**usual | tables)


def run(study, **options):
    return study.run(progress=False, **options)


def indicator(result, name, unit="homes", scenario=None):
    table = result.indicators.set_index(["scenario", "indicator", "unit"])
    return table.loc[scenario or result.scenario, name, unit]
