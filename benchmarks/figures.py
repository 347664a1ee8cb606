"""`qrecall reproduce --full`, on all cores. The longest figures run a share of their draws."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass

from timing import duration, header, row, timed, unthrottled

from qrecall.tasks.potts import paper as potts
from qrecall.tasks.studies.paper import FIGURES, Scale

ONE_IN = {"1": 10, "2": 10, "3": 50, "4L": 20, "5": 125, "6": 100, "7": 100, "B1": 50}
"""Realizations are independent and cost the same, so the time of this share is scaled."""


@dataclass(frozen=True)
class Share(Scale):
    draws_in: int = 1
    steps_in: int = 1

    def sweep(self, task, over, **options):
        kinds = {
            label: kind | {"size": kind["size"] // self.draws_in}
            for label, kind in over["reservoir"].items()
        }
        shorter = {"steps": options["steps"] // self.steps_in} if self.steps_in > 1 else {}
        return super().sweep(task, over | {"reservoir": kinds}, **options | shorter)


def compute_share(name):
    # Figure B1 has few draws, but long ones.
    steps_in = 10 if name == "B1" else 1
    FIGURES[name].compute(Share(full=True, draws_in=ONE_IN[name] // steps_in, steps_in=steps_in))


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
