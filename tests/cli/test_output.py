"""What all commands share: their files, and a console that cannot show every character."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from qrecall.cli import app, output

MEMORY = "memory --statistics qubit --size 1"


@pytest.fixture
def rival(monkeypatch):
    """Has another program write a file just after the command has checked its name."""

    def arrange(name):
        def check_then_lose(path, *arguments):
            checked = check(path, *arguments)
            if path.name == name:
                path.write_text("theirs")
            return checked

        check = output.checked_output
        monkeypatch.setattr(output, "checked_output", check_then_lose)

    return arrange


@pytest.mark.parametrize(
    ("line", "name", "status"),
    [
        (MEMORY + " --out a.nc", "a.nc", 2),
        (MEMORY + " --plot a.png", "a.png", 2),
        (MEMORY, "memory.png", 0),
        ("export --out a.qasm", "a.qasm", 2),
        ("export", "circuit.qasm", 0),
    ],
)
def test_two_commands_with_one_name_lose_nothing(line, name, status, qrecall, rival):
    rival(name)
    kept = name.replace(".", "-2.")
    assert kept in qrecall(line, status)
    assert Path(name).read_text() == "theirs"
    assert Path(kept).stat().st_size > 1000


@pytest.mark.parametrize("command", [each.callback.__name__ for each in app.registered_commands])
def test_help_fits_a_windows_code_page(command, qrecall):
    assert all(
        c.encode("cp1252", "ignore") or "─" <= c <= "╿" for c in qrecall(f"{command} --help")
    )


def test_a_windows_pipe_takes_help_and_any_label(tmp_path):
    (tmp_path / "words.txt").write_text("λόγος\nθεσμό\n", encoding="utf-8")
    for line, expected in ("export --help", b"--drive"), ("recall words.txt", b"Plot: recall.png"):
        command = [sys.executable, "-m", "qrecall", *line.split()]
        environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
        assert expected in subprocess.check_output(command, cwd=tmp_path, env=environment)


@pytest.mark.parametrize(
    "line",
    [
        MEMORY + f" --shots {10**21}",
        f"memory --size {10**10}",
        f"export --length {10**10}",
        "phases --temperature 0:1:100000 --drive 0:1:100000",
        "recall --time 1e18",
    ],
)
def test_oversize_options_are_refused(line, qrecall):
    assert "must be at most" in qrecall(line, status=2)


@pytest.mark.parametrize(
    "command", ["memory", "reproduce", "forecast", "recall", "phases", "export", "decode", "train"]
)
def test_help_shows_no_value_beside_a_flag(command, qrecall):
    text = qrecall(f"{command} --help")
    assert "--overwrite" in text
    # Typer's own --help keeps its type.
    assert [line for line in text.splitlines() if "<bool>" in line and "--help" not in line] == []
