"""The models and inputs that `qrecall export` describes with its options."""

import os
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import qrecall as qr
from qrecall.cli import options
lazy from qrecall.cli.readers.tables import read_numbers
lazy from qrecall.reservoirs._support import checks
lazy from qrecall.reservoirs._support.seeds import seeded


def observed(model: Any, observables: list[str] | None, measured: str | None, stream: bool) -> Any:
    """The changes for these options. A stream reads its outcomes and their pairs by default."""
    if (measurement := model.measurement) is None:
        options.refuse_unused("without --measure or --stream", measured=measured)
        return {"observables": observables or "hopping"}
    if measured is not None:
        measurement = replace(measurement, sites=options.integers("--measured", measured))
    own, basis = measurement.chosen(model.sites), measurement.basis
    letter = {"z": "n"}.get(basis, basis)
    singles = {f"{letter}{i}": _measured_operator(basis, i) for i in own}
    pairs = {a + b: singles[a] * singles[b] for a, b in combinations(singles, 2)}
    read = observables or (singles | pairs if stream else "hopping")
    return {"measurement": measurement, "observables": read}


def _measured_operator(basis: str, site: int) -> Any:
    up, down = qr.raising(site), qr.lowering(site)
    return {"x": up + down, "y": 1j * (up - down), "z": up * down}[basis]


def network_from(
    patterns: list[str],
    cue: str | None,
    temperature: float | None,
    drive: float | None,
    levels: int | None,
) -> tuple[Any, list[int | None]]:
    def parsed(text: str) -> list[Any]:
        parts = [part.strip() for part in (text.split(",") if "," in text else text)]
        if not all(part.isdecimal() or (part == "?" and text is cue) for part in parts):
            raise ValueError(f"a pattern or cue must be levels as in 0,1,2; got {text!r}")
        return [None if part == "?" else int(part) for part in parts]

    network = qr.PottsNetwork(
        [parsed(text) for text in patterns],  # type: ignore[arg-type]
        0.8 if temperature is None else temperature,
        0.5 if drive is None else drive,
        3 if levels is None else levels,
    )
    return network, parsed(cue or patterns[0])


def inputs_from(inputs: str | None, length: int | None, seed: int) -> Any:

    if inputs is None:
        count = checks.bounded("--length", 8 if length is None else length, options.MOST_LISTED)
        return seeded(seed).spawn(1)[0].random(count)
    options.refuse_unused("with --inputs", length=length)
    if os.path.isfile(inputs):
        return read_numbers(Path(inputs))
    return options.reals("--inputs, unless it names a file,", inputs)
