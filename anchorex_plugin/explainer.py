"""The explainer."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from anchorex_plugin.engine.batch import Batch
from anchorex_plugin.engine.checking import check_rule
from anchorex_plugin.engine.explaining import pose, to_contrast, to_rule
from anchorex_plugin.engine.refitting import RefitGuard
from anchorex_plugin.engine.variants import Variants
from anchorex_plugin.ir.builder import Builder
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.model import Model
from anchorex_plugin.ir.registry import read_source
from anchorex_plugin.ir.source import Source
from anchorex_plugin.ir.table import Level
from anchorex_plugin.results.answers import Contrasts, Verdict
from anchorex_plugin.results.explanation import AnchoredExplanation
from anchorex_plugin.results.rule import References, Rule
from anchorex_plugin.search.contrast import find_contrast
from anchorex_plugin.search.searcher import Searcher

if TYPE_CHECKING:
    from anchorex_plugin.comparison import Comparison
    from anchorex_plugin.theory.constraints import Theory


class AnchoredExplainer:
    """Explains a tree model's predictions with proven rules that cover as many references as possible.

    `model` is a fitted estimator, pipeline or booster, an ONNX model, a model file, or an IR model. `references` are
    rows that you trust and `labels` their true classes, by default the model's. `theory` says what you know beyond
    the model. `method` is "box", the compiled search, or "sat", the paper's algorithm.
    """

    def __init__(
        self,
        model: Any,
        references: Any = None,
        labels: Any = None,
        *,
        feature_names: Sequence[Hashable] | None = None,
        theory: Theory | None = None,
        method: Literal["box", "sat"] = "box",
    ) -> None:
        _expect_one_of("method", method, "box", "sat")
        if theory is not None and not hasattr(theory, "restrict"):
            raise InputError(f"theory must be a Theory, not a {type(theory).__name__}.")
        builder = Builder(read_source(model))
        self._variants = Variants(builder, references, labels, feature_names, theory, method)
        self._guard = RefitGuard(model, builder)
        self.fingerprint = builder.fingerprint
        self.interrupted: AnchoredExplanation | None = None
        """After Ctrl-C or an error during a call, the rows that it had finished."""

    def __repr__(self) -> str:
        return f"<AnchoredExplainer of {self._variants.source.description}, {len(self._variants.classes)} references>"

    @property
    def model(self) -> Model:
        """The IR, for rows like the references."""
        return self._variants.stage(self._variants.shape)[0].model

    @property
    def source(self) -> Source:
        """The model as its adapter reports it."""
        return self._variants.source

    @property
    def references(self) -> References | None:
        return self._variants.references

    def __call__(
        self,
        X: Any,
        *,
        k: int | None = None,
        time_limit: float | None = 2.0,
        widen: bool = True,
        avoid: Iterable[Hashable] = (),
        objective: Literal["anchored", "shortest"] = "anchored",
        n_jobs: int | None = None,
        progress: bool | Literal["auto"] = "auto",
    ) -> AnchoredExplanation:
        """A rule for each row of `X`.

        With `k`, stop at the first rule with that many anchors. `time_limit` is in seconds per row; a row that
        reaches it still gets a proven rule. `widen` loosens each bound as far as it can be proven. Rules do not
        mention the features in `avoid`. `objective="shortest"` puts the fewest features before the most anchors.
        """
        _expect_one_of("objective", objective, "anchored", "shortest")
        if k is not None and not (isinstance(k, Integral) and k >= 0):
            raise InputError(f"k must be None or a whole number from 0 up, not {k!r}.")
        self._guard.expect_unchanged()
        rows, shape = self._variants.read(X)
        options = {"k": k, "objective": objective, "widen": widen, "time_limit": _seconds(time_limit)}
        questions, jobs = pose(self._variants.groups(rows, shape), avoid, **options)
        batch = Batch(_solve)

        def gather(positions: list[int]) -> AnchoredExplanation:
            table, references = rows.table, self.references
            rules = tuple([to_rule(questions[i], batch.answers.get(i), references, table, i) for i in positions])
            whole = len(positions) == len(table)
            table, index = (table, rows.index) if whole else (table.take(positions), [rows.index[i] for i in positions])
            return AnchoredExplanation(rules, table, index, self._variants.source.description, self.fingerprint)

        try:
            batch.run(jobs, n_jobs, progress)
        except BaseException as error:
            if batch.answers:
                self.interrupted = gather(sorted(batch.answers))
                error.add_note(f"The {len(self.interrupted)} finished rows are kept in `explainer.interrupted`.")
            raise
        return gather(list(questions))

    def predict(self, X: Any) -> np.ndarray:
        """Labels computed from the IR. Only floating-point near-ties are left to the real model."""
        self._guard.expect_unchanged()
        rows, shape = self._variants.read(X)
        classes = np.zeros(len(rows.table), np.intp)
        for stage, positions, points, _ in self._variants.groups(rows, shape):
            classes[positions] = stage.classify(points)[1]
        labels = self._variants.source.classes
        return np.array(labels, object if isinstance(labels[0], str) else None)[classes]

    def check(
        self, rule: Rule | Mapping[Hashable, Any], prediction: Level = None, *, time_limit: float | None = 10.0
    ) -> Verdict:
        """Prove or refute a rule on this model, which need not be the one that it came from.

        A mapping takes closed ranges, sets and single values, as in `{"age": (None, 28), "sex": {"F"}}`. Without a
        `prediction`, it holds if all the rows that it covers get one label.
        """
        self._guard.expect_unchanged()
        return check_rule(self._variants, rule, prediction, _seconds(time_limit))

    def contrast(
        self,
        X: Any,
        *,
        avoid: Iterable[Hashable] = (),
        time_limit: float | None = 2.0,
        n_jobs: int | None = None,
        progress: bool | Literal["auto"] = "auto",
    ) -> Contrasts:
        """For each row, a subset-minimal set of features to change, none in `avoid`, and a row with another label."""
        self._guard.expect_unchanged()
        rows, shape = self._variants.read(X)
        questions, jobs = pose(self._variants.groups(rows, shape), avoid, time_limit=_seconds(time_limit))
        batch = Batch(find_contrast)
        batch.run(jobs, n_jobs, progress)
        return Contrasts(to_contrast(q, batch.answers.get(i), rows.table.take([i])) for i, q in questions.items())

    def compare(
        self, explanation: AnchoredExplanation, shap_values: Any = None, *, time_limit: float | None = 2.0
    ) -> Comparison:
        """Set rules beside feature attributions, and test whether the top attributions force the prediction."""
        from anchorex_plugin.comparison import compare

        return compare(self, explanation, shap_values, _seconds(time_limit))


def _solve(searcher: Searcher, task: Any) -> Any:
    return searcher.solve(task)


def _seconds(time_limit: Any) -> float | None:
    if time_limit is not None and not (isinstance(time_limit, Real) and float(time_limit) >= 0):
        raise InputError(f"time_limit must be None or a number of seconds from 0 up, not {time_limit!r}.")
    return None if time_limit is None else float(time_limit)


def _expect_one_of(name: str, value: Any, *choices: str) -> None:
    if value not in choices:
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")
