"""Each column's style in QGIS's own format, QML. An XML writer keeps labels as text."""

import re
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from parcelca.io.writing import palette
from parcelca.io.writing.reportable import Reportable


class Style(NamedTuple):
    title: str
    entries: list[tuple[Any, str, str]]
    """A value, or the top of a range of values, with its label and colour."""
    lowest: float | None = None
    """Where the first range begins; None for single values."""


def column_styles(result: Reportable) -> dict[str, Style]:
    """By column. The first is a GeoPackage's default."""
    scheme, (first, last) = result.inputs.scheme, result.study.run.simulate
    classes = list(zip(scheme.names, scheme.names, palette.class_colours(scheme), strict=True))
    ranges = [(top, *look) for top, look in palette.FREQUENCY_CLASSES.items()]
    styles = {
        "freq_change": Style("Frequency of change", [(0, "Never", palette.UNCHANGED), *ranges], 0),
        "simulated": Style(f"Consensus for {last}", classes),
        "start": Style(f"Land use in {first}", classes),
        "year": Style("Likely year", palette.year_classes(first, last), first),
    }
    if "homes_new" in result.columns:
        homes = [
            (0, "None", palette.UNCHANGED),
            *((t, *c) for t, c in palette.HOMES_CLASSES.items()),
        ]
        styles["homes_new"] = Style("New homes", homes, 0)
        styles["capacity"] = Style("Capacity for more homes", homes, 0)
    if "agreement" in result.columns:
        kinds = [(kind.name.lower(), *look) for kind, look in palette.AGREEMENT_CLASSES.items()]
        no_change = "no_change", "No change", palette.UNCHANGED
        styles["agreement"] = Style("Agreement", [no_change, *kinds])
    return styles


def run_styles(result: Reportable) -> dict[str, Style]:
    """The same for the columns of a single run."""
    styles, last = column_styles(result), result.study.run.simulate[1]
    titles = {
        "simulated": f"Land use in {last}",
        "year": "Year of change",
        "homes_new": "New homes",
    }
    return {name: styles[name]._replace(title=t) for name, t in titles.items() if name in styles}


def polygon_qml(column: str, style: Style) -> str:
    """A value on the border of two ranges belongs to the lower one."""
    root = Element("qgis", version="3.22.0", styleCategories="Symbology")
    kind, group, tag = "graduatedSymbol", "ranges", "range"
    if style.lowest is None:
        kind, group, tag = "categorizedSymbol", "categories", "category"
    renderer = _child(root, "renderer-v2", type=kind, attr=column)
    classes, symbols = SubElement(renderer, group), SubElement(renderer, "symbols")
    lower = style.lowest
    for number, (value, label, colour) in enumerate(style.entries):
        holds = {"value": value} if style.lowest is None else {"lower": lower, "upper": value}
        lower = value
        _child(classes, tag, symbol=number, render="true", **holds, label=label)
        symbol = _child(symbols, "symbol", name=number, type="fill", alpha=1)
        options = _child(_child(symbol, "layer", **{"class": "SimpleFill"}), "Option", type="Map")
        fill = "{},{},{},255".format(*palette.rgb(colour))
        look = {"color": fill, "outline_color": "70,70,70,90", "outline_width": "0.05"}
        for name, setting in look.items():
            _child(options, "Option", name=name, value=setting, type="QString")
    return tostring(root, encoding="unicode")


def raster_qml(style: Style) -> str:
    root = Element("qgis", version="3.22.0")
    kind = "paletted" if style.lowest is None else "singlebandpseudocolor"
    renderer = _child(SubElement(root, "pipe"), "rasterrenderer", type=kind, band=1, opacity=1)
    if style.lowest is None:
        parent, tag = SubElement(renderer, "colorPalette"), "paletteEntry"
    else:
        shader = SubElement(renderer, "rastershader")
        parent, tag = _child(shader, "colorrampshader", colorRampType="DISCRETE"), "item"
    for value, label, colour in style.entries:
        _child(parent, tag, value=value, label=label, color=colour, alpha=255)
    return tostring(root, encoding="unicode")


def _child(parent: Element, tag: str, /, **attributes: object) -> Element:
    # XML has no way to write control characters.
    text = {name: re.sub("[\0-\x1f]", " ", str(value)) for name, value in attributes.items()}
    return SubElement(parent, tag, text)
