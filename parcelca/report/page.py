"""report.html: one file that works offline."""

import base64
import io
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from parcelca.report import wording
from parcelca.report.charts import curves_figure
from parcelca.report.maps import map_figure
from parcelca.study.outcome import Outcome
from parcelca.version import __version__


def write_report(outcome: Outcome, path: Path) -> None:
    templates = Environment(
        loader=PackageLoader("parcelca.report"), autoescape=True, undefined=StrictUndefined
    )
    names = ["frequency", "simulated", *(["agreement"] if outcome.validation else [])]
    tables = dict(outcome.tables)
    curves = tables.pop("curves", pd.DataFrame())
    page = templates.get_template("report.html").render(
        title=outcome.study.title,
        what_was_run=wording.what_was_run(outcome),
        rests_on=wording.what_it_rests_on(outcome),
        verdict=wording.verdict(outcome),
        maps={name: _embedded(map_figure(outcome, name)) for name in names},
        validation=_validation_tables(outcome) if outcome.validation else None,
        demand=wording.demand_table(outcome),
        fallback_share=outcome.simulated.fallback_share,
        tables={name: table.map(_shown) for name, table in tables.items()},
        curves=_embedded(curves_figure(curves)) if len(curves) else None,
        notes=outcome.notes,
        version=__version__,
    )
    path.write_text(page, encoding="utf-8")


def _validation_tables(outcome: Outcome) -> dict[str, pd.DataFrame]:
    metrics = outcome.metrics
    by_class = {
        "Real growth that was simulated": metrics["producers_accuracy"],
        "Simulated growth that was real": metrics["users_accuracy"],
    }
    accuracy = pd.DataFrame(by_class, dtype=object).map(wording.number)
    cross = pd.DataFrame(metrics["cross_tabulation_ha"]).T.map("{:,.1f}".format)
    return {
        "scores": wording.scores_table(outcome),
        "accuracy": accuracy.reset_index(names="Class"),
        "cross": cross.reset_index(names="Observed (rows) by simulated, ha"),
    }


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:.3g}"
    return str(value)


def _embedded(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=160, pil_kwargs={"compress_level": 3})
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode("ascii")
