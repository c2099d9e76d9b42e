"""The error for bad input, and the wording that its messages share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """A fault in the user's files or settings. The message names the cause and the remedy.

    It may hold several `problems`, which it gives a line each.
    """

    @property
    def problems(self) -> tuple[str, ...]:
        return self.args

    def __str__(self) -> str:
        return "\n".join(self.problems)


class Problems:
    """Gathers input errors, to report them all at once.

    >>> problems = Problems()
    >>> for name in ("slope", "soil"):
    ...     with problems.collect(), prefix_errors(name):
    ...         raise InputError("it is missing.")
    >>> problems.found
    ['slope: it is missing.', 'soil: it is missing.']
    """

    def __init__(self, found: Iterable[str] = ()) -> None:
        self.found = list(found)

    @contextmanager
    def collect(self) -> Iterator[None]:
        """An input error ends the block, and the work goes on after it."""
        try:
            yield
        except InputError as error:
            self.found += [problem for problem in error.problems if problem not in self.found]

    def raise_any(self) -> None:
        if self.found:
            raise InputError(*self.found)


@contextmanager
def prefix_errors(subject: str) -> Iterator[None]:
    """Put the file or setting being worked on in front of any input error."""
    try:
        yield
    except InputError as error:
        raise InputError(*(f"{subject}: {problem}" for problem in error.problems)) from None


def listed(values: Iterable[object], most: int = 12) -> str:
    """Quote values for a message, and cut a long list short."""
    names = [f"'{value}'" for value in values]
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def suggestion(typed: object, known: Iterable[object]) -> str:
    """Say what was probably meant, or else what there is to choose from."""
    by_folded = {str(name).casefold(): name for name in known}
    nearest = get_close_matches(str(typed).casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Choose from {listed(by_folded.values())}." if by_folded else "There are none."
