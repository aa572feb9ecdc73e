"""The experimental protocol of Audemard, Lagniez, Marquis and Szczepanski (IJCAI 2024): data, forests, references."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import KFold

N_FOLDS = 10


def _balance() -> pd.DataFrame:
    """The Balance Scale data set is a rule: four weights and distances from 1 to 5, and the side that goes down."""
    values = np.indices((5,) * 4).reshape(4, -1).T + 1
    tilt = np.sign(values[:, 0] * values[:, 1] - values[:, 2] * values[:, 3])
    return pd.DataFrame(values).assign(target=tilt)


BUNDLED = {
    "balance": _balance,
    "iris": lambda: datasets.load_iris(as_frame=True).frame,
    "wine": lambda: datasets.load_wine(as_frame=True).frame,
    "wdbc": lambda: datasets.load_breast_cancer(as_frame=True).frame,
    "digits": lambda: datasets.load_digits(as_frame=True).frame,
}


@dataclass(frozen=True)
class Fold:
    """A forest, with its training and test rows in random order."""

    forest: RandomForestClassifier
    train: np.ndarray
    labels: np.ndarray
    test: np.ndarray

    def references(self, share: float) -> tuple[np.ndarray, np.ndarray]:
        """A random share of the training rows, and their true classes."""
        count = round(share * len(self.train))
        return self.train[:count], self.labels[:count]


def read_frames(
    names: Sequence[str], folder: Path | None, bundled: Mapping[str, Callable[[], pd.DataFrame]]
) -> Iterator[tuple[str, pd.DataFrame]]:
    """The named data sets, or all, from a folder of CSV files or else from the bundle. The class comes last."""
    files = {path.name.partition(".csv")[0]: path for path in sorted(folder.glob("*.csv*"))} if folder else {}
    known = list(files if folder else bundled)
    if not known or set(names) - set(known):
        raise SystemExit(f"The data sets in {folder or 'the bundle'} are: {', '.join(known) or 'none'}.")
    for name in names or known:
        yield name, pd.read_csv(files[name]) if folder else bundled[name]()


def load(names: Sequence[str] = (), folder: Path | None = None) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The name, rows and classes of the named data sets, or of all, prepared as in the paper."""
    for name, frame in read_frames(names, folder, BUNDLED):
        yield name, *_binary(frame)


def _binary(frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The two largest classes, one against the other, with categories one-hot encoded and gaps filled with 0."""
    target = frame.iloc[:, -1]
    kept = target.isin(target.value_counts().index[:2])
    rows = pd.get_dummies(frame[kept].iloc[:, :-1]).fillna(0)
    return rows.to_numpy(float), pd.factorize(target[kept], sort=True)[0]


def fit_forest(X: np.ndarray, y: np.ndarray, seed: int = 0, majority: bool = True) -> RandomForestClassifier:
    """A default forest. With `majority`, each leaf then votes for one class, as the paper's forests do."""
    forest = RandomForestClassifier(random_state=seed).fit(X, y)
    for tree in forest.estimators_ if majority else ():
        shares = tree.tree_.value
        shares[:] = np.arange(shares.shape[2]) == shares.argmax(axis=2, keepdims=True)
    return forest


def folds(X: np.ndarray, y: np.ndarray, seed: int = 0, majority: bool = True) -> Iterator[Fold]:
    """Ten-fold cross-validation. Each forest is fitted when its fold is asked for."""
    rng = np.random.default_rng(seed)
    for split in KFold(N_FOLDS, shuffle=True, random_state=seed).split(X):
        train, test = map(rng.permutation, split)
        yield Fold(fit_forest(X[train], y[train], seed, majority), X[train], y[train], X[test])
