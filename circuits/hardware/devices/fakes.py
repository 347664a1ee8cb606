"""IBM's snapshots of its devices, by name."""

from qiskit.providers import BackendV2

from qrecall.reservoirs._support.extras import needing_extra


def fake_device(name: str) -> BackendV2:
    """From "fez", "fake_fez" or "FakeFez"."""
    with needing_extra("ibm", "a fake IBM device"):
        from qiskit_ibm_runtime import fake_provider

    def plain(text: str) -> str:
        return text.lower().replace("_", "").removeprefix("fake").removesuffix("v2")

    known = {
        plain(key): kind
        for key, kind in vars(fake_provider).items()
        if isinstance(kind, type) and issubclass(kind, BackendV2)
    }
    if plain(name) not in known:
        raise ValueError(f"device must be one of {', '.join(sorted(known))}; got {name!r}")
    return known[plain(name)]()
