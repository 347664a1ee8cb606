import shlex

import pytest
from figures import faults
from matplotlib.figure import Figure
from typer.testing import CliRunner

from qrecall.cli import app


@pytest.fixture
def qrecall(tmp_path, monkeypatch):
    """Runs a command line in an empty folder, checks its status and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


@pytest.fixture
def refereed(monkeypatch):
    """The figures that are saved, each of which must be free of `faults`."""
    saved, save = [], Figure.savefig

    def checked(figure, *args, **options):
        assert faults(figure) == []
        saved.append(figure)
        save(figure, *args, **options)

    monkeypatch.setattr(Figure, "savefig", checked)
    return saved
