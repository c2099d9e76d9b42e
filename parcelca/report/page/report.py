"""report.html, one file that works offline, and the print maps beside it."""

from pathlib import Path

from parcelca.io.writing.reportable import Reportable
from parcelca.report import wording
from parcelca.report.maps.drawing import still_png
from parcelca.report.maps.excerpt import Excerpt
from parcelca.report.maps.ground import ground_of
from parcelca.report.maps.prints import write_prints
from parcelca.report.page.charts import Part
from parcelca.report.page.growth_parts import growth_parts, scenario_parts
from parcelca.report.page.model_parts import model_parts
from parcelca.report.page.score_parts import score_parts
from parcelca.report.page.viewer import viewer_data
from parcelca.report.templating import embedded, write_page


def write_report(result: Reportable, folder: Path) -> None:
    ground = ground_of(result.inputs)
    shown = Excerpt(result, ground.cells)
    scenarios = {name: Excerpt(other, ground.cells) for name, other in result.scenarios.items()}
    chapters: dict[str, list[Part]] = {
        "Trust": score_parts(result),
        "Growth": growth_parts(result),
        "Scenarios": scenario_parts(result),
        "Model": model_parts(result.tables),
    }
    write_page(
        "report.html",
        folder / "report.html",
        title=result.study.title,
        what_was_run=f"{wording.what_was_run(result)} {ground.coarsened}",
        standing=result.standing,
        rests_on=f"{wording.what_it_rests_on(result)} {wording.verdict(result)}",
        reading=wording.frequency_or_probability(result),
        credit=wording.credit(result),
        still=embedded(still_png(shown, ground)),
        data=viewer_data(shown, ground, scenarios),
        chapters={name: parts for name, parts in chapters.items() if parts},
        notes=result.notes,
    )
    write_prints(shown, ground, folder)
