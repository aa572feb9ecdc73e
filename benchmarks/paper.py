"""Run the paper's experiment and print the columns of its Table 2.

The defaults are the paper's and can take hours. For a quick look:

    python -m benchmarks.paper balance wine --folds 1 --shares 10 --limit 2

columns:
  k=0 TO    rows that reached the time limit without an anchor
  k=0       rows proven to have no 1-anchored explanation
  k>0       rows with one anchor or more
  mean k>0  their mean number of anchors
  time      mean seconds of the rows that finished
  TO        rows not proven both most anchored and subset-minimal in time
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from statistics import fmean

from anchorex_plugin import AnchoredExplainer, Rule
from benchmarks.protocol import BUNDLED, N_FOLDS, folds, load

LINE = "{:<16}{:>11}{:>6}{:>6}{:>8}{:>6}{:>6}{:>10}{:>9}{:>5}"
HEADER = LINE.format("data set", "conditions", "refs", "rows", "k=0 TO", "k=0", "k>0", "mean k>0", "time", "TO")


def table_2(rules: Sequence[Rule]) -> tuple[int | str, ...]:
    anchors = [rule.k for rule in rules if rule.k]
    seconds = [rule.stats.seconds for rule in rules if rule.optimal and rule.minimal]
    unanchorable = sum(rule.k_bound == 0 for rule in rules)
    return (
        len(rules) - len(anchors) - unanchorable,
        unanchorable,
        len(anchors),
        f"{fmean(anchors):.1f}" if anchors else "-",
        f"{fmean(seconds):.4f}" if seconds else "-",
        len(rules) - len(seconds),
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help=f"data sets; by default all. Bundled: {', '.join(BUNDLED)}")
    parser.add_argument("--data", type=Path, help="a folder of CSV files whose last column is the class")
    parser.add_argument("--method", choices=["box", "sat"], default="box")
    parser.add_argument("--folds", type=int, choices=range(1, N_FOLDS + 1), default=N_FOLDS, help="how many to run")
    parser.add_argument("--rows", type=int, default=10, help="test rows per fold")
    parser.add_argument(
        "--shares", type=float, nargs="+", default=[5, 10, 20], help="references, in %% of training rows"
    )
    parser.add_argument("--limit", type=float, default=60, help="seconds per row")
    parser.add_argument("--as-fitted", action="store_true", help="keep scikit-learn's weighted leaves")
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    print(HEADER)
    for name, X, y in load(options.names, options.data):
        cases = list(islice(folds(X, y, options.seed, majority=not options.as_fitted), options.folds))
        for share in options.shares:
            rules, sizes = [], []
            for fold in cases:
                explainer = AnchoredExplainer(fold.forest, *fold.references(share / 100), method=options.method)
                rules += explainer(fold.test[: options.rows], time_limit=options.limit, widen=False, progress=False)
                sizes.append(len(explainer.model.conditions))
            print(LINE.format(name, round(fmean(sizes)), f"{share:g}%", len(rules), *table_2(rules)), flush=True)


if __name__ == "__main__":
    main()
