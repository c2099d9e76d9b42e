"""Proposals, in a heap for each flow. Only those that are admitted ever get sorted."""

from parcelca.compiled import inner
from parcelca.engine.state import Scratch


@inner
def enqueue(scratch: Scratch, start: int, k: int, slot: int, priority: float) -> None:
    at = scratch.queue_start[start, k] + scratch.queue_size[start, k]
    scratch.priority[at], scratch.proposer[at] = priority, slot
    scratch.queue_size[start, k] += 1


@inner
def heapify(scratch: Scratch, start: int, k: int) -> None:
    size = scratch.queue_size[start, k]
    for node in range(size // 2 - 1, -1, -1):
        _sift_down(scratch, scratch.queue_start[start, k], size, node, node)


@inner
def foremost_queue(scratch: Scratch) -> tuple[int, int]:
    """The flow whose next proposal has the highest priority, or (-1, -1) if none is left."""
    best, flow = -1.0, (-1, -1)
    for start in range(len(scratch.queue_size)):
        for k in range(len(scratch.queue_size)):
            if scratch.queue_size[start, k] > 0:
                priority = scratch.priority[scratch.queue_start[start, k]]
                if priority > best:
                    best, flow = priority, (start, k)
    return flow


@inner
def dequeue(scratch: Scratch, start: int, k: int) -> int:
    """Take the foremost slot off a queue."""
    base = scratch.queue_start[start, k]
    slot = scratch.proposer[base]
    scratch.queue_size[start, k] -= 1
    size = scratch.queue_size[start, k]
    _sift_down(scratch, base, size, 0, size)
    return slot


@inner
def _sift_down(scratch: Scratch, base: int, size: int, node: int, source: int) -> None:
    """Sink the entry at `source` into the heap, beginning at `node`."""
    priority, proposer = scratch.priority, scratch.proposer
    sinking, slot = priority[base + source], proposer[base + source]
    while 2 * node + 1 < size:
        child = 2 * node + 1
        child += priority[base + min(child + 1, size - 1)] > priority[base + child]
        if priority[base + child] <= sinking:
            break
        priority[base + node], proposer[base + node] = (
            priority[base + child],
            proposer[base + child],
        )
        node = child
    priority[base + node], proposer[base + node] = sinking, slot
