"""The examples, run as scripts in an empty folder."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from .random_models.case import need

EXAMPLES = Path(__file__).parent.parent / "examples"
EXPECTED = {
    "beside_shap.py": (r"THEN the model predicts \w+, for every such input", {"rule.png", "rule_features.png"}),
    "onnx_model.py": (r"(?s)HOLDS.*agrees on ([1-9]\d*) of the \1 covered", {"wine.onnx", "rules.json", "report.html"}),
    "rules_against_attributions.py": (r"force the prediction for \d+ of 20 rows", {"compare.png", "summary.png"}),
}


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.py")))
def test_example(name, tmp_path, monkeypatch, capsys):
    if "skl2onnx" in (EXAMPLES / name).read_text():
        need("skl2onnx")
    plt.switch_backend("agg")
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    plt.close("all")
    pattern, files = EXPECTED[name]
    assert re.search(pattern, capsys.readouterr().out)
    assert {path.name for path in tmp_path.iterdir() if path.stat().st_size} == files
