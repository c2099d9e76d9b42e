"""One running workshop: its history, its folder and its simulations."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from threading import RLock
from typing import Annotated, Literal

from pydantic import Field

from parcelca.config.studyfile import validated
from parcelca.errors import InputError, prefix_errors
from parcelca.io.reading.files import named_paths
from parcelca.report.maps.geometry import lay_out
from parcelca.report.verdict import judge
from parcelca.settings import Settings
from parcelca.study import Study
from parcelca.working import working
from parcelca.workshop.folder import Folder, Layers
from parcelca.workshop.gestures import Pick, Sketch
from parcelca.workshop.ideas import Board, History, PlainEdit, RunUntil, Terms
from parcelca.workshop.runs import Outcome, Runner
from parcelca.workshop.scenarios import (
    check_purpose,
    scenario_names,
    scenario_table,
    tables_to_save,
)

MOST_YEARS = 100


class Step(Settings):
    do: Literal["undo", "redo"]


Action = Annotated[Sketch | Pick | Step | PlainEdit, Field(discriminator="do")]


class Session:
    """An action takes effect only once it is saved."""

    def __init__(self, runner: Runner, folder: Folder) -> None:
        self.runner, self.folder, self.inputs = runner, folder, runner.fitted.inputs
        self.geometry, self._editing = lay_out(self.inputs), RLock()
        self.history = folder.load(self.inputs.space, Terms.of(self.inputs))
        with prefix_errors(f"the ideas in {folder.path} no longer fit the study"):
            self._save(self.history)
        self.show([0])
        self.base = self.finished()[1][0].result
        self.verdict = judge(self.base)

    def act(self, action: Action) -> int | None:
        """Returns the idea that has changed, if just one has."""
        with self._editing:
            before, history = self.history.board, self._after(action)
            self._save(history)
            self.history, ideas = history, history.board.ideas
            changed = [number for number in ideas if ideas[number] != before.ideas.get(number)]
            self.show(changed or self._shown)
        self.runner.announce()
        return changed[0] if changed else None

    def show(self, numbers: Sequence[int]) -> None:
        """Simulate these ideas before the others."""
        with self._editing:
            board, self._shown = self.history.board, numbers
            shown = [board.case(number) for number in numbers if number in (0, *board.ideas)]
            self.runner.want(shown, [board.case(number) for number in board.ideas])

    def finished(self) -> tuple[Board, dict[int, Outcome]]:
        """Waits for all runs of the base, and of each idea that can be simulated."""
        runner, last = self.runner, self.runner.steps[-1]
        with runner.changed:
            while True:
                board = self.history.board
                cases = {number: board.case(number) for number in (0, *board.ideas)}
                if all(map(runner.is_finished, cases.values())):
                    break
                runner.changed.wait()
            found = {number: runner.progress(case) for number, case in cases.items()}
        if found[0].fault:
            raise InputError(found[0].fault)
        return board, {n: own.outcomes[last] for n, own in found.items() if not own.fault}

    def _after(self, action: Action) -> History:
        history, first = self.history, self.inputs.study.run.simulate[0]
        match action:
            case Step():
                return history.undo() if action.do == "undo" else history.redo()
            case Sketch():
                check_purpose(action.purpose, self.runner.base_under(history.board.terms).inputs)
                return history.after(action.as_edit(self.geometry, self.inputs.space))
            case Pick():
                idea = history.board.idea(action.idea)
                return history.after(action.as_edit(self.geometry, self.inputs.space, idea))
            case RunUntil() if not first < action.year <= first + MOST_YEARS:
                raise InputError(f"The end year must be from {first + 1} to {first + MOST_YEARS}.")
        return history.after(action)

    def _save(self, history: History) -> None:
        board, space = history.board, self.inputs.space
        base, layers = self.runner.base_under(board.terms).inputs, Layers(space.projection.crs)
        names = scenario_names({number: idea.name for number, idea in board.ideas.items()})
        scenarios = {
            name: scenario_table(base, board.case(number), partial(layers.add, number))
            for number, name in names.items()
        }
        tables = {**base.study.tables, "scenarios": scenarios}
        validated(tables, self.folder.path)
        self.folder.save(history, space, tables, layers)


@contextmanager
def open_workshop(
    study: Study, study_file: Path, out: Path, workers: int | None = None
) -> Iterator[Session]:
    """Fit the study, run and test its base, and take up the ideas that are saved in `out`."""
    folder = Folder(out, [study_file, *named_paths(study.settings)])
    with folder.claim():
        fitted = Study(folder=out, **tables_to_save(study.settings, out)).fit(workers=workers)
        with Runner(fitted, workers) as runner:
            with working(workers, None, progress=True) as stages, stages.stage("simulate"):
                session = Session(runner, folder)
            yield session
