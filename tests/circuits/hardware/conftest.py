import pytest
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeJakartaV2


@pytest.fixture(scope="session")
def fez():
    """156 qubits with CZ."""
    return FakeFez()


@pytest.fixture(scope="session")
def jakarta():
    """7 qubits with CX, whose longest line has 5."""
    return FakeJakartaV2()
