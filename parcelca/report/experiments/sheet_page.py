"""An experiment's report.html: one file that works offline."""

import io
from pathlib import Path

from matplotlib.figure import Figure

from parcelca.report.experiments.sheet import Section, Sheet, draw_sections
from parcelca.report.maps.drawing import plain_text
from parcelca.report.templating import embedded, write_page


def write_sheet(sheet: Sheet, path: Path) -> None:
    images = [section.chart and _image(section) for section in sheet.sections]
    write_page("sheet.html", path, title=sheet.title, sheet=sheet, images=images)


def _image(section: Section) -> str:
    image = io.BytesIO()
    with plain_text():
        figure = draw_sections(Figure(), [section], titled=False)
        figure.savefig(image, format="png", dpi=160, pil_kwargs={"compress_level": 3})
    return embedded(image.getvalue())
