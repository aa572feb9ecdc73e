"""`anchorex demo`."""

from __future__ import annotations

from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from anchorex_plugin.cli.exits import show
from anchorex_plugin.explainer import AnchoredExplainer
from anchorex_plugin.export.phrases import row_text


def run() -> None:
    iris = load_iris(as_frame=True)
    X = iris.data.rename(columns=lambda name: name.removesuffix(" (cm)").replace(" ", "_"))
    y = iris.target.map(dict(enumerate(iris.target_names.tolist())))
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    forest = RandomForestClassifier(random_state=0).fit(X_train, y_train)
    show(
        f"A random forest of {len(forest.estimators_)} trees tells iris species apart by four lengths in cm.\n"
        f"Its {len(X_train)} training flowers are the references. Here it labels a typical new flower of each species."
    )
    explainer = AnchoredExplainer(forest, X_train, y_train)
    oddness = (X_test - X_test.groupby(y_test).transform("median")).abs().sum(axis=1)
    flowers = X_test.loc[oddness.groupby(y_test).idxmin()]
    for rule, contrast in zip(explainer(flowers), explainer.contrast(flowers), strict=True):
        show(f"\nA flower with {row_text(rule.row)}:\n{rule}\n{contrast}")
