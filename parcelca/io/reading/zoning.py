"""From the study's zoning table to each cell's zone and its rules."""

from collections.abc import Iterable

from parcelca.config.sources import ZoningTable
from parcelca.errors import InputError, suggestion
from parcelca.factors.classes import ClassScheme, label_key
from parcelca.io.reading.land_use import spelt_alike
from parcelca.io.reading.layers import LayerReader
from parcelca.planning.zoning import Zoning


def read_zoning(table: ZoningTable | None, reader: LayerReader, scheme: ClassScheme) -> Zoning:
    if table is None:
        return Zoning.none(reader.space.size, scheme)
    with reader.about("zoning", table):
        zones = spelt_alike(reader.shares(table), {})
        # A zone of the layer may lie outside the study area, and is no typing error.
        has_column = table.column and not reader.files.is_raster(table)
        in_layer = reader.column(table).dropna().unique() if has_column else []
        name_of = {label_key(zone): zone for zone in (*in_layer, *zones.values)}

        ruled = [
            *table.protected,
            *table.protected_in_training,
            *(label for zones in table.only.values() for label in zones),
        ]
        if unknown := [label for label in dict.fromkeys(ruled) if label_key(label) not in name_of]:
            known = name_of.values()
            raise InputError(*(f"it has no zone '{z}'. {suggestion(z, known)}" for z in unknown))

        def named(labels: Iterable[object]) -> list[str]:
            return [name_of[label_key(label)] for label in labels]

        return Zoning.of_zones(
            zones,
            scheme,
            protected=named(table.protected),
            protected_in_training=named(table.protected_in_training),
            only={name: named(labels) for name, labels in table.only.items()},
            protected_share=table.protected_development,
        )
