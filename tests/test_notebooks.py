import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import qrecall

ROOT = Path(__file__).parent.parent
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def figures(notebook):
    return sum("image/png" in output.get("data", ()) for output in outputs(notebook))


def test_the_manual_lists_them_all():
    page = (ROOT / "docs/notebooks.md").read_text(encoding="utf-8")
    assert re.findall(r"[\w-]+\.ipynb", page) == [path.name for path in NOTEBOOKS]


@each_notebook
@pytest.mark.slow
def test_it_runs_without_a_warning_and_draws_its_stored_figures(path, tmp_path):
    notebook = nbformat.read(path, 4)
    stored = figures(notebook)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert figures(notebook) == stored > 1
    assert [out.text for out in outputs(notebook) if "Warning" in out.get("text", "")] == []


@each_notebook
def test_it_uses_only_public_names(path):
    code = "\n".join(c.source for c in nbformat.read(path, 4).cells if c.cell_type == "code")
    assert re.findall(r".*qrecall.*", code) == ["import qrecall as qr"]
    assert set(re.findall(r"\bqr\.(\w+)", code)) <= set(qrecall.__all__)


@each_notebook
def test_its_stored_outputs_are_clean_and_its_links_resolve(path):
    notebook = nbformat.read(path, 4)
    assert [out for out in outputs(notebook) if out.get("name") == "stderr" or "ename" in out] == []
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    text = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    links = re.findall(r"\]\((?!https?:)([^)#]+)", text)
    assert [link for link in links if not (path.parent / link).exists()] == []
