"""From the study's zoning table to each cell's zone and its rules."""

from collections.abc import Iterable

from parcelca.errors import InputError, suggestion
from parcelca.factors.legend import Legend, label_key
from parcelca.factors.zoning import Zoning
from parcelca.study.reading.land_use import spelt_alike
from parcelca.study.reading.layers import Layers
from parcelca.study.tables.sources import ZoningTable


def read_zoning(table: ZoningTable | None, layers: Layers, legend: Legend) -> Zoning:
    if table is None:
        return Zoning.none(layers.space.size, legend)
    with layers.about("zoning", table):
        zones = spelt_alike(layers.shares(table), {})
        # A zone of the layer may lie outside the study area, and is no typing error.
        has_column = table.column and not layers.files.is_raster(table)
        in_layer = layers.column(table).dropna().unique() if has_column else []
        name_of = {label_key(zone): zone for zone in (*in_layer, *zones.values)}

        ruled = [*table.protected, *(label for zones in table.only.values() for label in zones)]
        if unknown := [label for label in dict.fromkeys(ruled) if label_key(label) not in name_of]:
            known = name_of.values()
            raise InputError(*(f"it has no zone '{z}'. {suggestion(z, known)}" for z in unknown))

        def named(labels: Iterable[object]) -> list[str]:
            return [name_of[label_key(label)] for label in labels]

        return Zoning.of_zones(
            zones,
            legend,
            protected=named(table.protected),
            only={name: named(labels) for name, labels in table.only.items()},
            protected_share=table.protected_development,
        )
