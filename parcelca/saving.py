"""Which files a result's folder gets. `io/writing/` and `report/` know their formats."""

from pathlib import Path

from parcelca.io.writing import outputs
from parcelca.io.writing.geopackage import write_geopackage
from parcelca.io.writing.geotiffs import write_geotiffs, write_run_geotiffs
from parcelca.io.writing.qgis_styles import column_styles, run_styles
from parcelca.io.writing.reportable import Reportable
from parcelca.runtime.stages import Stages
from parcelca.space.grid import GridSpace
lazy from parcelca.report.pages.run import write_report


def write_result(result: Reportable, folder: Path, report: bool) -> None:
    """With its scenarios. `report` adds the page and the print maps."""
    stages, space, wanted = Stages(), result.inputs.space, result.study.output.runs
    runs = {f"run_{n}": n for n in range(1, min(wanted, len(result.ensemble.runs)) + 1)}
    folder.mkdir(parents=True, exist_ok=True)
    with stages.stage("write"):
        if isinstance(space, GridSpace):
            write_geotiffs(result, space, folder)
            if runs:
                write_run_geotiffs(result, runs, space, folder)
        else:
            _write_parcels(result, runs, folder)
        outputs.write_tables(result, folder)
    if report:
        with stages.stage("report"):
            write_report(result, folder)
    outputs.write_provenance(result, result.seconds | stages.seconds, folder / "provenance.json")
    for name, scenario in result.scenarios.items():
        write_result(scenario, folder / "scenarios" / name, report)


def _write_parcels(result: Reportable, runs: dict[str, int], folder: Path) -> None:
    layers = {"cells": result.cells} | ({} if result.pieces is None else {"pieces": result.pieces})
    write_geopackage(layers, column_styles(result), folder / "result.gpkg")
    outputs.write_parcel_list(result, folder / "parcels.csv")
    if runs:
        changed = {
            name: table[table["year"].notna() | (table.get("homes_new", 0) > 0)]
            for name, table in zip(runs, map(result.single_run, runs.values()), strict=True)
        }
        write_geopackage(changed, run_styles(result), folder / "runs.gpkg")
