"""The `anchorex` command. Each subcommand imports its work when it runs, so that `--help` stays quick."""

from __future__ import annotations

import csv
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from anchorex_plugin.cli.exits import Program

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_TABLE = click.Path(exists=True, dir_okay=False, allow_dash=True)
_UNSTATED = {"references", "row_id", "examples", "label", "style", "output", "jobs", "encoding", "decimal"}
"""Options that a report states in another way, or that do not shape a result."""


def _names(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    """Each value is a line of CSV, so that a name with a comma can be quoted."""
    lines = "\n".join(values).splitlines()
    return [name.strip() for line in csv.reader(lines, skipinitialspace=True) for name in line]


def _numbers(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[Any] | None:
    return [click.FLOAT(text, option, context) for text in _names(context, option, values)] or None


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


def _together(*decorators: Any) -> Callable[[Any], Any]:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


_layout_options = _together(
    _names_option("--columns", "For a model without column names: its columns, in its order."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, where a file leaves it open."),
    click.option("--missing", metavar="TEXT", multiple=True, help="Text that stands for a missing value. Repeatable."),
    click.option("--encoding", default="utf-8", metavar="NAME", help="Of the CSV files.  [default: utf-8]"),
)


def _row_options(*own: Any) -> Callable[[Any], Any]:
    """The arguments and options of a command that explains rows, with its own near the top."""
    return _together(
        click.argument("model", type=_FILE),
        click.argument("rows", type=_TABLE, metavar="ROWS.csv"),
        *own,
        click.option("--id", "row_id", metavar="COLUMN", help="Names the rows.  [default: their positions, from 0]"),
        click.option("--label", metavar="COLUMN", help="The references' true target.  [default: the model's]"),
        click.option(
            "--cutoffs",
            metavar="NUMBERS",
            multiple=True,
            callback=_numbers,
            help="Cut the probability, or a regressor's prediction, into classes here.",
        ),
        _names_option("--class-names", "What to call the classes, in order, with commas between."),
        _names_option("--avoid", "Features that must not be mentioned."),
        _names_option("--integers", "Features that hold only whole numbers."),
        click.option("--contrast", is_flag=True, help="Add the least change that gives another label."),
        click.option("--to", metavar="CLASS", help="The label that a contrast must reach."),
        _names_option("--fixed", "Features that a contrast cannot change."),
        _names_option("--only", "The only features that a contrast can change."),
        click.option(
            "--allow",
            metavar="NAME=HOW",
            multiple=True,
            help="How a contrast can change a feature: up, down, LOW..HIGH or LEVEL,LEVEL. Repeatable.",
        ),
        click.option("--summary", type=click.IntRange(1), metavar="N", help="Add the N that cover the most rows."),
        click.option(
            "--format",
            "style",
            type=click.Choice(["text", "json", "csv", "html"]),
            help="[default: the output file's suffix, or text]",
        ),
        click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file."),
        click.option(
            "--examples", type=click.IntRange(0), default=0, metavar="N", help="In a report, show N references per row."
        ),
        _time_limit_option(2.0, "row"),
        click.option("-j", "--jobs", type=click.IntRange(-1), default=1, metavar="N", help="Threads, or -1 for all."),
        _layout_options,
    )


def _request(options: dict[str, Any]) -> Any:
    from anchorex_plugin.cli.explain import Request
    from anchorex_plugin.cli.tables import Layout

    layout = Layout(**{name: options.pop(name) for name in Layout.__match_args__})
    return Request(layout=layout, typed=_typed_options(), **options)


def _typed_options() -> str:
    context, words = click.get_current_context(), []
    for option in context.command.params:
        name = str(option.name)
        typed = context.get_parameter_source(name) == click.core.ParameterSource.COMMANDLINE
        if typed and isinstance(option, click.Option) and name not in _UNSTATED:
            flag, value = option.opts[-1], context.params[name]
            if option.is_flag:
                words.append(flag if value else option.secondary_opts[0])
                continue
            for item in value if isinstance(value, tuple) else [value]:
                text = ",".join(map(str, item)) if isinstance(item, list) else "inf" if item is None else str(item)
                words.append(f"{flag} {shlex.quote(text)}")
    return "\n".join(words)


@click.group("anchorex", cls=Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="anchorex")
def main() -> None:
    """Explain a tree model's predictions with short reasons, and with if-then rules that provably force them.

    MODEL is an ONNX, XGBoost, LightGBM or CatBoost model file. A table is a .csv, .csv.gz or .parquet file.
    """


@main.command()
@_row_options(
    click.option(
        "--references", type=_TABLE, metavar="REF.csv", required=True, help="Real rows, to measure the reasons on."
    ),
    click.option("--max-features", type=click.IntRange(1), default=4, metavar="N", help="Per reason.  [default: 4]"),
    click.option(
        "--precision",
        type=float,
        default=0.95,
        metavar="SHARE",
        help="How often the model should agree with a reason.  [default: 0.95]",
    ),
    click.option("--prove/--no-prove", default=True, help="Find a proven rule inside each reason.  [default: on]"),
)
def reasons(max_features: int, precision: float, prove: bool, **options: Any) -> None:
    """Give a short, measured reason for each row, with its proof."""
    from anchorex_plugin.cli.explain import run
    from anchorex_plugin.explainer import AnchoredExplainer

    run(_request(options), AnchoredExplainer.reasons, max_features=max_features, precision=precision, prove=prove)


@main.command()
@_row_options(
    click.option("--references", type=_TABLE, metavar="REF.csv", help="Rows that you trust, for rules to cover."),
    click.option("-k", "--k", type=click.IntRange(0), metavar="N", help="Stop at a rule that covers N references."),
    click.option("--widen/--no-widen", default=True, help="Loosen each bound as far as is proven.  [default: on]"),
    click.option(
        "--objective",
        type=click.Choice(["anchored", "shortest"]),
        default="anchored",
        help="The most references (default), or the fewest features.",
    ),
    click.option(
        "--method",
        type=click.Choice(["box", "sat"]),
        default="box",
        help="The compiled search (default), or a SAT solver.",
    ),
)
def explain(k: int | None, widen: bool, objective: str, **options: Any) -> None:
    """Give a proven rule for each row."""
    from anchorex_plugin.cli.explain import run
    from anchorex_plugin.explainer import AnchoredExplainer

    run(_request(options), AnchoredExplainer.__call__, k=k, widen=widen, objective=objective)


@main.command()
@click.argument("model", type=_FILE)
@click.argument("rules", type=_FILE, metavar="RULES.json")
@click.option("--data", type=_TABLE, metavar="ROWS.csv", help="Real rows, to count those that break each rule.")
@_time_limit_option(10.0, "rule")
@_layout_options
def verify(model: Path, rules: Path, data: str | None, time_limit: float | None, **layout: Any) -> None:
    """Check saved rules or reasons on a model.

    Exits with 0 if all rules hold, 1 if one fails, and 3 if none fails but one is undecided. With --data, it exits
    with 1 only if a real row breaks a rule, or a reason is clearly less precise than it claimed.
    """
    from anchorex_plugin.cli.tables import Layout
    from anchorex_plugin.cli.verify import run

    run(model, rules, data, Layout(**layout), time_limit)


@main.command()
@click.argument("model", type=_FILE)
def inspect(model: Path) -> None:
    """Show a model's classes and the columns that it takes."""
    from anchorex_plugin.cli.inspect import run

    run(model)


@main.command()
def demo() -> None:
    """Show a reason and its proof, and compile the search on the way."""
    from anchorex_plugin.cli.demo import run

    run()
