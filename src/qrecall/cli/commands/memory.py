"""`qrecall memory`."""

import textwrap
from collections.abc import Callable
from typing import Annotated, Any

lazy import numpy as np
lazy import xarray as xr

import qrecall as qr
from qrecall.cli import options
from qrecall.cli.options import InputName, MethodName, StatisticsName, option
from qrecall.cli.output import Outputs, print_table, progress_bar
lazy from qrecall.circuits.lowering.code import Code
lazy from qrecall.reservoirs.method import Progress
lazy from qrecall.tasks.capacities.memory import DelayTask
lazy from qrecall.tasks.plots.curves import curves, quartiles
lazy from qrecall.tasks.running.realizations import Realizations
lazy from qrecall.tasks.storage.results import side_by_side

_CHECKED_STEPS = 200
_CURVES_A_TABLE = 4
_MATTERS = 0.01
"""A change of a median capacity."""


def memory(
    statistics: Annotated[
        list[StatisticsName] | None, option("Model", "Repeat for more.", show_default="all")
    ] = None,
    sites: options.Sites = None,
    size: Annotated[
        int | None, option("Model", "Random realizations.", show_default="1,000; 20 as circuits")
    ] = None,
    seed: options.Seed = 0,
    dt: options.Dt = 10.0,
    excitation: Annotated[
        list[int] | None,
        option(
            "Model",
            "Level that a boson input excites; repeat for more.",
            show_default="1 and 2; 1 with --statistics",
        ),
    ] = None,
    levels: options.Levels = None,
    topology: options.Topology = None,
    phases: options.Phases = False,
    couplings: options.Couplings = None,
    observables: options.Observables = None,
    virtual_nodes: options.VirtualNodes = 1,
    inject: options.Inject = InputName.amplitude,
    scale: options.Scale = None,
    loss: options.Loss = "0",
    dephasing: options.Dephasing = "0",
    measure: options.Measure = None,
    strength: options.Strength = None,
    delays: Annotated[str, option("Task", "Delays, as in 1-4,8.")] = "1-8",
    degree: Annotated[str, option("Task", "Powers of the input to recall, as in 1-3.")] = "1",
    washout: Annotated[
        int | None, option("Task", "Steps before training.", show_default="1,000; fermions 3,000")
    ] = None,
    train: Annotated[int, option("Task", "Training steps.")] = 1200,
    test: Annotated[int, option("Task", "Test steps.")] = 300,
    method: options.MethodChoice = MethodName.exact,
    synthesis: options.Synthesis = None,
    device: options.Device = None,
    shots: options.Shots = None,
    order: options.Order = None,
    steps: options.Steps = None,
    tolerance: options.Tolerance = None,
    circuit_levels: options.CircuitLevels = None,
    fuse: options.Fuse = True,
    workers: options.Workers = None,
    plot: options.Plot = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Measure how long reservoirs remember their inputs.

    Without --statistics it compares all three, and first checks small circuits on Aer against the
    exact values.
    """

    outputs = Outputs("memory", plot, out, overwrite, [couplings])
    how = options.method_from(
        method, synthesis, order, steps, tolerance, fuse, device, shots, seed, circuit_levels
    )
    shared: dict[str, Any] = {
        "dt": dt,
        "observables": observables or (),
        "virtual_nodes": virtual_nodes,
        **options.physics_from(inject, scale, loss, dephasing, measure, strength),
    }
    if inject in (InputName.coherent, InputName.squeezed):
        options.refuse_unused(f"with --inject {inject}", excitation=excitation)
        statistics = statistics or [StatisticsName.boson]
    if measure and measure != "z":
        statistics = statistics or [StatisticsName.qubit]
    if couplings:
        options.refuse_unused("with --couplings", size=size)
        shared["couplings"] = options.couplings_from(couplings, sites, topology, phases, seed)
    else:
        shared["sites"] = 4 if sites is None else sites
        shared["size"] = (1000 if method is MethodName.exact else 20) if size is None else size
        shared |= {"seed": seed, "topology": str(topology or "all-to-all"), "phases": phases}
    with_bosons = not statistics or StatisticsName.boson in statistics
    if not with_bosons or levels is not None:
        options.refuse_unused("without uncut bosons", circuit_levels=circuit_levels)
    elif (shots or method is not MethodName.exact) and not circuit_levels:
        raise ValueError(
            "bosons need a cutoff here: pass --levels, or --circuit-levels with --method "
            "compiled, or another --statistics"
        )
    degrees = options.integers("--degree", degree)
    models = {
        label: (qr.Reservoir if couplings else qr.Ensemble)(**kind, **shared)
        for label, kind in _kinds(statistics, excitation, levels).items()
    }
    sources = {
        label: Realizations(model, how, seed, workers=workers) for label, model in models.items()
    }
    wanted, powers = (
        options.integers("--delays", delays),
        degrees if len(degrees) > 1 else degrees[0],
    )
    tasks = {
        label: DelayTask(source, wanted, washout, train, test).powers(powers)
        for label, source in sources.items()
    }
    if not statistics and method is MethodName.exact:
        _check_circuits(seed)
    with progress_bar("Realizations", sum(map(len, sources.values()))) as advance:
        results = {label: task(advance) for label, task in tasks.items()}
    capacity = side_by_side(results, "reservoir")
    outputs.save(capacity)
    _print_quartiles(capacity)
    if method is not MethodName.exact:
        print(f"Largest error of a circuit's step: {capacity.step_error.max():.1e}")
    with outputs.figure() as figure:
        count = capacity.sizes.get("realization", 1)
        spread = f", median and quartiles of {count:,} realizations" if count > 1 else ""
        qr.plot_memory(capacity, figure.subplots()).set_title(f"{capacity.sites} sites{spread}")

    def from_a_full_start(label: str, places: list[int], advance: Progress) -> xr.DataArray:
        full = [1] * int(capacity.sites)
        source = Realizations(models[label], how, seed, full, workers, places)
        return DelayTask(source, wanted, washout, train, test, False).powers(powers)(advance)

    _print_effect_of_start(results, from_a_full_start)


def _kinds(
    statistics: list[StatisticsName] | None, excitations: list[int] | None, levels: int | None
) -> dict[str, dict[str, Any]]:
    """Each curve's label and what sets it apart."""
    names = [str(name) for name in statistics or StatisticsName]
    if "boson" not in names:
        options.refuse_unused("without bosons", excitation=excitations, levels=levels)
    kinds: dict[str, dict[str, Any]] = {}
    for name in names:
        if name != "boson":
            kinds[name] = {"statistics": name}
            continue
        for e in excitations or ([1] if statistics or levels == 2 else [1, 2]):
            kinds[f"boson, e={e}"] = {"statistics": name, "excitation": e, "levels": levels}
    return kinds


def _check_circuits(seed: int) -> None:

    inputs, rows = np.random.default_rng(seed).random(_CHECKED_STEPS), []
    for label, reservoir in {
        "4 qubits": qr.Reservoir.random("qubit", seed=seed),
        "4 fermions": qr.Reservoir.random("fermion", seed=seed),
        "3 bosons, 4 levels": qr.Reservoir.random("boson", 3, seed=seed, levels=4),
    }.items():
        run = qr.simulate(reservoir, inputs, qr.Aer())
        distance = abs(run.features - qr.simulate(reservoir, inputs).features).max()
        formula = run.details["order"], run.details["steps"]
        qubits = Code.of(reservoir.cycle).qubits
        rows.append((label, qubits, *formula, f"{run.error:.1e}", f"{distance:.1e}"))
    print_table(
        f"Trotter circuits on Aer, {_CHECKED_STEPS} inputs",
        ("reservoir", "qubits", "order", "steps", "step error", "distance from exact"),
        rows,
    )


def _print_effect_of_start(
    results: dict[str, xr.DataArray],
    from_a_full_start: Callable[[str, list[int], Progress], xr.DataArray],
) -> None:
    """Runs again those that have not forgotten their start, to say how much that matters."""

    slow = {label: np.flatnonzero(~found.forgotten).tolist() for label, found in results.items()}
    if not (count := sum(map(len, slow.values()))):
        return
    total, of_median, of_one = sum(found.forgotten.size for found in results.values()), 0.0, 0.0
    with progress_bar("From another start", count) as advance:
        for label in filter(slow.get, slow):
            empty = results[label].values.reshape(results[label].forgotten.size, -1)
            full, again = empty.copy(), from_a_full_start(label, slow[label], advance)
            full[slow[label]] = again.values.reshape(len(slow[label]), -1)
            of_median = max(of_median, np.ptp(np.median([full, empty], axis=1), axis=0).max())
            of_one = max(of_one, abs(full - empty).max())
    text = (
        f"Starting with every site filled, and not empty, changes the table's medians by at most "
        f"{of_median:.3f} and one reservoir's capacity by at most {of_one:.3f}. That is because "
        f"{count:,} of the {total:,} keep a trace of their start through the washout."
    )
    print(textwrap.fill(text + " A longer --washout reduces it." * bool(of_median > _MATTERS), 80))


def _print_quartiles(capacity: xr.DataArray) -> None:

    cell = "{1:.3f} ({0:.2f}-{2:.2f})" if "realization" in capacity.dims else "{1:.3f}"
    title = "Memory capacity" + (": median (quartiles)" if "realization" in capacity.dims else "")
    columns = [
        (label, [cell.format(*row).replace("0.", ".") for row in quartiles(curve).T.values])
        for label, curve in curves(capacity, "delay")
    ]
    for start in range(0, len(columns), _CURVES_A_TABLE):
        labels, cells = zip(*columns[start : start + _CURVES_A_TABLE], strict=True)
        print_table(title, ("delay", *labels), zip(capacity.delay.values, *cells, strict=True))
