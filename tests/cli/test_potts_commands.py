from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from figures import legend_texts
from PIL import Image

import qrecall as qr


def test_recall_without_arguments(qrecall, refereed):
    assert qrecall("recall").count("True") == 6
    assert Path("recall.png").exists()
    assert set(qr.sample_images()) <= set(legend_texts(*refereed))


def test_recall_of_text_as_people_save_it(qrecall, refereed):
    Path("w.txt").write_bytes(
        "\ufeff=SUM(A1:A9) $x$\r\n\r\ncafe\u0301 au lait  \r\n[bold]reservoir\r\n".encode()
    )
    output = qrecall("recall w.txt --cue '=SUM(?1' --cue 'café au' --cue '[bold]res' --out r.csv")
    assert "[bold]reservoir" in output
    assert "café au lait" in legend_texts(*refereed)
    assert pd.read_csv("r.csv").recalled.tolist() == [
        "'=SUM(A1:A9) $x$",
        "café au lait",
        "[bold]reservoir",
    ]


def test_recall_of_images_in_any_mode(qrecall):
    ring, cross, face, *_ = qr.sample_images().values()
    Image.fromarray((ring * 255).astype(np.uint8)).convert("P").save("ring.GIF")
    Image.fromarray((cross * 65535).astype(np.uint16)).save("cross.png")
    Image.fromarray((face * 255).astype(np.uint8)).convert("RGB").save("face.jpg", quality=95)
    alpha = np.broadcast_to(np.arange(24) < 12, (24, 24))
    Image.fromarray((np.dstack([cross, alpha]) * 255).astype(np.uint8)).save("cue.png")
    qrecall("recall ring.GIF cross.png face.jpg --cue cue.png --drive 0.05 --out r.nc")
    result = qr.load_results("r.nc")
    assert result.nearest.item() == "cross.png"
    assert result.recalled.item().split() == [str(int(level)) for level in 2 * cross.ravel()]
    assert "never overwritten" in qrecall(
        "recall cross.png --cue cue.png --plot cue.png --overwrite", 2
    )


def test_phases(qrecall, refereed):
    assert "limit cycle" in qrecall("phases --temperature 0.6,1.5 --drive 0:2:3 --out p.nc")
    assert qr.load_results("p.nc").equals(qr.phase_diagram(1, [0.6, 1.5], [0.0, 1, 2]))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("phases --temperature 1:2", "FIRST:LAST:COUNT"),
        ("phases --temperature=-1", "at least 0"),
        ("recall --method exact", "at most 8 sites"),
        ("recall --missing 1", "below 1"),
        ("recall none.txt", "none.txt"),
    ],
)
def test_errors(qrecall, line, message):
    assert message in qrecall(line, status=2)
