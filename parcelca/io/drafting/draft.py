"""Writing a commented study file."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import shorten

import numpy as np

from parcelca.config.schema import StudyFile
from parcelca.errors import InputError
from parcelca.io.drafting.basemap import basemap_lines
from parcelca.io.drafting.cadastre import Cadastre, are_buildings, find_cadastre, least_study
from parcelca.io.drafting.classes import GuessedClass, guess_classes
from parcelca.io.drafting.columns import ID, is_like
from parcelca.io.drafting.homes import (
    ASSUMED_GROWTH,
    GuessedHomes,
    guess_homes,
    homes_lines,
    rounded,
)
from parcelca.io.drafting.layers import InputLayer, inspect_layers, why_left_out
from parcelca.io.drafting.maps import find_cells_and_maps
from parcelca.io.drafting.toml import (
    Table,
    as_comment,
    as_key,
    as_line,
    as_lines,
    as_value,
    bare_key,
    printable,
)
from parcelca.io.drafting.zoning import (
    ZONING,
    constraint_lines,
    guess_zoning,
    zone_column,
    zoning_lines,
)
from parcelca.io.reading.columns import column_of
from parcelca.io.reading.dates import read_years
from parcelca.io.reading.files import Files
from parcelca.io.reading.land_use import read_land_use
from parcelca.io.reading.layers import Findings, LayerReader
from parcelca.io.reading.roads import speeds_kmh
from parcelca.models import DEFAULT_MODEL, MODELS
from parcelca.space.parcels import ParcelSpace
from parcelca.space.streets import street_edges

CATEGORIES = f"soil|geol|type|class|{ZONING}"
DOUBTS = {
    "open": "no description says that this land gets built on. It may hold public land.",
    "fixed": "nothing says what this empty land is. Move what can be built on to an open class.",
}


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
    zones = guess_zoning(current, classed, reader)
    tables = {"cells": cells.source, "land_use": maps, "classes": entries, "run": run}
    homes = guess_homes(tables | {"crs": crs, "zoning": zones}, cells, files)
    assumed = "" if study.train or end in maps else ", at an assumed demand"
    sections = [
        [
            "# Written by `parcelca init`. Every line is a guess, for you to correct.",
            as_line("title", f"Land use of {_place(cells)}{assumed}"),
            *([as_line("crs", crs)] if crs else []),
            *(line for problem in unread for line in as_comment(f"Not used: {problem}")),
        ],
        _cells(cells),
        _land_use(maps, cadastre),
        _classes(classes, "lot" if cells.kind == "polygons" else "cell"),
        _drivers(cells, left_out, _has_streets_in_lots(classed, reader, current)),
        _roads(current),
        zoning_lines(current, zones, start),
        constraint_lines(others),
        homes_lines(homes) if homes else [],
        ["[model]", as_line("name", DEFAULT_MODEL, f"one of {', '.join(MODELS)}")],
        _demand(study, classes, homes),
        _run(study),
        basemap_lines(cells, others),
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
    is_known = zone_column(layer) or layer.are_roads
    return "it came with the cadastre" if is_beside and not is_known else ""


def _has_streets_in_lots(study: StudyFile, reader: LayerReader, others: list[InputLayer]) -> bool:
    """Whether streets are to be taken from the cadastre, where many lots must then face one."""
    if not isinstance(space := reader.space, ParcelSpace) or any(s.are_roads for s in others):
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
        yield as_line(key, value[0] if key == "join" and len(value) == 1 else value)
    if cells.kind == "polygons":
        keys = [np.ravel(join["on"])[0] for join in cells.source.get("join", ()) if "on" in join]
        ids = [name for name in cells.columns if is_like(name, ID) and not is_like(name, "own")]
        distinct = {name: column_of(cells.table, name).nunique() for name in keys[:1] or ids}
        if max(distinct.values(), default=0) > len(cells.table) / 2:
            yield as_line("id", max(distinct, key=distinct.__getitem__), "copied to the results")
        yield "# split_above_ha = 5  # cut larger parcels that can change into pieces"


def _land_use(maps: dict[int, Table], cadastre: Cadastre | None) -> Iterator[str]:
    yield "[land_use]  # observed maps by year"
    if cadastre and cadastre.year_built and len(maps) > 1:
        yield "# Derived from today's use and the year built."
        is_dated = read_years(cadastre.cells.table[cadastre.year_built]) > 0
        for town in np.setdiff1d(cadastre.town, cadastre.town[is_dated]):
            yield from as_comment(
                f"{cadastre.parts[town].stem} has no years built, so it seems never to have grown, "
                "and adds nothing to the trend. It is better studied on its own."
            )
    elif len(maps) == 1:
        yield "# Correct the year if the map is of another."
    yield from as_lines(maps)


def _classes(classes: dict[str, GuessedClass], unit: str) -> Iterator[str]:
    yield "[classes]"
    yield "# open only gives land, urban only takes it, dynamic does both, fixed never changes,"
    yield "# and ignored takes no part. To merge classes, list their codes in one."
    if not any(c.hectares for c in classes.values() if c.role in ("open", "dynamic")):
        yield "# CHECK: no code seems to be land that can be built on. Give those the role open."
    for name, guessed in classes.items():
        codes, hectares = _codes(guessed), f"{guessed.hectares:,.0f} ha"
        if guessed.is_doubtful:
            yield f"# CHECK: {DOUBTS[guessed.role]}"
        if len(guessed.codes) < 2 and not any(code.description for code in guessed.codes):
            own = {} if codes in ([name], None) else {"codes": codes}
            yield as_line(name, {"role": guessed.role, **own}, hectares)
            continue
        yield f'{as_key(name)} = {{ role = "{guessed.role}", codes = [  # {hectares}'
        for value, code in zip(codes or (), guessed.codes, strict=True):
            count = f"{code.cells:,} {unit}{'' if code.cells == 1 else 's'}"
            text = shorten(printable(code.description), 100, placeholder=" ...")
            comment = f"{count:>11}, {code.hectares:7,.1f} ha  {text}".rstrip()
            yield f"  {as_value(value) + ',':7} # {comment}"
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
        key = bare_key(f"to_{name}" if "distance_to" in entry else name)
        names.append(f"{key}_{len(names)}" if key in names else key)
        yield f"# {as_line(names[-1], entry, why)}" if why else as_line(names[-1], entry)


def _driver(layer: InputLayer) -> Table:
    if layer.kind in ("codes", "numbers"):
        is_categorical = layer.kind == "codes" and is_like(layer.name, CATEGORIES)
        return layer.source | ({"categorical": True} if is_categorical else {})
    if column := zone_column(layer):
        return layer.source | {"column": column, "categorical": True}
    kind = "cover" if layer.kind == "polygons" else "distance_to"
    return {kind if key == "file" else key: value for key, value in layer.source.items()}


def _roads(others: list[InputLayer]) -> Iterator[str]:
    roads = next((s for s in others if s.are_roads), None)
    targets = next((s for s in others if s.kind == "points"), None)
    if roads and targets:
        yield "[roads]  # travel over the network to the nearest target"
        yield from as_lines(roads.source)
        speed = roads.column_like("speed")
        if speed and (speeds_kmh(column_of(roads.table, speed)) > 0).any():
            yield as_line("speed", speed, "km/h, unless a value says mph")
        yield as_line("targets", targets.source)


def _demand(
    study: StudyFile, classes: dict[str, GuessedClass], homes: GuessedHomes | None
) -> Iterator[str]:
    yield "[demand]"
    takers = [name for name, c in classes.items() if c.role == "urban"] or list(classes)[1:2]
    takers = [name for name in takers if not homes or name != homes.table["class"]]
    gains = {name: rounded(classes[name].hectares * ASSUMED_GROWTH) for name in takers}
    stated: Table = {"homes": homes.demand} if homes else {}
    if study.run.simulate[1] in study.land_use:
        yield as_line("source", "observed", "as many hectares as really changed")
    elif study.train:
        amounts = "homes, and hectares of other uses," if homes else "hectares"
        yield as_line("source", "trend", f"as many {amounts} a year as in training")
        stated |= {"gain_ha": gains} if gains else {}
    else:
        yield "# One map shows no trend. These are placeholders, 5% of each class: put in your own."
        gains = {name: ha for name, ha in gains.items() if classes[name].role != "open"}
        yield from as_lines(stated | ({"gain_ha": gains} if gains or not homes else {}))
        return
    yield from (f"# {line}  # or instead, over the whole period" for line in as_lines(stated))


def _run(study: StudyFile) -> Iterator[str]:
    yield "[run]"
    (start, end), years = study.run.simulate, sorted(study.land_use)
    if end in years:
        yield as_line("simulate", [start, end], "a hindcast, scored against the last map")
        yield f'# For a forecast: simulate = {[end, end + 20]}, and [demand] source = "trend".'
    else:
        yield as_line("simulate", [start, end])
    yield from as_lines({"runs": study.run.runs, "seed": study.run.seed})
