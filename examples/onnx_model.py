"""Explain an exported model from its file alone. Writes wine.onnx, rules.json and report.html to the current folder."""

from pathlib import Path

import numpy as np
import onnxruntime
from skl2onnx import to_onnx
from sklearn.datasets import load_wine
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.model_selection import train_test_split

from anchorex_plugin import AnchoredExplainer, AnchoredExplanation

X, y = load_wine(return_X_y=True, as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(X.astype(np.float32), y, test_size=8, random_state=0)
model = GradientBoostingClassifier(n_estimators=15, max_depth=2, random_state=0).fit(X_train.to_numpy(), y_train)
Path("wine.onnx").write_bytes(to_onnx(model, X_train.to_numpy()).SerializeToString())

# From here on, only the file is used.
explainer = AnchoredExplainer("wine.onnx", X_train, y_train)
explanation = explainer(X_test)
explanation.to_json("rules.json")
explanation.to_html("report.html")

rule = AnchoredExplanation.from_json("rules.json")[0]
print(rule, explainer.check(rule), sep="\n\n")

covered = X_train[rule.covers(X_train)].to_numpy()
(labels,) = onnxruntime.InferenceSession("wine.onnx").run(["output_label"], {"X": covered})
print(f"onnxruntime agrees on {np.sum(labels == rule.prediction)} of the {len(covered)} covered training rows.")
