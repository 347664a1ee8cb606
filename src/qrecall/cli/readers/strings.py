"""People's text files as patterns."""

import unicodedata
from pathlib import Path

from qrecall.cli.readers.tables import read_text


def composed(text: str) -> str:
    """With an accented letter as one character, however it was typed."""
    return unicodedata.normalize("NFC", text)


def read_strings(path: Path) -> list[str]:
    """One pattern a line, without blank lines or trailing spaces."""
    return [line.rstrip() for line in composed(read_text(path)).splitlines() if line.strip()]
