"""The linear readout: least squares with a bias, and the capacity that it reaches."""

from collections.abc import Callable

import numpy as np
lazy from scipy.linalg import svd

from qrecall.reservoirs._support.arrays import Array, Floats

ROUNDING = 1e-12
"""Directions in which features vary less than this hold only rounding errors."""


def directions(centred: Floats) -> tuple[Floats, Floats]:
    """The singular values of [..., step, feature], falling, and their directions as rows.

    One Gram matrix would square the condition number. A second, of the roughly whitened features,
    restores the accuracy of a QR decomposition at a fraction of its cost.
    """
    count = centred.shape[-1]
    values, vectors = np.linalg.eigh(centred.mT @ centred)
    roots = np.sqrt(values.clip(0) + 1e-15 * count * values[..., -1:] + 1e-300)[..., None, :]
    rough = centred @ (vectors / roots)
    values, turn = np.linalg.eigh(rough.mT @ rough)
    return _svd(np.sqrt(values.clip(0))[..., None] * turn.mT @ (vectors * roots).mT)


def _svd(matrices: Floats) -> tuple[Floats, Floats]:
    try:
        return np.linalg.svd(matrices)[1:]
    except np.linalg.LinAlgError:
        if matrices.ndim > 2:
            # One at a time, so that no result depends on the others in its batch.
            singular, right = zip(*map(_svd, matrices), strict=True)
            return np.array(singular), np.array(right)
        # LAPACK's divide and conquer can fail on many zero singular values. QR iteration does not.
        return svd(matrices, lapack_driver="gesvd")[1:]


def above_rounding(singular: Floats, scale: Floats, steps: int) -> Array:
    """Which of these singular values are real, for features whose means reach `scale`."""
    return singular > ROUNDING * np.maximum(
        np.maximum(scale, 1) * np.sqrt(steps), singular[..., :1]
    )


def whitening(centred: Floats, scale: Floats) -> Floats:
    """B for which centred · B has orthonormal columns, or zero ones where only rounding is left."""
    singular, right = directions(centred)
    real = above_rounding(singular, scale, centred.shape[-2])
    return right.mT * np.divide(1, singular, out=np.zeros_like(singular), where=real)[..., None, :]


def _means(values: Floats) -> Floats:
    """Over the steps. A product is several times quicker than a sum along that axis."""
    return np.full((1, values.shape[-2]), 1 / values.shape[-2]) @ values


def predictions(
    features: Floats, targets: Floats, train: int, ridge: Floats | float = 0.0
) -> Floats:
    """For the steps after the first `train`, from features [..., step, feature] and their targets.

    `ridge` is a penalty on the squared weights: one for all, or one a feature.
    """
    weights, bias = _solver(features[..., :train, :], ridge)(targets[..., :train, :])
    return features[..., train:, :] @ weights + bias


def normalized_error(predictions: Floats, targets: Floats) -> Floats:
    """The mean squared error over the targets' variance, over the steps of [..., step, target]."""
    return ((predictions - targets) ** 2).mean(axis=-2) / targets.var(axis=-2)


def _solver(
    features: Floats, ridge: Floats | float = 0.0
) -> Callable[[Floats], tuple[Floats, Floats]]:
    mean = _means(features)
    centred = features - mean
    rows = centred
    if np.any(ridge):
        # A penalty is least squares with one more row a feature, whose target is zero.
        extra = np.sqrt(ridge) * np.eye(features.shape[-1])
        rows = np.concatenate(
            [centred, np.broadcast_to(extra, (*centred.shape[:-2], *extra.shape))], -2
        )
    basis = whitening(rows, abs(mean).max(axis=-1))
    white = centred @ basis

    def solve(targets: Floats) -> tuple[Floats, Floats]:
        wanted = _means(targets)
        weights = basis @ (white.mT @ (targets - wanted))
        return weights, wanted - mean @ weights

    return solve


def squared_correlation(predictions: Floats, targets: Floats) -> Floats:
    """Pearson's r² over the steps of [..., step, target]; 0 where either side is constant."""
    x, y = (side - _means(side) for side in (predictions, targets))
    xy, xx, yy = (np.einsum("...ij,...ij->...j", a, b) for a, b in ((x, y), (x, x), (y, y)))
    return np.divide(xy**2, xx * yy, out=np.zeros_like(xy), where=xx * yy > 0).clip(max=1)


def capacity(features: Floats, targets: Floats, train: int) -> Floats:
    """Fit on the first `train` steps, and score on the rest."""
    return scorer(features, train)(targets)


def scorer(features: Floats, train: int) -> Callable[[Floats], Floats]:
    """`capacity` for these features, as a function that takes the targets a few at a time."""
    solve = _solver(features[..., :train, :])

    def score(targets: Floats) -> Floats:
        weights, _ = solve(targets[..., :train, :])
        return squared_correlation(features[..., train:, :] @ weights, targets[..., train:, :])

    return score
