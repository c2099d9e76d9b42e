"""Writing a result's tables, and the record of how it was made."""

import json
import platform
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from parcelca.io.writing.reportable import Reportable
from parcelca.space.cellspace import SQUARE_METRES_PER_HA
from parcelca.space.parcels import ParcelSpace
from parcelca.version import __version__

USUAL_FILES = ["metrics.json", "runs.csv", "demand.csv", "report.html", "provenance.json"]
USUAL_FILES += ["indicators.csv", "by_year.csv"]
"""What every run writes, to be checked before the work begins."""
FORMAT_VERSION = 1
LIBRARIES = (
    *("numpy", "scipy", "numba", "pandas", "geopandas", "shapely", "pyogrio", "pyproj"),
    *("rasterio", "statsmodels", "scikit-learn"),
)


def write_tables(result: Reportable, folder: Path) -> None:
    write_json(result.metrics, folder / "metrics.json")
    tables = {"runs": result.ensemble.runs, "demand": result.demand, "districts": result.districts}
    tables |= {"indicators": result.indicators, "by_year": result.by_year}
    if result.capacity is not None:
        tables["capacity"] = result.capacity
    for name, table in (tables | result.tables).items():
        write_csv(table, folder / f"{name}.csv")


def write_parcel_list(result: Reportable, path: Path) -> None:
    """The rows of result.gpkg with their areas, those that change most often first.

    Rows that are stacked on one plot share its area equally, so that the column can be summed.
    """
    cells, parcels = result.cells, result.inputs.space.uncut()[0]
    assert isinstance(parcels, ParcelSpace)
    table = pd.DataFrame(cells.drop(columns=[cells.geometry.name]))
    hectares = (parcels.areas / SQUARE_METRES_PER_HA).round(4)
    added = {
        "area_ha": parcels.shared_among_rows(np.append(hectares, np.nan)[parcels.cell_of_row]),
        "input_row": range(1, len(table) + 1),
    }
    for name, values in added.items():
        table.insert(table.columns.get_loc("start"), f"{name}_" if name in table else name, values)
    write_csv(table.sort_values("freq_change", ascending=False, kind="stable"), path)


def write_provenance(result: Reportable, seconds: dict[str, float], path: Path) -> None:
    study = result.study.model_dump(mode="json", exclude_none=True, by_alias=True)
    study["run"]["train"] = result.study.train
    versions = {"parcelca": __version__, "python": platform.python_version()}
    record = {
        "format_version": FORMAT_VERSION,
        "study": study,
        "inputs": result.inputs.checksums,
        "versions": versions | {library: version(library) for library in LIBRARIES},
        "seconds": {stage: round(taken, 3) for stage, taken in seconds.items()},
        "notes": result.notes,
    }
    write_json(record, path)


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
