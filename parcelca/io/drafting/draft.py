"""Writing a commented study file."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import starmap
from pathlib import Path
from textwrap import wrap
from typing import Any

from parcelca.config.schema import StudyFile
from parcelca.config.studyfile import validated
from parcelca.errors import InputError, listed
from parcelca.factors.classes import spelling
from parcelca.io.drafting.guesses import (
    GuessedClass,
    InputLayer,
    find_cells_and_maps,
    guess_classes,
    inspect_layers,
    is_like,
    why_left_out,
)
from parcelca.io.reading.files import Files, column_of
from parcelca.io.reading.layers import Findings, LayerReader
from parcelca.io.reading.roads import speeds_kmh
from parcelca.models import DEFAULT_MODEL, MODELS

ZONING = r"^zon|\bzon(e|es|ing)\b"
CATEGORIES = f"soil|geol|type|class|{ZONING}"
ID = r"(\b|parcel|lot|gis|loc|object|\bp)id\b|\b(apn|pin)\b|refcat"
Table = dict[Any, Any]


def write_draft(
    paths: Sequence[Path],
    path: Path,
    *,
    use: str | None = None,
    year_built: str | None = None,
    until: int | None = None,
    crs: str | None = None,
) -> None:
    """Write a study file for the layers. A file that exists is never replaced."""
    if path.exists():
        raise InputError(f"{path} exists, and is left as it is. Choose another name with --out.")
    if crs is not None:
        crs = validated(_least_study(crs=crs)).crs
    files = Files(path.parent.absolute(), crs)
    layers = inspect_layers(paths, files)
    cells, maps = find_cells_and_maps(layers, use, year_built)
    run = _years(sorted(maps), until)
    start, end = run["simulate"]
    map_of = {y: {k: v for k, v in m.items() if k in ("file", "layer")} for y, m in maps.items()}
    # Later lot lines would show where land was divided for building.
    cells = next((s for s in layers if s.kind == "polygons" and s.source == map_of[start]), cells)
    study = validated(_least_study(crs=crs, cells=cells.source, land_use=maps, run=run))
    classes = guess_classes(study, LayerReader.open(study, files, Findings()))
    others = [s for s in layers if s is not cells and s.source not in map_of.values()]
    others += cells.versions_of(cells.column_like(ZONING), cells.year if end in maps else 0)
    current = [layer for layer in others if not why_left_out(layer, others, start)]
    current.sort(key=lambda layer: -layer.year)  # One without a year may be today's.
    sections = [
        [
            "# Written by `parcelca init`. Every line is a guess, for you to correct.",
            _line("title", f"Land use of {cells.name}"),
            *([_line("crs", crs)] if crs else []),
        ],
        _cells(cells),
        _land_use(maps, classes),
        _classes(classes),
        _drivers(cells, others, start),
        _roads(current),
        _zoning(current),
        ["[model]", _line("name", DEFAULT_MODEL, f"one of {', '.join(MODELS)}")],
        _demand(study, classes),
        _run(study),
    ]
    text = "\n\n".join(filter(None, map("\n".join, sections))) + "\n"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(
            f"{path} cannot be written ({error}). Choose another with --out."
        ) from None


def _least_study(**tables: Any) -> Table:
    least = {"cells": "-", "land_use": {1: "-"}, "run": {"simulate": [1, 2]}}
    return least | {"demand": {"source": "none"}} | {k: v for k, v in tables.items() if v}


def _years(years: list[int], until: int | None) -> Table:
    """A hindcast where there are three maps, unless a forecast is asked for."""
    if until is not None and until <= years[-1]:
        raise InputError(f"--until needs a year after the last map, which is of {years[-1]}.")
    if until is None and len(years) > 2:
        return {"train": years[-3:-1], "simulate": years[-2:]}
    return {"simulate": [years[-1], until or years[-1] + 20]}


def _cells(cells: InputLayer) -> Iterator[str]:
    yield "[cells]"
    yield from _lines(cells.source)
    if cells.kind == "polygons":
        ids = [name for name in cells.columns if is_like(name, ID) and not is_like(name, "own")]
        distinct = {name: column_of(cells.table, name).nunique() for name in ids}
        if ids and max(distinct.values()) > len(cells.table) / 2:
            yield _line("id", max(ids, key=distinct.__getitem__), "copied to the results")
        yield "# split_above_ha = 5  # cut larger parcels that can change into pieces"


def _land_use(maps: dict[int, Table], classes: dict[str, GuessedClass]) -> Iterator[str]:
    yield "[land_use]  # observed maps by year"
    before = {}
    if any("year_built" in source for source in maps.values()):
        yield "# Derived from today's use and lot lines, which flatters the scores of a hindcast."
        vacant = next((name for name, c in classes.items() if c.role == "open"), "unbuilt")
        classes.setdefault(vacant, GuessedClass("open", [vacant]))
        before = {"before": vacant}
    elif len(maps) == 1:
        yield "# Correct the year if the map is of another."
    yield from (_line(year, source | before) for year, source in maps.items())


def _classes(classes: dict[str, GuessedClass]) -> Iterator[str]:
    yield "[classes]"
    yield "# open only gives land, urban only takes it, dynamic does both, fixed never changes,"
    yield "# and ignored takes no part. To merge classes, list their codes in one."
    for name, guessed in classes.items():
        labels = [int(c) if re.fullmatch(r"-?[1-9]\d{0,17}|0", c) else c for c in guessed.labels]
        codes = {} if labels == [name] else {"codes": labels}
        yield _line(name, {"role": guessed.role, **codes}, f"{guessed.hectares:,.0f} ha")


def _drivers(cells: InputLayer, others: list[InputLayer], start: int) -> Iterator[str]:
    yield "[drivers]  # what may explain change; none should be younger than the start"
    drivers = [(s.name, _driver(s), why_left_out(s, others, start)) for s in others]
    if cells.kind == "polygons":
        drivers.append(("lot_area", {"shape": "area"}, ""))
        drivers.append(("compactness", {"shape": "compactness"}, ""))
    names: list[str] = []
    for name, entry, why in drivers:
        key = re.sub(r"\W+", "_", f"to_{name}" if "distance_to" in entry else name).lower()
        names.append(f"{key}_{len(names)}" if key in names else key)
        yield f"# {_line(names[-1], entry, why)}" if why else _line(names[-1], entry)


def _driver(layer: InputLayer) -> Table:
    if layer.kind in ("codes", "numbers"):
        is_categorical = layer.kind == "codes" and is_like(layer.name, CATEGORIES)
        return layer.source | ({"categorical": True} if is_categorical else {})
    if column := _zone_column(layer):
        return layer.source | {"column": column, "categorical": True}
    kind = "cover" if layer.kind == "polygons" else "distance_to"
    return {kind if key == "file" else key: value for key, value in layer.source.items()}


def _zone_column(layer: InputLayer) -> str | None:
    if layer.kind != "polygons" or not is_like(layer.name, ZONING):
        return None
    named = layer.source.get("column")
    return named or layer.column_like(ZONING) or layer.column_like("name|code|district|type")


def _roads(others: list[InputLayer]) -> Iterator[str]:
    roads = next(
        (s for s in others if s.kind == "lines" and is_like(s.name, "road|street|way")), None
    )
    targets = next((s for s in others if s.kind == "points"), None)
    if roads and targets:
        yield "[roads]  # travel over the network to the nearest target"
        yield from _lines(roads.source)
        speed = roads.column_like("speed")
        if speed and (speeds_kmh(column_of(roads.table, speed)) > 0).any():
            yield _line("speed", speed, "km/h, unless a value says mph")
        yield _line("targets", targets.source)


def _zoning(layers: list[InputLayer]) -> Iterator[str]:
    for layer in layers:
        if column := _zone_column(layer):
            yield "[zoning]"
            yield from _lines(layer.source | {"column": column})
            names = sorted(column_of(layer.table, column).dropna().unique(), key=spelling)
            printable = "".join(c if c.isprintable() else " " for c in listed(names, 60))
            yield from (f"# {line}" for line in wrap(f"Zones: {printable}", 96))
            yield _line("protected", [], "the zones that are closed to change")
            return


def _demand(study: StudyFile, classes: dict[str, GuessedClass]) -> Iterator[str]:
    yield "[demand]"
    takers = [name for name, c in classes.items() if c.role == "urban"] or list(classes)[1:2]
    gains = {name: float(f"{classes[name].hectares / 20:.2g}") for name in takers}
    if study.run.simulate[1] in study.land_use:
        yield _line("source", "observed", "as many hectares as really changed")
    elif study.train:
        yield _line("source", "trend", "as many hectares a year as in training")
        yield "# " + _line("gain_ha", gains, "or instead, over the whole period")
    else:
        yield "# One map shows no trend. These are placeholders, 5% of each class: put in your own."
        yield _line("gain_ha", {n: ha for n, ha in gains.items() if classes[n].role != "open"})


def _run(study: StudyFile) -> Iterator[str]:
    yield "[run]"
    (start, end), years = study.run.simulate, sorted(study.land_use)
    if study.train:
        yield _line("train", list(study.train), "the change to learn from")
    if end in years:
        yield _line("simulate", [start, end], "a hindcast, scored against the last map")
        yield f"# For a forecast: train = {years[-2:]}, simulate = {[end, end + 20]}, and under"
        yield '# [demand] source = "trend".'
    else:
        yield _line("simulate", [start, end])
    yield from _lines({"runs": study.run.runs, "seed": study.run.seed})


def _lines(table: Table) -> Iterator[str]:
    return starmap(_line, table.items())


def _line(key: object, value: Any, comment: str = "") -> str:
    name = str(key) if re.fullmatch(r"[\w-]+", str(key), re.ASCII) else _inline(key)
    return f"{name} = {_inline(value)}" + (f"  # {comment}" if comment else "")


def _inline(value: Any) -> str:
    """JSON's text, numbers and lists are TOML's too."""
    if isinstance(value, dict):
        return f"{{ {', '.join(_lines(value))} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
