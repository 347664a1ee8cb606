"""A command's refusal names options, and taking them makes the command run."""

import re

import pytest

MEMORY = "memory --sites 2 --dt 0.3 --size 1 --delays 1 --washout 5 --train 40 --test 10"
EXPORT = "export --sites 2 --dt 0.1 --inputs 0.2"
WEAK = f"{MEMORY} --strength 0.5 --statistics"
BOSONS = f"{EXPORT} --out c.qpy --statistics boson"
PYTHON = r"\w\(|\w="


@pytest.mark.parametrize(
    ("command", "refused", "advice", "taken"),
    [
        (f"{WEAK} fermion --measure z", "--shots 9", "leave out --shots", ""),
        (f"{WEAK} fermion --measure z --shots 9", "", "occupations", "--observables occupations"),
        (f"{WEAK} qubit --measure y --shots 9", "--observables z", "x or y", "--observables y"),
        (f"{EXPORT} --device jakarta --stream --out job", "--observables hopping", "leave out", ""),
        (f"{BOSONS} --dephasing 0.1", "--circuit-levels 4", "--levels 5, and no", "--levels 5"),
        (BOSONS, "--synthesis trotter", "or --synthesis compact", "--synthesis compact"),
        (f"{BOSONS} --synthesis trotter", "", "--levels 5", "--levels 5"),
        (
            f"{MEMORY} --statistics fermion --sites 40 --observables occupations --train 50",
            "",
            "--inject mixed",
            "--inject mixed",
        ),
    ],
)
def test_the_advice_works(qrecall, command, refused, advice, taken):
    text = qrecall(f"{command} {refused}", 2).partition("Error: ")[2]
    assert advice in text
    assert not re.search(PYTHON, text.partition(": ")[2].replace("levels=2", ""))
    qrecall(f"{command} {taken}")
