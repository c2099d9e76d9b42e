"""A study's inputs on a grid of another size, and its results back on the study's own ground."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from parcelca.analysis.ensemble import area_by
from parcelca.analysis.metrics import Agreement
from parcelca.analysis.validation import Validation
from parcelca.config.planning import Area
from parcelca.config.sources import Values
from parcelca.engine.simulation import Changes
from parcelca.errors import listed
from parcelca.io.inputs import Inputs
from parcelca.io.reading.areas import read_area
from parcelca.io.reading.drivers import read_drivers
from parcelca.io.reading.layers import LayerReader
from parcelca.io.reading.lot_lines import LotLines
from parcelca.io.reading.zoning import read_zoning
from parcelca.planning.constraints import Buildable
from parcelca.planning.zoning import Zoning
from parcelca.space.cover import Cover
from parcelca.space.transfer import Transfer


@dataclass(frozen=True)
class Regridded:
    """A study's data on another grid."""

    inputs: Inputs
    transfer: Transfer
    """From the study's own cells to the grid."""
    lost_drivers: list[str]
    """Those of size and shape, which a grid cannot have of its own."""
    borrowed_drivers: list[str]
    """Those that come from the study's own cells, and not from a layer of their own."""


def on_grid(inputs: Inputs, cell_size: float) -> Regridded:
    """Each cell takes the class, category and zone that cover most of it, and the mean of numbers.

    A parcel's mean would blur what varies within it, so a parcel study's drivers and zoning are
    read again where they have a layer of their own. The demand stays as it is.
    """
    study, scheme, notes = inputs.study, inputs.scheme, list[str]()
    transfer = Transfer.onto_grid(inputs.space, cell_size)
    reader = LayerReader(transfer.target, inputs.reader.files, study.cells)
    lost = [name for name in inputs.conditions.drivers if study.drivers[name].shape is not None]
    if lost:
        notes.append(f"A grid has no {listed(lost)} of its own, so these drivers are left out.")

    def is_read_again(source: Values) -> bool:
        is_distance_or_cover = source.file is None and source.data is not None
        return inputs.space.has_form and (is_distance_or_cover or not reader.is_by_row(source))

    def cover_of(name: str, area: Area, own: Inputs) -> Cover:
        if (cover := own.constraints[name]).source is None:
            return _moved(cover, transfer)
        return read_area(f"constraints.{name}", area, reader, notes)

    def layers_of(own: Inputs) -> dict[str, Any]:
        entries = {n: own.study.drivers[n] for n in own.conditions.drivers if n not in lost}
        read = read_drivers({n: e for n, e in entries.items() if is_read_again(e)}, reader, notes)
        drivers = {
            n: read[n] if n in read else _driver(own.conditions.drivers[n], transfer)
            for n in entries
        }
        if own.study.zoning is None or is_read_again(own.study.zoning):
            zoning = read_zoning(own.study.zoning, reader, scheme, notes)
        else:
            zoning = _zoning(own.zoning, transfer)
        # Both spaces lie on one plane, so a road network serves as it is.
        conditions = replace(own.conditions, drivers=drivers)
        covers = {name: cover_of(name, area, own) for name, area in own.study.constraints.items()}
        buildable = Buildable.of(transfer.target, covers, zoning.protection, {})
        plan = {"zoning": zoning, "buildable": buildable, "constraints": covers, "indicators": {}}
        return {"study": own.study, "conditions": conditions, "homes": None, **plan}

    regions = inputs.regions
    if regions is not None:
        largest = transfer.shares(regions).largest(gaps_compete=False)
        regions = largest.set_categories(regions.categories)
    moved = replace(
        inputs,
        reader=reader,
        lot_lines=LotLines(transfer.target),
        maps={year: transfer.classes(m, unknown=scheme.unknown) for year, m in inputs.maps.items()},
        notes_by_table=inputs.notes_by_table | {"grid": notes},
        regions=regions,
        later={},
        scenarios={},
        **layers_of(inputs),
    )
    later = {year: replace(moved, **layers_of(own)) for year, own in inputs.later.items()}
    borrowed = [name for name in moved.conditions.drivers if not is_read_again(study.drivers[name])]
    return Regridded(replace(moved, later=later), transfer, lost, borrowed)


class OverlayValidation:
    """Scores the runs of another space against the maps of a study's own cells.

    The cells are cut into the pieces that they have in common with the other space. A piece
    changes with the cell over it, if the roles allow that from its own class. All else stays.
    """

    def __init__(self, own: Validation, transfer: Transfer) -> None:
        overlap, cells = transfer.overlap, np.arange(len(own.areas), dtype=np.int32)
        outside = own.areas - overlap.sum(axis=0)
        cell, areas = np.append(overlap.indices, cells), np.append(overlap.data, outside.clip(0))
        self._pieces = Validation(own.start[cell], own.observed[cell], areas, own.scheme)
        self._cell_of_piece = cell
        self._pieces_of = sparse.csr_array(
            (np.arange(overlap.nnz), overlap.indices, overlap.indptr), overlap.shape
        )

    def tables(self, runs: Sequence[Changes]) -> np.ndarray:
        """As `Validation.tables`."""
        return self._pieces.tables([self._on_pieces(changes) for changes in runs])

    def agreement_by(self, group: np.ndarray, changes: Changes) -> np.ndarray:
        """[group, Agreement] in square metres. `group` numbers the study's own cells."""
        kinds = self._pieces.agreement(self._on_pieces(changes)).codes
        keys = group[self._cell_of_piece], kinds.clip(0)
        return area_by(keys, (group.max() + 1, len(Agreement)), self._pieces.areas * (kinds >= 0))

    def _on_pieces(self, changes: Changes) -> Changes:
        under = self._pieces_of[changes.cells].tocoo()
        piece, classes, years = under.data, changes.classes[under.row], changes.years[under.row]
        allowed = self._pieces.scheme.convertible[self._pieces.start[piece], classes]
        return Changes(piece[allowed], classes[allowed], years[allowed], changes.fallback_share)


def _driver(values: np.ndarray | pd.Categorical, transfer: Transfer) -> np.ndarray | pd.Categorical:
    if isinstance(values, pd.Categorical):
        return transfer.shares(values).largest(gaps_compete=False).remove_unused_categories()
    return transfer.numbers(values).astype(np.float32)


def _moved(cover: Cover, transfer: Transfer) -> Cover:
    return Cover.of_shares(np.nan_to_num(transfer.frequencies(cover.on_all(transfer.source.size))))


def _zoning(zoning: Zoning, transfer: Transfer) -> Zoning:
    """Zones that were given cell by cell."""
    zone, first = (
        transfer.classes(z, unknown=len(zoning.names)) for z in (zoning.zone, zoning.first_zone)
    )
    protection = tuple(_moved(cover, transfer) for cover in zoning.protection)
    was_protected = transfer.classes(zoning.was_protected.astype(np.uint8), unknown=2) == 1
    return replace(
        zoning, zone=zone, first_zone=first, protection=protection, was_protected=was_protected
    )
