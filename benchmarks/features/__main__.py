"""Time each feature on a small and a large input. Memory figures need Linux."""

from __future__ import annotations

from benchmarks.cases import warm_up
from benchmarks.features import batches, operations, reading, scaling, startup
from benchmarks.features.plan import Plan
from benchmarks.measuring import parser_for

SECTIONS = {
    "reading": reading.adapters,
    "pipelines": reading.pipelines,
    "operations": operations.library,
    "cli": operations.command_line,
    "onnx": batches.onnx_against_source,
    "threads": batches.threads,
    "batches": batches.large_batches,
    "startup": startup.compiled,
    "compilation": startup.first_ever,
    "scaling": scaling.tenfold,
    "memory": scaling.default_forest,
}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("sections", nargs="*", help=f"by default all: {', '.join(SECTIONS)}")
    parser.add_argument("--set", help="the large data set; with --data, by default adult")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of trees, references and rows")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"There is no section {min(unknown)!r}. The sections are: {', '.join(SECTIONS)}.")
    plan = Plan(options.data, options.set or ("adult" if options.data else "generated"), options.seed, options.scale)
    warm_up()
    for name in options.sections or SECTIONS:
        SECTIONS[name](plan)


if __name__ == "__main__":
    main()
