"""Writing a commented study file."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import starmap
from pathlib import Path
from textwrap import shorten, wrap
from typing import Any

import numpy as np

from parcelca.config.schema import StudyFile
from parcelca.config.sources import Values
from parcelca.errors import InputError, listed
from parcelca.factors.classes import spelling
from parcelca.io.drafting.cadastre import Cadastre, are_buildings, find_cadastre, least_study
from parcelca.io.drafting.classes import GuessedClass, guess_classes
from parcelca.io.drafting.columns import ID, is_like
from parcelca.io.drafting.layers import InputLayer, inspect_layers, why_left_out
from parcelca.io.drafting.maps import find_cells_and_maps
from parcelca.io.reading.dates import read_years
from parcelca.io.reading.files import Files, column_of
from parcelca.io.reading.land_use import read_land_use
from parcelca.io.reading.layers import Findings, LayerReader, prevailing_label
from parcelca.io.reading.roads import speeds_kmh
from parcelca.models import DEFAULT_MODEL, MODELS
from parcelca.space.parcels import ParcelSpace
from parcelca.space.streets import street_edges

ZONING = r"^zon|\bzon(e|es|ing)\b"
CATEGORIES = f"soil|geol|type|class|{ZONING}"
ROADS = "road|street|way|calle|vial|stra(ss|ß)e|voie|wegen"
Table = dict[Any, Any]


def write_draft(
    paths: Sequence[Path],
    path: Path,
    *,
    use: str | None = None,
    year_built: str | None = None,
    until: int | None = None,
    crs: str | None = None,
    encoding: str | None = None,
) -> None:
    """Write a study file for the layers. A file that exists is never replaced."""
    if path.exists():
        raise InputError(f"{path} exists, and is left as it is. Choose another name with --out.")
    if crs is not None:
        crs = least_study(crs=crs).crs
    files = Files(path.parent.absolute(), crs)
    layers, unread = inspect_layers(paths, files, encoding)
    try:
        cadastre = find_cadastre(layers, files, use, year_built)
        cells, maps = find_cells_and_maps(layers, cadastre, use, year_built)
    except InputError as error:
        raise InputError(*error.problems, *unread) from None
    run = _years(sorted(maps), until)
    start, end = run["simulate"]
    map_of = {y: {k: v for k, v in m.items() if k in ("file", "layer")} for y, m in maps.items()}
    # Later lot lines would show where land was divided for building.
    cells = next((s for s in layers if s.kind == "polygons" and s.source == map_of[start]), cells)
    study = least_study(crs=crs, cells=cells.source, land_use=maps, run=run)
    reader = LayerReader.open(study, files, Findings())
    parts = cadastre.parts if cadastre and cells is cadastre.cells else [cells]
    if cadastre and any(
        m.data is not None or m.column != cadastre.use for m in study.land_use.values()
    ):
        cadastre = None
    classes = guess_classes(study, reader, cadastre)
    maps = _with_before(maps, classes)
    entries = {name: {"role": c.role, "codes": _codes(c)} for name, c in classes.items()}
    classed = least_study(cells=cells.source, land_use=maps, run=run, classes=entries)
    others = [s for s in layers if s not in parts and s.source not in map_of.values()]
    others = [layer for layer in others if layer.kind != "table"]
    zone = cells.column_like(ZONING)
    if zone and not (cadastre and cadastre.is_only_for_built(zone)):
        others += cells.versions_of(zone, cells.year if end in maps else 0)
    left_out = {s: why_left_out(s, others, start) or _why_unfit(s, layers, parts) for s in others}
    current = [layer for layer in others if not left_out[layer]]
    current.sort(key=lambda layer: -layer.year)  # One without a year may be today's.
    assumed = "" if study.train or end in maps else ", at an assumed demand"
    sections = [
        [
            "# Written by `parcelca init`. Every line is a guess, for you to correct.",
            _line("title", f"Land use of {_place(cells)}{assumed}"),
            *([_line("crs", crs)] if crs else []),
            *(line for problem in unread for line in _comment(f"Not used: {problem}")),
        ],
        _cells(cells),
        _land_use(maps, cadastre),
        _classes(classes, "lot" if cells.kind == "polygons" else "cell"),
        _drivers(cells, left_out, _has_streets_in_lots(classed, reader, current)),
        _roads(current),
        _zoning(current, classed, reader),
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


def _place(cells: InputLayer) -> str:
    """An agency's name for a layer says less than that of the file that it came in."""
    files = np.ravel(cells.source["file"]).tolist()
    stems = " and ".join(dict.fromkeys(Path(file).stem for file in files))
    return stems if "join" in cells.source or len(files) > 1 else cells.name


def _with_before(maps: dict[int, Table], classes: dict[str, GuessedClass]) -> dict[int, Table]:
    if not any("year_built" in source for source in maps.values()):
        return maps
    names = [name for name, guessed in classes.items() if guessed.role == "open"] or ["unbuilt"]
    vacant = "vacant" if "vacant" in names else names[0]
    classes.setdefault(vacant, GuessedClass("open"))
    return {year: source | {"before": vacant} for year, source in maps.items()}


def _why_unfit(layer: InputLayer, layers: list[InputLayer], parts: list[InputLayer]) -> str:
    if "file" not in layer.source:
        return ""
    if not layer.year and are_buildings(layer, [s for s in layers if s.kind == "polygons"]):
        return "it would give away later building"
    is_beside = len(parts) > 1 and any(layer.source["file"] == s.source["file"] for s in parts)
    is_known = _zone_column(layer) or _are_roads(layer)
    return "it came with the cadastre" if is_beside and not is_known else ""


def _are_roads(layer: InputLayer) -> bool:
    return layer.kind == "lines" and is_like(layer.name, ROADS)


def _has_streets_in_lots(study: StudyFile, reader: LayerReader, others: list[InputLayer]) -> bool:
    """Whether streets are to be taken from the cadastre, where many lots must then face one."""
    if not isinstance(space := reader.space, ParcelSpace) or any(map(_are_roads, others)):
        return False
    scheme, maps = read_land_use(study, reader, [])
    cells = street_edges(space, scheme.having("ignored")[maps[study.run.simulate[0]]])[0]
    return len(np.unique(cells)) > 0.3 * space.size


def _years(years: list[int], until: int | None) -> Table:
    """A hindcast where there are three maps, unless a forecast is asked for."""
    if until is not None and until <= years[-1]:
        raise InputError(f"--until needs a year after the last map, which is of {years[-1]}.")
    if until is None and len(years) > 2:
        return {"simulate": years[-2:]}
    return {"simulate": [years[-1], until or years[-1] + 20]}


def _cells(cells: InputLayer) -> Iterator[str]:
    yield "[cells]"
    for key, value in cells.source.items():
        yield _line(key, value[0] if key == "join" and len(value) == 1 else value)
    if cells.kind == "polygons":
        keys = [np.ravel(join["on"])[0] for join in cells.source.get("join", ()) if "on" in join]
        ids = [name for name in cells.columns if is_like(name, ID) and not is_like(name, "own")]
        distinct = {name: column_of(cells.table, name).nunique() for name in keys[:1] or ids}
        if max(distinct.values(), default=0) > len(cells.table) / 2:
            yield _line("id", max(distinct, key=distinct.__getitem__), "copied to the results")
        yield "# split_above_ha = 5  # cut larger parcels that can change into pieces"


def _land_use(maps: dict[int, Table], cadastre: Cadastre | None) -> Iterator[str]:
    yield "[land_use]  # observed maps by year"
    if cadastre and cadastre.year_built and len(maps) > 1:
        yield "# Derived from today's use and the year built."
        is_dated = read_years(cadastre.cells.table[cadastre.year_built]) > 0
        for town in np.setdiff1d(cadastre.town, cadastre.town[is_dated]):
            yield from _comment(
                f"{cadastre.parts[town].stem} has no years built, so it seems never to have grown, "
                "and adds nothing to the trend. It is better studied on its own."
            )
    elif len(maps) == 1:
        yield "# Correct the year if the map is of another."
    yield from _lines(maps)


def _classes(classes: dict[str, GuessedClass], unit: str) -> Iterator[str]:
    yield "[classes]"
    yield "# open only gives land, urban only takes it, dynamic does both, fixed never changes,"
    yield "# and ignored takes no part. To merge classes, list their codes in one."
    if not any(c.hectares for c in classes.values() if c.role in ("open", "dynamic")):
        yield "# CHECK: no code seems to be land that can be built on. Give those the role open."
    for name, guessed in classes.items():
        codes, hectares = _codes(guessed), f"{guessed.hectares:,.0f} ha"
        if guessed.is_doubtful:
            yield "# CHECK: it is open only for having no buildings, and may hold public land."
        if len(guessed.codes) < 2 and not any(code.description for code in guessed.codes):
            own = {} if codes in ([name], None) else {"codes": codes}
            yield _line(name, {"role": guessed.role, **own}, hectares)
            continue
        yield f'{_key(name)} = {{ role = "{guessed.role}", codes = [  # {hectares}'
        for value, code in zip(codes or (), guessed.codes, strict=True):
            count = f"{code.cells:,} {unit}{'' if code.cells == 1 else 's'}"
            text = shorten(_printable(code.description), 100, placeholder=" ...")
            comment = f"{count:>11}, {code.hectares:7,.1f} ha  {text}".rstrip()
            yield f"  {_inline(value) + ',':7} # {comment}"
        yield "] }"


def _codes(guessed: GuessedClass) -> list[int | str] | None:
    labels = [code.label for code in guessed.codes]
    return [int(c) if re.fullmatch(r"-?[1-9]\d{0,17}|0", c) else c for c in labels] or None


def _drivers(cells: InputLayer, left_out: dict[InputLayer, str], streets: bool) -> Iterator[str]:
    yield "[drivers]  # what may explain change; none should be younger than the start"
    drivers = [(layer.name, _driver(layer), why) for layer, why in left_out.items()]
    if streets:
        drivers.append(("to_street", {"distance_to_streets": True}, ""))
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
    roads = next(filter(_are_roads, others), None)
    targets = next((s for s in others if s.kind == "points"), None)
    if roads and targets:
        yield "[roads]  # travel over the network to the nearest target"
        yield from _lines(roads.source)
        speed = roads.column_like("speed")
        if speed and (speeds_kmh(column_of(roads.table, speed)) > 0).any():
            yield _line("speed", speed, "km/h, unless a value says mph")
        yield _line("targets", targets.source)


def _zoning(layers: list[InputLayer], study: StudyFile, reader: LayerReader) -> Iterator[str]:
    for layer in layers:
        if column := _zone_column(layer):
            yield "[zoning]"
            yield from _lines(layer.source | {"column": column})
            names = sorted(column_of(layer.table, column).dropna().unique(), key=spelling)
            yield from _comment(f"Zones: {listed(names, 60)}")
            yield _line("protected", [], "the zones that are closed to change")
            yield from _zones_built_in(layer.source | {"column": column}, study, reader)
            return


def _zones_built_in(source: Table, study: StudyFile, reader: LayerReader) -> Iterator[str]:
    scheme, maps = read_land_use(study, reader, [])
    start = study.run.simulate[0]
    zones = prevailing_label(reader.shares(Values.model_validate(source)), gaps_compete=True)
    zones = zones.add_categories("").fillna("").remove_unused_categories()
    yield f'# Each class is confined to the zones that had it by {start}. "" is unzoned land.'
    for number in np.flatnonzero(scheme.having("urban")):
        if 0 < len(own := sorted(zones[maps[start] == number].unique())) < len(zones.categories):
            yield f"only.{_line(scheme.names[number], own)}"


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
    if end in years:
        yield _line("simulate", [start, end], "a hindcast, scored against the last map")
        yield f'# For a forecast: simulate = {[end, end + 20]}, and [demand] source = "trend".'
    else:
        yield _line("simulate", [start, end])
    yield from _lines({"runs": study.run.runs, "seed": study.run.seed})


def _lines(table: Table) -> Iterator[str]:
    return starmap(_line, table.items())


def _line(key: object, value: Any, comment: str = "") -> str:
    return f"{_key(key)} = {_inline(value)}" + (f"  # {comment}" if comment else "")


def _key(key: object) -> str:
    return str(key) if re.fullmatch(r"[\w-]+", str(key), re.ASCII) else _inline(key)


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in wrap(_printable(text), 96)]


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _inline(value: Any) -> str:
    """JSON's text and numbers are TOML's too."""
    if isinstance(value, dict):
        return f"{{ {', '.join(_lines(value))} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
