"""A study's inputs on a grid of another size, and its results back on the study's own ground."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from parcelca.analysis.metrics import Agreement
from parcelca.analysis.tally import area_by
from parcelca.analysis.validation import Validation
from parcelca.config.schema import StudyFile
from parcelca.config.sources import DriverEntry, Values, ZoningTable
from parcelca.engine.simulation import Changes
from parcelca.errors import listed
from parcelca.factors.drivers import Drivers
from parcelca.io.inputs import Inputs
from parcelca.io.reading.drivers import read_drivers
from parcelca.io.reading.files import Files
from parcelca.io.reading.layers import LayerReader
from parcelca.io.reading.zoning import read_zoning
from parcelca.planning.zoning import Zoning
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


def on_grid(study: StudyFile, inputs: Inputs, folder: Path, cell_size: float) -> Regridded:
    """Each cell takes the class, category and zone that cover most of it, and the mean of numbers.

    A parcel's mean would blur what varies within it, so a parcel study's drivers and zoning are
    read again where they have a layer of their own. Relative paths start at `folder`.
    """
    transfer, scheme, notes = (
        Transfer.onto_grid(inputs.space, cell_size),
        inputs.scheme,
        list(inputs.notes),
    )
    reader = LayerReader(transfer.target, Files(folder, study.crs), study.cells)
    lost = [name for name in inputs.conditions.drivers if study.drivers[name].shape is not None]
    if lost:
        notes.append(f"A grid has no {listed(lost)} of its own, so these drivers are left out.")

    def is_read_again(source: Values) -> bool:
        is_distance_or_cover = source.file is None and source.data is not None
        return inputs.space.has_form and (is_distance_or_cover or not reader.is_by_row(source))

    def drivers_of(entries: Mapping[str, DriverEntry], own: Drivers) -> Drivers:
        kept = [name for name in entries if name in own and name not in lost]
        read = read_drivers(
            {n: entries[n] for n in kept if is_read_again(entries[n])}, reader, notes
        )
        return {name: read[name] if name in read else _driver(own[name], transfer) for name in kept}

    def zoning_of(table: ZoningTable | None, own: Zoning) -> Zoning:
        if table is None or is_read_again(table):
            return read_zoning(table, reader, scheme)
        return _zoning(own, transfer)

    # Both spaces lie on one plane, so a road network serves as it is.
    conditions = replace(
        inputs.conditions, drivers=drivers_of(study.drivers, inputs.conditions.drivers)
    )
    moved = replace(
        inputs,
        space=transfer.target,
        maps={year: transfer.classes(m, unknown=scheme.unknown) for year, m in inputs.maps.items()},
        conditions=conditions,
        zoning=zoning_of(study.zoning, inputs.zoning),
        notes=notes,
        later={},
        scenarios={},
    )
    if inputs.regions is not None:
        regions = transfer.shares(inputs.regions).largest(gaps_compete=False)
        moved = replace(moved, regions=regions.set_categories(inputs.regions.categories))
    zoning = moved.zoning
    for year, (own, own_zoning) in inputs.later.items():
        change = study.changes[year]
        drivers = {**conditions.drivers, **drivers_of(change.drivers, own.drivers)}
        conditions = replace(own, drivers=drivers)
        zoning = zoning_of(change.zoning, own_zoning) if change.zoning else zoning
        moved.later[year] = conditions, zoning
    borrowed = [name for name in moved.conditions.drivers if not is_read_again(study.drivers[name])]
    return Regridded(moved, transfer, lost, borrowed)


class CommonGround:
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


def _zoning(zoning: Zoning, transfer: Transfer) -> Zoning:
    return replace(
        zoning,
        zone=transfer.classes(zoning.zone, unknown=len(zoning.names)),
        protected_part=transfer.frequencies(zoning.protected_part),
    )
