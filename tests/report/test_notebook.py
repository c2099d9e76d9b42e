"""Progress and results in a real Jupyter kernel."""

import nbformat
from nbclient import NotebookClient

from tests import towns

CODE = """
import sys
sys.modules["ipywidgets"] = None  # As if it were not installed.
from tests import towns
result = towns.grid_study(title="<b>$a$", model="mugica").run()
result
"""


def test_a_run_shows_its_progress_without_a_warning_and_then_its_result():
    notebook, updates = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CODE)]), []

    class Recording(NotebookClient):
        def process_message(self, message, *arguments):
            updates.append(message["content"].get("data", {}).get("text/plain", ""))
            return super().process_message(message, *arguments)

    Recording(notebook, resources={"metadata": {"path": towns.REPOSITORY}}).execute()
    bar, *others, shown = notebook.cells[0].outputs
    assert any("━" in text and "Simulate" in text for text in updates)
    assert bar.data == {"text/plain": ""}
    assert "stream" not in [output.output_type for output in others]
    assert shown.data["text/plain"] == "<Result '<b>$a$': mugica, 2010 to 2020>"
    html = shown.data["text/html"]
    assert "&lt;b&gt;$a$" in html
    assert "Validated out of time" in html
    assert "Requested ha: +25.2" in html
