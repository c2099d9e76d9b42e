"""Class shares in rings that are too wide for lists of neighbours.

Cells are binned by their centres into square blocks, and a cell reads the rings of its block.
Running sums along the rows of blocks give a disc for two look-ups a row, with no rounding error.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from parcelca.runtime.compiled import kernel
from parcelca.runtime.threads import map_chunks
from parcelca.space.cellspace import CellSpace

FEW_BLOCKS = 10_000
"""Up to this many, a block is as small as a typical cell."""
MOST_BLOCKS = 4_000_000
_LATEST: WeakKeyDictionary[CellSpace, Rings] = WeakKeyDictionary()


@dataclass(frozen=True)
class Rings:
    """Rings around the blocks of a space. Distances run from centre to centre."""

    radii: np.ndarray
    """Metres. A ring lies beyond one radius, up to and including the next."""
    side: float
    """A block's width in metres."""
    block: np.ndarray
    """Each cell's block. Only blocks that hold a cell are numbered."""
    places: np.ndarray
    """Each block's row and column."""
    areas: np.ndarray
    """Each cell's square metres."""

    @classmethod
    def of(cls, space: CellSpace, radii: Sequence[float]) -> Rings:
        """As `build`, but all periods on one space share them."""
        rings = _LATEST.get(space)
        if rings is None or not np.array_equal(rings.radii, radii):
            rings = _LATEST[space] = cls.build(space, radii)
        return rings

    @classmethod
    def build(cls, space: CellSpace, radii: Sequence[float]) -> Rings:
        """`radii` are the rising borders of the rings, so there is one more than rings."""
        edges, cell_side = np.array(radii, float), float(np.sqrt(np.median(space.areas)))
        steps = _cell_steps(space, cell_side, int(edges[-1] / cell_side))
        extent = float(np.prod(steps.max(axis=1) + 1.0))
        half_a_ring = round(np.diff(edges).min() / cell_side / 2 + 1e-6)
        wanted = min(np.ceil(np.sqrt(extent / FEW_BLOCKS)), half_a_ring)
        multiple = int(max(wanted, np.ceil(np.sqrt(extent / MOST_BLOCKS))))
        row, column = steps // multiple
        columns = int(column.max()) + 1
        place = row * columns + column
        is_held = np.bincount(place) > 0
        block = (np.cumsum(is_held, dtype=np.int32) - 1)[place]
        places = np.column_stack(np.divmod(np.flatnonzero(is_held).astype(np.int32), columns))
        return cls(edges, multiple * cell_side, block, places, space.areas)

    def blocks_of(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distinct blocks of some cells, and where each cell's block stands among them."""
        block = self.block[cells]
        is_used = np.zeros(len(self.places), bool)
        is_used[block] = True
        return np.flatnonzero(is_used), (np.cumsum(is_used, dtype=np.int32) - 1)[block]

    def shares(self, land_use: np.ndarray, visible: np.ndarray, blocks: np.ndarray) -> np.ndarray:
        """[block, ring, class]: each class's share of the visible area in a ring.

        A ring that holds no visible land has the shares of the whole study area.
        """
        rows, columns = self.places[-1, 0] + 1, self.places[:, 1].max() + 1
        sums = np.zeros((rows, columns + 1, len(visible)))
        _sum_along_rows(self.block, self.places, land_use, self.areas, visible, sums)
        whole = sums[:, -1].sum(axis=0)
        whole /= whole.sum() or 1
        in_blocks = np.minimum(self.radii / self.side + 1e-4, rows + columns)
        squared = in_blocks[:, None] ** 2 - np.arange(int(in_blocks[-1]) + 1) ** 2
        half_widths = np.where(squared < 0, -1, np.sqrt(squared.clip(0))).astype(np.int64)
        reach = (half_widths >= 0).sum(axis=1)
        found = np.empty((len(blocks), len(self.radii) - 1, len(visible)), np.float32)

        def fill(chunk: slice) -> None:
            _ring_shares(sums, self.places[blocks[chunk]], half_widths, reach, whole, found[chunk])

        map_chunks(fill, len(blocks), 20_000)
        return found


def _cell_steps(space: CellSpace, cell_side: float, reach: int) -> np.ndarray:
    """[down or across, cell]: whole cell widths from the north-west corner."""

    def southeast(cells: slice) -> np.ndarray:
        return (space.centres(cells)[:, ::-1] * [-1, 1]).T

    first = southeast(slice(0, 1))

    def measure(cells: slice) -> np.ndarray:
        return np.rint((southeast(cells) - first) / cell_side).astype(np.int32)

    steps = np.hstack(map_chunks(measure, space.size, 200_000))
    for along in steps:
        # Gaps that no ring can span are narrowed, so that a stray parcel costs no memory.
        along -= along.min()
        taken = np.flatnonzero(np.bincount(along))
        narrowed = np.zeros(taken[-1] + 1, np.int32)
        narrowed[taken[1:]] = np.minimum(np.diff(taken), 2 * reach + 2).cumsum()
        along[:] = narrowed[along]
    return steps


@kernel
def _sum_along_rows(
    block: np.ndarray,
    places: np.ndarray,
    land_use: np.ndarray,
    areas: np.ndarray,
    visible: np.ndarray,
    sums: np.ndarray,
) -> None:
    """sums[row, column, class]: the area in that row of blocks before that column."""
    for cell in range(len(block)):
        if visible[land_use[cell]]:
            sums[places[block[cell], 0], places[block[cell], 1] + 1, land_use[cell]] += areas[cell]
    for row in range(sums.shape[0]):
        for column in range(1, sums.shape[1]):
            for k in range(sums.shape[2]):
                sums[row, column, k] += sums[row, column - 1, k]


@kernel
def _ring_shares(
    sums: np.ndarray,
    places: np.ndarray,
    half_widths: np.ndarray,
    reach: np.ndarray,
    whole: np.ndarray,
    found: np.ndarray,
) -> None:
    """half_widths[disc, rows away]: the blocks that a disc spans to either side, within `reach`."""
    rows, ends, classes = sums.shape
    discs = np.empty((len(half_widths), classes))
    for at in range(len(places)):
        row, column = places[at, 0], places[at, 1]
        for disc in range(len(discs)):
            for k in range(classes):
                discs[disc, k] = 0
            for other in range(max(row - reach[disc] + 1, 0), min(row + reach[disc], rows)):
                half = half_widths[disc, abs(other - row)]
                # Unsigned, which spares numba its check for negative indices.
                line, west = np.uint64(other), np.uint64(max(column - half, 0))
                east = np.uint64(min(column + half + 1, ends - 1))
                for k in range(classes):
                    discs[disc, k] += sums[line, east, k] - sums[line, west, k]
        for ring in range(len(discs) - 1):
            total = 0.0
            for k in range(classes):
                total += discs[ring + 1, k] - discs[ring, k]
            for k in range(classes):
                area = discs[ring + 1, k] - discs[ring, k]
                found[at, ring, k] = area / total if total > 0 else whole[k]
