from pathlib import Path

import numpy as np
import pytest

import qrecall as qr
from qrecall.tasks.potts import paper as potts_paper
from qrecall.tasks.studies import paper


@pytest.mark.parametrize("figure", paper.FIGURES)
@pytest.mark.slow
def test_every_figure_is_drawn(qrecall, refereed, figure, monkeypatch):
    kinds = paper.Scale.kinds
    monkeypatch.setattr(
        paper.Scale, "kinds", lambda self, *labels, size=0: kinds(self, *labels, size=2)
    )
    monkeypatch.setattr(paper, "_CUTOFFS", {1: 2, 2: 3, 3: 4})
    monkeypatch.setattr(paper, "LARGE_SIZES", (3, 9))
    monkeypatch.setattr(
        paper,
        "information_capacity",
        lambda model, steps: qr.information_capacity(model, 2000, products=50),
    )
    qrecall(f"reproduce {figure.lower()} --out f.nc")
    assert Path(f"figure{figure}.png").exists()
    assert qr.load_results("f.nc").max() > 0.05


def test_errors(qrecall):
    assert "one of 1, 2" in qrecall("reproduce 10", status=2)
    assert "need a cutoff" in qrecall("reproduce 1 --uncut", status=2)


@pytest.mark.parametrize("figure", potts_paper.FIGURES)
@pytest.mark.slow
def test_every_figure_of_the_potts_paper_is_drawn(qrecall, refereed, figure, monkeypatch):
    for name, few in {"_POINTS": 3, "_SPECTRUM_SITES": (2, 3), "_RUN_SITES": (2, 4)}.items():
        monkeypatch.setattr(potts_paper, name, {False: few})
    qrecall(f"reproduce {figure.lower()} --out f.nc")
    assert Path(f"figure{figure}.png").exists()
    values = qr.load_results("f.nc")
    if figure == "P4":
        assert np.corrcoef(values[1].T)[0, 1] < -0.99
    elif figure == "P5":
        assert values.lifetime[0, 1] > values.lifetime[0, 0]
        assert np.isinf(values.mean_field_lifetime).values.tolist() == [True, False]
    else:
        assert (values.branch_overlap if figure == "P1" else values.overlap).max() > 0.99
    assert "--uncut" in qrecall(f"reproduce {figure} --uncut", status=2)
