"""A reviewer's job from the command line: reasons, cut-offs, ids, contrasts, and a check after retraining."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from xgboost import XGBClassifier

from anchorex_plugin import AnchoredExplainer, AnchoredExplanation, Reasons

from .cli_files import anchorex, loans, refusal
from .test_report import Page

DECISION = "--cutoffs", 0.2, "--class-names", "approve,decline"


class Lender:
    def __init__(self, folder):
        X, y = loans(900)
        self.X, self.y, self.folder = X.replace("Île, sud", "south").astype({"region": "category"}), y, folder
        self.model, self.path = self.train("model.json", y)
        self.ids = ["007", "=B", *(f"A-{i}" for i in range(6))]
        self.X[:8].assign(applicant=self.ids).to_csv(folder / "rows.csv", index=False)
        self.X.join(y)[8:].to_csv(folder / "ref.csv", index=False)
        self.files = self.path, folder / "rows.csv", "--references", folder / "ref.csv", "--id", "applicant"

    def train(self, name, y):
        model = XGBClassifier(n_estimators=12, max_depth=3, enable_categorical=True, n_jobs=1).fit(self.X, y)
        model.save_model(self.folder / name)
        return model, self.folder / name

    def decide(self, X):
        return np.where(self.model.predict_proba(X.astype(self.X.dtypes))[:, 1] >= 0.2, "decline", "approve").tolist()


@pytest.fixture(scope="module")
def lender(tmp_path_factory):
    return Lender(tmp_path_factory.mktemp("lender"))


@pytest.mark.parametrize("command", ["explain", "reasons"])
def test_ids_and_the_cut_off_reach_every_format(lender, command):
    def output(style):
        return anchorex(command, *lender.files, *DECISION, "--format", style, "--summary", 2).stdout

    decisions = lender.decide(lender.X[:8])
    frame = pd.read_csv(io.StringIO(output("csv")), dtype=str)
    assert (frame.applicant.tolist(), frame.prediction.tolist()) == (["007", "'=B", *lender.ids[2:]], decisions)
    assert (
        list((Reasons if command == "reasons" else AnchoredExplanation).from_json(output("json")).index) == lender.ids
    )
    assert re.findall("^applicant (.*)$", output("text"), re.MULTILINE) == lender.ids
    entries = [tuple(row[:2]) for row in Page(output("html")).rows if row and row[0] in lender.ids]
    assert entries == list(zip(lender.ids, decisions, strict=True))


def test_reasons_are_those_of_the_library(lender):
    flags = "--max-features", 1, "--precision", 0.8, "--no-prove", "--avoid", "age", "--format", "json"
    saved = Reasons.from_json(anchorex("reasons", *lender.files, *flags).stdout)
    expected = AnchoredExplainer(lender.path, lender.X[8:]).reasons(
        lender.X[:8], max_features=1, precision=0.8, prove=False, avoid=["age"]
    )
    assert list(map(str, saved)) == list(map(str, expected))


def test_one_report_says_why_what_would_change_it_and_what_is_proven(lender, tmp_path):
    (tmp_path / "odd.csv").write_text("applicant,age,debt,region\nZ-1,60,-5,NA\nZ-2,60,-5,Mars\n")
    model = LGBMClassifier(n_estimators=30, verbose=-1, n_jobs=1).fit(lender.X, lender.y)
    model.booster_.save_model(path := tmp_path / "model.txt")
    arguments = path, tmp_path / "odd.csv", *lender.files[2:], *DECISION, "--fixed", "region"
    head, known, unknown = anchorex("reasons", *arguments, "--format", "html").stdout.split("<section")
    for fact in "model.txt", "odd.csv", "ref.csv", "--cutoffs 0.2", "--fixed region", "labelled by the model itself":
        assert fact in head
    assert str(tmp_path) not in head
    for part in "applicant Z-1: decline", "Why", "What would change it", "What is proven", "for every such input":
        assert part in known
    assert ["does not know the level Mars of region" in card for card in (known, unknown)] == [False, True]


def test_contrasts_keep_to_their_limits(lender):
    limits = "--to", "approve", "--only", "debt,region", "--allow", "debt=-20..30", "--allow", "region=EU,south"
    saved = AnchoredExplanation.from_json(
        anchorex("explain", *lender.files, *DECISION, *limits, "--format", "json").stdout
    )
    assert any(contrast.features for contrast in saved.contrasts)
    for contrast in saved.contrasts:
        assert contrast.exists
        assert lender.decide(pd.DataFrame([contrast.row])) == ["approve"]
        assert "age" not in contrast.features
        assert "debt" not in contrast.features or -20 <= contrast.row["debt"] <= 30
        assert "region" not in contrast.features or contrast.row["region"] in ("EU", "south")


def test_a_regressor_is_inspected_and_explained_in_bands(lender, tmp_path):
    X = lender.X.drop(columns="region")
    price = (X.age * 3 + X.debt).rename("price")
    model = LGBMRegressor(n_estimators=8, verbose=-1, n_jobs=1).fit(X, price)
    model.booster_.save_model(path := tmp_path / "model.txt")
    X.join(price).to_csv(tmp_path / "ref.csv", index=False)
    assert "a regressor" in anchorex("inspect", path).stdout
    assert "Give --cutoffs" in refusal("explain", path, lender.files[1])
    arguments = "explain", path, lender.files[1], "--references", tmp_path / "ref.csv", "--label", "price"
    assert "quartiles serve as --cutoffs" in anchorex(*arguments).stderr
    anchorex(*arguments, "--cutoffs", "120,150", "--class-names", "low,mid,high", "-o", tmp_path / "rules.json")
    bands = np.array(["low", "mid", "high"])[np.digitize(model.predict(X[:8]), [120, 150])]
    assert [rule.prediction for rule in AnchoredExplanation.from_json(tmp_path / "rules.json")] == bands.tolist()
    result = anchorex("verify", path, tmp_path / "rules.json", "--data", tmp_path / "ref.csv")
    assert (result.exit_code, result.stdout.count("HOLDS")) == (0, 8)
    assert "the same as the saved one" in result.stdout


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--id", "name"], "lacks 'name'"),
        (["--cutoffs", "low"], "'low' is not a valid float"),
        (["--cutoffs", "20"], "from 0 to 1"),
        (["--class-names", "a,b,c"], "3 names"),
        (["--precision", "95"], "precision"),
        (["--to", "maybe"], "--to names 'maybe'"),
        (["--only", "height"], "--only names 'height'"),
        (["--allow", "age"], "NAME=up"),
        (["--allow", "age=older"], "LOW..HIGH"),
        (["--allow", "region=Mars"], "--allow names 'Mars'"),
    ],
)
def test_a_mistake_gets_one_line(lender, flags, cause):
    assert cause in refusal("reasons", *lender.files, *flags)


def test_with_data_the_status_follows_the_real_rows(lender, tmp_path):
    rules, data = tmp_path / "rules.json", tmp_path / "data.csv"
    anchorex("explain", *lender.files, "-o", rules)
    saved = AnchoredExplanation.from_json(rules)
    model, path = lender.train("new.json", lender.y ^ (lender.X.age > 60))
    broken = np.array([rule.covers(lender.X) & (model.predict(lender.X) != rule.prediction) for rule in saved])
    assert anchorex("verify", path, rules).exit_code == 1

    lender.X[~broken.any(axis=0)].to_csv(data, index=False)
    result = anchorex("verify", path, rules, "--data", data)
    assert (result.exit_code, "NO LONGER PROVEN" in result.stdout, "FAILS" in result.stdout) == (0, True, False)

    lender.X.to_csv(data, index=False)
    result = anchorex("verify", path, rules, "--data", data)
    counts = [
        (str(rule.covers(lender.X).sum()), str(own.sum() or "none")) for rule, own in zip(saved, broken, strict=True)
    ]
    assert result.exit_code == 1
    assert re.findall(r"covers (\d+) of the 900 rows, and the model labels (\w+)", result.stdout) == counts


def test_saved_reasons_are_measured_again(lender, tmp_path):
    saved, data = tmp_path / "reasons.json", ("--data", lender.folder / "ref.csv")
    anchorex("reasons", *lender.files, *DECISION, "-o", saved)
    result = anchorex("verify", lender.path, saved, *data)
    assert (result.exit_code, result.stdout.count("MEASURED"), result.stdout.count("proof: HOLDS")) == (0, 8, 8)

    anchorex("reasons", *lender.files, *DECISION, "--no-prove", "-o", saved)
    assert "Give --data" in refusal("verify", lender.path, saved)
    result = anchorex("verify", lender.train("opposite.json", 1 - lender.y)[1], saved, *data)
    assert (result.exit_code, result.stdout.count("WORSE")) == (1, 8)


def test_a_condition_that_only_keeps_out_a_reference_is_marked(lender):
    labels = lender.y ^ (np.random.default_rng(0).random(len(lender.y)) < 0.05)
    explainer = AnchoredExplainer(lender.model, lender.X, labels)
    rules = explainer(lender.X[:25], time_limit=None)
    assert any(rule.unneeded for rule in rules)
    for rule in rules:
        ranges = {c.feature: set(c.levels) if c.feature == "region" else (c.low, c.high) for c in rule.conditions}
        needed = {name: wanted for name, wanted in ranges.items() if name not in rule.unneeded}
        assert explainer.check(needed, rule.prediction)
        for spared in needed:
            assert not explainer.check({name: needed[name] for name in needed if name != spared}, rule.prediction)
