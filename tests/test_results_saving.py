"""Saved rules come back exactly, and damaged ones are refused."""

import json
import os
from dataclasses import make_dataclass, replace
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from anchorex_plugin import AnchoredExplanation, InputError
from anchorex_plugin.export import codec, document
from anchorex_plugin.ir.conditions import Interval, Levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import MissingFileError
from anchorex_plugin.ir.features import Category, Number
from anchorex_plugin.ir.table import Quirks
from anchorex_plugin.reading import read_points, read_rows
from anchorex_plugin.results import loading
from anchorex_plugin.results.answers import Contrast
from anchorex_plugin.results.per_row import PerRow
from anchorex_plugin.results.reasons import Reasons
from anchorex_plugin.results.rule import Evidence, References, Stats

from .handmade import DOMAIN, PEOPLE, anchored_rule, full_explanation, full_reasons, make_explanation, make_rule
from .random_rules import random_case

VERSION_1 = Path(__file__).with_name("data") / "rules-v1.json"
VERSION_2 = VERSION_1.with_name("rules-v2.json")
REASONS_2 = VERSION_1.with_name("reasons-v2.json")


def reloaded(explanation):
    text = explanation.to_json()
    json.loads(text, parse_constant=pytest.fail)
    loaded = type(explanation).from_json(text)
    assert loaded.to_json() == text
    assert (str(loaded), repr(loaded)) == (str(explanation), repr(explanation))
    assert list(loaded.index) == list(explanation.index)
    for new, old in zip(loaded, explanation, strict=True):
        assert (new.conditions, new.domain, new.score, new.output) == (
            old.conditions,
            old.domain,
            old.score,
            old.output,
        )
        assert type(new.prediction) is type(old.prediction)
        np.testing.assert_array_equal(new.point, old.point)
        new, old = (getattr(result, "proof", result) for result in (new, old))
        if old is not None:
            assert (str(new), new.stats, new.anchors.tolist()) == (str(old), old.stats, old.anchors.tolist())
    return loaded


def test_every_state_round_trips():
    explanation = full_explanation()
    loaded = reloaded(explanation)
    pd.testing.assert_frame_equal(loaded.to_frame(), explanation.to_frame())
    assert loaded.attached_summary.positions == loaded.summary(2).positions == (0, 3)
    assert len(json.loads(explanation.to_json())["domains"]) == 1
    assert len(reloaded(explanation[:0])) == 0


def test_random_rules_round_trip():
    rng = np.random.default_rng(0)
    for _ in range(100):
        rule, frame = random_case(rng, n_rows=60)
        for i in np.flatnonzero(covered := rule.covers(frame))[:1]:
            rule = replace(rule, point=read_points(frame, rule.domain)[i])
            assert reloaded(make_explanation([rule], frame.iloc[[i]]))[0].covers(frame).tolist() == covered.tolist()


def test_unusual_names_levels_and_indexes():
    levels = (
        None,
        pd.NA,
        True,
        2**70,
        "é\ud800",
        np.inf,
        pd.Interval(0, 5),
        pd.Timestamp("2020-01-02"),
        date(2020, 1, 3),
    )
    domain = Domain((0, ("a", 1), "note"), (Number(0, 0), Category(("a", 1), 1, levels, none_is_missing=False)))
    index = pd.MultiIndex.from_tuples([("x", pd.Timestamp("2021-03-04", tz="UTC"))])
    frame = pd.DataFrame({0: [np.inf], ("a", 1): [pd.Interval(0, 5)], "note": [[Decimal(1)]]}, index=index)
    rule = make_rule((Levels(("a", 1), levels[1:7]),), domain, frame, prediction=False)
    assert reloaded(make_explanation([rule], frame))[0].covers(frame).all()
    with pytest.raises(InputError, match="no exact form for a Decimal"):
        make_explanation([replace(rule, prediction=Decimal(1))], frame).to_json()


def test_reasons_round_trip_with_proofs_scores_and_bands():
    reasons = full_reasons().with_summary(2)
    loaded = reloaded(reasons)
    pd.testing.assert_frame_equal(loaded.to_frame(), reasons.to_frame())
    assert (loaded.cutoffs, loaded.class_names, loaded[2].proof.row) == ((0.2,), ("low", "high"), reasons[2].row)
    assert len(reloaded(reasons[:0])) == 0
    with pytest.raises(InputError, match=r"Reasons\.from_json"):
        AnchoredExplanation.from_json(reasons.to_json())


def test_a_contrast_keeps_its_limits():
    row = anchored_rule().row
    limits = {"distance": 1.5, "optimal": True, "to": "low", "only": ("age", "job"), "allow": {"age": "down"}}
    contrast = Contrast("high", row, True, ("age",), row | {"age": 18}, "low", True, **limits)
    assert reloaded(full_explanation()[:1].with_contrasts([contrast])).contrasts[0] == contrast


def test_every_trait_of_a_models_input_is_saved():
    assert document.INPUT_TRAITS.keys() == vars(Quirks()).keys()
    quirks = Quirks(absent="missing", category_typed=(2,), dense_zero=-1e-35, assumes=("only NaN is missing",))
    rule = make_rule(domain=replace(DOMAIN, quirks=quirks), row=PEOPLE[:1].astype({"job": "category"}))
    assert "only NaN is missing" in str(reloaded(make_explanation([rule], PEOPLE[:1].astype({"job": "category"}))))


def test_equal_rules_are_stored_once_and_anchors_compactly():
    rng, domain = np.random.default_rng(0), Domain(("x",), (Number("x", 0),))
    rows = rng.random((200_000, 1))
    references = References(read_rows(rows, domain).table, np.zeros(len(rows), object), range(len(rows)))
    anchored = {"anchors": np.flatnonzero(rows <= 0.5), "references": references}
    rules = [make_rule((Interval("x", high=0.5),), domain, stats=Stats(i / 7), **anchored) for i in range(30)]
    own = rows[rows[:, 0] <= 0.5][:300]
    per_row = PerRow(rules, np.arange(300) % 30, own, rng.random(300))
    explanation = AnchoredExplanation(per_row, read_rows(own, domain).table, range(300), "", "")
    text = reloaded(explanation[::13]) and explanation.to_json()
    assert len(json.loads(text)["rules"]) == 1
    assert len(text) < len(anchored["anchors"])
    pd.testing.assert_frame_equal(AnchoredExplanation.from_json(text).to_frame(), explanation.to_frame())
    with pytest.raises(InputError, match="damaged"):
        AnchoredExplanation.from_json(text.replace('"packed": "eA', '"packed": "eAAAAA'))


def test_nothing_is_written_that_would_not_open(tmp_path, monkeypatch):
    stray = make_explanation([anchored_rule(anchors=np.array([-1]))], PEOPLE[:1])
    with pytest.raises(InputError, match="could not be read back"):
        stray.to_json(tmp_path / "rules.json")
    monkeypatch.setattr(loading, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="in slices"):
        full_explanation().to_json(tmp_path / "rules.json")
    assert not list(tmp_path.iterdir())


def test_other_rows_and_ignored_columns_are_not_saved():
    frame = pd.DataFrame({"who": ["Ann Lee", "Bo Ray"], "x": [1.5, 2.75]}, index=["kept", "sliced away"])
    domain = Domain(("who", "x"), (Number("x", 1),))
    evidence = Evidence("reference", {"who": "a reference's name", "x": 3.0}, "low", 0)
    rule = make_rule((), domain, frame, exists=False, evidence=evidence)
    contrast = Contrast("high", {"who": "Ann Lee", "x": 1.5}, True, ("x",), {"who": "Ann Ray", "x": 9.0}, "low")
    text = make_explanation([rule, rule], frame)[:1].with_contrasts([contrast]).to_json()
    assert "kept" in text
    assert AnchoredExplanation.from_json(text).contrasts[0].row == {"x": 9.0}
    assert not any(secret in text for secret in ("sliced away", "2.75", "a reference's name", "Ann"))
    assert "1.23461" not in make_explanation([anchored_rule()], PEOPLE[:1]).to_json()


def test_reasons_of_version_2_keep_opening():
    assert str(Reasons.from_json(REASONS_2)) == str(full_reasons().with_summary(2))


def test_version_1_keeps_the_columns_that_the_model_ignores():
    old = json.loads(VERSION_1.read_text())
    old["columns"].append({"type": "values", "name": "note", "values": [1, 1.0, True, "a", None, "a"]})
    old["domains"][0]["names"].append("note")
    loaded = AnchoredExplanation.from_json(json.dumps(old))
    assert [repr(contrast.row["note"]) for contrast in loaded.contrasts] == ["1", "1.0", "True", "'a'", "None", "'a'"]
    assert loaded.data[3, -1] == "a"


@pytest.mark.parametrize("path", [VERSION_1, VERSION_2])
def test_each_version_keeps_opening(path):
    loaded = reloaded(AnchoredExplanation.from_json(path))
    pd.testing.assert_frame_equal(loaded.to_frame(), full_explanation().to_frame())
    assert loaded[0].conditions[2] == Interval("gain", low=1.2345678)
    assert loaded[0].covers(PEOPLE).tolist() == [True, True, True, False, False, False]
    assert str(loaded) == str(full_explanation())


def test_an_edited_bound_is_printed_as_edited():
    loaded = AnchoredExplanation.from_json(full_explanation().to_json().replace("1.2345678", "2.25"))
    assert "gain >= 2.25\n" in str(loaded[0])


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "rules.json"
    path.touch(0o600)
    full_explanation().to_json(path)

    def disk_full(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        full_explanation()[:1].to_json(path)
    assert len(AnchoredExplanation.from_json(str(path))) == 6
    assert list(tmp_path.iterdir()) == [path]
    assert os.name != "posix" or path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "damaged"),
        (b"\x80\x04pickle", "damaged"),
        (b"[" * 100_000, "damaged"),
        (b"[]", "does not hold rules"),
        (b'{"format": "anchorex-rules", "version": NaN}', "NaN is not JSON"),
        (b'{"format": "anchorex-rules", "version": 3, "news": 1}', "newer format version 3"),
    ],
    ids=range(6),
)
def test_other_files_are_refused(tmp_path, content, cause):
    (tmp_path / "rules.json").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        AnchoredExplanation.from_json(tmp_path / "rules.json")


def test_absent_and_huge_files(tmp_path, monkeypatch):
    with pytest.raises(MissingFileError):
        AnchoredExplanation.from_json(tmp_path / "rules.json")
    with pytest.raises(MissingFileError, match="no folder"):
        full_explanation().to_json(tmp_path / "no" / "rules.json")
    monkeypatch.setattr(loading, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="the limit"):
        AnchoredExplanation.from_json(VERSION_1)


def test_truncated_text_is_refused():
    text = full_explanation().to_json().strip()
    for end in range(0, len(text), 37):
        with pytest.raises(InputError):
            AnchoredExplanation.from_json(text[:end])


def places(node):
    """Every container in a JSON document, with each of its keys."""
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


FILES = [(AnchoredExplanation, VERSION_1), (AnchoredExplanation, VERSION_2), (Reasons, REASONS_2)]


@pytest.mark.parametrize(("kind", "path"), FILES)
def test_no_key_may_be_lost(kind, path):
    data = json.loads(path.read_text())
    for node, key in places(data):
        # A contrast's prediction and original values are its row's.
        if isinstance(node, dict) and not ((key == "prediction" and "original" in node) or key == "float64"):
            value = node.pop(key)
            with pytest.raises(InputError):
                kind.from_json(json.dumps(data))
            node[key] = value


def test_a_field_that_a_later_release_adds_takes_its_default():
    later = make_dataclass("Interval", [("strict", bool, False)], bases=(Interval,), frozen=True)
    saved = codec.encode(Interval("age", 18.0, 65.0), Interval)
    assert codec.decode(saved, later) == later("age", 18.0, 65.0, False, strict=False)
    assert codec.decode(saved | {"strict": True}, later).strict
    with pytest.raises(ValueError, match="strict is unknown"):
        codec.decode(saved | {"strict": True}, Interval)


@pytest.mark.parametrize(("kind", "path"), FILES)
def test_any_damage_is_refused_or_leaves_a_usable_explanation(kind, path):
    data = json.loads(path.read_text())
    junk, refused = [None, -1, 99, 10**400, "nan", "age", [], {}, True, 0.5], 0
    rng = np.random.default_rng(0)
    for node, key in places(data):
        value, node[key] = node[key], junk[rng.integers(len(junk))]
        try:
            loaded = kind.from_json(json.dumps(data))
        except InputError:
            refused += 1
        else:
            assert all([str(loaded), loaded.to_html(), loaded.to_json(), loaded[0].to_sql()])
            assert loaded[0].covers(loaded.table).shape == (6,)
        node[key] = value
    assert refused > 150
