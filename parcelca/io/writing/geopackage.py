"""result.gpkg: the parcels' results, with styles that QGIS applies by itself."""

from pathlib import Path
from typing import Any

import pandas as pd

from parcelca.io.writing import palette
from parcelca.io.writing.qgis_styles import Entry, polygons_by_range, polygons_by_value
from parcelca.io.writing.reportable import Reportable


def write_geopackage(result: Reportable, cells: Any, path: Path) -> None:
    import pyogrio

    layers = {"cells": cells, "pieces": result.pieces}
    styles = [
        _style_rows(_styles(result), layer, write_layer(table, layer, path))
        for layer, table in layers.items()
        if table is not None
    ]
    pyogrio.write_dataframe(
        pd.concat(styles), path, layer="layer_styles", driver="GPKG", layer_options={"FID": "id"}
    )


def frequency_ranges() -> list[Entry]:
    classes = zip(palette.FREQUENCY_TOPS, palette.FREQUENCY_CLASSES, strict=True)
    return [(0, "Never", palette.UNCHANGED), *((top, *look) for top, look in classes)]


def _styles(result: Reportable) -> dict[str, str]:
    """By name; the first is the default."""
    scheme, (first, last) = result.inputs.scheme, result.study.run.simulate
    classes = list(zip(scheme.names, scheme.names, palette.class_colours(scheme), strict=True))
    styles = {
        "Frequency of change": polygons_by_range("freq_change", 0, frequency_ranges()),
        f"Consensus for {last}": polygons_by_value("simulated", classes),
        f"Land use in {first}": polygons_by_value("start", classes),
        "Likely year": polygons_by_range("year", first, palette.year_classes(first, last)),
    }
    if result.validation:
        kinds = [(kind.name.lower(), *look) for kind, look in palette.AGREEMENT_CLASSES.items()]
        no_change = ("no_change", "No change", palette.UNCHANGED)
        styles["Agreement"] = polygons_by_value("agreement", [*kinds, no_change])
    return styles


def write_layer(table: Any, layer: str, path: Path) -> str:
    """Returns the name of the geometry's column."""
    import pyogrio

    # GeoPackage keeps two columns of its own, whose usual names the user's id may have.
    taken = {name.casefold() for name in table.columns}
    own = {"FID": "fid", "GEOMETRY_NAME": "geom"}
    options = {key: f"{name}_" if name in taken else name for key, name in own.items()}
    # Older versions of QGIS warn of a newer version, which has nothing that is needed here.
    pyogrio.write_dataframe(
        table, path, layer, "GPKG", dataset_options={"VERSION": "1.2"}, layer_options=options
    )
    # GDAL raises no error if the disk fills up while it builds the index.
    if not pyogrio.read_info(path, layer)["capabilities"]["fast_spatial_filter"]:
        raise OSError(f"{path.name} could not be finished")
    return options["GEOMETRY_NAME"]


def _style_rows(styles: dict[str, str], layer: str, geometry: str) -> pd.DataFrame:
    rows = {
        "f_table_catalog": "",
        "f_table_schema": "",
        "f_table_name": layer,
        "f_geometry_column": geometry,
        "styleName": list(styles),
        "styleQML": list(styles.values()),
        "styleSLD": "",
        "useAsDefault": [position == 0 for position in range(len(styles))],
        "description": list(styles),
        "owner": "",
        "ui": "",
        "update_time": pd.Series([None] * len(styles), dtype="datetime64[ms]"),
    }
    return pd.DataFrame(rows)
