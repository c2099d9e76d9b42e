"""How a study or a result displays in a notebook."""

from collections.abc import Iterable
from html import escape

from parcelca.config.schema import StudyFile
from parcelca.io.writing.reportable import Reportable
from parcelca.report import wording
from parcelca.report.verdict import warning


def render_card(title: str, rows: Iterable[tuple[str, object]]) -> str:
    """HTML for `_repr_html_`: a title above rows of label and value, all kept as text.

    >>> "&lt;b&gt;" in render_card("Town", [("Classes", "<b>")])
    True
    """
    # The class keeps Jupyter from taking text between dollar signs for a formula.
    opening = '<table class="tex2jax_ignore mathjax_ignore">'
    left = 'style="text-align: left"'
    body = "".join(
        f"<tr><th {left}>{escape(label)}</th><td {left}>{escape(str(value))}</td></tr>"
        for label, value in rows
    )
    return f'{opening}<tr><th colspan="2" {left}>{escape(title)}</th></tr>{body}</table>'


def describe_study(study: StudyFile) -> list[tuple[str, str]]:
    """Rows for a card, from the settings alone."""
    first, last = study.run.simulate
    rows = {
        "Maps": ", ".join(map(str, sorted(study.land_use))),
        "Classes": ", ".join(f"{name} ({entry.role})" for name, entry in study.classes.items()),
        "Drivers": ", ".join(study.drivers),
        "Model": study.model.name,
        "Demand": study.demand.kind,
        "Simulates": f"{first} to {last}, {wording.counted(study.run.runs, 'run')}",
        "Scenarios": ", ".join(study.scenarios),
    }
    return [(label, text) for label, text in rows.items() if text]


def render_result(result: Reportable) -> str:
    rows = [
        ("Simulated", wording.what_was_run(result)),
        ("Scores", wording.what_it_rests_on(result)),
    ]
    if scarcity := warning(result):
        rows.append(("Scarce land", scarcity))
    for row in wording.demand_table(result).to_dict("records"):
        rows.append((row.pop("Class"), "; ".join(f"{key}: {text}" for key, text in row.items())))
    if result.scenarios:
        rows.append(("Scenarios", ", ".join(result.scenarios)))
    return render_card(result.study.title, rows + [("Note", note) for note in result.notes])
