"""The notebooks run in Jupyter, and the examples of the README and the docs work as written."""

import re
import shutil
import tomllib
from typing import get_args

import griffe
import matplotlib.pyplot as plt
import nbformat
import pytest
from nbclient import NotebookClient

import parcelca
from parcelca.config.experiments import Interval
from parcelca.config.schema import StudyFile
from parcelca.models import MODELS
from parcelca.models.model import Model
from parcelca.settings import Settings
from tests.towns import REPOSITORY

NOTEBOOKS = sorted((REPOSITORY / "notebooks").glob("*.ipynb"))
README, DOCS = REPOSITORY / "README.md", REPOSITORY / "docs"
PAGES = [README, *sorted(DOCS.glob("*.md"))]
SAMPLE = REPOSITORY / "sample_data" / "study.toml"
SHOWN_AS_HTML = {"3_workshop_scenarios": {"Study", "FittedStudy", "Result"}}


def examples_of(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def pages_with(language):
    pages = [pytest.param(page, id=page.name) for page in PAGES if examples_of(page, language)]
    assert pages
    return pages


@pytest.fixture
def clone(tmp_path):
    shutil.copytree(SAMPLE.parent, tmp_path / "sample_data")
    (tmp_path / "notebooks").mkdir()
    return tmp_path


@pytest.fixture(scope="module")
def folder_with_saved_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    study = parcelca.Study.from_file(SAMPLE, {"model": {"name": "acca", "learner": "logistic"}})
    study.fit().model.save(folder / "town.parcelca")
    return folder


def test_the_manual_names_every_key_of_the_study_file():
    def keys_of(table, seen):
        seen.add(table)
        for name, field in table.model_fields.items():
            yield field.alias or name
            waiting = [field.annotation]
            while waiting:
                waiting += get_args(kind := waiting.pop())
                if isinstance(kind, type) and issubclass(kind, Settings) and kind not in seen:
                    yield from keys_of(kind, seen)

    def words_in(page):
        text = (DOCS / page).read_text(encoding="utf-8")
        return {word for code in re.findall("`([^`\n]+)`", text) for word in re.split(r"\W", code)}

    keys = set(keys_of(StudyFile, {Model, Interval}))
    assert {"min_frontage", "earliest"} <= keys <= words_in("study-file.md")
    for model in MODELS.values():
        assert model.model_fields.keys() <= words_in("models.md") | words_in("study-file.md")


def test_the_notebooks_are_found():
    assert len(NOTEBOOKS) == 3
    assert SHOWN_AS_HTML.keys() <= {path.stem for path in NOTEBOOKS}


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_in_jupyter_without_a_warning(path, clone, monkeypatch):
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in code)
    monkeypatch.setenv("PYTHONPATH", str(REPOSITORY))
    monkeypatch.setenv("IPYTHONDIR", str(clone / "ipython"))
    monkeypatch.delenv("MPLBACKEND", raising=False)

    NotebookClient(notebook, resources={"metadata": {"path": clone / "notebooks"}}).execute()

    outputs = [output for cell in code for output in cell.outputs]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    shown = [output.data for output in outputs if "data" in output]
    assert any("image/png" in data for data in shown)
    cards = [data["text/plain"] for data in shown if "<table" in data.get("text/html", "")]
    assert SHOWN_AS_HTML.get(path.stem, set()) <= set(
        re.findall(r"^<(\w+) ", "\n".join(cards), re.M)
    )
    assert list(clone.glob("notebooks/out/*/report.html"))


@pytest.mark.parametrize("page", pages_with("python"))
def test_the_python_examples_of_a_page_run_in_order(page, clone, monkeypatch):
    monkeypatch.chdir(clone)
    namespace = {}
    for number, source in enumerate(examples_of(page, "python"), 1):
        exec(compile(source, f"{page.name}, example {number}", "exec"), namespace)
    plt.close("all")


@pytest.mark.parametrize("page", pages_with("toml"))
def test_the_toml_examples_of_a_page_are_valid_in_the_sample_study(page, folder_with_saved_model):
    sample = tomllib.loads(SAMPLE.read_text(encoding="utf-8"))
    for source in examples_of(page, "toml"):
        parcelca.Study(folder=folder_with_saved_model, **sample | tomllib.loads(source))


@pytest.mark.parametrize("path", [README, *NOTEBOOKS], ids=lambda path: path.name)
def test_links_into_the_docs_lead_somewhere(path):
    """mkdocs checks only the links that start in the docs."""
    for target, anchor in re.findall(r"\]\(([\w./-]+)#?([\w-]*)\)", path.read_text("utf-8")):
        assert (path.parent / target).exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", (path.parent / target).read_text("utf-8"), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_reference_has_every_public_name():
    listed = re.findall(r"^::: parcelca\.(\w+)$", (DOCS / "reference.md").read_text("utf-8"), re.M)
    assert sorted(listed) == sorted(parcelca.__all__)


def test_the_members_that_the_reference_lists_exist():
    """mkdocstrings passes over a missing one, even in a strict build."""
    package, page = griffe.load("parcelca", search_paths=[REPOSITORY]), DOCS / "reference.md"
    entries = re.findall(
        r"::: parcelca\.(\S+)\s+options:\s+members: \[(.*?)]", page.read_text(), re.S
    )
    assert entries
    for name, members in entries:
        assert set(re.findall(r"\w+", members)) <= package[name].all_members.keys(), name


def test_the_architecture_names_only_paths_that_exist():
    paths = re.findall(r"`([\w/]+(?:/|\.py))`", (DOCS / "architecture.md").read_text("utf-8"))
    assert paths
    assert [path for path in paths if not (REPOSITORY / "parcelca" / path).exists()] == []
