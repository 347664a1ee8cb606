"""`qrecall export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import qrecall as qr
from qrecall.cli import options
from qrecall.cli.exported import inputs_from, network_from, observed
from qrecall.cli.options import StatisticsName, SynthesisName, flag, option
from qrecall.cli.output import checked_new, unused_path, writing
lazy from qrecall.circuits.hardware import formats
lazy from qrecall.circuits.hardware.arguments import usual_synthesis
lazy from qrecall.circuits.hardware.devices.fakes import fake_device
lazy from qrecall.circuits.synthesis.step import two_qubit_gates
lazy from qrecall.cli.readers.features import as_results
lazy from qrecall.reservoirs._support.files import checked_folder
lazy from qrecall.tasks.storage.results import RESULT_SUFFIXES

_NETWORK = "Potts network, instead of a reservoir"


class FormatName(StrEnum):
    qasm3 = "qasm3"
    qasm2 = "qasm2"
    qpy = "qpy"


def export(
    statistics: Annotated[
        StatisticsName | None, option("Model", "Kind of particle.", show_default="fermion")
    ] = None,
    sites: options.Sites = None,
    seed: options.Seed = 0,
    dt: options.Dt = 10.0,
    excitation: Annotated[int, option("Model", "Level that a boson input excites.")] = 1,
    levels: Annotated[int | None, option("Model", "States on a boson or Potts site.")] = None,
    topology: options.Topology = None,
    phases: options.Phases = False,
    couplings: options.Couplings = None,
    observables: options.Observables = None,
    virtual_nodes: options.VirtualNodes = 1,
    input_sites: Annotated[int, option("Model", "Sites that take the input.")] = 1,
    inject: options.Inject = options.InputName.amplitude,
    scale: options.Scale = None,
    loss: options.Loss = "0",
    dephasing: options.Dephasing = "0",
    measure: options.Measure = None,
    strength: options.Strength = None,
    measured: Annotated[str | None, option("Model", "Only these sites, as in 0-1,3.")] = None,
    inputs: Annotated[
        str | None, option("Model", "Values in [0, 1] with commas, or a file with one a line.")
    ] = None,
    length: Annotated[
        int | None, option("Model", "Random inputs instead.", show_default="8")
    ] = None,
    pattern: Annotated[list[str] | None, option(_NETWORK, "As in 0,1,2; repeat for more.")] = None,
    cue: Annotated[
        str | None, option(_NETWORK, "As in 0,?,2.", show_default="first pattern")
    ] = None,
    temperature: Annotated[float | None, option(_NETWORK, "T.", show_default="0.8")] = None,
    drive: Annotated[
        float | None, option(_NETWORK, "Strength of the quantum drive.", show_default="0.5")
    ] = None,
    times: Annotated[str | None, option(_NETWORK, "When to measure.", show_default="1")] = None,
    synthesis: Annotated[
        SynthesisName | None,
        option(
            "Method", "How a step becomes gates.", show_default="compact; trotter for a network"
        ),
    ] = None,
    order: options.Order = None,
    steps: options.Steps = None,
    tolerance: options.Tolerance = None,
    circuit_levels: options.CircuitLevels = None,
    device: options.Device = None,
    window: Annotated[
        int | None, option("Device", "Inputs a restart feeds; 0 for all.", show_default="by memory")
    ] = None,
    stream: Annotated[
        bool,
        flag("Device", "One circuit that measures the sites and carries on.", "--stream"),
    ] = False,
    size: Annotated[
        int | None, option("Device", "Random reservoirs to run side by side.", show_default="1")
    ] = None,
    copies: Annotated[
        int | None, option("Device", "Regions of the chip.", show_default="one a reservoir")
    ] = None,
    shots: Annotated[int | None, option("Device", "Shots a circuit.", show_default="4096")] = None,
    seconds: Annotated[
        float | None, option("Device", "Device time to fill, with copies and shots.")
    ] = None,
    calibrate: Annotated[bool, flag("Device", "Add readout calibration.", "--calibrate")] = False,
    format: Annotated[
        FormatName | None, option("Output", "Kind of file.", show_default="by --out, else qasm3")
    ] = None,
    out: Annotated[Path | None, option("Output", "A file; with --device, a new folder.")] = None,
    predict: Annotated[
        Path | None, option("Output", "The features to expect from the device: .nc or .csv.")
    ] = None,
    draw: Annotated[Path | None, option("Output", "A drawing: .png, .pdf, .svg or .txt.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a model's circuit, or with --device a whole experiment in the device's gates."""

    sources = [couplings, Path(inputs) if inputs else None]
    if draw:
        checked_new(draw, formats.DRAWING_SUFFIXES, overwrite, sources)
    if predict:
        checked_new(predict, RESULT_SUFFIXES, overwrite, sources)
    own = {"cue": cue, "temperature": temperature, "drive": drive, "times": times}
    model: Any
    fed: Any
    chosen: Any = format and format.value
    if pattern:
        others = {"statistics": statistics, "inputs": inputs, "length": length, "window": window}
        options.refuse_unused("on a Potts network", **others, sites=sites, couplings=couplings)
        shape = {"topology": topology, "phases": phases, "observables": observables, "dt": dt != 10}
        more = {"excitation": excitation != 1, "virtual_nodes": virtual_nodes != 1}
        more |= {"input_sites": input_sites != 1, "stream": stream, "scale": scale is not None}
        more |= {
            "inject": inject != "amplitude",
            "loss": loss != "0",
            "dephasing": dephasing != "0",
        }
        more |= {"measured": measured is not None}
        options.refuse_unused("on a Potts network", measure=measure, strength=strength, size=size)
        options.refuse_unused("on a Potts network", **shape, **more)
        model, fed = network_from(pattern, cue, temperature, drive, levels)
        when = options.reals("--times", times or "1")
    else:
        options.refuse_unused("without --pattern", **own)
        basis = measure or (options.BasisName.z if stream else None)
        settings: Any = {"dt": dt, "excitation": excitation, "levels": levels}
        settings |= {"virtual_nodes": virtual_nodes, "input_sites": input_sites}
        settings |= options.physics_from(inject, scale, loss, dephasing, basis, strength)
        matrix = options.couplings_from(couplings, sites, topology, phases, seed)
        model = qr.Reservoir((statistics or StatisticsName.fermion).value, matrix, **settings)
        settings |= observed(model, observables, measured, stream)
        model = reservoir = model.replace(**settings)
        if size is not None:
            options.refuse_unused("with --couplings", size=couplings and size)
            drawn: Any = {"topology": (topology or options.TopologyName.all_to_all).value}
            drawn |= {"seed": seed, "phases": phases, **settings}
            model = qr.Ensemble(model.statistics, model.sites, size, **drawn)
        fed, when = inputs_from(inputs, length, seed), None
    if statistics is not StatisticsName.boson or levels is not None:
        options.refuse_unused("without uncut bosons", circuit_levels=circuit_levels)
    default = SynthesisName.trotter if pattern or order or steps else SynthesisName.compact
    how = options.synthesis_from(synthesis or default, order, steps, tolerance, circuit_levels)
    if not pattern and how == qr.Compact():
        how = usual_synthesis([reservoir.cycle])
    if device:
        options.refuse_unused("with --stream", window=window if stream else None)
        out = out or unused_path("experiment", "")
        checked_folder(out)
        job = qr.Experiment(
            model,
            fed,
            fake_device(device),
            protocol="online" if stream else None,
            window="auto" if window is None else window or None,
            copies=copies,
            shots=shots,
            seconds=seconds,
            synthesis=how,
            times=when,
            calibrate=calibrate,
        )
        circuit, expected = job.pubs[0][0], job.predict(seed) if predict else None
        if draw:
            formats.require_drawable(circuit)
        with writing("Experiment", out, overwrite=False) as scratch:
            job.save(scratch, export=chosen or "qasm3")
            print(job.report)
        if predict and expected:
            _save_prediction(job, expected, predict, overwrite)
    else:
        options.refuse_unused("without --device", window=window, shots=shots, calibrate=calibrate)
        packing = {"size": size, "copies": copies, "seconds": seconds}
        options.refuse_unused("without --device", **packing, stream=stream, predict=predict)
        if when and len(when) > 1:
            raise ValueError(f"one circuit ends at one time, so several need --device; got {times}")
        out = out or unused_path("circuit", formats.SUFFIXES[format or "qasm3"])
        checked_new(out, formats.FILE_SUFFIXES, overwrite, sources)
        circuit = qr.to_circuit(model, fed, how, time=when[0] if when else None)
        if draw:
            formats.require_drawable(circuit)
        with writing("Circuit", out, overwrite) as scratch:
            qr.export_circuit(circuit, scratch, chosen)
            print(
                f"{circuit.num_qubits} qubits, {two_qubit_gates(circuit):,} gates on two or more, "
                f"error {circuit.metadata['error']:.1e}"
            )
    if draw:
        with writing("Drawing", draw, overwrite) as scratch:
            qr.draw_circuit(circuit, scratch)


def _save_prediction(job: Any, record: Any, path: Path, overwrite: bool) -> None:

    settings = {"protocol": record.protocol, "predicted_for": job.report.device}
    results = as_results(job.names, record.features, record.errors, record.inputs, **settings)
    with writing("Prediction", path, overwrite) as scratch:
        qr.save_results(results, scratch)
