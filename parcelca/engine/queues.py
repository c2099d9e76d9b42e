"""Proposals, in a heap for each flow. Only those that are admitted ever get sorted."""

from parcelca.engine.state import Scratch
from parcelca.runtime.compiled import inner


@inner
def enqueue(scratch: Scratch, group: int, k: int, slot: int, priority: float) -> None:
    at = scratch.queue_start[group, k] + scratch.queue_size[group, k]
    scratch.priority[at], scratch.proposer[at] = priority, slot
    scratch.queue_size[group, k] += 1


@inner
def heapify(scratch: Scratch, group: int, k: int) -> None:
    size = scratch.queue_size[group, k]
    for node in range(size // 2 - 1, -1, -1):
        _sift_down(scratch, scratch.queue_start[group, k], size, node, node)


@inner
def foremost_queue(scratch: Scratch, groups: range) -> tuple[int, int]:
    """The flow whose next proposal has the highest priority, or (-1, -1) if none is left."""
    best, flow = -1.0, (-1, -1)
    for group in groups:
        for k in range(len(scratch.wanted)):
            if scratch.queue_size[group, k] > 0:
                priority = scratch.priority[scratch.queue_start[group, k]]
                if priority > best:
                    best, flow = priority, (group, k)
    return flow


@inner
def dequeue(scratch: Scratch, group: int, k: int) -> int:
    """Take the foremost slot off a queue."""
    base = scratch.queue_start[group, k]
    slot = scratch.proposer[base]
    scratch.queue_size[group, k] -= 1
    size = scratch.queue_size[group, k]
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
