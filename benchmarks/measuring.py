"""What all scripts share: options, the clock and Markdown tables."""

from __future__ import annotations

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

Result = TypeVar("Result")


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="CSV files whose last column is the class")
    parser.add_argument("--seed", type=int, default=0, help="for the split and the models")
    return parser


def timed(function: Callable[..., Result], *arguments: Any, **options: Any) -> tuple[float, Result]:
    """The seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


def run_python(*arguments: Any, env: Mapping[str, str] | None = None) -> None:
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, env=env)
    if done.returncode:
        raise RuntimeError(f"{done.args} exited with {done.returncode}:\n{done.stdout}{done.stderr}")


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def ratio(part: float, whole: float) -> str:
    return f"{part / whole:,.2f}" if whole else "-"


def count_of(flags: Iterable[Any]) -> str:
    truths = [bool(flag) for flag in flags]
    return f"{sum(truths)} of {len(truths)}"


def print_header(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells: Any) -> None:
    texts = [f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in cells]
    print(f"| {' | '.join(texts)} |", flush=True)
