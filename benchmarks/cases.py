"""Raw data, and models fitted on it as users fit them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import anchorex_plugin
from benchmarks.protocol import BUNDLED, read_frames

if TYPE_CHECKING:
    from anchorex_plugin import AnchoredExplainer

TRAINING_SHARE = 0.9
KINDS = ["LightGBM", "XGBoost", "forest"]


@dataclass(frozen=True)
class Data:
    """Training rows and held-out rows, both in random order."""

    name: str
    train: pd.DataFrame
    labels: np.ndarray
    held_out: pd.DataFrame

    @property
    def text_columns(self) -> list[str]:
        return list(self.train.select_dtypes(exclude=["number", "bool"]))

    def cast(self, dtypes: Any) -> Data:
        return replace(self, train=self.train.astype(dtypes), held_out=self.held_out.astype(dtypes))

    def rows(self, count: int) -> pd.DataFrame:
        """Held-out rows, repeated if there are too few."""
        return self.held_out.iloc[np.arange(count) % len(self.held_out)].reset_index(drop=True)


@dataclass(frozen=True)
class Case:
    """A fitted model, and its data in the form that it takes."""

    model: Any
    data: Data

    def explainer(self, n_references: int | None = None) -> AnchoredExplainer:
        """An explainer that has also done the set-up that it would leave to its first rule."""
        explainer = anchorex_plugin.AnchoredExplainer(self.model, self.data.train[:n_references])
        explainer(self.data.rows(1), time_limit=0)
        return explainer

    def rows_of_each_label(self, count: int) -> pd.DataFrame:
        """Held-out rows whose predicted labels take turns, so that a rare label counts as much as a common one."""
        rows = self.data.held_out
        return rows.loc[rows.groupby(self.model.predict(rows)).cumcount().sort_values(kind="stable").index[:count]]


def generate(n_rows: int = 10_000, seed: int = 0) -> pd.DataFrame:
    """Loan decisions: integers, reals, text with missing values, and a noisy class."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n_rows),
            "years_employed": rng.poisson(6, n_rows),
            "income": rng.lognormal(10.5, 0.5, n_rows).round(-2),
            "debt_ratio": rng.beta(2, 5, n_rows).round(2),
            "late_payments": rng.poisson(0.4, n_rows),
            "housing": rng.choice(["own", "rent", "free"], n_rows),
            "job": rng.choice(["clerk", "driver", "farmer", "manager", "nurse", "teacher"], n_rows),
            "region": rng.choice(["north", "south", "east", "west"], n_rows),
        }
    )
    score = 2 * (np.log(frame.income) - 10.5) - 4 * frame.debt_ratio - frame.late_payments + frame.years_employed / 8
    score += (frame.housing == "own") * (frame.age > 30) + frame.job.isin(["manager", "nurse"])
    frame["job"] = frame.job.mask(rng.random(n_rows) < 0.05)
    return frame.assign(granted=score + rng.normal(0, 0.5, n_rows) > 0)


def split(name: str, frame: pd.DataFrame, seed: int, share: float = TRAINING_SHARE) -> Data:
    frame, n_train = frame.sample(frac=1, random_state=seed), round(share * len(frame))
    rows, labels = frame.iloc[:, :-1], pd.factorize(frame.iloc[:, -1], sort=True)[0]
    return Data(name, rows[:n_train], labels[:n_train], rows[n_train:])


def load(names: Sequence[str], folder: Path | None, seed: int, share: float = TRAINING_SHARE) -> Iterator[Data]:
    """The named data sets, or all: those of a folder, or else "wdbc" and "generated"."""
    for name, frame in read_frames(names, folder, {"wdbc": BUNDLED["wdbc"], "generated": generate}):
        yield split(name, frame, seed, share)


def one_hot() -> ColumnTransformer:
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    text = make_column_selector(dtype_exclude=["number", "bool"])
    return make_column_transformer((encoder, text), remainder="passthrough")


def estimator(kind: str, seed: int, **parameters: Any) -> Any:
    """An unfitted model on one thread. Boosters are imported on use, to keep them out of a forest's memory figure."""
    if kind == "XGBoost":
        from xgboost import XGBClassifier

        return XGBClassifier(enable_categorical=True, n_jobs=1, random_state=seed, **parameters)
    if kind == "LightGBM":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(verbose=-1, n_jobs=1, random_state=seed, **parameters)
    return {"forest": RandomForestClassifier, "tree": DecisionTreeClassifier}[kind](random_state=seed, **parameters)


def fit(kind: str, data: Data, seed: int, **parameters: Any) -> Case:
    """A "tree" or "forest" behind a one-hot encoder, or "XGBoost" or "LightGBM" with native categories."""
    model = estimator(kind, seed, **parameters)
    if kind in ("tree", "forest"):
        model = make_pipeline(one_hot(), model)
    else:
        rows = pd.concat([data.train, data.held_out])
        data = data.cast({name: rows[name].astype("category").dtype for name in data.text_columns})
    return Case(model.fit(data.train, data.labels), data)


def warm_up() -> None:
    """Compile the searches, or load them from their cache."""
    case = fit("forest", split("generated", generate(100), 0), 0, n_estimators=3)
    case.explainer().reasons(case.data.rows(1))
