"""Timing the stages of a study, and telling the user where it stands."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from parcelca.runtime.memory import hand_back_freed


class Stages:
    """Keeps each stage's seconds. A subclass shows them as they happen."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def stage(self, name: str, steps: int | None = None) -> Iterator[None]:
        self.begin(name, steps)
        began = time.perf_counter()
        yield
        hand_back_freed()
        self.seconds[name] = self.seconds.get(name, 0) + time.perf_counter() - began

    def begin(self, name: str, steps: int | None) -> None:
        """A stage begins, of so many steps if that is known."""

    def advance(self, steps: int) -> None:
        """So many more steps of the stage are done."""
