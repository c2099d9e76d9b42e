"""An experiment's report.html: one file that works offline."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from parcelca.report.page import _embedded
from parcelca.report.sheet import Sheet, draw_sections
from parcelca.version import __version__


def write_sheet(sheet: Sheet, path: Path) -> None:
    templates = Environment(
        loader=PackageLoader("parcelca.report"), autoescape=True, undefined=StrictUndefined
    )
    images = [
        section.chart and _embedded(draw_sections(Figure(), [section], titled=False))
        for section in sheet.sections
    ]
    page = templates.get_template("sheet.html").render(
        title=sheet.title, sheet=sheet, images=images, version=__version__
    )
    path.write_text(page, encoding="utf-8")
