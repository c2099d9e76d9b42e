"""Styles in QGIS's own format, QML. An XML writer builds them, so that labels stay text."""

import re
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from parcelca.io.writing.palette import rgb

Entry = tuple[object, str, str]
"""A value, or the top of a range of values, with its label and colour."""


def polygons_by_value(column: str, entries: Sequence[Entry]) -> str:
    rows = [{"value": value, "label": label} for value, label, _ in entries]
    return _polygon_style("categorizedSymbol", column, ("categories", "category"), rows, entries)


def polygons_by_range(column: str, lowest: float, entries: Sequence[Entry]) -> str:
    """A value on a border belongs to the lower range."""
    bottoms = [lowest, *(top for top, _, _ in entries)]
    rows = [
        {"lower": bottom, "upper": top, "label": label}
        for bottom, (top, label, _) in zip(bottoms, entries, strict=False)
    ]
    return _polygon_style("graduatedSymbol", column, ("ranges", "range"), rows, entries)


def pixels_by_value(entries: Iterable[Entry]) -> str:
    root, renderer = _raster_style("paletted")
    palette = SubElement(renderer, "colorPalette")
    for value, label, colour in entries:
        _child(palette, "paletteEntry", value=value, label=label, color=colour, alpha=255)
    return _document(root)


def pixels_by_range(entries: Iterable[Entry]) -> str:
    root, renderer = _raster_style("singlebandpseudocolor")
    shader = _child(
        SubElement(renderer, "rastershader"), "colorrampshader", colorRampType="DISCRETE"
    )
    for top, label, colour in entries:
        _child(shader, "item", value=top, label=label, color=colour, alpha=255)
    return _document(root)


def _polygon_style(
    kind: str,
    column: str,
    tags: tuple[str, str],
    rows: Sequence[dict[str, object]],
    entries: Sequence[Entry],
) -> str:
    root = Element("qgis", version="3.22.0", styleCategories="Symbology")
    renderer = _child(root, "renderer-v2", type=kind, attr=column)
    classes, symbols = SubElement(renderer, tags[0]), SubElement(renderer, "symbols")
    for number, (row, (_, _, colour)) in enumerate(zip(rows, entries, strict=True)):
        _child(classes, tags[1], symbol=number, render="true", **row)
        symbol = _child(symbols, "symbol", name=number, type="fill", alpha=1)
        options = _child(_child(symbol, "layer", **{"class": "SimpleFill"}), "Option", type="Map")
        fill = {
            "color": "{},{},{},255".format(*rgb(colour)),
            "outline_color": "70,70,70,90",
            "outline_width": "0.05",
        }
        for name, value in fill.items():
            _child(options, "Option", name=name, value=value, type="QString")
    return _document(root)


def _raster_style(kind: str) -> tuple[Element, Element]:
    root = Element("qgis", version="3.22.0")
    return root, _child(SubElement(root, "pipe"), "rasterrenderer", type=kind, band=1, opacity=1)


def _child(parent: Element, tag: str, /, **attributes: object) -> Element:
    # XML has no way to write control characters.
    text = {name: re.sub("[\0-\x1f]", " ", str(value)) for name, value in attributes.items()}
    return SubElement(parent, tag, text)


def _document(root: Element) -> str:
    return tostring(root, encoding="unicode")
