"""How a study, its progress and its result display in a notebook."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from html import escape
from threading import Event, Thread

from parcelca.io.writing.reportable import Reportable
from parcelca.report import wording

REFRESH_SECONDS = 0.2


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


def render_result(result: Reportable) -> str:
    rows = [
        ("Simulated", wording.what_was_run(result)),
        ("Scores", wording.what_it_rests_on(result)),
    ]
    for row in wording.demand_table(result).to_dict("records"):
        rows.append((row.pop("Class"), "; ".join(f"{key}: {text}" for key, text in row.items())))
    if result.scenarios:
        rows.append(("Scenarios", ", ".join(result.scenarios)))
    return render_card(result.study.title, rows + [("Note", note) for note in result.notes])


@contextmanager
def displayed(changing: object) -> Iterator[None]:
    """Show an object in the cell's output, keep it up to date, and take it away at the end."""
    from IPython.display import display

    output, done = display(changing, display_id=True), Event()

    def refresh() -> None:
        while not done.wait(REFRESH_SECONDS):
            output.update(changing)

    (thread := Thread(target=refresh)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        output.update({"text/plain": ""}, raw=True)
