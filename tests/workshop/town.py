"""A synthetic town of 24 by 24 square parcels of 50 m, as files."""

import numpy as np
import shapely
import tomli_w

from tests import towns

SIDE = 24
WEST_HALF = [[0, 0], [600, 0], [600, 1200], [0, 1200]]
"""On the page, where y runs down."""


def write_town(folder, **changes):
    maps, slope = towns.town(3, (SIDE, SIDE))
    layer = towns.town_parcels(maps, slope)
    layer["zone"] = np.where(layer["pixel"] < SIDE**2 / 2, "north", "south")
    layer.to_file(folder / "parcels.gpkg")
    lines = [[(0, -625), (1200, -625)], [(300, -625), (300, 0)]]
    towns.parcels(shapely.linestrings(lines)).to_file(folder / "roads.gpkg")
    towns.parcels([shapely.Point(300, -625)]).to_file(folder / "centres.gpkg")
    tables = {
        "title": "Synthetic <town>",
        "cells": {"file": "parcels.gpkg", "id": "pixel"},
        "land_use": {str(year): {"column": f"use_{year}"} for year in maps},
        "classes": towns.CLASSES,
        "drivers": {"slope": {"column": "slope"}, "access": {"distance_to": "roads.gpkg"}},
        "roads": {"file": "roads.gpkg", "targets": "centres.gpkg"},
        "zoning": {"column": "zone", "only": {"works": ["north"]}},
        "model": {"name": "mugica"},
        "demand": {"source": "trend"},
        "run": {"simulate": [2020, 2030], "runs": 20, "test": False},
    } | changes
    (path := folder / "town.toml").write_text(tomli_w.dumps({k: v for k, v in tables.items() if v}))
    return path


def sketch(kind, points, idea=1, **purpose):
    return {"do": "sketch", "idea": idea, "purpose": {"kind": kind, **purpose}, "points": points}
