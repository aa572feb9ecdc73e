"""Contrasts on a real XGBoost model, against treecf's exact search."""

import runpy
import sys

import pytest


def test_no_contrast_is_larger_than_treecfs(monkeypatch, capsys):
    pytest.importorskip("treecf")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # so that it is put back after the benchmarks have set it
    monkeypatch.setattr(sys, "argv", ["contrasts", "--rows", "4", "--limit", "0.5"])
    runpy.run_module("benchmarks.contrasts", run_name="__main__")
    header, _, row = (line[2:-2].split(" | ") for line in capsys.readouterr().out.splitlines() if line.startswith("|"))
    found = dict(zip(header, row, strict=True))
    assert (found["larger than treecf's"], found["proven"]) == ("0 of 4", "4 of 4")
