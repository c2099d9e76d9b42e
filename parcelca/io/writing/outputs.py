"""Writing a study's maps and tables."""

import json
import re
from pathlib import Path
from typing import Any

import pandas as pd

from parcelca.io.writing.geopackage import write_geopackage
from parcelca.io.writing.geotiffs import write_geotiffs
from parcelca.io.writing.reportable import Reportable
from parcelca.space.cellspace import SQUARE_METRES_PER_HA
from parcelca.space.grid import GridSpace
from parcelca.space.pieces import PieceSpace

USUAL_FILES = ["metrics.json", "runs.csv", "demand.csv", "report.html", "provenance.json"]
"""What every run writes, to be checked before the work begins."""


def write_outputs(result: Reportable, folder: Path) -> None:
    space = result.inputs.space
    if isinstance(space, GridSpace):
        write_geotiffs(result, space, folder)
    else:
        cells = result.cells
        write_geopackage(result, cells, folder / "result.gpkg")
        write_csv(_by_frequency(result, cells), folder / "parcels.csv")
    write_json(result.metrics, folder / "metrics.json")
    tables = {
        "runs": result.ensemble.runs,
        "demand": result.demand,
        "districts": result.districts,
        **result.tables,
    }
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")


def write_json(content: Any, path: Path) -> None:
    text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False)
    path.write_text(text + "\n", encoding="utf-8")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""

    def as_text(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]", value) else value

    text_columns = table.select_dtypes(exclude=["number", "bool"])
    table = table.assign(**{name: column.map(as_text) for name, column in text_columns.items()})
    table.rename(columns=as_text).to_csv(path, index=False, encoding="utf-8")


def _by_frequency(result: Reportable, cells: Any) -> pd.DataFrame:
    """The rows of result.gpkg with their areas, those that change most often first."""
    space = result.inputs.space
    space = space.parents if isinstance(space, PieceSpace) else space
    table = pd.DataFrame(cells.drop(columns=[cells.geometry.name]))
    hectares = space.to_map(space.areas / SQUARE_METRES_PER_HA)["value"].round(4)
    added = {"area_ha": hectares.to_numpy(), "input_row": range(1, len(table) + 1)}
    for name, values in added.items():
        table.insert(table.columns.get_loc("start"), name + "_" * (name in table), values)
    return table.sort_values("freq_change", ascending=False, kind="stable")
