"""The error for bad input, and the wording that its messages share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """A fault in the user's files or settings. The message names the cause and the remedy."""


@contextmanager
def concerning(subject: str) -> Iterator[None]:
    """Put the file or setting being worked on in front of any input error."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None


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
