"""Writing a study's maps and tables."""

import json
import re
from pathlib import Path
from typing import Any

import pandas as pd

from parcelca.space.cellspace import SQUARE_METRES_PER_HA
from parcelca.space.grid import GridSpace
from parcelca.space.pieces import PieceSpace
from parcelca.study.outcome import Outcome
from parcelca.study.writing.geopackage import write_geopackage
from parcelca.study.writing.geotiffs import write_geotiffs

USUAL_FILES = ["metrics.json", "runs.csv", "demand.csv", "report.html", "provenance.json"]
"""What every run writes, to be checked before the work begins."""


def write_outputs(outcome: Outcome, folder: Path) -> None:
    space = outcome.inputs.space
    if isinstance(space, GridSpace):
        write_geotiffs(outcome, space, folder)
    else:
        cells = outcome.table()
        write_geopackage(outcome, cells, folder / "result.gpkg")
        write_csv(_by_frequency(outcome, cells), folder / "parcels.csv")
    write_json(outcome.metrics, folder / "metrics.json")
    tables = {
        "runs": outcome.ensemble.runs,
        "demand": outcome.demand,
        "districts": outcome.districts,
        **outcome.tables,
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


def _by_frequency(outcome: Outcome, cells: Any) -> pd.DataFrame:
    """The rows of result.gpkg with their areas, those that change most often first."""
    space = outcome.inputs.space
    space = space.parents if isinstance(space, PieceSpace) else space
    table = pd.DataFrame(cells.drop(columns=[cells.geometry.name]))
    hectares = space.to_map(space.areas / SQUARE_METRES_PER_HA)["value"].round(4)
    added = {"area_ha": hectares.to_numpy(), "input_row": range(1, len(table) + 1)}
    for name, values in added.items():
        table.insert(table.columns.get_loc("start"), name + "_" * (name in table), values)
    return table.sort_values("freq_change", ascending=False, kind="stable")
