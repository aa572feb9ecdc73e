"""Bitsets, as vectors of whole blocks, and the few other vector routines that kernels share."""

from typing import Any

from anchorex_plugin.native.bits import (
    LANES,
    bit_plane,
    block,
    lowest_bit,
    no_bits,
    occupied,
    popcount,
    popcounts,
    put_block,
    total,
)
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Bytes, Ints, Longs


@small_kernel
def words_for(n_bits: int) -> int:
    return max(1, (n_bits + 64 * LANES - 1) >> 9) * LANES


@small_kernel
def clear(target: Longs) -> None:
    for w in range(0, len(target), LANES):
        put_block(target, w, no_bits())


@kernel
def fill(target: Longs, n_bits: int) -> None:
    """Set the first bits and no others."""
    for w in range(len(target)):
        target[w] = -1 if 64 * w + 64 <= n_bits else (1 << max(n_bits - 64 * w, 0)) - 1


@small_kernel
def unite(target: Longs, a: Longs, b: Longs) -> None:
    for w in range(0, len(target), LANES):
        put_block(target, w, block(a, w) | block(b, w))


@small_kernel
def intersect(target: Longs, a: Longs, b: Longs) -> None:
    for w in range(0, len(target), LANES):
        put_block(target, w, block(a, w) & block(b, w))


@small_kernel
def subtract(target: Longs, a: Longs, b: Longs) -> None:
    for w in range(0, len(target), LANES):
        put_block(target, w, block(a, w) & ~block(b, w))


@small_kernel
def overlap(a: Longs, b: Longs) -> bool:
    common = no_bits()
    for w in range(0, len(a), LANES):
        common |= block(a, w) & block(b, w)
    return occupied(common) != 0


@small_kernel
def within(a: Longs, b: Longs, among: Longs) -> bool:
    """Whether `a` is a subset of `b`, counting only the bits of `among`."""
    outside = no_bits()
    for w in range(0, len(a), LANES):
        outside |= block(a, w) & ~block(b, w) & block(among, w)
    return occupied(outside) == 0


@small_kernel
def count_common(a: Longs, b: Longs) -> int:
    counts = no_bits()
    for w in range(0, len(a), LANES):
        counts += popcounts(block(a, w) & block(b, w))
    return total(counts)


@small_kernel
def add_bit(target: Longs, bit: int) -> None:
    target[bit >> 6] |= 1 << (bit & 63)


@small_kernel
def has_bit(words: Longs, bit: int) -> bool:
    return words[bit >> 6] >> (bit & 63) & 1 != 0


@kernel
def pick_bit(words: Longs, share: float) -> int:
    """The set bit that has this share of them before it, or -1."""
    rank = int(share * count_common(words, words))
    for word in range(len(words)):
        bits = words[word]
        if rank < popcount(bits):
            for _ in range(rank):
                bits &= bits - 1
            return 64 * word + lowest_bit(bits)
        rank -= popcount(bits)
    return -1


@kernel
def slice_bits(planes: Longs, weights: Bytes, among: Longs, n_planes: int) -> None:
    """Store a weight per bit as bitsets, one for each binary digit, block by block."""
    for word in range(len(among)):
        for plane in range(n_planes):
            at = (word & -LANES) * n_planes + plane * LANES + (word & LANES - 1)
            planes[at] = bit_plane(weights, 64 * word, 1 << plane) & among[word]


@small_kernel
def weigh_block(bits: Any, planes: Longs, start: int, n_planes: int) -> Any:
    """The weight of each word of the block that starts at a word."""
    weight = no_bits()
    for plane in range(n_planes - 1, -1, -1):
        weight += weight + popcounts(bits & block(planes, start * n_planes + plane * LANES))
    return weight


@small_kernel
def next_random(state: int) -> tuple[int, float]:
    """The next state of a linear congruential generator, and a number from 0 to 1."""
    state = state * 6364136223846793005 + 1442695040888963407
    return state, (state >> 40 & 0xFFFFFF) / (1 << 24)


@kernel
def copy(target: Ints, source: Ints) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@kernel
def differ(a: Ints, b: Ints) -> bool:
    differences = 0
    for i in range(len(a)):
        differences |= a[i] ^ b[i]
    return differences != 0


@kernel
def exceeds(a: Ints, b: Ints) -> bool:
    """Whether any element of `a` is the greater."""
    signs = 0
    for i in range(len(a)):
        signs |= b[i] - a[i]
    return signs < 0


@kernel
def sort_by_key(keys: Longs, values: Ints, start: int, end: int) -> None:
    """Shell sort, ascending."""
    gap = 1
    while 9 * gap < end - start:
        gap = 3 * gap + 1
    while gap > 0:
        for i in range(start + gap, end):
            key, value, j = keys[i], values[i], i
            while j - gap >= start and keys[j - gap] > key:
                keys[j] = keys[j - gap]
                values[j] = values[j - gap]
                j -= gap
            keys[j] = key
            values[j] = value
        gap //= 3
