"""From the study's zoning table to each cell's zone and its rules."""

from collections.abc import Iterable

from parcelca.errors import InputError, suggestion
from parcelca.factors.legend import Legend, label_key
from parcelca.factors.zoning import Zoning
from parcelca.study.reading.land_use import spelt_alike
from parcelca.study.reading.layers import Layers
from parcelca.study.source_tables import ZoningTable


def read_zoning(table: ZoningTable | None, layers: Layers, legend: Legend) -> Zoning:
    if table is None:
        return Zoning.none(layers.space.size, legend)
    with layers.about("zoning", table):
        zones = spelt_alike(layers.shares(table), {})
        # A zone of the layer may lie outside the study area, and is no typing error.
        in_layer = layers.column(table).dropna().unique() if table.column else []
        name_of = {label_key(zone): zone for zone in (*in_layer, *zones.values)}

        def named(labels: Iterable[object]) -> list[str]:
            for label in labels:
                if label_key(label) not in name_of:
                    raise InputError(
                        f"it has no zone '{label}'. {suggestion(label, name_of.values())}"
                    )
            return [name_of[label_key(label)] for label in labels]

        return Zoning.of_zones(
            zones,
            legend,
            protected=named(table.protected),
            only={name: named(labels) for name, labels in table.only.items()},
            protected_share=table.protected_development,
        )
