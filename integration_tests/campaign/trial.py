"""One random model, one random way to ask, and every check of the answers."""

import warnings
from collections import Counter, defaultdict
from dataclasses import replace
from importlib import import_module
from math import prod
from pkgutil import iter_modules

import numpy as np
import pandas as pd
from scipy import sparse

from anchorex_plugin import AnchoredExplainer, AnchoredExplanation, InputError
from anchorex_plugin.ir.registry import read_source
from tests.brute_force import Oracle, World
from tests.random_constraints import Constraints
from tests.random_ir import pick

from .. import random_models
from .containers import OTHER_MISSING, STYLES, columns_of, like, subset, take
from .probes import columns_at, probes, unseen

KINDS = {
    f"{module.name}_{name.removeprefix(module.name + '_')}": make
    for module in iter_modules(random_models.__path__)
    for name, make in getattr(import_module(f"{random_models.__name__}.{module.name}"), "KINDS", {}).items()
}
_PROBES_PER_RULE = 150
_STYLES_PER_MODEL = 4
_MOST_CELLS = 3000


def kind_of(seed, kinds):
    return kinds[seed % len(kinds)]


def run_trial(seed, kinds=tuple(KINDS)):
    """Raises on a fault. Otherwise counts what was judged."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        kind, rng = kind_of(seed, kinds), np.random.default_rng(seed)
        try:
            case = KINDS[kind](rng)
        except Exception:
            return Counter({f"models that the library failed to make ({kind})": 1})
        return Trial(kind, case, rng).run()


class Trial:
    def __init__(self, kind, case, rng):
        self.kind, self.rng, self.case, self.counts = kind, rng, case, Counter({"models": 1})
        self.X, self.data, self.inputs = self.case.X, columns_of(self.case.X), read_source(self.case.model).inputs
        self.names = list(self.X) if isinstance(self.X, pd.DataFrame) else [f"x{j}" for j in range(len(self.data))]
        self.used = [name for name, raw in zip(self.names, self.inputs, strict=True) if raw.kind != "ignored"]
        self.constraints = self._random_constraints() if rng.random() < 0.35 and not sparse.issparse(self.X) else None
        order = rng.permutation(np.flatnonzero(self.allowed(self.data)))
        chosen, self.rows = order[: rng.integers(2, 20)], take(self.data, order[-3:])
        references, labels = like(self.X, take(self.data, chosen)), pick(rng, None, np.asarray(self.case.y)[chosen])
        given = (references, labels) if rng.random() < 0.85 else ()
        theory = {} if self.constraints is None else {"theory": self.constraints.theory, "feature_names": self.names}
        method = "sat" if rng.random() < 0.15 else "box"
        self.explainer = AnchoredExplainer(self.case.model, *given, **theory, **case.options, method=method)
        self.thresholds = defaultdict(list)

    def _random_constraints(self):
        numbers = [name for name, raw in zip(self.names, self.inputs, strict=True) if raw.kind in ("real", "integer")]
        columns = {name: column for name, column in zip(self.names, self.data, strict=True) if name in self.used}
        self.counts["models under a theory"] += 1
        return Constraints(self.rng, columns, numbers)

    def allowed(self, columns):
        if self.constraints is None:
            return np.ones(len(columns[0]), bool)
        return self.constraints.allow(dict(zip(self.names, columns, strict=True)))

    def accepts(self, rows):
        try:
            self.case.predict(rows)
        except Exception:
            return False
        return True

    def run(self):
        rng = self.rng
        options = {
            "objective": pick(rng, "anchored", "anchored", "shortest"),
            "avoid": [pick(rng, *self.used)] if rng.random() < 0.25 else [],
            "time_limit": pick(rng, None, None, None, 0, 1e-4),
            "k": pick(rng, None, None, None, 2),
            "widen": rng.random() < 0.8,
        }
        rows = like(self.X, self.rows)
        if isinstance(rows, np.ndarray) and rng.random() < 0.3:
            rows = pd.DataFrame(rows, columns=self.names)
        explanation = self.explainer(rows, **options)
        rules = list(AnchoredExplanation.from_json(explanation.to_json()) if rng.random() < 0.2 else explanation)
        rules += self.explain_an_odd_row(options) if rng.random() < 0.4 else []
        for atom in self.explainer.model.conditions:
            self.thresholds[atom.feature] += [atom.value] * (atom.test == "<=")
        assert [rule.prediction for rule in explanation] == self.case.predict(rows).tolist()
        assert all(rule.covers(rows)[i] == bool(rule.exists) for i, rule in enumerate(explanation))
        if self.case.score:
            np.testing.assert_allclose([rule.score for rule in explanation], self.case.score(rows), rtol=1e-6)
        found = [rule for rule in rules if rule.exists]
        self.counts.update({"rules": len(found), "rows without a rule": len(rules) - len(found)})
        self.counts["rules cut short by the clock"] += sum(rule.stats.timed_out for rule in found)
        self.judge_other_labels(rules, self.explainer.contrast(rows, avoid=options["avoid"]))
        if found:
            self.judge_probes(found + self.proofs_of_reasons(rows))
        if found and rng.random() < 0.2:
            assert self.explainer.check(found[-1]).holds is not False, "check refutes the model's own rule"
        if self.explainer.references is not None:
            self.judge_by_brute_force(rules, options)
        return self.counts

    def explain_an_odd_row(self, options):
        """With a missing or an unseen value. The explainer may refuse more than the library, but never less."""
        columns, j = take(self.rows, [0]), self.names.index(pick(self.rng, *self.used))
        columns[j][0] = pick(self.rng, np.nan, unseen(self.data[j]))
        rows = like(self.X, columns)
        try:
            rules = list(self.explainer(rows, **options))
        except InputError:
            self.counts["odd rows refused"] += 1
            return []
        assert [rules[0].prediction] == self.case.predict(rows).tolist()
        self.counts["odd rows explained"] += 1
        return rules

    def proofs_of_reasons(self, rows):
        """Now and then. Reasons need more references than brute force can follow, so they get their own explainer."""
        if self.constraints is not None or self.rng.random() < 0.8 or len(self.data[0]) < 30:
            return []
        reasons = AnchoredExplainer(self.case.model, self.X, **self.case.options).reasons(rows)
        proofs = [reason.proof for reason in reasons if reason.proof is not None and reason.proof.exists]
        self.counts["proofs of reasons"] += len(proofs)
        return proofs

    def exactly(self, columns, domain):
        """As rows that keep all of each value, unless the proof is about narrower dtypes."""
        X = self.X.toarray() if sparse.issparse(self.X) else self.X
        return like(X, columns, None if domain.form.dtypes else np.float64)

    def judge_other_labels(self, rules, contrasts):
        shown = [rule.evidence for rule in rules if rule.evidence and rule.evidence.kind == "counterexample"]
        shown += [contrast for contrast in contrasts if contrast.exists]
        if shown:
            named = zip(rules[0].domain.names, self.data, strict=True)
            columns = [np.array([answer.row.get(name, own[0]) for answer in shown], own.dtype) for name, own in named]
            assert self.allowed(columns).all()
            assert self.case.predict(self.exactly(columns, rules[0].domain)).tolist() == [a.label for a in shown]
            self.counts["contrasts and counterexamples confirmed"] += len(shown)

    def judge_probes(self, rules):
        parts = [probes(self.rng, rule, self.thresholds, self.data, _PROBES_PER_RULE) for rule in rules]
        columns = [np.concatenate(column) for column in zip(*parts, self.data, strict=True)]
        printed = [replace(rule, conditions=rule.rounded) for rule in rules]
        self.judge_rows(rules + printed, columns, "as explained", lambda _, own: self.exactly(own, rules[0].domain))
        if self.case.score:
            self.judge_bounds(rules[0], self.exactly(columns, rules[0].domain))
        for style in self.rng.permutation(list(STYLES))[:_STYLES_PER_MODEL].tolist():
            # These generators feed onnxruntime by position, as its users do.
            if style != "reversed frame" or "onnx" not in self.kind:
                self.judge_rows(rules, columns, style, STYLES[style])
        anywhere = replace(rules[0], conditions=()).covers(self.exactly(columns, rules[0].domain))
        rows = self.exactly(take(columns, anywhere), rules[0].domain)
        assert self.explainer.predict(rows).tolist() == self.case.predict(rows).tolist(), "explainer.predict differs"
        self.counts["labels of explainer.predict"] += int(anywhere.sum())

    def judge_bounds(self, rule, rows):
        bounds = self.explainer.bounds(rule, time_limit=pick(self.rng, None, 0))
        if len(kept := np.flatnonzero(rule.covers(rows))):
            scores = self.case.score(subset(rows, kept)).astype(float)
            assert bounds.low <= scores.min() <= scores.max() <= bounds.high, f"a score is out of bounds\n{bounds}"
            self.counts["scores judged against bounds"] += len(kept)

    def judge_rows(self, rules, columns, style, pack):
        rows = pack(self.X, columns)
        try:
            covered = np.array([rule.covers(rows) for rule in rules])
        except InputError:
            assert style != "as explained"
            self.counts["containers refused"] += 1
            return
        kept = np.flatnonzero(covered.any(axis=0))
        if not len(kept):
            return
        try:
            labels = np.asarray(self.case.predict(subset(rows, kept)))
        except Exception:
            # A library may turn down a kind of container, or its way to say "missing". No row gets a wrong label then.
            complete = np.flatnonzero(~np.any([pd.isna(column) for column in self.data], axis=0))
            takes_style = style == "as explained" or self.accepts(pack(self.X, take(self.data, complete)))
            assert style in OTHER_MISSING or not takes_style, f"a covered row is rejected ({style})"
            self.counts["containers that the library rejects"] += 1
            return
        for rule, own in zip(rules, covered[:, kept], strict=True):
            wrong = kept[own & (labels != rule.prediction)]
            assert not len(wrong), f"a covered row gets another label ({style}): {take(columns, wrong[0])}\n{rule}"
        self.counts["covered rows judged"] += len(kept)
        self.counts["containers judged"] += 1

    def judge_by_brute_force(self, rules, options):
        references, worlds = self.explainer.references, {}
        for rule in rules:
            domain = rule.domain
            if prod(self.explainer.model.grid.n_cells.tolist()) > _MOST_CELLS:
                return
            points = domain.encode(references.table)
            if self.explainer.model.grid.undecided(points).any():
                # The oracle puts every number in a cell, but a rule may leave out those between two.
                assert np.array_equal(np.union1d(rule.anchors, rule.conflicts), np.flatnonzero(rule.meets(points)))
                self.counts["rules with undecided references, matched with the rows that they cover"] += 1
                continue
            if domain not in worlds:
                worlds[domain] = self.world(domain)
            oracle = Oracle(
                worlds[domain],
                rule.point,
                rule.prediction,
                points,
                references.labels,
                rule.avoid,
            )
            if options["time_limit"] is None:
                oracle.expect_best(rule, options["k"], options["widen"])
            else:
                oracle.expect_honest(rule)
            self.counts["rules matched with brute force" + ", near-ties aside" * bool(rule.stats.near_ties)] += 1

    def world(self, domain):
        return World(
            domain,
            [self.thresholds[feature.name] for feature in domain.features],
            lambda points: self.case.predict(self.exactly(columns_at(points, domain, self.data), domain)),
            lambda points: self.allowed(columns_at(points, domain, self.data)),
        )
