"""The commands. They import the numerical libraries only when they run, to keep --help quick."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from parcelca.errors import InputError, Problems
from parcelca.version import __version__

if TYPE_CHECKING:
    from parcelca import Calibration, Comparison, Result, Sensitivity, Study

app = typer.Typer(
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


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"parcelca {__version__}")
        raise typer.Exit


@app.callback()
def _options(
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
    quiet: Quiet = False,
) -> None:
    """Look at some layers, and write a commented study file to start from."""
    from parcelca import Study

    path = out if out.suffix.lower() == ".toml" else out / "study.toml"
    Study.from_layers(*files, save_as=path, use=use, year_built=year_built, until=until, crs=crs)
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
    from parcelca import Study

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
def run(
    study: StudyPath,
    out: Out = Path("out"),
    sets: Sets = None,
    model: ModelName = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
    no_report: NoReport = False,
) -> None:
    """Fit a model, simulate the ensemble, validate it and write the results."""
    from parcelca.io.writing.outputs import USUAL_FILES

    chosen = _opened(study, model, sets, out, USUAL_FILES)
    _hand_over(
        chosen.run(workers=workers, scheduler=scheduler, progress=not quiet),
        out,
        quiet,
        "maps",
        not no_report,
    )


@app.command()
def calibrate(
    study: StudyPath,
    out: Out = Path("calibration"),
    sets: Sets = None,
    model: ModelName = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
    no_report: NoReport = False,
) -> None:
    """Search the model's settings on the training years. An interrupted search resumes."""
    from parcelca import Calibration

    chosen = _opened(study, model, sets, out, Calibration.FILES)
    found = chosen.calibrate(resume=out, workers=workers, scheduler=scheduler, progress=not quiet)
    _hand_over(found, out, quiet, "plots", not no_report)
    if not quiet:
        typer.echo(f"To run the best version: parcelca run {out / 'best.toml'}")


@app.command()
def sensitivity(
    study: StudyPath,
    out: Out = Path("sensitivity"),
    sets: Sets = None,
    model: ModelName = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
    no_report: NoReport = False,
) -> None:
    """Drop each driver, and vary neighbourhood, cell size, schedule, selection and surface."""
    from parcelca import Sensitivity

    chosen = _opened(study, model, sets, out, Sensitivity.FILES)
    found = chosen.sensitivity(workers=workers, scheduler=scheduler, progress=not quiet)
    _hand_over(found, out, quiet, "plots", not no_report)


@app.command()
def compare(
    study: StudyPath,
    cell_size: Annotated[
        list[float], typer.Option(metavar="M", help="A grid's cell size in metres; repeatable.")
    ],
    out: Out = Path("comparison"),
    sets: Sets = None,
    model: ModelName = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
    no_report: NoReport = False,
) -> None:
    """Run parcels and grids side by side, and score them on the same ground."""
    from parcelca import Comparison

    chosen = _opened(study, model, sets, out, Comparison.FILES)
    found = chosen.compare(cell_size, workers=workers, scheduler=scheduler, progress=not quiet)
    _hand_over(found, out, quiet, "maps", not no_report)


@app.command()
def demo(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="The folder for the sample study.")
    ] = Path("parcelca-demo"),
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder for the results; DIR/out.")
    ] = None,
    sets: Sets = None,
    model: ModelName = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
    no_report: NoReport = False,
) -> None:
    """Write a synthetic sample study into DIR and run it."""
    from parcelca.sample import ensure_sample_town

    run(
        ensure_sample_town(folder),
        out or folder / "out",
        sets,
        model,
        workers,
        scheduler,
        quiet,
        no_report,
    )


def _opened(
    study: Path, model: str | None, sets: list[str] | None, out: Path, files: list[str]
) -> "Study":
    """The study, once it is clear that the files can be written."""
    from parcelca import Study
    from parcelca.io.reading.sources import named_paths
    from parcelca.io.writing.folder import check_free

    chosen = Study.from_file(study, _changes(model, sets))
    if study.resolve() == (out / "best.toml").resolve():
        raise InputError(
            f"new results in {out} would replace the calibration, and {study} with it. "
            "Choose another folder with --out."
        )
    check_free(out, files, named_paths(chosen.settings, chosen.folder))
    return chosen


def _hand_over(
    result: "Result | Calibration | Comparison | Sensitivity",
    out: Path,
    quiet: bool,
    pictures: str,
    report: bool,
) -> None:
    result.save(out, report=report)
    if not quiet:
        result.summary()
        page = f"Open {out / 'report.html'} to see the {pictures}."
        typer.echo(f"\n{page}" if report else f"\nThe results are in {out}.")


def _changes(model: str | None, sets: list[str] | None) -> dict[str, Any]:
    from parcelca.config.studyfile import parse_setting

    return dict([*([("model", {"name": model})] if model else []), *map(parse_setting, sets or [])])


def main() -> None:
    """Run a command. Bad input ends with status 2 and a message."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every console can show every title.
    try:
        app(prog_name="parcelca")
    except InputError as error:
        for problem in error.problems:
            typer.echo(f"Error: {problem}", err=True)
        sys.exit(2)
