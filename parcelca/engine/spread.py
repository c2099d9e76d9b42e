"""One step's proposals on several threads, queued exactly as one thread would queue them."""

import numpy as np

from parcelca.engine.state import Board, Ledger, Options, Run, Scratch
from parcelca.engine.steps import propose_among
from parcelca.runtime.threads import map_chunks, thread_count

LEAST_SLOTS_PER_THREAD = 100_000
CHUNKS_PER_THREAD = 4
APART = 16
"""Spare entries that keep the small arrays of two threads out of one cache line."""


def is_worth_spreading(board: Board) -> bool:
    return thread_count() > 1 and len(board.cell) >= 2 * LEAST_SLOTS_PER_THREAD


def propose_on_threads(
    board: Board, options: Options, run: Run, ledger: Ledger, scratch: Scratch, clock: np.ndarray
) -> None:
    """Each chunk of slots fills its own stretch of every queue; then the gaps are closed."""
    first, sizes = board.first_slot[:-1], np.diff(board.first_slot)

    def propose(slots: slice) -> Scratch:
        own = scratch._replace(
            potential=np.zeros(len(board.ease) + APART)[:-APART],
            wanted=np.zeros(len(board.ease) + 8 * APART, bool)[: len(board.ease)],
            updating=np.empty_like(scratch.updating),
            queue_start=scratch.queue_start + (slots.start - first).clip(0, sizes)[:, None],
            queue_size=np.zeros_like(scratch.queue_size),
        )
        propose_among(board, options, run, ledger, own, clock, slots.start, slots.stop)
        return own

    size = -(-len(board.cell) // (CHUNKS_PER_THREAD * thread_count()))
    for own in map_chunks(propose, len(board.cell), size):
        for queue in zip(*own.queue_size.nonzero(), strict=True):
            count, source = own.queue_size[queue], own.queue_start[queue]
            target = scratch.queue_start[queue] + scratch.queue_size[queue]
            for column in (scratch.priority, scratch.proposer):
                column[target : target + count] = column[source : source + count]
            scratch.queue_size[queue] += count
