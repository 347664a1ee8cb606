"""Options that several commands share, and the objects that they describe."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import qrecall as qr
lazy from qrecall.circuits.hardware.devices.fakes import fake_device
lazy from qrecall.cli.readers.tables import read_matrix
lazy from qrecall.reservoirs.method import Method

MOST_LISTED = 10**6


class StatisticsName(StrEnum):
    qubit = "qubit"
    fermion = "fermion"
    boson = "boson"


class TopologyName(StrEnum):
    all_to_all = "all-to-all"
    chain = "chain"
    ring = "ring"


class InputName(StrEnum):
    amplitude = "amplitude"
    angle = "angle"
    mixed = "mixed"
    coherent = "coherent"
    squeezed = "squeezed"


class BasisName(StrEnum):
    x = "x"
    y = "y"
    z = "z"


class MethodName(StrEnum):
    exact = "exact"
    aer = "aer"
    compiled = "compiled"


class SynthesisName(StrEnum):
    trotter = "trotter"
    compact = "compact"


def option(panel: str, text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, case_sensitive=False, **settings)


def flag(panel: str, text: str, *names: str, **settings: Any) -> Any:
    """Without the type that Typer would show, as if the flag took a value."""
    return option(panel, text, *names, metavar="", **settings)


Sites = Annotated[int | None, option("Model", "Number of sites.", show_default="4")]
Seed = Annotated[int, option("Model", "Seed of everything random.")]
Dt = Annotated[float, option("Model", "Time between inputs.")]
Levels = Annotated[int | None, option("Model", "States on a boson site.", show_default="uncut")]
Topology = Annotated[
    TopologyName | None, option("Model", "Which sites are coupled.", show_default="all-to-all")
]
Phases = Annotated[bool, flag("Model", "Make the random couplings complex.", "--phases")]
Couplings = Annotated[
    Path | None, option("Model", "Your own Hermitian matrix, as text or .npy.", dir_okay=False)
]
Observables = Annotated[
    list[str] | None, option("Model", "A named set; repeat for more.", show_default="hopping")
]
VirtualNodes = Annotated[int, option("Model", "Readings a step.")]
Inject = Annotated[InputName, option("Model", "The state that an input gives site 0.")]
Scale = Annotated[
    float | None, option("Model", "The largest coherent amplitude or squeezing.", show_default="1")
]
Loss = Annotated[str, option("Model", "Rate of loss, or one a site, as in 0,0,0.1.")]
Dephasing = Annotated[str, option("Model", "Rate of dephasing, or one a site.")]
Measure = Annotated[
    BasisName | None, option("Model", "Measure all sites after each reading, in this basis.")
]
Strength = Annotated[
    float | None, option("Model", "Of that measurement, up to 1.", show_default="1, projective")
]

MethodChoice = Annotated[MethodName, option("Method", "How to evolve the reservoir.", "--method")]
Synthesis = Annotated[
    SynthesisName | None,
    option("Method", "How a step becomes gates.", show_default="trotter; compact on a device"),
]
Device = Annotated[str | None, option("Method", "A fake IBM device, such as fez.")]
Shots = Annotated[int | None, option("Method", "Shots a setting.", show_default="exact averages")]
Order = Annotated[int | None, option("Method", "Trotter order: 1, 2 or 4.")]
Steps = Annotated[int | None, option("Method", "Trotter steps, instead of a tolerance.")]
Tolerance = Annotated[float | None, option("Method", "Error allowed to the circuit.")]
CircuitLevels = Annotated[
    int | None,
    option("Method", "States that a circuit keeps of an uncut boson.", show_default="by the error"),
]
Fuse = Annotated[bool, flag("Method", "Fuse a step's gates on Aer.")]
Workers = Annotated[int | None, option("Method", "Cores to use.", show_default="all")]
Scheduler = Annotated[str | None, option("Method", "A Dask scheduler's address.")]

Store = Annotated[Path | None, option("Output", "A folder that lets a run resume.")]
Plot = Annotated[Path | None, option("Output", "Figure: .png, .pdf or .svg.")]
Out = Annotated[Path | None, option("Output", "Results: .nc or .csv.")]
Overwrite = Annotated[bool, flag("Output", "Replace files that exist.", "--overwrite")]


def refuse_unused(reason: str, **given: object) -> None:
    """An option that would be ignored is an error."""
    for name, value in given.items():
        if value is not None and value is not False:
            raise ValueError(f"--{name.replace('_', '-')} has no effect {reason}")


def integers(name: str, text: str) -> list[int]:
    """Numbers and inclusive ranges, as in "1-4,8"."""
    values: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d+)\s*(?:-\s*(\d+)\s*)?", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span or span.stop - span.start > MOST_LISTED:
            raise ValueError(f"{name} must be numbers or rising ranges, as in 1-4,8; got {text!r}")
        values += span
    return values


def reals(name: str, text: str) -> list[float]:
    """Values with commas, or evenly spaced ones as in "0:2:21"."""
    try:
        if ":" not in text:
            return [float(part) for part in text.split(",")]
        first, last, count = text.split(":")
        if 1 < int(count) <= MOST_LISTED:
            step = (float(last) - float(first)) / (int(count) - 1)
            return [round(float(first) + k * step, 12) for k in range(int(count))]
    except ValueError:
        pass
    raise ValueError(f"{name} must be values as in 0.5,1 or FIRST:LAST:COUNT; got {text!r}")


def couplings_from(
    file: Path | None, sites: int | None, topology: TopologyName | None, phases: bool, seed: int
) -> Any:

    if file:
        refuse_unused("with --couplings", sites=sites, topology=topology, phases=phases)
        return read_matrix(file)
    shape: Any = (topology or TopologyName.all_to_all).value
    return qr.random_couplings(4 if sites is None else sites, shape, phases=phases, seed=seed)


def physics_from(
    inject: InputName,
    scale: float | None,
    loss: str,
    dephasing: str,
    measure: BasisName | None,
    strength: float | None,
) -> dict[str, Any]:
    """A reservoir's arguments for its input, dissipation and measurement."""
    kind: Any = inject.value
    found: dict[str, Any] = {"input": qr.Inject(kind, scale=1.0 if scale is None else scale)}
    for name, text in {"loss": loss, "dephasing": dephasing}.items():
        rates = reals(f"--{name}", text)
        found[name] = rates if rates[1:] else rates[0]
    if measure is None:
        refuse_unused("without --measure", strength=strength)
        return found
    basis: Any = measure.value
    return found | {
        "measurement": qr.Measurement(None, 1.0 if strength is None else strength, basis)
    }


def synthesis_from(
    name: SynthesisName,
    order: int | None,
    steps: int | None,
    tolerance: float | None,
    levels: int | None = None,
) -> Any:
    if name is SynthesisName.trotter:
        refuse_unused("on the trotter synthesis", circuit_levels=levels)
        return qr.Trotter(order=order, steps=steps, tolerance=tolerance)
    refuse_unused("on the compact synthesis", order=order, steps=steps)
    return qr.Compact(tolerance=tolerance, levels=levels)


def method_from(
    name: MethodName,
    synthesis: SynthesisName | None,
    order: int | None,
    steps: int | None,
    tolerance: float | None,
    fuse: bool,
    device: str | None,
    shots: int | None,
    seed: int,
    circuit_levels: int | None = None,
) -> Method:
    method: Method = qr.Exact()
    if name is not MethodName.aer:
        refuse_unused("here: add --method aer", no_fuse=not fuse)
    if name is MethodName.exact:
        circuit = {"synthesis": synthesis, "order": order, "steps": steps, "tolerance": tolerance}
        circuit["circuit_levels"] = circuit_levels
        refuse_unused("on the exact method: add --method aer or compiled", **circuit, device=device)
    else:
        default = (
            SynthesisName.compact
            if (device or circuit_levels) and not (order or steps)
            else SynthesisName.trotter
        )
        how = synthesis_from(synthesis or default, order, steps, tolerance, circuit_levels)
        backend = fake_device(device) if device else None
        method = (
            qr.Aer(how, backend, fuse=fuse) if name is MethodName.aer else qr.Compiled(how, backend)
        )
    return method if shots is None else qr.Shots(shots, method, seed=seed)
