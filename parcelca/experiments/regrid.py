"""A study's inputs on a grid of another size, and its results back on the study's own ground."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from parcelca.analysis.validation import Validation
from parcelca.engine.simulation import Changes
from parcelca.errors import listed
from parcelca.factors.drivers import Drivers
from parcelca.factors.zoning import Zoning
from parcelca.space.transfer import Transfer
from parcelca.study.inputs import Inputs
from parcelca.study.reading.drivers import read_drivers
from parcelca.study.reading.files import Files
from parcelca.study.reading.layers import Layers
from parcelca.study.reading.zoning import read_zoning
from parcelca.study.schema import StudyFile
from parcelca.study.source_tables import Values


@dataclass(frozen=True)
class Regridded:
    """A study's data on another grid."""

    inputs: Inputs
    transfer: Transfer
    """From the study's own cells to the grid."""
    lost_drivers: list[str]
    """Those of size and shape, which a grid cannot have of its own."""


def on_grid(study: StudyFile, inputs: Inputs, folder: Path, cell_size: float) -> Regridded:
    """Each cell takes the class, category and zone that cover most of it, and the mean of numbers.

    A parcel's mean would blur what varies within it, so a parcel study's drivers and zoning are
    read again where they have a layer of their own. Relative paths start at `folder`.
    """
    transfer, legend = Transfer.onto_grid(inputs.space, cell_size), inputs.legend
    layers = Layers(transfer.target, Files(folder, study.crs), study.cells)

    def is_read_again(source: Values) -> bool:
        is_by_row = source.data is None or isinstance(source.data, np.ndarray | pd.Series)
        return inputs.space.has_form and not is_by_row

    own, notes = inputs.conditions.drivers, list(inputs.notes)
    lost = [name for name in own if study.drivers[name].shape is not None]
    if lost:
        notes.append(f"A grid has no {listed(lost)} of its own, so these drivers are left out.")
    entries = {name: study.drivers[name] for name in own if is_read_again(study.drivers[name])}
    read = read_drivers(entries, layers, notes)
    drivers: Drivers = {
        name: read[name] if name in read else _driver(values, transfer)
        for name, values in own.items()
        if name not in lost
    }
    if study.zoning is None or is_read_again(study.zoning):
        zoning = read_zoning(study.zoning, layers, legend)
    else:
        zoning = _zoning(inputs.zoning, transfer)
    moved = replace(
        inputs,
        space=transfer.target,
        maps={year: transfer.classes(m, unknown=legend.unknown) for year, m in inputs.maps.items()},
        # Both spaces lie on one plane, so the road network serves as it is.
        conditions=replace(inputs.conditions, drivers=drivers),
        zoning=zoning,
        notes=notes,
    )
    return Regridded(moved, transfer, lost)


class CommonGround:
    """Scores the runs of another space against the maps of a study's own cells.

    The cells are cut into the pieces that they have in common with the other space. A piece
    changes with the cell over it, if the roles allow that from its own class. All else stays.
    """

    def __init__(self, own: Validation, transfer: Transfer) -> None:
        overlap, cells = transfer.overlap, np.arange(len(own.areas), dtype=np.int32)
        outside = own.areas - overlap.sum(axis=0)
        cell, areas = np.append(overlap.indices, cells), np.append(overlap.data, outside.clip(0))
        self._pieces = Validation(own.start[cell], own.observed[cell], areas, own.legend)
        self._pieces_of = sparse.csr_array(
            (np.arange(overlap.nnz), overlap.indices, overlap.indptr), overlap.shape
        )

    def tables(self, runs: Sequence[Changes]) -> np.ndarray:
        """As `Validation.tables`."""
        return self._pieces.tables([self._on_pieces(changes) for changes in runs])

    def _on_pieces(self, changes: Changes) -> Changes:
        under = self._pieces_of[changes.cells].tocoo()
        piece, classes, years = under.data, changes.classes[under.row], changes.years[under.row]
        allowed = self._pieces.legend.convertible[self._pieces.start[piece], classes]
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
