"""Work that several fits have in common, done once."""

from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar

Answer = TypeVar("Answer")

MOST_ANSWERS = 32
"""A long search would otherwise keep an array for every value that it tried."""


class Memo:
    """The answers last asked for, by key. Threads that ask for the same one wait for the first."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._entries: dict[Hashable, tuple[Lock, list[Any]]] = {}

    def get(self, key: Hashable, make: Callable[[], Answer]) -> Answer:
        with self._lock:
            lock, answer = self._entries[key] = self._entries.pop(key, (Lock(), []))
            if len(self._entries) > MOST_ANSWERS:
                del self._entries[next(iter(self._entries))]
        with lock:
            if not answer:
                answer.append(make())
        return answer[0]

    def __reduce__(self) -> tuple[type["Memo"], tuple[()]]:
        """A copy in another process starts empty."""
        return Memo, ()
