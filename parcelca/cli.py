"""The commands. They import the numerical libraries only when they run, to keep --help quick."""

import gc
import io
import sys
import webbrowser
from collections.abc import Callable, Collection
from contextlib import nullcontext
from dataclasses import dataclass
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from threading import Thread
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from parcelca.errors import InputError, Problems
from parcelca.version import __version__
lazy from parcelca import Calibration, Comparison, Result, Sensitivity, Study
lazy from parcelca.config.studyfile import parse_setting
lazy from parcelca.io.reading.files import named_paths
lazy from parcelca.io.writing.folder import check_free
lazy from parcelca.io.writing.outputs import USUAL_FILES
lazy from parcelca.models.archive import check_replaceable
lazy from parcelca.runtime.compiled import compiling_apart
lazy from parcelca.runtime.memory import keep_heap_small
lazy from parcelca.sample import ensure_sample_town
lazy from parcelca.workshop.server import listen_on, serve
lazy from parcelca.workshop.session import open_workshop


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except EOFError as error:  # typer would take it for Ctrl-D, and print only "Aborted!".
            raise InputError(f"a file is cut short ({error}). Fetch or save it again.") from error


app = typer.Typer(
    cls=_Commands,
    help="Simulate urban growth and land-use change on parcels and on grids.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

StudyPath = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file (TOML).")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]
Sets = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, as in run.runs=10."),
]
ModelName = Annotated[
    str | None, typer.Option(metavar="NAME", help="Replace [model] by this model's defaults.")
]
Workers = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Threads to use; all cores by default.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
Quiet = Annotated[bool, typer.Option("--quiet", help="Print nothing but errors.")]
NoReport = Annotated[
    bool, typer.Option("--no-report", help="Write neither report.html nor print maps.")
]


@dataclass(frozen=True)
class _Options:
    """The options of every command that simulates."""

    sets: Sets = None
    model: ModelName = None
    workers: Workers = None
    scheduler: Scheduler = None
    quiet: Quiet = False
    no_report: NoReport = False

    @property
    def execution(self) -> dict[str, Any]:
        return {"workers": self.workers, "scheduler": self.scheduler, "progress": not self.quiet}

    def open_study(self, path: Path, out: Path, files: Collection[str]) -> Study:
        """The study, once it is clear that the files can be written."""
        study = Study.from_file(path, _changes(self.model, self.sets))
        if path.resolve() == (out / "best.toml").resolve():
            raise InputError(
                f"new results in {out} would replace the calibration, and {path} with it. "
                "Choose another folder with --out."
            )
        check_free(out, files, named_paths(study.settings))
        return study

    def write_results(
        self,
        result: Result | Calibration[Study] | Comparison | Sensitivity,
        out: Path,
        pictures: str,
    ) -> None:
        result.save(out, report=not self.no_report)
        if not self.quiet:
            result.summary()
            page = f"Open {out / 'report.html'} to see the {pictures}."
            typer.echo(f"\nThe results are in {out}." if self.no_report else f"\n{page}")


def _simulating_command(command: Callable[..., None]) -> Callable[..., None]:
    """Add a command whose first parameter stands for all of `_Options`."""
    _, *own = signature(command).parameters.values()
    shared = signature(_Options).parameters

    @wraps(command)
    def call(**given: Any) -> None:
        keep_heap_small()
        options = _Options(**{name: given.pop(name) for name in shared})
        apart = compiling_apart("parcelca.engine.warm_up", "parcelca.engine.steps")
        with nullcontext() if options.workers == 1 else apart:
            command(options, **given)

    call.__signature__ = Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    app.command()(call)
    return command


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"parcelca {__version__}")
        raise typer.Exit


@app.callback()
def _accept_version(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def init(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Parcels or rasters, and other layers.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="PATH", help="The study file to write, or a folder for it.")
    ] = Path("study.toml"),
    use: Annotated[str | None, typer.Option(metavar="COLUMN", help="Today's land use.")] = None,
    year_built: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Derive past maps from this year.")
    ] = None,
    until: Annotated[
        int | None, typer.Option(metavar="YEAR", help="Forecast to this year.")
    ] = None,
    crs: Annotated[
        str | None, typer.Option("--crs", metavar="CRS", help="For layers that have none.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="For files that are not UTF-8, as cp1252.")
    ] = None,
    quiet: Quiet = False,
) -> None:
    """Look at some layers, and write a commented study file to start from."""
    path = out if out.suffix.lower() == ".toml" else out / "study.toml"
    Study.from_layers(
        *files,
        save_as=path,
        use=use,
        year_built=year_built,
        until=until,
        crs=crs,
        encoding=encoding,
    )
    if not quiet:
        typer.echo(path.read_text(encoding="utf-8"))
        typer.echo(f"Wrote {path}. Correct its guesses, then run: parcelca check {path}")


@app.command()
def check(
    study: StudyPath,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Offending features go into DIR/check.")
    ] = Path("out"),
    sets: Sets = None,
    model: ModelName = None,
    workers: Workers = None,
    quiet: Quiet = False,
) -> None:
    """List every problem in the inputs at once, and simulate nothing."""
    found = Study.from_file(study, _changes(model, sets)).check(workers=workers)
    if not quiet:
        found.summary()
    problems, folder = Problems(found.problems), out / "check"
    with problems.collect():
        if len(found.features) or folder.exists():
            found.save(folder)
        if len(found.features) and not quiet:
            typer.echo(f"Open {folder / 'problems.gpkg'} in a GIS to see the features concerned.")
    problems.raise_any()
    if not quiet:
        typer.echo(f"No problems. Next: parcelca run {study}")


@app.command()
def fit(
    study: StudyPath,
    out: Annotated[Path, typer.Option(metavar="PATH", help="The model's file.")] = Path(
        "model.parcelca"
    ),
    sets: Sets = None,
    model: ModelName = None,
    workers: Workers = None,
    quiet: Quiet = False,
) -> None:
    """Fit the model and save it, to be applied to this town or another."""
    chosen = Study.from_file(study, _changes(model, sets))
    check_replaceable(out)
    fitted = chosen.fit(workers=workers, progress=not quiet)
    fitted.model.save(out)
    if not quiet:
        for note in (*fitted.inputs.notes, *(note.text for note in fitted.model.fit.notes)):
            typer.echo(f"- {note}")
        typer.echo(f'Wrote {out}. To apply it, give a study [model] file = "{out.as_posix()}".')


@_simulating_command
def run(options: _Options, study: StudyPath, out: Out = Path("out")) -> None:
    """Fit a model, simulate the ensemble, validate it and write the results."""
    result = options.open_study(study, out, USUAL_FILES).run(**options.execution)
    options.write_results(result, out, "maps")


@_simulating_command
def calibrate(options: _Options, study: StudyPath, out: Out = Path("calibration")) -> None:
    """Search the model's settings on the training years. An interrupted search resumes."""
    chosen = options.open_study(study, out, Calibration.FILES)
    options.write_results(chosen.calibrate(resume=out, **options.execution), out, "plots")
    if not options.quiet:
        typer.echo(f"To run the best version: parcelca run {out / 'best.toml'}")


@_simulating_command
def sensitivity(options: _Options, study: StudyPath, out: Out = Path("sensitivity")) -> None:
    """Drop each driver, and vary neighbourhood, cell size, schedule, selection and surface."""
    chosen = options.open_study(study, out, Sensitivity.FILES)
    options.write_results(chosen.sensitivity(**options.execution), out, "plots")


@_simulating_command
def compare(
    options: _Options,
    study: StudyPath,
    cell_size: Annotated[
        list[float], typer.Option(metavar="M", help="A grid's cell size in metres; repeatable.")
    ],
    out: Out = Path("comparison"),
) -> None:
    """Run parcels and grids side by side, and score them on the same ground."""
    chosen = options.open_study(study, out, Comparison.FILES)
    options.write_results(chosen.compare(cell_size, **options.execution), out, "maps")


@app.command()
def workshop(
    study: StudyPath,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="Any free one by default.")
    ] = 0,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the address.")
    ] = False,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the ideas.")] = Path(
        "workshop"
    ),
    sets: Sets = None,
    model: ModelName = None,
    workers: Workers = None,
) -> None:
    """Open a page on which to draw ideas, and see at once where the town then grows."""
    chosen = Study.from_file(study, _changes(model, sets))
    with listen_on(port) as listener, open_workshop(chosen, study, out, workers) as session:

        def announce(address: str) -> None:
            typer.echo(f"The workshop is at {address}")
            typer.echo(f"Each edit is saved in {out}. Ctrl-C ends the workshop.")
            if not no_browser:
                Thread(target=webbrowser.open, args=[address], daemon=True).start()

        serve(session, listener, announce)


@_simulating_command
def demo(
    options: _Options,
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="The folder for the sample study.")
    ] = Path("parcelca-demo"),
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder for the results; DIR/out.")
    ] = None,
) -> None:
    """Write a synthetic sample study into DIR and run it. DIR/homes.toml is a forecast."""
    study = ensure_sample_town(folder)
    run(options, study, out or folder / "out")
    if not options.quiet:
        forecast = homes if (homes := folder / "homes.toml").exists() else study
        typer.echo(f"To draw ideas on it: parcelca workshop {forecast} --out {folder / 'workshop'}")


def _changes(model: str | None, sets: list[str] | None) -> dict[str, Any]:
    return dict([*([("model", {"name": model})] if model else []), *map(parse_setting, sets or [])])


def main() -> None:
    """Run a command. Bad input ends with status 2 and a message."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every console can show every title.
    gc.set_threshold(20_000)  # By default Python searches the libraries' objects a dozen times.
    try:
        app(prog_name="parcelca")
    except InputError as error:
        for problem in error.problems:
            typer.echo(f"Error: {problem}", err=True)
        sys.exit(2)
