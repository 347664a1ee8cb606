import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import qrecall as qr
from qrecall.cli.readers.images import read_image

GREYS = np.array([[0, 0.2, 0.6], [1, 0.4, 0.8]])


@pytest.mark.parametrize(
    ("name", "dtype", "white"),
    [
        ("a.tif", np.float32, 1),
        ("a.tif", np.float32, 255),
        ("a.tif", np.int32, 255),
        ("a.tif", np.int32, 2**16 - 1),
        ("a.tif", np.int32, 2**31 - 1),
        ("a.tif", np.uint16, 2**16 - 1),
        ("a.png", np.uint16, 2**16 - 1),
        ("a.png", np.uint8, 255),
    ],
)
def test_every_depth_gives_the_same_greys(name, dtype, white, tmp_path):
    Image.fromarray((GREYS * white).astype(dtype)).save(tmp_path / name)
    assert_allclose(read_image(tmp_path / name), GREYS, atol=1e-6)


@pytest.mark.parametrize("values", [GREYS - 0.5, 1.02 * GREYS, 4095 * GREYS])
def test_an_unclear_white_is_refused(values, tmp_path):
    Image.fromarray(values.astype(np.float32)).save(tmp_path / "a.tif")
    with pytest.raises(ValueError, match="unclear which is white"):
        read_image(tmp_path / "a.tif")


def png(path, width, height, colour, *chunks):
    """A 16-bit file, which Pillow does not write in every form."""
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 16, colour, 0, 0, 0)
    framed = (
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (header, *chunks, b"IEND")
    )
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    return path


@pytest.mark.parametrize(("colour", "channels"), [(0, 1), (2, 3)], ids=["grey", "RGB"])
def test_a_16_bit_png_keeps_its_transparency(colour, channels, tmp_path):
    row = np.repeat([0, 0x1234, 0xFFFF], channels).astype(">u2").tobytes()
    chunks = b"tRNS" + b"\x12\x34" * channels, b"IDAT" + zlib.compress(b"\0" + row)
    assert_allclose(read_image(png(tmp_path / "a.png", 3, 1, colour, *chunks)), [[0, np.nan, 1]])


@pytest.mark.parametrize("side", [12_000, 20_000])
def test_a_huge_image_is_refused_before_it_is_read(side, tmp_path):
    with pytest.raises(qr.TooLargeError, match="scale .* down"):
        read_image(png(tmp_path / "a.png", side, side, 0, b"IDAT"))


def test_twelve_bits_in_a_sixteen_bit_file_are_not_read_as_black(tmp_path):
    Image.fromarray((4095 * GREYS).astype(np.uint16)).save(tmp_path / "a.png")
    with pytest.raises(ValueError, match="from 0 to 4095"):
        read_image(tmp_path / "a.png")
