"""Two more lines in a shap notebook. Writes rule.png and rule_features.png to the current folder."""

import matplotlib.pyplot as plt
import shap
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from anchorex_plugin import AnchoredExplainer, plots

data = load_breast_cancer(as_frame=True)
X, y = data.data.filter(like="worst"), data.target_names[data.target]
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=10, random_state=0)
trees = GradientBoostingClassifier(n_estimators=30, max_depth=2, random_state=0)
model = make_pipeline(SimpleImputer(), StandardScaler(), trees).fit(X_train, y_train)

# shap takes the last step, and speaks of scaled columns.
shap_values = shap.Explainer(trees, model[:-1].transform(X_train))(model[:-1].transform(X_test))

# anchorex takes the pipeline, and speaks of raw ones.
explainer = AnchoredExplainer(model, X_train, y_train)
explanation = explainer(X_test)

print(explanation[0], end="\n\n")
print(explainer.compare(explanation, shap_values)[0])

plots.rule(explanation[0], show=False).figure.savefig("rule.png", dpi=100)

plt.figure()
shap.plots.bar(explanation.to_shap(), show=False).set_xlabel("Share of rules that use the feature")
plt.savefig("rule_features.png", bbox_inches="tight")
