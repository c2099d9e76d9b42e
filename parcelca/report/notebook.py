"""How a study or a result displays in a notebook."""

from collections.abc import Iterable
from html import escape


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
