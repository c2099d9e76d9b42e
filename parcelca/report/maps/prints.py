"""Maps for paper and slides: PDF, PNG, and a GIF of growth by year."""

import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from parcelca.errors import InputError
from parcelca.io.writing.reportable import Reportable
from parcelca.report import wording
from parcelca.report.differences import describe_changes, describe_move
from parcelca.report.maps import drawing, layers, plan_layers
from parcelca.report.maps.geometry import MapGeometry, lay_out
from parcelca.report.maps.layers import ResultMap
from parcelca.report.maps.sheet import MARGIN, Panel, Sheet, paper_size

PNG_DPI, GIF_DPI = 150, 80
POSTER_DETAIL, GIF_DETAIL = 4, 0.25
MOST_FRAMES = 50


@drawing.house_style()
def write_prints(mapped: ResultMap, folder: Path) -> bytes:
    """All that the study's table `[output]` asks for. Returns a small PNG of the frequency map."""
    result, small = mapped.result, io.BytesIO()
    asked = result.study.output
    names: list[str] = [*asked.maps]
    if mapped.has_homes and "maps" not in asked.model_fields_set:
        names.append("homes")
    if result.scenarios and names:
        names.append("scenarios")
    for name in dict.fromkeys(["frequency", *names]):
        formats = set(asked.formats if name in names else ()) - {"gif"}
        if name == "frequency" or formats & {"a3", "png"}:
            sheet = Sheet(_panels(mapped, name), "a3", PNG_DPI)
        for form in formats:
            path = folder / (f"{name}.png" if form == "png" else f"{name}_{form}.pdf")
            if form in ("a3", "png"):
                sheet.save(path)
            else:
                print_map(result, path, name, form)
        if name == "frequency":
            sheet.image.reduce(2).save(small, "PNG", compress_level=3)
    if "gif" in asked.formats:
        animate(result, folder / "growth.gif")
    return small.getvalue()


@drawing.house_style()
def print_map(result: Reportable, path: Path, name: str, paper: str) -> None:
    if path.suffix.lower() not in (".pdf", ".png", ".svg"):
        raise InputError(f"{path.name} must end in .pdf, .png or .svg.")
    detail = POSTER_DETAIL if paper_size(paper) >= paper_size("a2") else 1
    mapped = ResultMap(result, lay_out(result.inputs, detail))
    Sheet(_panels(mapped, name), paper, PNG_DPI).save(path)


def _panels(mapped: ResultMap, name: str) -> list[Panel]:
    if name != "scenarios":
        return [Panel(mapped, plan_layers.layer_named(name, mapped))]
    if not (scenarios := mapped.result.scenarios):
        raise InputError("the study has no scenarios to compare.")
    return _side_by_side({f"{wording.BASE_STUDY} ": mapped.result, **scenarios}, mapped.geometry)


def _side_by_side(results: Mapping[str, Reportable], geometry: MapGeometry) -> list[Panel]:
    base, panels = next(iter(results.values())), list[Panel]()
    maps = {name: ResultMap(result, geometry) for name, result in results.items()}
    draw = plan_layers.new_homes if all(m.has_homes for m in maps.values()) else layers.frequency
    for name, mapped in maps.items():
        result = mapped.result
        about = [f"{mapped.totals[mapped.last]}."]
        if panels:
            about = [*about, describe_changes(base, result), describe_move(base, result)]
        panels.append(Panel(mapped, draw(mapped), wording.plain(name), " ".join(about)))
    return panels


@drawing.house_style()
def animate(result: Reportable, path: Path) -> None:
    """For each year, the share of the runs in which each cell has changed by then."""
    mapped = ResultMap(result, lay_out(result.inputs, GIF_DETAIL))
    growth = layers.frequency(mapped)
    assert growth.frames
    is_coloured, shown = growth.codes >= 0, np.full_like(growth.codes, -1)
    title = f"The share of runs in which each {wording.unit(result)} has changed, year by year"
    sheet = Sheet(
        [Panel(mapped, growth._replace(codes=shown, title=title))], "a3", GIF_DPI, is_slide=True
    )
    by_year = {mapped.first: shown[is_coloured], **dict(growth.frames())}
    by_year[mapped.last] = growth.codes[is_coloured]
    steps = np.linspace(0, len(by_year) - 1, min(len(by_year), MOST_FRAMES + 1)).round().astype(int)
    (ax,), canvas, frames = sheet.maps, FigureCanvasAgg(sheet.figure), []
    canvas.draw()
    right = sheet.plan.width - MARGIN
    date = sheet.write(right, sheet.top + 19, "", 40, ha="right", va="baseline", weight="bold")
    total = sheet.write(right, sheet.top + 9, "", 15, ha="right", va="baseline", weight="bold")
    on_top = [artist for artist in ax.get_children() if artist.zorder == drawing.OVER_CELLS]
    for year in np.array(list(by_year))[steps].tolist():
        codes = np.full_like(shown, -1)
        codes[is_coloured] = by_year[year]
        # Only what has changed is drawn, over the frame before.
        risen, shown = np.where(codes > shown, codes, -1), codes
        ax.draw_artist(cells := drawing.draw_cells(ax, mapped.geometry, risen, growth.categories))
        cells.remove()
        without_year = canvas.copy_from_bbox(sheet.figure.bbox)
        date.set_text(str(year))
        total.set_text(mapped.totals[year])
        for artist in (*on_top, date, total):
            sheet.figure.draw_artist(artist)
        frames.append(Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB"))
        canvas.restore_region(without_year)
    colours = frames[-1].quantize(method=Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=colours, dither=Image.Dither.NONE) for frame in frames)
    milliseconds = [1000, *[400] * (len(rest) - 1), 3000]
    first.save(path, "GIF", save_all=True, append_images=rest, duration=milliseconds, loop=0)
