"""What all tests share: one thread per library, Ctrl-C, and kernels that are compiled once."""

import os
import signal

import pytest

# Set before any library loads. Workers fill the cores already, and OpenMP threads that wait for a core spin.
for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS":
    os.environ.setdefault(name, "1")

# A shell's background job starts with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """Fill numba's cache before the workers start, or each would compile the same kernels."""
    from anchorex_plugin.prover.prove import prove
    from anchorex_plugin.search.kernels.steps import run_step

    prove.load()
    run_step.load()
