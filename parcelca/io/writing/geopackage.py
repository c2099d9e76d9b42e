"""result.gpkg: the parcels' results, with styles that QGIS applies by itself."""

from pathlib import Path
from typing import Any

import pandas as pd
lazy import pyogrio

from parcelca.io.writing.qgis_styles import Style, polygon_qml


def write_geopackage(layers: dict[str, Any], styles: dict[str, Style], path: Path) -> None:
    """Each layer gets the style of each column."""
    rows = []
    for layer, table in layers.items():
        geometry = write_layer(table, layer, path)
        rows += [
            {
                **dict.fromkeys(("f_table_catalog", "f_table_schema"), ""),
                "f_table_name": layer,
                "f_geometry_column": geometry,
                "styleName": style.title,
                "styleQML": polygon_qml(column, style),
                "styleSLD": "",
                "useAsDefault": position == 0,
                "description": style.title,
                **dict.fromkeys(("owner", "ui"), ""),
                "update_time": None,
            }
            for position, (column, style) in enumerate(styles.items())
        ]
    table = pd.DataFrame(rows).astype({"update_time": "datetime64[ms]"})
    pyogrio.write_dataframe(table, path, "layer_styles", "GPKG", layer_options={"FID": "id"})


def write_layer(table: Any, layer: str, path: Path) -> str:
    """Returns the name of the geometry's column."""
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
