"""Which rows of the sample meet some conditions, and their weight in each bin."""

from anchorex_plugin.native.bits import LANES, block, lowest_bit, put_block
from anchorex_plugin.native.bitsets import clear
from anchorex_plugin.native.jit import kernel
from anchorex_plugin.native.memory import Bytes, Ints, Longs, State, row
from anchorex_plugin.reasons.binning import MOST_BINS

ROW_WEIGHT = 1 << 16
HISTOGRAM_SIZE = 2 * MOST_BINS + 8
"""Per bin, the weight that agrees with the label and the weight that does not. Padding spreads them over the cache."""


class BinnedSample(State):
    n_features: int
    by_row: Bytes
    """Bins, to be read as unsigned."""
    by_feature: Bytes
    weights: Ints
    """In units of which a reference has `ROW_WEIGHT`. Runs of additions to one bin are quicker in integers."""
    classes: Ints
    first_bin: Ints
    up_to: Longs
    """Per bin of each feature, a bitset of the rows in it or in an earlier one."""
    all_rows: Longs


@kernel
def find_rows(sample: BinnedSample, feature: int, chosen: Bytes, rows: Longs) -> None:
    """Each run of chosen bins is the difference of two cumulative bitsets."""
    first = sample.first_bin[feature]
    n_bins = sample.first_bin[feature + 1] - first
    clear(rows)
    for b in range(n_bins):
        if chosen[b] != (chosen[b + 1] if b + 1 < n_bins else 0):
            up_to = row(sample.up_to, first + b, len(rows))
            for w in range(0, len(rows), LANES):
                put_block(rows, w, block(rows, w) ^ block(up_to, w))


@kernel
def tally_feature(sample: BinnedSample, rows: Longs, label: int, feature: int, histogram: Longs) -> None:
    weights, classes = sample.weights, sample.classes
    bins = row(sample.by_feature, feature, len(weights))
    for b in range(2 * (sample.first_bin[feature + 1] - sample.first_bin[feature])):
        histogram[b] = 0
    for w in range(len(rows)):
        word = rows[w]
        while word:
            i = 64 * w + lowest_bit(word)
            word &= word - 1
            histogram[2 * (bins[i] & 255) + (classes[i] != label)] += weights[i]


@kernel
def tally_features(sample: BinnedSample, rows: Longs, label: int, histograms: Longs) -> None:
    """All features' histograms in one pass."""
    for b in range(len(histograms)):
        histograms[b] = 0
    for w in range(len(rows)):
        word = rows[w]
        while word:
            i = 64 * w + lowest_bit(word)
            word &= word - 1
            bins, weight = row(sample.by_row, i, sample.n_features), sample.weights[i]
            start = 1 if sample.classes[i] != label else 0
            for feature in range(len(bins)):
                histograms[start + feature * HISTOGRAM_SIZE + 2 * (bins[feature] & 255)] += weight
