"""The linear readout: least squares with a bias, and the capacity that it reaches."""

import numpy as np

from qrecall.reservoirs.arrays import Floats

ROUNDING = 1e-12
"""Directions in which features vary less than this hold only rounding errors."""


def fit(features: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Weights and bias, from features [..., step, feature] and targets [..., step, target]."""
    steps, count = features.shape[-2:]
    joined = np.concatenate([features, targets], axis=-1)
    mean = joined.mean(axis=-2, keepdims=True)
    # QR, because the normal equations would square the condition number.
    triangle = np.asarray(np.linalg.qr(joined - mean, mode="r"))[..., :count, :]
    left, values, right = np.linalg.svd(triangle[..., :count], full_matrices=False)
    scale = np.maximum(abs(mean[..., :count]).max(axis=-1), 1) * np.sqrt(steps)
    significant = values > ROUNDING * np.maximum(scale, values[..., :1])
    inverse = np.divide(1, values, out=np.zeros_like(values), where=significant)
    weights = right.mT @ (inverse[..., None] * (left.mT @ triangle[..., count:]))
    return weights, mean[..., count:] - mean[..., :count] @ weights


def squared_correlation(predictions: Floats, targets: Floats) -> Floats:
    """Pearson's r² over the steps of [..., step, target]; 0 where either side is constant."""
    x, y = (side - side.mean(axis=-2, keepdims=True) for side in (predictions, targets))
    xy, xx, yy = (np.einsum("...ij,...ij->...j", a, b) for a, b in ((x, y), (x, x), (y, y)))
    return np.divide(xy**2, xx * yy, out=np.zeros_like(xy), where=xx * yy > 0).clip(max=1)


def capacity(features: Floats, targets: Floats, train: int) -> Floats:
    """Fit on the first `train` steps, and score on the rest."""
    weights, _ = fit(features[..., :train, :], targets[..., :train, :])
    return squared_correlation(features[..., train:, :] @ weights, targets[..., train:, :])
