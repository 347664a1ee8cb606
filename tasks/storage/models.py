"""Reservoirs, ensembles and fitted estimators as JSON. Loading runs no code."""

from typing import Any

from qrecall.reservoirs._support.files import PathLike, checked_output, read_json, write_json
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.tasks.ensembles.family import Family
from qrecall.tasks.ensembles.listed import checked_model
from qrecall.tasks.forecasting import migrations
from qrecall.tasks.forecasting import stored as estimators
from qrecall.tasks.storage import forms
from qrecall.tasks.storage.schema import Form, Schema

FORMAT_VERSION = 3
_MIGRATIONS = forms.FROM_VERSION_1 | migrations.FROM_VERSION_1, forms.FROM_VERSION_2


def _standing_in(value: Any) -> Form:
    return estimators.standing_in(value) or forms.standing_in(value)


SCHEMA = Schema([*forms.FORMS, *estimators.FORMS], _standing_in)


def save_model(model: Any, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a reservoir, an ensemble or a fitted estimator to a JSON file.

    The file holds no code. An ensemble that your own code draws is therefore written as its
    reservoirs, up to 100,000. It loads as an ensemble of just those, which tasks feed the same
    inputs.

    Args:
        model: A `Reservoir`, a list or `Ensemble` of them, or one of qrecall's fitted estimators.
        path: The file's name, which ends in .json.
        overwrite: Whether a file that already has this name may be replaced.

    Raises:
        FileExistsError: If the file exists and `overwrite` is False.
        ValueError: If the model holds something that the format cannot, such as an input function
            of your own, a backend, or a readout that is not one of scikit-learn's linear models.

    Examples:
        >>> save_model(Reservoir("fermion", [[0, 1], [1, 0]], dt=2), "pair.json")
        >>> load_model("pair.json").dt
        2.0
    """
    if isinstance(model, list | tuple):
        checked_model(model)
    elif not isinstance(model, Reservoir | Family):
        estimators.require_fitted(model)
    path = checked_output(path, (".json",), overwrite)
    write_json(path, FORMAT_VERSION, {"model": SCHEMA.encode(model)}, overwrite)


def load_model(path: PathLike) -> Any:
    """Read a file that `save_model` wrote, in this release or an earlier one. It runs no code.

    Args:
        path: The JSON file's name.

    Returns:
        The reservoir, list, ensemble or fitted estimator that was saved.

    Raises:
        ValueError: If the file is damaged, or is in the format of a later release.

    Examples:
        >>> from qrecall import Ensemble
        >>> save_model(Ensemble("qubit", size=20), "qubits.json")
        >>> len(load_model("qubits.json"))
        20
    """

    def build(stored: dict[str, Any]) -> Any:
        return SCHEMA.decode(stored["model"], _MIGRATIONS[stored["format_version"] - 1 :])

    return read_json(path, FORMAT_VERSION, build)
