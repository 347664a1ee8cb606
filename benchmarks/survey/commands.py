"""The command line. Each call is a new process."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import qrecall as qr
from survey.inputs import later, prepared, series


def command(line):
    subprocess.run(
        [sys.executable, "-m", "qrecall", *line.split()], check=True, capture_output=True
    )


def running(line):
    return later(lambda size: command(line.format(size)))


def table(rows):
    days = np.datetime64("1900-01-01") + np.arange(rows)
    lines = ["date,y", *(f"{day},{y}" for day, y in zip(days, series(rows), strict=True))]
    Path("series.csv").write_text("\n".join(lines))


def exported(steps):
    """A new folder with an experiment, its prediction and counts for each of its circuits."""
    folder = Path(tempfile.mkdtemp(dir="."))
    command(
        "export --device fez --statistics fermion --observables occupations --window 4 "
        f"--length {steps} --out {folder}/job --predict {folder}/features.nc"
    )
    outcomes = range(2 ** qr.Experiment.load(folder / "job").circuits()[0].num_clbits)
    counts = {
        file.stem: {f"{k:04b}": 9 for k in outcomes} for file in folder.glob("job/**/*.qasm*")
    }
    (folder / "counts.json").write_text(json.dumps(counts))
    return folder


JOBS = {
    "`qrecall memory --size`": (running("memory --size {}"), 10, 3000),
    "`qrecall reproduce`; figure": (running("reproduce {}"), 8, 4),
    "`qrecall forecast`; rows": (
        prepared(table, lambda _: command("forecast series.csv")),
        300,
        10**5,
    ),
    "`qrecall recall --time`": (running("recall --time {}"), 30, 3000),
    "`qrecall phases`; drives": (running("phases --drive 0:2:{}"), 2, 32),
    "`qrecall export --length`": (running("export --overwrite --length {}"), 8, 1000),
    "`qrecall export --device fez --length`": (running("export --device fez --length {}"), 8, 200),
    "`qrecall decode`; steps": (
        prepared(
            exported, lambda at: command(f"decode {at}/job {at}/counts.json --out {at}/out.csv")
        ),
        40,
        1000,
    ),
    "`qrecall train`; steps": (
        prepared(exported, lambda at: command(f"train {at}/features.nc --delay 1")),
        200,
        1000,
    ),
}
