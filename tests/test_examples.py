"""The notebooks, and the Python examples of the README and the docs, run as they are written."""

import json
import re
import shutil

import matplotlib.pyplot as plt
import pytest

import parcelca
from tests.towns import REPOSITORY

NOTEBOOKS = sorted((REPOSITORY / "notebooks").glob("*.ipynb"))
PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]
QUICK = {
    "model": {"name": "mugica", "radius": 100},
    "run.runs": 4,
    "calibrate": {"space": {"radius": [50, 100]}, "runs": 2},
}


def examples_of(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def execute(sources, name, namespace):
    for number, source in enumerate(sources, 1):
        exec(compile(source, f"{name}, example {number}", "exec"), namespace)
    plt.close("all")


@pytest.fixture
def clone(tmp_path):
    shutil.copytree(REPOSITORY / "sample_data", tmp_path / "sample_data")
    (tmp_path / "notebooks").mkdir()
    return tmp_path


@pytest.fixture(scope="module")
def taken_for_granted():
    """The docs' pages may speak of a `study` and its `result` without making them."""
    study = parcelca.Study.from_file(REPOSITORY / "sample_data" / "study.toml", QUICK)
    return {"study": study, "result": study.run()}


def test_the_examples_are_found():
    assert len(NOTEBOOKS) == 3
    assert examples_of(PAGES[0])


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_has_no_outputs_and_runs_to_its_report(notebook, clone, monkeypatch):
    cells = json.loads(notebook.read_text(encoding="utf-8"))["cells"]
    code = [cell for cell in cells if cell["cell_type"] == "code"]
    assert not any(cell["outputs"] or cell["execution_count"] for cell in code)
    monkeypatch.chdir(clone / "notebooks")
    execute(["".join(cell["source"]) for cell in code], notebook.name, {})
    assert list(clone.glob("notebooks/out/*/report.html"))


@pytest.mark.parametrize("page", list(filter(examples_of, PAGES)), ids=lambda path: path.name)
def test_the_examples_of_a_page_run_in_order(page, clone, monkeypatch, taken_for_granted):
    monkeypatch.chdir(clone)
    execute(examples_of(page), page.name, {} if page == PAGES[0] else dict(taken_for_granted))
