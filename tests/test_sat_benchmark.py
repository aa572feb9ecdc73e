"""The paper's benchmark, run small."""

import subprocess
import sys
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]


def run(*arguments):
    command = [sys.executable, "-m", "benchmarks.paper", *arguments, "--folds", "1", "--rows", "4", "--shares", "20"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout.splitlines()[1].split()


def test_both_methods_print_the_same_counts():
    box, sat = (run("balance", "--method", method) for method in ("box", "sat"))
    assert box[:8] == sat[:8]
    assert (box[:5], int(box[5]) + int(box[6]), box[9]) == (["balance", box[1], "20%", "4", "0"], 4, "0")


def test_a_folder_of_csv_files(tmp_path):
    pd.DataFrame({"colour": ["red", "blue"] * 50, "class": ["a", "b"] * 50}).to_csv(tmp_path / "toy.csv", index=False)
    assert run("--data", tmp_path)[:7] == ["toy", "2", "20%", "4", "0", "0", "4"]
