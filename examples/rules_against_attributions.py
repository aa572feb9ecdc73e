"""Do the top attributions force a prediction? Writes compare.png and summary.png to the current folder."""

from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from anchorex_plugin import AnchoredExplainer, plots

X, y = load_wine(return_X_y=True, as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=20, random_state=0)
model = RandomForestClassifier(15, max_depth=3, random_state=0).fit(X_train, y_train)

explainer = AnchoredExplainer(model, X_train, y_train)
explanation = explainer(X_test, objective="shortest")
comparison = explainer.compare(explanation)

print(comparison, comparison.summary().head(8), sep="\n\n", end="\n\n")

# The row whose attributions fall furthest short of its rule.
worst = max(comparison, key=lambda row: row.fewest_at_least - len(row.top))
print(worst)

plots.compare(worst, show=False).figure.savefig("compare.png")
plots.summary(explanation, show=False).figure.savefig("summary.png")
