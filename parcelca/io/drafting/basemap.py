"""The names by which readers find their way on the maps."""

from collections.abc import Iterator

import pandas as pd

from parcelca.io.drafting.columns import is_like
from parcelca.io.drafting.layers import ROADS, InputLayer
from parcelca.io.drafting.toml import as_line
from parcelca.io.reading.columns import column_of, is_blank

NAME = r"name|\bnaam|\bnom(bre|e)?\b|label"
NO_NAME = r"type|class|highway|surface|from|\bto\b|cross|alt|old|town|city|county|user|edit|own"
ADDRESS = r"addr|adres|situs|location|direcci|indirizzo|anschrift"
NO_ADDRESS = r"own|mail|bill|city|zip|state|\bid\b"
LEAST_NAMED = 0.2


def basemap_lines(cells: InputLayer, others: list[InputLayer]) -> Iterator[str]:
    """Addresses are only offered, because they would go into a page that may be published."""
    named = [
        (layer, column)
        for layer in others
        if layer.are_roads and (column := _text_column(layer, (NAME, ROADS), NO_NAME))
    ]
    address = cells.kind == "polygons" and _text_column(cells, (ADDRESS,), NO_ADDRESS)
    if named or address:
        yield "[basemap]  # only for finding one's way on the maps; it changes no result"
    if named:
        layer, column = max(named, key=lambda pair: pair[0].year or 9999)
        yield as_line("streets", layer.source | {"column": column})
    if address:
        yield "# Readers can search by address, but then report.html holds every address."
        yield f"# {as_line('address', address)}"


def _text_column(layer: InputLayer, patterns: tuple[str, ...], unlike: str) -> str | None:
    """Of the columns named like the first pattern that fits, the one with most different words."""
    for pattern in patterns:
        names = (n for n in layer.columns if is_like(n, pattern) and not is_like(n, unlike))
        counts = {name: _count_texts(column_of(layer.table, name)) for name in names}
        if max(counts.values(), default=0) > 1:
            return max(counts, key=counts.__getitem__)
    return None


def _count_texts(column: pd.Series) -> int:
    texts = column[~is_blank(column)].astype(str)
    texts = texts[texts.map(lambda text: sum(map(str.isalpha, text)) > 2).astype(bool)]
    return texts.nunique() if len(texts) >= LEAST_NAMED * len(column) else 0
