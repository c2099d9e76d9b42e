"""report.html, one file that works offline, and the print maps beside it."""

from pathlib import Path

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
from parcelca.study.outcome import Outcome


def write_report(outcome: Outcome, folder: Path) -> None:
    ground = ground_of(outcome.inputs)
    shown = Excerpt(outcome, ground.cells)
    scenarios = {name: Excerpt(other, ground.cells) for name, other in outcome.scenarios.items()}
    chapters: dict[str, list[Part]] = {
        "Trust": score_parts(outcome),
        "Growth": growth_parts(outcome),
        "Scenarios": scenario_parts(outcome),
        "Model": model_parts(outcome.tables),
    }
    write_page(
        "report.html",
        folder / "report.html",
        title=outcome.study.title,
        what_was_run=f"{wording.what_was_run(outcome)} {ground.coarsened}",
        standing=outcome.standing,
        rests_on=f"{wording.what_it_rests_on(outcome)} {wording.verdict(outcome)}",
        reading=wording.frequency_or_probability(outcome),
        credit=wording.credit(outcome),
        still=embedded(still_png(shown, ground)),
        data=viewer_data(shown, ground, scenarios),
        chapters={name: parts for name, parts in chapters.items() if parts},
        notes=outcome.notes,
    )
    write_prints(shown, ground, folder)
