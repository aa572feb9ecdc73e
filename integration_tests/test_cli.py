"""The subcommands, their options and their exit statuses."""

import csv
import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from anchorex_plugin import AnchoredExplainer, AnchoredExplanation, Theory
from anchorex_plugin import explainer as explainer_module
from anchorex_plugin.results.answers import Verdict

from .cli_files import anchorex, named_onnx, refusal, unnamed_onnx


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    files = named_onnx(tmp_path_factory.mktemp("named"))
    anchorex(*files.explain)  # a first run may say that it compiles
    return files


def table(result):
    return pd.read_csv(io.StringIO(result.stdout), keep_default_na=False)


@pytest.mark.parametrize(
    ("flags", "construction", "options"),
    [
        ([], {}, {}),
        (["-k", "1", "--no-widen"], {}, {"k": 1, "widen": False}),
        (["--avoid", "age,debt"], {}, {"avoid": ["age", "debt"]}),
        (["--objective", "shortest", "--time-limit", "inf", "-j", "2"], {}, {"objective": "shortest"}),
        (["--integers", "age"], {"theory": Theory(integers=["age"])}, {}),
        (["--method", "sat"], {"method": "sat"}, {}),
    ],
)
def test_explain_prints_what_the_library_gives(files, flags, construction, options):
    explainer = AnchoredExplainer(files.model, files.X[6:60], files.y[6:60], **construction)
    result = anchorex(*files.explain, *flags)
    assert (result.exit_code, result.stderr) == (0, "")
    assert result.stdout == f"{explainer(files.X[:6], **options)}\n"


def test_saved_rules_hold_in_onnxruntime_and_contrasts_keep_fixed_features(files):
    saved = AnchoredExplanation.from_json(
        anchorex(*files.explain, "--format", "json", "--fixed", "age", "--summary", 2).stdout
    )
    predict = files.predict
    assert len(saved.attached_summary) == 2
    assert any(contrast.exists for contrast in saved.contrasts)
    for rule, contrast in zip(saved, saved.contrasts, strict=True):
        assert set(predict(files.X[rule.covers(files.X)])) == {rule.prediction}
        if contrast.exists:
            assert contrast.row["age"] == rule.row["age"]
            assert predict(pd.DataFrame([contrast.row]))[0] == contrast.label != rule.prediction


def test_csv_has_a_line_per_row_with_contrasts_and_summary(files):
    frame = table(anchorex(*files.explain, "--format", "csv", "--contrast", "--summary", 2))
    assert frame.prediction.tolist() == files.predict(files.X[:6]).tolist()
    assert (frame.contrast_label != frame.prediction).all()
    assert sorted(frame.summary_rank) == ["", "", "", "", "1", "2"]


def test_csv_holds_no_formula(tmp_path):
    files = named_onnx(tmp_path, labels=("=1+1", "a;@SUM(1)"))
    text = anchorex(*files.explain, "--format", "csv", "--contrast").stdout
    assert set(pd.read_csv(io.StringIO(text)).prediction) == {"'=1+1", "a;'@SUM(1)"}
    for separator in ",;":
        cells = [cell for record in csv.reader(io.StringIO(text), delimiter=separator) for cell in record]
        assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]


def test_the_output_file_takes_its_format_from_its_suffix(files, tmp_path):
    result = anchorex(*files.explain, "-o", tmp_path / "report.html")
    assert (result.exit_code, result.stdout) == (0, "")
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
    assert (tmp_path / "report.html").read_text("utf-8").lower().startswith("<!doctype html>")


def test_rows_can_come_from_stdin(files):
    piped = anchorex("explain", files.model, "-", input=files.rows.read_bytes())
    assert piped.stdout == anchorex("explain", files.model, files.rows).stdout != ""


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--format", "xml"], "'xml' is not one of"),
        (["--frobnicate"], "No such option"),
        (["--avoid", "height"], "--avoid names 'height'"),
        (["--fixed", "height"], "--fixed names 'height'"),
        (["--label", "outcome"], "lacks 'outcome'"),
        (["--label", "age"], "one of the model's inputs"),
        (["--references", "nowhere.csv"], "does not exist"),
        (["--columns", "a,b,c"], "names its own columns"),
        (["--integers", "debt"], "integers"),
        (["--time-limit", "nan"], "number of seconds"),
        (["--jobs", "0"], "--jobs"),
        (["--encoding", "klingon"], "no text encoding"),
        (["-o", "nowhere/rules.json"], "not a writable folder"),
    ],
)
def test_a_mistake_gets_one_line(files, flags, cause):
    assert cause in refusal(*files.explain, *flags)


def test_files_in_the_wrong_place_get_one_line(files):
    assert "would replace the input" in refusal(*files.explain, "-o", files.rows)
    assert "is not an ONNX" in refusal("explain", files.rows, files.model)
    assert "damaged" in refusal("verify", files.model, files.rows)


def interrupt_after(n, function):
    calls = iter(range(n))

    def interrupted(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return function(*arguments)

    return interrupted


@pytest.mark.parametrize(("step", "finished"), [("find_rule", 4), ("find_contrast", 6)])
def test_ctrl_c_keeps_the_finished_rows(files, tmp_path, monkeypatch, step, finished):
    whole = table(anchorex(*files.explain, "--format", "csv"))
    monkeypatch.setattr(explainer_module, step, interrupt_after(4, getattr(explainer_module, step)))
    result = anchorex(*files.explain, "--contrast", "-o", tmp_path / "rules.csv")
    assert result.exit_code == 130
    assert f"{finished} of 6 rows" in result.stderr
    assert pd.read_csv(tmp_path / "rules.csv").rule.tolist() == whole.rule[:finished].tolist()


def test_ctrl_c_before_any_row_leaves_the_old_output(files, tmp_path, monkeypatch):
    (output := tmp_path / "rules.json").write_text("old")
    monkeypatch.setattr(explainer_module, "find_rule", interrupt_after(0, None))
    assert anchorex(*files.explain, "-o", output).exit_code == 130
    assert output.read_text() == "old"


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_is_quiet(files, tmp_path, unbuffered):
    pd.concat([files.X] * 5).to_csv(tmp_path / "many.csv")
    command = [sys.executable, "-m", "anchorex_plugin", "explain", files.model, tmp_path / "many.csv"]
    settings = os.environ | {"PYTHONUNBUFFERED": unbuffered, "TQDM_DISABLE": "1"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=settings) as process:
        assert process.stdout.readline() == b"Row 0\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize("arguments", [["--help"], ["explain", "--help"]])
def test_help_imports_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "anchorex_plugin", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout.startswith("Usage: anchorex")
    assert imported & {"click", "numpy", "pandas", "numba", "sklearn", "onnx", "jinja2"} == {"click"}


def test_verify_proves_rules_and_refutes_them_on_another_model(tmp_path):
    files, rules = unnamed_onnx(tmp_path), tmp_path / "rules.json"
    anchorex(*files.explain, "-o", rules)
    result = anchorex("verify", files.model, rules)
    assert (result.exit_code, result.stdout.count("HOLDS")) == (0, 6)

    unnamed_onnx(tmp_path, flipped=True)
    result = anchorex("verify", files.model, rules)
    assert (result.exit_code, result.stdout.count("FAILS")) == (1, 6)
    lines = [line.partition(": ")[2] for line in result.stdout.splitlines() if "Counterexample" in line]
    for rule, line in zip(AnchoredExplanation.from_json(rules), lines, strict=True):
        row = pd.DataFrame([dict(pair.split(" = ") for pair in line.replace(" and ", ", ").split(", "))]).map(float)
        assert rule.covers(row)[0]
        assert files.predict(row)[0] != rule.prediction


@pytest.mark.parametrize(("last", "status"), [(Verdict(True, "no"), 3), (Verdict(False, "no", {"age": 1}, "yes"), 1)])
def test_verify_tells_undecided_from_refuted(files, tmp_path, monkeypatch, last, status):
    anchorex(*files.explain, "-o", tmp_path / "rules.json")
    sharing = np.bincount(AnchoredExplanation.from_json(tmp_path / "rules.json").per_row.which)
    verdicts = iter([Verdict(None, "no", undecided="timeout")])
    monkeypatch.setattr(AnchoredExplainer, "check", lambda *_, **__: next(verdicts, last))
    result = anchorex("verify", files.model, tmp_path / "rules.json")
    assert (result.exit_code, result.stdout.count("UNDECIDED")) == (status, sharing[0])


def test_verify_does_not_pass_a_file_without_rules(files, tmp_path):
    anchorex(*files.explain, "--avoid", "age,debt,region", "-o", tmp_path / "rules.json")
    assert "no rule to verify" in refusal("verify", files.model, tmp_path / "rules.json")


def test_inspect_lists_classes_and_columns(files):
    lines = [" ".join(line.split()) for line in anchorex("inspect", files.model).stdout.splitlines()]
    assert {"Classes no and yes", "age number", "region category: 007, EU, NA and 'Île, sud'"} <= set(lines)


def test_the_demo_shows_a_short_reason_and_its_longer_proof():
    reason, proof = anchorex("demo").stdout.split("What is certain?")
    assert "The model predicts malignant because" in reason
    assert "THEN the model predicts malignant, for every such input (proven)" in proof
    assert reason.count("AND ") + 2 < proof.count("AND ")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_failed_write_names_its_file(files):
    assert "No space left on device: '/dev/full'" in refusal(*files.explain, "-o", "/dev/full")


def test_an_unexpected_error_is_not_taken_for_a_refuted_rule(files, tmp_path, monkeypatch):
    def run_out_of_memory(*_, **__):
        raise MemoryError

    anchorex(*files.explain, "-o", tmp_path / "rules.json")
    monkeypatch.setattr(explainer_module, "check_rule", run_out_of_memory)
    result = anchorex("verify", files.model, tmp_path / "rules.json")
    assert result.exit_code == 70
    assert "MemoryError" in result.stderr
