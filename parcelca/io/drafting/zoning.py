"""The tables `[zoning]` and `[constraints]`, from layers that are named like them."""

from collections.abc import Iterator

import numpy as np

from parcelca.config.schema import StudyFile
from parcelca.config.sources import Values
from parcelca.errors import listed
from parcelca.factors.classes import spelling
from parcelca.io.drafting.columns import is_like
from parcelca.io.drafting.layers import InputLayer
from parcelca.io.drafting.toml import Table, as_comment, as_line, as_lines, bare_key
from parcelca.io.reading.columns import column_of
from parcelca.io.reading.land_use import read_land_use
from parcelca.io.reading.layers import LayerReader, prevailing_label

ZONING = r"^zon|\bzon(e|es|ing)\b"
CONSTRAINTS = (
    r"wetl|marsh|swamp|flood|\b(streams?|rivers?|creeks?|brooks?)\b|watercourse|waterway|humedal"
    r"|inunda|inonda|arroyo|feuchtgeb|hochwasser|gewässer|gewaesser"
)
STREAM_BUFFER = 30


def zone_column(layer: InputLayer) -> str | None:
    if layer.kind != "polygons" or not is_like(layer.name, ZONING):
        return None
    named = layer.source.get("column")
    return named or layer.column_like(ZONING) or layer.column_like("name|code|district|type")


def _zone_layer(layers: list[InputLayer]) -> InputLayer | None:
    """Flood zones are no zoning."""
    return next((s for s in layers if zone_column(s) and not _is_constraint(s)), None)


def guess_zoning(layers: list[InputLayer], study: StudyFile, reader: LayerReader) -> Table:
    """The table `[zoning]`, with each urban class confined to the zones that have it."""
    if (layer := _zone_layer(layers)) is None:
        return {}
    source, only = layer.source | {"column": zone_column(layer)}, {}
    scheme, maps = read_land_use(study, reader, [])
    start = maps[study.run.simulate[0]]
    zones = prevailing_label(reader.shares(Values.model_validate(source)), gaps_compete=True)
    zones = zones.add_categories("").fillna("").remove_unused_categories()
    for number in np.flatnonzero(scheme.having("urban")):
        if 0 < len(own := sorted(zones[start == number].unique())) < len(zones.categories):
            only[scheme.names[number]] = own
    return source | {"only": only}


def zoning_lines(layers: list[InputLayer], table: Table, start: int) -> Iterator[str]:
    if layer := _zone_layer(layers):
        yield "[zoning]"
        yield from as_lines({key: value for key, value in table.items() if key != "only"})
        names = sorted(column_of(layer.table, table["column"]).dropna().unique(), key=spelling)
        yield from as_comment(f"Zones: {listed(names, 60)}")
        yield as_line("protected", [], "the zones that are closed to change")
        yield f'# Each class is confined to the zones that had it by {start}. "" is unzoned land.'
        yield from (f"only.{line}" for line in as_lines(table["only"]))


def _is_constraint(layer: InputLayer) -> bool:
    return layer.kind in ("polygons", "lines") and is_like(layer.name, CONSTRAINTS)


def constraint_lines(layers: list[InputLayer]) -> Iterator[str]:
    if offered := {bare_key(s.name): s for s in layers if _is_constraint(s) and "file" in s.source}:
        yield "[constraints]  # land that is never built on; 'column' and 'codes' choose features"
    for name, layer in offered.items():
        buffer = {"buffer": STREAM_BUFFER} if layer.kind == "lines" else {}
        yield f"# {as_line(name, layer.source | buffer, 'metres' if buffer else '')}"
