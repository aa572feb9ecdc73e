"""Rules under default settings, for default models, with all their training rows as references.

A row is finished when its rule is proven both most anchored and minimal within the time limit.
"""

from __future__ import annotations

from statistics import median

from benchmarks.cases import KINDS, fit, load, warm_up
from benchmarks.measuring import count_of, duration, parser_for, print_header, print_row, timed


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("names", nargs="*", help="data sets; by default all")
    parser.add_argument("--models", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--references", type=int, help="how many of the training rows")
    parser.add_argument("--rows", type=int, default=20)
    parser.add_argument("--limit", type=float, default=2, help="seconds per row")
    options = parser.parse_args()
    warm_up()
    print_header("The median time per rule, and the rows finished", "data set", "references", *options.models)
    for data in load(options.names, options.data, options.seed):
        cells = []
        for kind in options.models:
            case = fit(kind, data, options.seed)
            explainer, rows = case.explainer(options.references), case.rows_of_each_label(options.rows)
            calls = [timed(explainer, rows[i : i + 1], time_limit=options.limit) for i in range(len(rows))]
            finished = count_of(rule.optimal and rule.minimal for _, (rule,) in calls)
            cells.append(f"{duration(median(seconds for seconds, _ in calls))} ({finished})")
        print_row(data.name, len(explainer.references.table), *cells)


if __name__ == "__main__":
    main()
