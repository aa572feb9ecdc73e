"""Saved rules or reasons read back. Whatever passes here prints and covers without an error."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from anchorex_plugin.export import document as saved
from anchorex_plugin.export.codec import decode
from anchorex_plugin.export.files import PathLike
from anchorex_plugin.export.migration import from_version_1
from anchorex_plugin.export.saved_tables import (
    distinct,
    expect,
    from_entry,
    load_conditions,
    load_domain,
    load_table,
    within,
)
from anchorex_plugin.ir.conditions import Interval
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError, MissingFileError
from anchorex_plugin.ir.stats import Stats
from anchorex_plugin.ir.table import Table
from anchorex_plugin.results.answers import Contrast, Contrasts
from anchorex_plugin.results.conjunction import by_domain
from anchorex_plugin.results.output import Output
from anchorex_plugin.results.per_row import PerRow
from anchorex_plugin.results.reason import Reason
from anchorex_plugin.results.rule import Digest, Evidence, Rule
from anchorex_plugin.results.summary import ReasonSummary, RuleSummary, Summary

MAX_BYTES = 1 << 29
DAMAGE = (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError, zlib.error)


def load(source: PathLike) -> tuple[str, dict[str, Any]]:
    """From JSON text or a file: "rule" or "reason", and the fields of that kind's collection."""
    is_text = isinstance(source, str) and source.lstrip().startswith("{") and not os.path.isfile(source)
    subject = "The JSON" if is_text else os.fspath(_checked(source))
    try:
        data = json.loads(str(source) if is_text else Path(source).read_bytes(), parse_constant=_refuse_constant)
        if not isinstance(data, dict) or data.get("format") != saved.FORMAT:
            raise InputError(f"{subject} does not hold rules saved by anchorex.")
        version = decode(data.get("version"), int, ".version")
        if version > saved.VERSION:
            raise InputError(f"{subject} has the newer format version {version}. Upgrade anchorex to read it.")
        expect(version >= 1, f"there is no version {version}")
        return restore(from_version_1(data) if version == 1 else data)
    except InputError:
        raise
    except DAMAGE as error:
        fault = f"the key {error} is absent or unknown" if isinstance(error, KeyError) else error
        raise InputError(f"{subject} is damaged or cut short: {fault}.") from error


def _checked(path: PathLike) -> PathLike:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected JSON text or a path, not {type(path).__name__}.")
    if not os.path.isfile(path):
        if isinstance(path, str) and not path.endswith(".json"):
            raise InputError(f"{path[:200]!r} is neither a file nor the JSON of saved rules.")
        raise MissingFileError(f"There is no file {os.fspath(path)}.")
    if os.path.getsize(path) > MAX_BYTES:
        raise InputError(f"{os.fspath(path)} is over {MAX_BYTES >> 20} MiB, the limit for saved rules.")
    return path


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def restore(data: Any) -> tuple[str, dict[str, Any]]:
    """`load`, from JSON values of the current version. Raises one of `DAMAGE`."""
    document = decode(data, saved.Document)
    rows, n_rows = document.rows, len(document.rows.index)
    lengths = {len(own) for own in (rows.search, rows.scores, document.contrasts) if own is not None}
    expect(lengths == {n_rows}, "the index, the results, the scores and the contrasts differ in length")
    table = load_table(document.columns, n_rows, rows.form)
    found = list(_searches(document, table))
    expect(within(rows.search, len(found)) and len(np.unique(rows.search)) == len(found), "a row has no result")
    points = np.empty((n_rows, len(found[0].point) if found else 0))
    for domain, members in by_domain(found):
        own = slice(None) if len(members) == len(found) else np.isin(rows.search, members)
        points[own] = domain.encode(table.take(own))
    results = PerRow(found, rows.search, points, rows.scores)
    return document.kind, {
        "results": results,
        "table": table,
        "index": _index(rows.index, rows.index_names),
        "model": document.model,
        "fingerprint": document.fingerprint,
        "contrasts": None if document.contrasts is None else Contrasts(_contrasts(document, results, table)),
        "attached_summary": None if document.summary is None else _summary(document.summary, document.kind, results),
    }


def _index(labels: tuple[Any, ...], names: tuple[Any, ...]) -> pd.Index:
    if len(names) == 1:
        return pd.Index(labels, name=names[0], tupleize_cols=False)
    expect(all(isinstance(label, tuple) and len(label) == len(names) for label in labels), "the index is ragged")
    return pd.MultiIndex.from_tuples(labels, names=names)


def _searches(document: saved.Document, table: Table) -> Iterator[Rule | Reason]:
    """Each search's result, for no row yet."""
    output, searches, of_reasons = from_entry(document.output, Output), document.searches, document.kind == "reason"
    if output.cutoffs:
        rising = np.isfinite(output.cutoffs).all() and (np.diff(output.cutoffs) > 0).all()
        expect(rising and len(output.classes) == len(output.cutoffs) + 1, "the cut-offs do not fit the classes")
    domains = [load_domain(entry, table) for entry in document.domains]
    rules = [_rule(entry, document, **_shared(entry, domains, output)) for entry in document.rules]
    reasons = [_reason(entry, **_shared(entry, domains, output)) for entry in document.reasons]
    expect(within(searches.rule, len(rules), -of_reasons), "a search has no rule")
    expect(not of_reasons or within(searches.reason, len(reasons)), "a search has no reason")
    types = {name: type(default) for name, default in vars(Stats()).items() if name in searches.stats}
    columns = [searches.stats[name].tolist() for name in types]
    for at_rule, at_reason, *figures in zip(searches.rule, searches.reason, *columns, strict=True):
        stats = Stats(**{name: kind(figure) for (name, kind), figure in zip(types.items(), figures, strict=True)})
        rule = None if at_rule < 0 else replace(rules[at_rule], stats=stats)
        result = replace(reasons[at_reason], proof=rule) if of_reasons or rule is None else rule
        expect(rule is None or rule.prediction == result.prediction, "a proof is of another prediction than its reason")
        yield result


def _shared(entry: saved.Rule | saved.Reason, domains: list[Domain], output: Output) -> dict[str, Any]:
    expect(0 <= entry.domain < len(domains), "a result has no domain")
    expect(distinct(condition.feature for condition in entry.conditions), "two conditions are on one feature")
    expect(not output.classes or entry.prediction in output.classes, f"{entry.prediction!r} is not a class")
    domain = domains[entry.domain]
    conditions = load_conditions(entry.conditions, domain)
    return {"conditions": conditions, "domain": domain, "point": domain.origin, "output": output}


def _rule(entry: saved.Rule, document: saved.Document, **shared: Any) -> Rule:
    expect(within([entry.anchors, entry.conflicts], len(document.reference_sets)), "a rule has no anchors")
    sets = {name: document.reference_sets[getattr(entry, name)] for name in ("anchors", "conflicts")}
    expect(all(within(own, entry.n_references) for own in sets.values()), "a reference is out of range")
    printed, rounded = {short.feature: short for short in entry.printed}, []
    for exact in shared["conditions"]:
        short = printed.get(exact.feature)
        # Short bounds that an edit to the file has left outside the exact ones would print a false rule.
        if isinstance(exact, Interval) and short and exact.low <= short.low <= short.high <= exact.high:
            exact = replace(exact, low=short.low, high=short.high)
        rounded.append(exact)
    evidence = entry.evidence and from_entry(entry.evidence, Evidence)
    digest, in_reason = Digest(entry.n_references, tuple(rounded)), document.kind == "reason"
    return from_entry(entry, Rule, **shared, **sets, evidence=evidence, saved_digest=digest, in_reason=in_reason)


def _reason(entry: saved.Reason, **shared: Any) -> Reason:
    shares = (entry.precision_bound, entry.coverage, entry.goal, entry.base_rate)
    fits = 0 <= entry.n_agreeing <= entry.n_judged and all(0 <= share <= 1 for share in shares)
    expect(fits, "a reason's figures are out of range")
    return from_entry(entry, Reason, **shared)


def _contrasts(document: saved.Document, results: PerRow, table: Table) -> Iterator[Contrast]:
    ignored = {column.name for column in document.columns if isinstance(column, saved.Ignored)}
    for i, entry in enumerate(document.contrasts or ()):
        result = results.distinct[results.which[i]]
        original = {name: value for name, value in result.domain.record(table, i).items() if name not in ignored}
        row = None if entry.changed is None else original | entry.changed
        yield from_entry(
            entry, Contrast, prediction=result.prediction, original=original, row=row, output=result.output
        )


def _summary(entry: saved.RuleSummary | saved.ReasonSummary, kind: str, results: PerRow) -> Summary:
    expect(within(entry.positions, len(results)), "the summary lists an absent row")
    chosen = tuple(results[i] for i in entry.positions)
    expect(all(result.exists for result in chosen), "the summary lists an absent rule")
    agreeing = entry.agreeing if isinstance(entry, saved.ReasonSummary) else entry.added
    counts_fit = all(0 <= right <= added > 0 for right, added in zip(agreeing, entry.added, strict=True))
    sizes_fit = len(entry.added) == len(chosen) <= entry.n and sum(entry.added) <= entry.n_rows < 2**63
    expect(counts_fit and sizes_fit, "the summary's counts are wrong")
    return from_entry(entry, RuleSummary if kind == "rule" else ReasonSummary, results=chosen)
