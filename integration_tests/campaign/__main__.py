"""Run as `python -m integration_tests.campaign --models N --seed S`. Exits with 1 if it finds a fault."""

import argparse
import sys
import traceback
from collections import Counter
from fnmatch import fnmatchcase

import pytest
from joblib import Parallel, delayed

from .trial import KINDS, kind_of, run_trial


def attempt(seed, kinds):
    try:
        return run_trial(seed, kinds)
    except pytest.skip.Exception:
        return Counter({f"models skipped, since a library is absent or too old ({kind_of(seed, kinds)})": 1})
    except Exception:
        print(f"FAULT in {kind_of(seed, kinds)}, seed {seed}:\n{traceback.format_exc(limit=-3)}", flush=True)
        return Counter({"models": 1, "faults": 1})


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m integration_tests.campaign", description=__doc__)
    parser.add_argument("--models", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0, help="the first model's seed; the others count up from it")
    parser.add_argument(
        "--kinds", nargs="+", default=["*"], help=f"names or patterns such as 'scores_*', of {[*KINDS]}"
    )
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args(arguments)
    if unknown := [own for own in options.kinds if not any(fnmatchcase(kind, own) for kind in KINDS)]:
        parser.error(f"no kind matches {unknown}")
    kinds = [kind for kind in KINDS if any(fnmatchcase(kind, own) for own in options.kinds)]
    seeds = range(options.seed, options.seed + options.models)
    counts = sum(Parallel(options.jobs)(delayed(attempt)(seed, kinds) for seed in seeds), Counter())
    for name, count in ({"models": 0, "faults": 0} | dict(sorted(counts.items()))).items():
        print(f"{count:>12,} {name}")
    return int(counts["faults"] > 0)


if __name__ == "__main__":
    sys.exit(main())
