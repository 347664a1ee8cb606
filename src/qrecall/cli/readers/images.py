"""People's image files as greys."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, TiffImagePlugin

from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs._support.quotas import TooLargeError
from qrecall.tasks.potts.memory import require_recallable

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")
_WHITES = 1, 255, 2**16 - 1, 2**31 - 1, 2**32 - 1
_LEAST_SHARE = 1 / 8


def read_image(path: Path) -> Floats:
    """Greys from 0 to 1, with NaN where the image is transparent."""
    try:
        # The size is checked here, before any pixel is read.
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            opened = Image.open(path)
    except Image.DecompressionBombError as error:
        raise TooLargeError(f"{path} has too many pixels to store: scale it down") from error
    with opened as image:
        require_recallable(image.width * image.height, 2, f"scale {path} down")
        return _deep(image, path) if image.mode[0] in "IF" else _shallow(image, path)


def _shallow(image: Any, path: Path) -> Floats:
    if image.format == "PNG" and image.tile[0][3] == "RGB;16B" and "transparency" in image.info:
        # Pillow cuts 16-bit colours to their high bytes, but not the transparent one.
        image.info["transparency"] = tuple(value >> 8 for value in image.info["transparency"])
    pixels = ImageOps.exif_transpose(image).convert("RGBA").convert("LA")
    grey, alpha = np.moveaxis(np.asarray(pixels), -1, 0)
    return np.where(alpha < 128, np.nan, grey / _white(grey, path))


def _deep(image: Any, path: Path) -> Floats:
    """One channel of 16 or 32 bits."""
    tags, values = getattr(image, "tag_v2", {}), np.asarray(ImageOps.exif_transpose(image))
    if values.dtype == np.int32 and tags.get(TiffImagePlugin.SAMPLEFORMAT, (1,)) == (1,):
        # Pillow holds unsigned samples as signed ones.
        values = values.view(np.uint32)
    greys = values / _white(values, path)
    if tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == 0:
        greys = 1 - greys
    return np.where(values == image.info.get("transparency"), np.nan, greys).astype(float)


def _white(values: Any, path: Path) -> float:
    """The usual value that the brightest comes near. A mask or a camera may use few of the bits."""
    known = values[~np.isnan(values)]
    low, high = known.min(initial=0), known.max(initial=0)
    for white in _WHITES if low >= 0 else ():
        if high <= white and (white == 1 or high >= _LEAST_SHARE * white):
            return white
    raise ValueError(
        f"{path} has greys from {low:g} to {high:g}, so it is unclear which is white: stretch "
        "them to the whole range of 8 or 16 bits"
    )
