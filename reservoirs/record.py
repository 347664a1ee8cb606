"""Features that were measured, or simulated elsewhere."""

from dataclasses import dataclass, field

from numpy.typing import ArrayLike

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats, frozen


@dataclass(frozen=True, eq=False, init=False)
class Record:
    """One series of inputs and the features that followed each, from a lab or anywhere else.

    `memory_capacity`, `parity_capacity`, `information_capacity`, `eigentasks` and `score` take it
    in place of a reservoir. It keeps each argument as an attribute of the same name.

    Args:
        inputs: One number for each step. For `score` there may be several columns.
        features: One row for each step, read after that step's input was fed.
        errors: The features' standard errors, in their shape, or None if they are not known. They
            are used only by `score` with `ridge="auto"`, which trusts noisy features less.
        protocol: A note on how the features were measured, such as "online", or None. Results keep
            it as an attribute.

    Examples:
        >>> import numpy as np
        >>> from qrecall import memory_capacity
        >>> u = np.random.default_rng(0).random(1000)
        >>> delay_line = Record(u, np.c_[u, np.roll(u, 1), np.roll(u, 2)])
        >>> memory_capacity(delay_line, delays=[1, 2, 3]).values.round(1).tolist()
        [1.0, 1.0, 0.0]
    """

    inputs: Floats = field(repr=False)
    features: Floats = field(repr=False)
    errors: Floats | None = field(repr=False)
    protocol: str | None = None

    def __init__(
        self,
        inputs: ArrayLike,
        features: ArrayLike,
        errors: ArrayLike | None = None,
        *,
        protocol: str | None = None,
    ) -> None:
        series, table = checks.real_array("inputs", inputs), checks.real_array("features", features)
        if series.ndim not in (1, 2) or not series.size:
            raise ValueError(f"inputs must have one row a step; got shape {series.shape}")
        # One series that went to several input sites is still one series.
        series = series[:, 0] if series.ndim > 1 and (series[:, 0] == series.T).all() else series
        if table.ndim not in (1, 2) or len(table) != len(series) or not table.size:
            raise ValueError(
                f"features must have a row for each of the {len(series)} inputs; got shape "
                f"{table.shape}"
            )
        spreads = None if errors is None else checks.real_array("errors", errors)
        if spreads is not None:
            if spreads.shape != table.shape:
                raise ValueError(
                    f"errors must have the features' shape, {table.shape}; got {spreads.shape}"
                )
            checks.every("errors", spreads, spreads >= 0, "be at least 0")
            spreads = frozen(spreads.reshape(len(series), -1))
        vars(self).update(
            inputs=frozen(series),
            features=frozen(table.reshape(len(series), -1)),
            errors=spreads,
            protocol=checks.instance("protocol", protocol, str | None, "text"),
        )
