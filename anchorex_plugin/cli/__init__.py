"""The `anchorex` command. Each subcommand imports its work when it runs, so that `--help` stays quick."""

from __future__ import annotations

import csv
from pathlib import Path
from typing import Any

import click

from anchorex_plugin.cli.exits import Program

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_CSV = click.Path(exists=True, dir_okay=False, allow_dash=True)


def _names(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    """Each value is a line of CSV, so that a name with a comma can be quoted."""
    lines = "\n".join(values).splitlines()
    return [name.strip() for line in csv.reader(lines, skipinitialspace=True) for name in line]


def _names_option(flag: str, text: str) -> Any:
    return click.option(flag, metavar="NAMES", multiple=True, callback=_names, help=text)


def _time_limit_option(default: float, unit: str) -> Any:
    return click.option(
        "--time-limit",
        type=click.FloatRange(0),
        default=default,
        metavar="SECONDS",
        callback=lambda _context, _option, seconds: None if seconds == float("inf") else seconds,
        help=f"For each {unit}, or inf for no limit.  [default: {default:g}]",
    )


@click.group("anchorex", cls=Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="anchorex")
def main() -> None:
    """Explain a tree model's predictions with if-then rules that provably force them.

    MODEL is an ONNX, XGBoost or LightGBM model file.
    """


@main.command()
@click.argument("model", type=_FILE)
@click.argument("rows", type=_CSV, metavar="ROWS.csv")
@click.option("--references", type=_CSV, metavar="REF.csv", help="Rows that you trust. Rules cover the most of them.")
@click.option("--label", metavar="COLUMN", help="The references' true classes.  [default: the model's predictions]")
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "json", "csv", "html"]),
    help="[default: the output file's suffix, or text]",
)
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write here, not to stdout.")
@click.option("-k", "--k", type=click.IntRange(0), metavar="N", help="Stop at the first rule with N anchors.")
@_time_limit_option(2.0, "row")
@click.option("--widen/--no-widen", default=True, help="Loosen each bound as far as it can be proven.  [default: on]")
@_names_option("--avoid", "Features that rules must not mention, with commas between.")
@click.option(
    "--objective",
    type=click.Choice(["anchored", "shortest"]),
    default="anchored",
    help="The most anchors (default), or the fewest features.",
)
@click.option("--contrast", is_flag=True, help="Add what would have to change for another label.")
@_names_option("--fixed", "Features that a contrast cannot change. Implies --contrast.")
@click.option("--summary", type=click.IntRange(1), metavar="N", help="Add the N rules that cover the most rows.")
@click.option(
    "--examples", type=click.IntRange(0), default=0, metavar="N", help="In a report, show N reference rows per rule."
)
@click.option(
    "--method",
    type=click.Choice(["box", "sat"]),
    default="box",
    help="The compiled search (default), or a SAT solver.",
)
@click.option("-j", "--jobs", type=click.IntRange(-1), default=1, metavar="N", help="Threads, or -1 for one per core.")
@_names_option("--integers", "Features that hold only whole numbers.")
@_names_option("--columns", "For a model without column names: its columns, in its order.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, where a file leaves it open.")
@click.option("--missing", metavar="TEXT", multiple=True, help="Text that stands for a missing value. Repeatable.")
@click.option("--encoding", default="utf-8", metavar="NAME", help="Of the CSV files.  [default: utf-8]")
def explain(**options: Any) -> None:
    """Give a proven rule for each row of a CSV file."""
    from anchorex_plugin.cli.explain import Request, run

    run(Request(**options))


@main.command()
@click.argument("model", type=_FILE)
@click.argument("rules", type=_FILE, metavar="RULES.json")
@_time_limit_option(10.0, "rule")
def verify(model: Path, rules: Path, time_limit: float | None) -> None:
    """Prove or refute saved rules on a model.

    Exits with 0 if all hold, 1 if one fails, and 3 if none fails but one is undecided.
    """
    from anchorex_plugin.cli.verify import run

    run(model, rules, time_limit)


@main.command()
@click.argument("model", type=_FILE)
def inspect(model: Path) -> None:
    """Show a model's classes and the columns that it takes."""
    from anchorex_plugin.cli.inspect import run

    run(model)


@main.command()
def demo() -> None:
    """Explain a random forest on the iris data."""
    from anchorex_plugin.cli.demo import run

    run()
