"""CSV files as people save them give the result of a clean one, or a message with the cause."""

import csv
import io
import unicodedata
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from xgboost import XGBClassifier

from anchorex_plugin import AnchoredExplanation

from .cli_files import anchorex, loans, named_onnx, refusal, unnamed_onnx, write_tables


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    return named_onnx(tmp_path_factory.mktemp("named"))


@pytest.fixture(scope="module")
def unnamed(tmp_path_factory):
    return unnamed_onnx(tmp_path_factory.mktemp("unnamed"))


def saved(frame, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def rewritten(files, folder, rows, references=None, encoding="utf-8"):
    copy = replace(files, rows=folder / "rows.csv", references=folder / "ref.csv")
    labelled = files.X.join(files.y)
    copy.rows.write_bytes(rows(labelled[:6]).encode(encoding))
    copy.references.write_bytes((references or rows)(labelled[6:60]).encode(encoding))
    return copy


def expect_same(files, other, *flags):
    result = anchorex(*other.explain, *flags)
    assert result.exit_code == 0, result.stderr
    assert result.stdout == anchorex(*files.explain).stdout


def explained(files, folder, text, *flags):
    (folder / "typed.csv").write_text(text, "utf-8")
    result = anchorex("explain", files.model, folder / "typed.csv", "--format", "json", *flags)
    assert result.exit_code == 0, result.stderr
    return AnchoredExplanation.from_json(result.stdout)


STYLES = {
    "label in both": saved,
    "semicolons and decimal commas": lambda frame: saved(frame, sep=";", decimal=","),
    "quoted decimal commas": lambda frame: saved(frame, decimal=","),
    "tabs": lambda frame: saved(frame, sep="\t"),
    "byte-order mark and CRLF": lambda frame: "\ufeff" + saved(frame, lineterminator="\r\n"),
    "blank rows": lambda frame: "\n" + saved(frame).replace("\n", "\n\n,,,\n  \n"),
    "padding": lambda frame: saved(frame, sep=";").replace(";", "  ; "),
    "all quoted": lambda frame: saved(frame, quoting=csv.QUOTE_ALL),
    "title": lambda frame: "Loans, by age\nMarch,,,\n\n" + saved(frame),
    "sep line": lambda frame: "sep=;\n" + saved(frame, sep=";"),
    "saved index": lambda frame: saved(frame, index=True),
    "trailing separators": lambda frame: saved(frame).replace("\n", ",,\n"),
    "decomposed accents and no-break spaces": lambda f: unicodedata.normalize("NFD", saved(f)).replace(" ", "\xa0"),
    "capital label": lambda frame: saved(frame.rename(columns={"target": "TARGET"})),
    "label first": lambda frame: saved(frame[["target", "age", "debt", "region"]]),
}


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("model", ["named", "unnamed"])
def test_the_way_a_file_is_saved_changes_nothing(request, tmp_path, model, style):
    files = request.getfixturevalue(model)
    expect_same(files, rewritten(files, tmp_path, STYLES[style]))


def test_named_columns_may_be_reordered_among_others(named, tmp_path):
    expect_same(named, rewritten(named, tmp_path, lambda frame: saved(frame.assign(note="a\nb").iloc[:, ::-1])))


def test_capitals_in_names_count_only_where_they_tell_columns_apart(named, tmp_path):
    expect_same(named, rewritten(named, tmp_path, lambda frame: saved(frame.rename(columns=str.upper))))
    assert explained(named, tmp_path, "AGE,age,debt,region\n1,30,2,EU\n")[0].row["age"] == 30


@pytest.mark.parametrize("suffix", ["csv.gz", "parquet"])
@pytest.mark.parametrize("model", ["named", "unnamed"])
def test_compressed_and_parquet_files(request, tmp_path, model, suffix):
    files = request.getfixturevalue(model)
    other = replace(files, rows=tmp_path / f"rows.{suffix}", references=tmp_path / f"ref.{suffix}")
    write = pd.DataFrame.to_parquet if suffix == "parquet" else pd.DataFrame.to_csv
    write(files.X[:6], other.rows)
    write(files.X.join(files.y)[6:60], other.references)
    expect_same(files, other)
    other.rows.write_bytes(other.rows.read_bytes()[:-20])
    assert f"rows.{suffix} is not a" in refusal(*other.explain)


def test_a_column_of_true_and_false_is_boolean(tmp_path):
    X = pd.DataFrame({"smoker": [True, False] * 20, "weight": np.arange(40.0)})
    XGBClassifier(n_estimators=3, n_jobs=1).fit(X, X.smoker).save_model(tmp_path / "model.json")
    result = anchorex("explain", tmp_path / "model.json", "-", input="smoker,weight\nFALSE,70.5\n")
    assert "IF   smoker is False\n" in result.stdout


def test_another_encoding_needs_its_option(named, tmp_path):
    other = rewritten(named, tmp_path, saved, encoding="cp1252")
    assert "--encoding" in refusal(*other.explain)
    expect_same(named, other, "--encoding", "cp1252")


@pytest.mark.parametrize("spell", [float, bool, "{:.3f}".format])
def test_labels_match_by_value(unnamed, tmp_path, spell):
    expect_same(unnamed, rewritten(unnamed, tmp_path, lambda f: saved(f.assign(target=f.target.map(spell)))))


def test_an_unknown_label_is_named_with_its_line(named, tmp_path):
    other = rewritten(named, tmp_path, lambda frame: saved(frame.assign(target="maybe")))
    assert "line 2, column 'target': 'maybe' is not one of the model's classes" in refusal(*other.explain)


def test_unnamed_columns_in_doubt_need_the_columns_option(unnamed, tmp_path):
    def backwards(frame):
        return saved(frame.iloc[:, ::-1])

    def wider(frame):
        return saved(frame.assign(id=7))

    for rows, references in (backwards, saved), (saved, backwards), (wider, wider):
        other = rewritten(unnamed, tmp_path, rows, references)
        assert "--columns" in refusal(*other.explain)
        expect_same(unnamed, other, "--columns", "age,debt,region")
    expect_same(unnamed, rewritten(unnamed, tmp_path, wider, saved))
    assert "age, debt and region, in that order" in anchorex(*unnamed.explain).stderr


def test_a_first_line_of_data_is_not_taken_for_names(unnamed, tmp_path):
    other = rewritten(unnamed, tmp_path, lambda frame: saved(frame.iloc[:, :3], header=False))
    assert "Add a line of column names" in refusal("explain", other.model, other.rows)
    assert explained(unnamed, tmp_path, "0,1,2\n30,2.5,1\n").data.tolist() == [[30, 2.5, 1]]


def test_levels_keep_their_spelling_and_numbers_their_digits(named, tmp_path):
    rows = explained(named, tmp_path, "age,debt,region\n30,0.30000000000000004,NA\n31,1e-3,007\n")
    assert rows.data.tolist() == [[30, 0.1 + 0.2, "NA"], [31, 0.001, "007"]]
    assert rows[0].domain["age"].kind == "real"


def test_options_settle_what_a_file_leaves_open(named, tmp_path):
    assert explained(named, tmp_path, "age;debt;region\n30;1,234;EU\n", "--decimal", ",")[0].row["debt"] == 1.234
    assert explained(named, tmp_path, "age;debt;region\n30,5;1,234;EU\n")[0].row["debt"] == 1.234
    assert explained(named, tmp_path, "age,debt,region\n30,1,null\n", "--missing", "")[0].row["region"] == "null"
    row = explained(named, tmp_path, "age,debt,region\nNA,?,?\n", "--missing", "?")[0].row
    assert pd.isna(list(row.values())).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        ("age,debt,region\n", "no rows"),
        ("Loans\nage,region\n30,EU\n", "lacks 'debt': its columns are 'age' and 'region'"),
        ("Loans,,\n\nage,debt,region\n30,x,EU\n", "line 4, column 'debt'"),
        ("age,region\n30,EU\n", "lacks 'debt'"),
        ("id,age,debt,region\n1,30,1,EU\nTotal,30,1,\n", "line of totals"),
        ("age,age,debt,region\n30,31,1,EU\n", "'age' appears more than once"),
        ("age,debt,region\n30,1,EU\n\n30,1\n", "line 4 has 2 fields"),
        ("age,debt,region\n30,1,5,EU\n", "line 2 has 4 fields"),
        ("age,debt,region\n30,1,EU\n30,1,5,\n", "line 3 has 4 fields"),
        ('age,debt,region\n30,1,"EU\n31,2,EU\n', "line 2 is not valid CSV"),
        ("age,debt,region\n30,12%,EU\n", "line 2, column 'debt': '12%' is not a plain number"),
        ("age;debt;region\n30;1.234;EU\n", "--decimal '.'"),
        ("age;debt;region\n30,5;1.234;EU\n", "the decimal mark is ','"),
        ('age,debt,region\n30,"1,234",EU\n', "the decimal mark is '.'"),
        ("age,debt,region\n30,1,7\n", "resembles the model's level '007'"),
        ("age,debt,region\n30,1,null\n", "--missing 'null'"),
    ],
)
def test_a_faulty_or_ambiguous_file_gets_its_cause(named, tmp_path, text, cause):
    (tmp_path / "typed.csv").write_text(text)
    assert cause in refusal("explain", named.model, tmp_path / "typed.csv")


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_boosters_get_their_categories_and_column_order(tmp_path, library):
    X, y = loans()
    X = X.assign(region=X.region.replace("Île, sud", " padded"), grade=np.where(X.age > 40, 30, 10))
    X = X.drop(columns="age").rename(columns={"debt": "net debt"}).astype({"region": "category", "grade": "category"})
    X.loc[1, ["region", "net debt"]] = np.nan
    path = tmp_path / ("model.json" if library == "xgboost" else "model.txt")
    if library == "xgboost":
        model = XGBClassifier(n_estimators=8, max_depth=3, enable_categorical=True, n_jobs=1).fit(X, y)
        model.save_model(path)
    else:
        model = LGBMClassifier(n_estimators=8, min_data_per_group=5, verbose=-1, n_jobs=1).fit(X, y)
        model.booster_.save_model(path)
    files = write_tables(path, X, y)
    files.rows.write_text(saved(X[:20].astype({"grade": float}).iloc[:, ::-1]))
    result = anchorex(*files.explain, "--format", "csv", "--fixed", "net debt")
    assert result.stderr == ""
    assert pd.read_csv(io.StringIO(result.stdout)).prediction.tolist() == model.predict(X[:20]).tolist()
