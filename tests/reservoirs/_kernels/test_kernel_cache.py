"""Kernels run where their cache cannot be written or read, and are never stale."""

import errno
import importlib
import sys

import pytest
from numba import config
from numba.core import caching

from qrecall.reservoirs._kernels import jit

SOURCE = (
    "from qrecall.reservoirs._kernels.jit import compiled\n@compiled\ndef double(x): return 2 * x"
)


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    """Imports a kernel anew, runs it, and says whether it came from the cache."""
    (tmp_path / "own_kernel.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(config, "CACHE_DIR", "")

    def load():
        sys.modules.pop("own_kernel", None)
        double = importlib.import_module("own_kernel").double
        assert double(21) == 42
        return bool(double.stats.cache_hits)

    return load


def failing(number):
    def fail(*_):
        raise OSError(number, "refused")

    return fail


def test_a_read_only_install_and_home(kernel, monkeypatch):
    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", failing(errno.EROFS))
    assert [kernel(), kernel()] == [False, False]


def test_a_full_disk(kernel, monkeypatch):
    with monkeypatch.context() as full:
        full.setattr(caching.IndexDataCacheFile, "_save_data", failing(errno.ENOSPC))
        assert not kernel()
    assert [kernel(), kernel()] == [False, True]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_cache_that_was_cut_short(suffix, kernel, tmp_path):
    kernel()
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:20])
    assert [kernel(), kernel()] == [False, True]


def test_an_upgrade_of_another_kernels_file_compiles_again(kernel, monkeypatch):
    assert [kernel(), kernel()] == [False, True]
    monkeypatch.setattr(jit, "_kernel_sources", lambda: "upgraded")
    assert not kernel()
