"""The explainer."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from anchorex_plugin.engine.batch import answer
from anchorex_plugin.engine.bounds import find_bounds
from anchorex_plugin.engine.cache import ModelCache
from anchorex_plugin.engine.checking import check_rule
from anchorex_plugin.engine.contrasts import find_contrast, pose_contrasts, to_contrasts
from anchorex_plugin.engine.decisions import read_decision
from anchorex_plugin.engine.domains import Schema
from anchorex_plugin.engine.identifiers import without
from anchorex_plugin.engine.inputs import Inputs
from anchorex_plugin.engine.questions import Question, Questions, pose
from anchorex_plugin.engine.reasons import expect_reason_options, find_reasons
from anchorex_plugin.engine.refitting import RefitGuard
from anchorex_plugin.engine.rules import find_rule, to_explanation
from anchorex_plugin.engine.tree_reasons import conditions_per_row, predicted_by_trees, prove_reasons, tree_subject
from anchorex_plugin.ir.bands import with_bands
from anchorex_plugin.ir.builder import Builder
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.features import NO_LEVEL
from anchorex_plugin.ir.model import Model
from anchorex_plugin.ir.registry import read_source
from anchorex_plugin.ir.source import Source
from anchorex_plugin.ir.table import Level
from anchorex_plugin.reading import Rows
from anchorex_plugin.reasons.finder import expect_enough
from anchorex_plugin.results.answers import Bounds, Contrasts, Verdict
from anchorex_plugin.results.conjunction import Conjunction, References
from anchorex_plugin.results.explanation import AnchoredExplanation
from anchorex_plugin.results.reasons import Reasons

if TYPE_CHECKING:
    from anchorex_plugin.comparison import Comparison
    from anchorex_plugin.theory.constraints import Theory


class AnchoredExplainer:
    """Explains a tree model's predictions with proven rules that cover as many references as possible.

    `model` is a fitted estimator, pipeline or booster, an ONNX model, a model file, or an IR model. `references` are
    rows that you trust and `labels` their true classes, by default the model's. `theory` says what you know beyond
    the model. `method` is "box", the compiled search, or "sat", the paper's algorithm.

    `cutoffs` cut a regressor's prediction, or a binary classifier's probability, into bands, which are then the
    classes. A regressor's default is the rounded quartiles for the references. `class_names` names the classes.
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
        cutoffs: float | Sequence[float] | None = None,
        class_names: Sequence[Level] | None = None,
    ) -> None:
        _expect_one_of("method", method, "box", "sat")
        if theory is not None and not hasattr(theory, "restrict"):
            raise InputError(f"theory must be a Theory, not a {type(theory).__name__}.")
        inputs = Inputs(read_source(model), references, feature_names, theory)
        source, output = read_decision(inputs.source, inputs.references, cutoffs, class_names)
        builder = Builder(source)
        names = None if class_names is None else source.classes
        guard = RefitGuard(model, builder, partial(with_bands, cutoffs=source.cutoffs or None, class_names=names))
        self._known_levels = {j: frozenset(x.levels) for j, x in enumerate(source.inputs) if NO_LEVEL not in x.levels}
        self._cache = ModelCache(builder, guard, inputs, output, labels, method)
        self.fingerprint = builder.fingerprint
        self.interrupted: Any = None
        """After Ctrl-C or an error during the latest batch, its result for the rows that it had finished."""

    def __repr__(self) -> str:
        return f"<AnchoredExplainer of {self.source.description}, {len(self._cache.classes)} references>"

    @property
    def model(self) -> Model:
        """The IR, for rows like the references."""
        return self._cache.model

    @property
    def source(self) -> Source:
        """The model as its adapter reports it, under the cut-offs and class names."""
        return self._cache.source

    @property
    def references(self) -> References | None:
        return self._cache.references

    @property
    def cutoffs(self) -> tuple[float, ...]:
        """Those that were given, or a regressor's default ones."""
        return self.source.cutoffs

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
        self.interrupted = None
        _expect_one_of("objective", objective, "anchored", "shortest")
        if k is not None and not (isinstance(k, Integral) and k >= 0):
            raise InputError(f"k must be None or a whole number from 0 up, not {k!r}.")
        by_rule = k is None and widen and objective == "anchored"
        rows, schema = self._read(X)
        options: dict[str, Any] = {"k": k, "objective": objective, "widen": widen, "time_limit": _seconds(time_limit)}
        questions = pose(rows, self._cache.levelled_groups(rows, schema), avoid, by_rule=by_rule, **options)
        finish, keep = self._finishing(schema)
        return finish(answer(questions, find_rule, partial(to_explanation, self._cache), keep, n_jobs, progress))

    def reasons(
        self,
        X: Any,
        *,
        max_features: int = 4,
        precision: float = 0.95,
        avoid: Iterable[Hashable] = (),
        prove: bool = True,
        time_limit: float | None = 2.0,
        n_jobs: int | None = None,
        progress: bool | Literal["auto"] = "auto",
    ) -> Reasons:
        """A short reason for each row of `X`, measured on the references. Only a reason's `proof` is proven.

        It has at most `max_features` conditions, none on a feature in `avoid`, and covers as many references as it
        can while the model agrees on `precision` of them. `time_limit` is in seconds per proof.
        """
        self.interrupted = None
        expect_reason_options(max_features, precision)
        expect_enough(len(self._cache.classes))
        avoid = list(avoid) if isinstance(avoid, Iterator) else avoid
        rows, schema = self._read(X)
        finish, keep = self._finishing(schema)
        groups, seconds = self._cache.levelled_groups(rows, schema), _seconds(time_limit)
        subject, predicted = tree_subject(self._cache, schema), predicted_by_trees(pose(rows, groups))
        reasons = find_reasons(subject, predicted, max_features, precision, avoid, keep, n_jobs, progress)
        if not prove:
            return finish(reasons)
        questions = pose(rows, groups, avoid, within=conditions_per_row(reasons), time_limit=seconds)
        return finish(prove_reasons(self._cache, reasons, questions, keep, n_jobs, progress))

    def predict(self, X: Any) -> np.ndarray:
        """Labels computed from the IR. Only floating-point near-ties are left to the real model."""
        labels = self.source.classes
        kind = object if any(isinstance(label, str) for label in labels) else None
        return np.array(labels, kind)[self._cache.classify(*self._read(X))]

    def check(
        self,
        rule: Conjunction | Mapping[Hashable, Any],
        prediction: Level = None,
        *,
        data: Any = None,
        time_limit: float | None = 10.0,
    ) -> Verdict:
        """Prove or refute a rule on this model, which need not be the one that it came from.

        A mapping takes closed ranges, sets and single values, as in `{"age": (None, 28), "sex": {"F"}}`. Without a
        `prediction`, it holds if all the rows that it covers get one label. With `data`, the verdict also counts the
        rows there that it covers, and those that break it. Of a reason, the proof is checked and the reason counted.
        """
        self._cache.guard.expect_unchanged()
        return check_rule(self._cache, rule, prediction, data, _seconds(time_limit))

    def bounds(self, rule: Conjunction | Mapping[Hashable, Any], *, time_limit: float | None = 10.0) -> Bounds:
        """The proven lowest and highest score over all that a rule, a reason or a mapping (as in `check`) covers.

        The score is a regressor's prediction, or a binary classifier's probability of its second class. At the time
        limit the bounds are still true, but may be wider than the true range.
        """
        self._cache.guard.expect_unchanged()
        return find_bounds(self._cache, rule, _seconds(time_limit))

    def contrast(
        self,
        X: Any,
        *,
        to: Level = None,
        only: Iterable[Hashable] | None = None,
        allow: Mapping[Hashable, Any] | None = None,
        avoid: Iterable[Hashable] = (),
        time_limit: float | None = 2.0,
        n_jobs: int | None = None,
        progress: bool | Literal["auto"] = "auto",
    ) -> Contrasts:
        """For each row, the fewest features that give another label, or `to`, and among those the least distance.

        Features in `only` may change, and those in `avoid` may not. `allow` maps a feature to "up", "down", a closed
        range or a set of levels. A row that reaches `time_limit` gets the best contrast so far, not marked `optimal`.
        """
        self.interrupted = None
        questions = pose_contrasts(self._pose(X, avoid, time_limit, by_value=True), to, only, allow)
        phrase = partial(to_contrasts, output=self._cache.output)
        return answer(questions, find_contrast, phrase, self._keep, n_jobs, progress)

    def compare(
        self, explanation: AnchoredExplanation, shap_values: Any = None, *, time_limit: float | None = 2.0
    ) -> Comparison:
        """Set rules beside feature attributions, and test whether the top attributions force the prediction."""
        from anchorex_plugin.comparison import compare

        return compare(self, explanation, shap_values, _seconds(time_limit))

    def _read(self, X: Any) -> tuple[Rows, Schema]:
        self._cache.guard.expect_unchanged()
        return self._cache.inputs.read(X)

    def _pose(self, X: Any, avoid: Iterable[Hashable], time_limit: float | None, **options: Any) -> Questions[Question]:
        rows, schema = self._read(X)
        return pose(rows, self._cache.groups(rows, schema), avoid, time_limit=_seconds(time_limit), **options)

    def _finishing(self, schema: Schema) -> tuple[Callable[[Any], Any], Callable[[Any], None]]:
        """The last step for a batch of rules or reasons, and that for one which is cut off."""
        names = self._cache.identifiers(schema)

        def finish(results: Any) -> Any:
            return replace(without(names, results), known_levels=self._known_levels)

        return finish, lambda finished: self._keep(finish(finished))

    def _keep(self, finished: AnchoredExplanation | Contrasts | Reasons) -> None:
        self.interrupted = finished


def _seconds(time_limit: Any) -> float | None:
    if time_limit is not None and not (isinstance(time_limit, Real) and float(time_limit) >= 0):
        raise InputError(f"time_limit must be None or a number of seconds from 0 up, not {time_limit!r}.")
    return None if time_limit is None else float(time_limit)


def _expect_one_of(name: str, value: Any, *choices: str) -> None:
    if value not in choices:
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")
