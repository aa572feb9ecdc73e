"""What kernels stand on: bit routines against naive twins, states, and the compile cache."""

import os
import subprocess
import sys

import numpy as np
import pytest

from anchorex_plugin.native import bitsets
from anchorex_plugin.native.bits import LANES, block, exceeding, lowest_bit, occupied, total
from anchorex_plugin.native.host import Host
from anchorex_plugin.native.jit import Entry
from anchorex_plugin.native.memory import Bytes, Ints, Longs, State, row

from .brute_force import seeds


class Sample(State):
    host: Host
    n_words: int
    sets: Longs
    weights: Bytes
    planes: Longs
    order: Ints
    results: Longs


@Entry
def run_routines(sample: Sample) -> int:
    sets, n, results = sample.sets, sample.n_words, sample.results
    a, b = row(sets, 0, n), row(sets, 1, n)
    bitsets.unite(row(sets, 2, n), a, b)
    bitsets.intersect(row(sets, 3, n), a, b)
    bitsets.subtract(row(sets, 4, n), a, b)
    bitsets.slice_bits(sample.planes, sample.weights, b, 6)
    results[0], results[1], results[2] = bitsets.overlap(a, b), bitsets.within(a, b, a), bitsets.count_common(a, b)
    results[3], results[4] = bitsets.pick_bit(a, 0.5), lowest_bit(a[0])
    results[5], results[6] = occupied(block(a, 0)), exceeding(block(a, 0), 0)
    for w in range(0, n, LANES):
        results[7] += total(bitsets.weigh_block(block(a, w), sample.planes, w, 6))
    bitsets.sort_by_key(a, sample.order, 0, n)
    return 0


@pytest.mark.parametrize("seed", seeds(40))
def test_bit_routines_against_arrays_of_bools(seed):
    rng, n = np.random.default_rng([80, seed]), LANES * (1 + seed % 3)
    a, b = rng.random((2, 64 * n)) < rng.choice([0, 0.003, 0.5, 1], (2, 1))
    sets = np.packbits([a, b, a, a, a], bitorder="little").view(np.int64)
    words, weights = sets[:n].copy(), rng.integers(64, size=64 * n)
    sample = Sample(n_words=n, sets=sets, weights=weights, planes=[0] * 6 * n, order=range(n), results=[0] * 8)
    run_routines.load()
    run_routines(sample)
    assert (np.unpackbits(sample.sets[2 * n :].view(np.uint8), bitorder="little") == np.r_[a | b, a & b, a & ~b]).all()
    ones, lanes = np.flatnonzero(a), 2 ** np.arange(LANES)
    assert sample.results.tolist() == [
        *((a & b).any(), not (a & ~b).any(), (a & b).sum()),
        *(ones[len(ones) // 2] if len(ones) else -1, ones.min(initial=64)),
        *(lanes @ (words[:LANES] != 0), lanes @ (words[:LANES] > 0), weights[a & b].sum()),
    ]
    assert sample.sets[:n].tolist() == words[sample.order].tolist() == sorted(words)


@pytest.mark.parametrize(
    ("field", "value"),
    [("n_word", 1), ("n_words", 0.5), ("order", [0.5]), ("order", 3), ("order", Host()), ("host", Sample())],
)
def test_a_state_refuses_misspelt_fields_and_wrong_types(field, value):
    with pytest.raises(AttributeError if field == "n_word" else TypeError):
        Sample(**{field: value})


PROGRAM = """
import os
from anchorex_plugin.native.host import Host
from anchorex_plugin.native.jit import Entry, kernel

CONSTANT = int(os.environ["CONSTANT"])

@kernel
def constant():
    return CONSTANT

@Entry
def entry(host: Host):
    return constant()

if "FULL_DISK" in os.environ:
    def replace(*_):
        raise OSError(28, "No space left on device")
    os.replace = replace
entry.load()
print(entry(Host()))
"""


def test_the_cache_survives_damage_and_follows_constants(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)

    def compiles(constant, **settings):
        settings |= {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "CONSTANT": str(constant)}
        command = [sys.executable, tmp_path / "program.py"]
        done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
        assert done.stdout.strip() == str(constant), done.stderr
        return "compiling" in done.stderr

    assert compiles(1)
    for pattern, size in ("*.nbc", 100), ("*_1-*.nbi", 0):
        (path,) = tmp_path.rglob(pattern)
        os.truncate(path, size)
        assert compiles(1)
    assert not compiles(1)
    assert compiles(2, FULL_DISK="1")
