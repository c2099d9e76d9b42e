"""A workshop's ideas, and the edits that make them.

All that is kept is the list of edits. The ideas follow from it, so any edit can be undone.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Literal, NamedTuple

from pydantic import Field, StringConstraints

from parcelca.config.planning import MOST_PER_HA
from parcelca.config.sources import Year
from parcelca.errors import InputError
from parcelca.io.inputs import Inputs
from parcelca.settings import Settings

MOST_IDEAS, MOST_DRAWINGS, MOST_EDITS, MOST_LETTERS, MOST_GROWTH = 12, 500, 10_000, 60, 10
Name = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^\p{Cc}]+$")]


class Purpose(Settings):
    """What a drawing stands for."""

    kind: Literal["protect", "zone", "density", "road", "centre"]
    zone: str | None = None
    per_ha: float | None = Field(default=None, gt=0, le=MOST_PER_HA)
    redevelop: bool = False


class Draw(Settings):
    do: Literal["draw"] = "draw"
    idea: int
    purpose: Purpose
    shape: str
    """WKT, in the CRS of the cells."""
    size: float
    """Square metres of the cells under an area, and metres of a road."""
    is_picked: bool = False


class Erase(Settings):
    do: Literal["erase"] = "erase"
    idea: int
    drawings: list[int]


class Grow(Settings):
    do: Literal["grow"]
    idea: int
    growth: float = Field(ge=0, le=MOST_GROWTH)


class Rename(Settings):
    do: Literal["rename"]
    idea: int
    name: Name = Field(max_length=MOST_LETTERS)


class Start(Settings):
    do: Literal["start"]
    like: int | None = None
    """The idea of which it is a copy."""


class Delete(Settings):
    do: Literal["delete"]
    idea: int


class RunUntil(Settings):
    do: Literal["until"]
    year: Year


class CountHomes(Settings):
    do: Literal["count_homes"]


PlainEdit = Erase | Grow | Rename | Start | Delete | RunUntil | CountHomes
Edit = Annotated[Draw | PlainEdit, Field(discriminator="do")]


class Terms(NamedTuple):
    """What the base and all ideas share, so that they can be compared."""

    until: int
    counts_homes: bool

    @classmethod
    def of(cls, inputs: Inputs) -> Terms:
        return cls(inputs.study.run.simulate[1], inputs.homes is not None)


class Case(NamedTuple):
    """All that a simulation depends on. Without drawings or another growth, it is the base."""

    terms: Terms
    drawings: tuple[Draw, ...] = ()
    growth: float = 1
    """The demand, as a multiple of the base's."""

    @property
    def base(self) -> Case:
        return Case(self.terms)


@dataclass(frozen=True)
class Idea:
    name: str
    drawings: dict[int, Draw] = field(default_factory=dict)
    """By the position of the edit that made each."""
    growth: float = 1


@dataclass(frozen=True)
class Board:
    """The ideas by their numbers, from 1. Number 0 stands for the base."""

    terms: Terms
    ideas: dict[int, Idea] = field(default_factory=lambda: {1: Idea("Idea 1")})
    last_number: int = 1

    def idea(self, number: int) -> Idea:
        if number not in self.ideas:
            raise InputError("That idea has been deleted.")
        return self.ideas[number]

    def case(self, number: int) -> Case:
        idea = self.idea(number) if number else Idea("")
        return Case(self.terms, tuple(idea.drawings.values()), idea.growth)

    def after(self, edit: Edit, position: int) -> Board:
        match edit:
            case RunUntil():
                return replace(self, terms=self.terms._replace(until=edit.year))
            case CountHomes():
                return self._counting_homes()
            case Start():
                if len(self.ideas) >= MOST_IDEAS:
                    raise InputError(f"A workshop holds {MOST_IDEAS} ideas. Delete one first.")
                number = self.last_number + 1
                idea = replace(
                    self.idea(edit.like) if edit.like else Idea(""), name=f"Idea {number}"
                )
                return Board(self.terms, self.ideas | {number: idea}, number)
            case Delete():
                if [*self.ideas.values()] == [self.idea(edit.idea)]:
                    raise InputError("The only idea cannot be deleted. Start another first.")
                return replace(self, ideas={n: i for n, i in self.ideas.items() if n != edit.idea})
        has_density = isinstance(edit, Draw) and edit.purpose.kind == "density"
        ideas = self.ideas | {edit.idea: _edited(self.idea(edit.idea), edit, position)}
        return replace(self._counting_homes() if has_density else self, ideas=ideas)

    def _counting_homes(self) -> Board:
        return replace(self, terms=self.terms._replace(counts_homes=True))


def _edited(idea: Idea, edit: Draw | Erase | Grow | Rename, position: int) -> Idea:
    match edit:
        case Draw():
            if len(idea.drawings) >= MOST_DRAWINGS:
                raise InputError(f"An idea holds {MOST_DRAWINGS} drawings. Remove some first.")
            return replace(idea, drawings=idea.drawings | {position: edit})
        case Erase():
            kept = {n: drawing for n, drawing in idea.drawings.items() if n not in edit.drawings}
            return replace(idea, drawings=kept)
        case Grow():
            return replace(idea, growth=edit.growth)
        case Rename():
            return replace(idea, name=edit.name)


@dataclass(frozen=True)
class History:
    """The edits in their order, and those that were undone, the last undone last."""

    terms: Terms
    """Those of the study itself."""
    done: tuple[Edit, ...] = ()
    undone: tuple[Edit, ...] = ()

    @cached_property
    def board(self) -> Board:
        board = Board(self.terms)
        for position, edit in enumerate(self.done):
            board = board.after(edit, position)
        return board

    def after(self, edit: Edit) -> History:
        if len(self.done) >= MOST_EDITS:
            raise InputError(f"A workshop holds {MOST_EDITS:,} edits. Start another with --out.")
        is_idle = self.board.after(edit, len(self.done)) == self.board
        return self if is_idle else History(self.terms, (*self.done, edit))

    def undo(self) -> History:
        return History(self.terms, self.done[:-1], self.undone + self.done[-1:])

    def redo(self) -> History:
        return History(self.terms, self.done + self.undone[-1:], self.undone[:-1])
