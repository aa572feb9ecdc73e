"""`explainer.bounds` against Veritas (pip install dtai-veritas), on default XGBoost regressors.

Both bound the prediction from below and from above, over the boxes of rules and over segments of two or three features.
Veritas takes neither categories nor missing values, so text is coded as numbers and gaps hold the median. Its time is
that of its searches alone; ours also has reading the rule and scoring two rows with XGBoost. A box that is not settled
at both ends counts as the limit. They agree on a box if neither has found a value outside the other's bounds.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Iterator, Mapping
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import veritas
from xgboost import XGBRegressor

from anchorex_plugin import AnchoredExplainer, Rule
from benchmarks.cases import generate
from benchmarks.measuring import count_of, duration, parser_for, print_header, print_row, ratio, timed
from benchmarks.protocol import read_frames

USUAL_SETS = ["diamonds", "ames"]
N_REFERENCES = 1000
SEGMENT_SHARE = 0.3
"""Of the rows, in each of a segment's ranges."""
ROUNDING = 1e-4
"""As a share of the largest prediction. Veritas adds in float64, and XGBoost in float32."""
_SECONDS_PER_TURN, _STEPS_PER_LOOK = 0.05, 10
_FINISHED = veritas.StopReason.OPTIMAL, veritas.StopReason.NO_MORE_OPEN

Ranges = Mapping[str, tuple[float, float]]


class Outcome(NamedTuple):
    seconds: float
    exact: bool
    bounds: tuple[float, float]
    found: tuple[float, float]
    """The lowest and the highest value found, or infinity and minus infinity."""


def numeric(frame: pd.DataFrame) -> pd.DataFrame:
    codes = {name: frame[name].astype("category").cat.codes for name in frame.select_dtypes(exclude="number")}
    frame = frame.assign(**codes).astype(float)
    return frame.fillna(frame.median())


def segments(rows: pd.DataFrame, count: int, rng: np.random.Generator) -> Iterator[Ranges]:
    for i in range(count):
        starts = {name: rng.uniform(0, 1 - SEGMENT_SHARE) for name in rng.choice(rows.columns, 2 + i % 2, False)}
        yield {name: tuple(rows[name].quantile([start, start + SEGMENT_SHARE])) for name, start in starts.items()}


def ours(explainer: AnchoredExplainer, model: XGBRegressor, box: Rule | Ranges, limit: float) -> Outcome:
    seconds, bounds = timed(explainer.bounds, box, time_limit=limit)
    ends = (bounds.low_row, bounds.high_row)
    lowest, highest = model.predict(pd.DataFrame(ends)).tolist()
    return Outcome(seconds if bounds.exact else limit, bounds.exact, (bounds.low, bounds.high), (lowest, highest))


def theirs(trees: Any, names: list[str], box: Rule | Ranges, limit: float) -> Outcome:
    """`trees` are the model negated, and the model. The two searches take turns."""
    ranges = {c.feature: (c.low, c.high) for c in box.conditions} if isinstance(box, Rule) else box
    # XGBoost casts its input to float32, and an interval of Veritas leaves out its upper end.
    cast = {names.index(name): np.float32(ends) for name, ends in ranges.items()}
    intervals = [(j, veritas.Interval(low, np.nextafter(high, np.inf))) for j, (low, high) in sorted(cast.items())]
    config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
    config.focal_eps = 1  # plain A*, which settles these boxes far sooner than the default of 0.8
    start = time.perf_counter()
    searches = unfinished = [config.get_search(own, intervals) for own in trees]
    while unfinished and time.perf_counter() - start < limit:
        unfinished = [own for own in unfinished if own.step_for(_SECONDS_PER_TURN, _STEPS_PER_LOOK) not in _FINISHED]
    seconds = limit if unfinished else min(time.perf_counter() - start, limit)
    low, high = (search.current_bounds() for search in searches)
    lowest, highest = (search.get_solution(0).output if search.num_solutions() else -np.inf for search in searches)
    return Outcome(seconds, not unfinished, (-low.best, high.best), (-lowest, highest))


def agree(pair: tuple[Outcome, Outcome], rounding: float) -> bool:
    """Where both are exact, this makes their bounds equal."""
    return all(
        one.bounds[0] - rounding <= other.found[0] and other.found[1] <= one.bounds[1] + rounding
        for one, other in (pair, pair[::-1])
    )


def report(name: str, kind: str, pairs: list[tuple[Outcome, Outcome]], agreed: list[bool]) -> None:
    sides = list(zip(*pairs, strict=True))
    own, other = (geometric_mean(outcome.seconds for outcome in side) for side in sides)
    widths = geometric_mean(np.ptp(b.bounds) / np.ptp(a.bounds) for a, b in pairs)
    exact = (count_of(outcome.exact for outcome in side) for side in sides)
    print_row(name, kind, duration(own), duration(other), ratio(other, own), *exact, f"{widths:.2f}", count_of(agreed))


def compare(frame: pd.DataFrame, options: argparse.Namespace) -> Iterator[tuple[str, list, list[bool]]]:
    frame = numeric(frame).sample(frac=1, random_state=options.seed)
    rows = frame.iloc[:, :-1]
    model = XGBRegressor(n_jobs=1, random_state=options.seed).fit(rows, frame.iloc[:, -1])
    explainer, trees = AnchoredExplainer(model, rows[:N_REFERENCES]), veritas.get_addtree(model, silent=True)
    both, rounding = (trees.negate_leaf_values(), trees), ROUNDING * np.abs(model.predict(rows)).max()
    explainer.bounds({}, time_limit=0)  # Veritas has converted the model too
    rules = [rule for rule in explainer(rows[-options.boxes :], progress=False) if rule.exists]
    ranges = segments(rows, options.boxes, np.random.default_rng(options.seed))
    for kind, boxes in ("rules", rules), ("segments", ranges):
        pairs = [
            (ours(explainer, model, box, options.limit), theirs(both, list(rows), box, options.limit)) for box in boxes
        ]
        yield kind, pairs, [agree(pair, rounding) for pair in pairs]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("names", nargs="*", help=f"data sets; with --data, by default {', '.join(USUAL_SETS)}")
    parser.add_argument("--boxes", type=int, default=8, help="of each kind")
    parser.add_argument("--limit", type=float, default=3, help="seconds per box")
    options, all_pairs, all_agreed = parser.parse_args(), [], []
    print_header(
        "Time per box, as a geometric mean",
        *("data set", "boxes", "anchorex", "Veritas", "Veritas / anchorex", "exact, anchorex", "exact, Veritas"),
        *("width, Veritas / anchorex", "agree"),
    )
    names = options.names or (USUAL_SETS if options.data else ())
    for name, frame in read_frames(names, options.data, {"generated": generate}):
        for kind, pairs, agreed in compare(frame, options):
            report(name, kind, pairs, agreed)
            all_pairs += pairs
            all_agreed += agreed
    report("all", "all", all_pairs, all_agreed)
    if not all(all_agreed):
        raise SystemExit("The two disagree.")


if __name__ == "__main__":
    main()
