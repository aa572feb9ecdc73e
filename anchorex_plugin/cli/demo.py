"""`anchorex demo`."""

from __future__ import annotations

from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.model_selection import train_test_split

from anchorex_plugin.cli.exits import show
from anchorex_plugin.explainer import AnchoredExplainer


def run() -> None:
    cancer = load_breast_cancer(as_frame=True)
    X, y = cancer.data, cancer.target.map(dict(enumerate(cancer.target_names.tolist())))
    X_train, X_test, y_train, _ = train_test_split(X, y, test_size=0.1, random_state=0)
    model = GradientBoostingClassifier(n_estimators=50, random_state=0).fit(X_train, y_train)
    show(
        f"{model.n_estimators} boosted trees tell malignant tumours from benign ones by {X.shape[1]} measurements.\n"
        f"The {len(X_train)} training cases are the references. Here is a new case."
    )
    explainer = AnchoredExplainer(model, X_train)
    case = X_test[model.predict(X_test) == "malignant"][:1]
    reason = explainer.reasons(case)[0]
    show(f"\nWhy? A reason is short, and is measured on real cases.\n\n{reason}")
    show(f"\nWhat is certain? The reason's proof is a rule that holds for every possible case.\n\n{reason.proof}")
    show(f"\nHow sure is the model within that rule?\n\n{explainer.bounds(reason.proof or reason).headline}")
    show(f"\nWhat would change it?\n\n{explainer.contrast(case)[0]}")
