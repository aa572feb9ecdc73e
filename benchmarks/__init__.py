"""Benchmarks, run from the repository's root as `python -m benchmarks.NAME`."""

import os

# Native libraries read this as they load, and subprocesses inherit it.
os.environ["OMP_NUM_THREADS"] = "1"
