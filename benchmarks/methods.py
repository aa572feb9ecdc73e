"""The default search beside the paper's algorithm, `method="sat"`, on one fold of the paper's protocol.

A row is finished when its rule is proven both most anchored and minimal. One that is not counts as the time limit.
"""

from __future__ import annotations

from anchorex_plugin import AnchoredExplainer
from benchmarks.cases import warm_up
from benchmarks.measuring import count_of, duration, parser_for, print_header, print_row, timed
from benchmarks.protocol import folds, load


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("names", nargs="*", help="data sets; by default all")
    parser.add_argument("--rows", type=int, default=10)
    parser.add_argument("--limit", type=float, default=20, help="seconds per row")
    options = parser.parse_args()
    warm_up()
    columns = "sat: finished", "sat: total k", "sat: time", "box: finished", "box: total k", "box: time", "ratio"
    print_header(f"{options.rows} rows, with {options.limit:g} s each", "data set", *columns)
    for name, X, y in load(options.names, options.data):
        fold, cells, times = next(folds(X, y, options.seed)), [], []
        for method in "sat", "box":
            explainer = AnchoredExplainer(fold.forest, *fold.references(0.1), method=method)
            explainer(fold.test[-1:], time_limit=0)
            seconds, rules = timed(
                explainer, fold.test[: options.rows], time_limit=options.limit, widen=False, progress=False
            )
            finished = count_of(rule.optimal and rule.minimal for rule in rules)
            cells += [finished, sum(rule.k for rule in rules), duration(seconds)]
            times.append(seconds)
        print_row(name, *cells, f"{times[0] / times[1]:,.0f}")


if __name__ == "__main__":
    main()
