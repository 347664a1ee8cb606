"""`qrecall reproduce --full`, on all cores. The longest figures run a share of their draws."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass

from timing import duration, header, row, timed, unthrottled

from qrecall.tasks.potts import paper as potts
from qrecall.tasks.studies.paper import FIGURES, Scale

ONE_IN = {"3": 25, "4L": 10, "5": 50, "6": 50, "7": 25, "B1": 5}
"""Realizations are independent and cost the same, so the time of this share is scaled."""


@dataclass(frozen=True)
class Share(Scale):
    one_in: int = 1

    def kinds(self, *labels, size=1000):
        return super().kinds(*labels, size=size // self.one_in)


def compute_share(name):
    FIGURES[name].compute(Share(full=True, one_in=ONE_IN[name]))


def main():
    header("Figure", "Ran", "In", "The whole")
    for name in FIGURES | potts.FIGURES:
        if re.fullmatch(os.environ.get("MATCHING", ".*"), name):
            words = ["-m", "qrecall", "reproduce", name, "--full", "--out", f"{name}.nc"]
            if name in ONE_IN:
                words = ["-c", f"import figures; figures.compute_share({name!r})"]
            call = {"args": [sys.executable, *words], "env": unthrottled(), "check": True}
            seconds, _ = timed(lambda own=call: subprocess.run(**own, capture_output=True), 1)
            ran = f"1/{ONE_IN[name]}" if name in ONE_IN else "all"
            row(name, ran, duration(seconds), f"{seconds * ONE_IN.get(name, 1) / 60:.1f} min")
