"""A saved explanation read back. Whatever passes here prints and covers without an error."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from anchorex_plugin.export.codec import decode
from anchorex_plugin.export.files import PathLike
from anchorex_plugin.ir.conditions import Condition, Interval
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError, MissingFileError
from anchorex_plugin.ir.features import Category, Number, OneHot
from anchorex_plugin.ir.table import Coded, InputFormat, Table
from anchorex_plugin.results.answers import Contrasts
from anchorex_plugin.results.document import COPIED, FORMAT, VERSION, Document, Numbers, SavedRule, SavedSummary
from anchorex_plugin.results.rule import Digest, Rule, Stats
from anchorex_plugin.results.summary import RuleSummary

MAX_BYTES = 1 << 29
_DTYPES = {np.dtype(code).name for code in np.typecodes["AllInteger"] + np.typecodes["Float"] + "?O"}


def load(source: PathLike) -> dict[str, Any]:
    """The fields of an `AnchoredExplanation`, from JSON text or a file."""
    is_text = isinstance(source, str) and source.lstrip().startswith("{") and not os.path.isfile(source)
    text, subject = (str(source), "The JSON") if is_text else (_read_file(source), os.fspath(source))
    try:
        data = json.loads(text, parse_constant=_refuse_constant)
        if not isinstance(data, dict) or data.get("format") != FORMAT:
            raise InputError(f"{subject} does not hold rules saved by anchorex.")
        version = decode(data.get("version"), int, ".version")
        if version > VERSION:
            raise InputError(f"{subject} has the newer format version {version}. Upgrade anchorex to read it.")
        _expect(version >= 1, f"there is no version {version}")
        return _restore(decode(data, Document))
    except InputError:
        raise
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"{subject} is damaged or cut short: {error}.") from error


def _read_file(path: PathLike) -> bytes:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected JSON text or a path, not {type(path).__name__}.")
    if not os.path.isfile(path):
        if isinstance(path, str) and not path.endswith(".json"):
            raise InputError(f"{path[:200]!r} is neither a file nor the JSON of saved rules.")
        raise MissingFileError(f"There is no file {os.fspath(path)}.")
    if os.path.getsize(path) > MAX_BYTES:
        raise InputError(f"{os.fspath(path)} is over {MAX_BYTES >> 20} MiB, the limit for saved rules.")
    return Path(path).read_bytes()


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def _expect(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _distinct(items: Iterable[Any]) -> bool:
    values = list(items)
    return len(set(values)) == len(values)


def _restore(document: Document) -> dict[str, Any]:
    n_rows = len(document.index)
    lengths = [len(document.rules), *(len(column.values) for column in document.columns)]
    _expect(set(lengths) == {n_rows}, "the rules, the index and the columns differ in length")
    _expect(document.contrasts is None or len(document.contrasts) == n_rows, "not every row has a contrast")
    table = _restore_table(document)
    for domain in document.domains:
        _check_domain(domain, table)
    _expect(all(0 <= saved.domain < len(document.domains) for saved in document.rules), "a rule has no domain")
    rules = [_restore_rule(saved, document.domains[saved.domain], table, i) for i, saved in enumerate(document.rules)]
    return {
        "results": tuple(rules),
        "table": table,
        "index": _restore_index(document.index, document.index_names),
        "model": document.model,
        "fingerprint": document.fingerprint,
        "contrasts": None if document.contrasts is None else Contrasts(document.contrasts),
        "attached_summary": document.summary and _restore_summary(document.summary, rules),
    }


def _restore_index(labels: tuple[Any, ...], names: tuple[Any, ...]) -> pd.Index:
    if len(names) == 1:
        return pd.Index(labels, name=names[0], tupleize_cols=False)
    _expect(all(isinstance(label, tuple) and len(label) == len(names) for label in labels), "the index is ragged")
    return pd.MultiIndex.from_tuples(labels, names=names)


def _restore_table(document: Document) -> Table:
    _check_form(document.form, len(document.columns))
    numbers, coded = np.full((len(document.index), len(document.columns)), np.nan), {}
    for j, column in enumerate(document.columns):
        if isinstance(column, Numbers):
            numbers[:, j] = column.values
        else:
            # By type too, or 1, 1.0 and True would become one value.
            seen: dict[tuple[type, Any], int] = {}
            codes = [seen.setdefault((type(value), value), len(seen)) for value in column.values]
            coded[j] = Coded(np.array(codes, np.intp), tuple(value for _, value in seen))
    return Table(tuple(column.name for column in document.columns), numbers, coded, document.form)


def _check_form(form: InputFormat, width: int) -> None:
    _expect(form.dtypes is None or (len(form.dtypes) == width and set(form.dtypes) <= _DTYPES), "bad column dtypes")


def _check_domain(domain: Domain, table: Table) -> None:
    width, columns = len(table.names), [j for feature in domain.features for j in feature.columns]
    _expect(domain.names == table.names and width, "a domain has other columns than the rows")
    _expect(_distinct(domain.names) and len(domain.position) == len(domain.features), "a name appears twice")
    _expect(_distinct(columns), "two features share a column")
    _expect(all(0 <= j < width for j in (*columns, *(domain.quirks.category_typed or ()))), "a column is out of range")
    _expect(domain.missing <= domain.position.keys(), "an unknown feature may be missing")
    _check_form(domain.form, width)
    for feature in domain.features:
        sound = feature.low <= feature.high if isinstance(feature, Number) else _distinct(feature.levels)
        if isinstance(feature, OneHot):
            sound = sound and bool(feature.columns) and len(feature.levels) - len(feature.columns) in (0, 1)
        stored_aright = isinstance(feature, OneHot) or (feature.column in table.coded) == isinstance(feature, Category)
        _expect(sound and stored_aright, f"the feature {feature.name!r} is malformed")
    for clause in domain.clauses:
        _check_conditions(clause.conditions, domain)


def _check_conditions(conditions: Iterable[Condition], domain: Domain) -> None:
    for condition in conditions:
        _expect(condition.feature in domain.position, f"{condition.feature!r} is not a feature")
        feature = domain[condition.feature]
        if isinstance(condition, Interval):
            fits = isinstance(feature, Number) and not np.isnan([condition.low, condition.high]).any()
        else:
            fits = not isinstance(feature, Number) and set(condition.levels) <= set(feature.levels)
        _expect(fits, f"a condition does not fit the feature {feature.name!r}")


def _restore_rule(saved: SavedRule, domain: Domain, table: Table, i: int) -> Rule:
    _check_conditions(saved.conditions, domain)
    _expect(_distinct(c.feature for c in saved.conditions), f"rule {i} has two conditions on one feature")
    positions = (*saved.anchors, *saved.conflicts)
    _expect(all(0 <= at < saved.n_references for at in positions), f"rule {i} counts a reference that is out of range")
    printed = {short.feature: short for short in saved.printed}
    rounded = []
    for exact in saved.conditions:
        short = printed.get(exact.feature)
        # Short bounds that an edit to the file has left outside the exact ones would print a false rule.
        if isinstance(exact, Interval) and short and exact.low <= short.low <= short.high <= exact.high:
            exact = replace(exact, low=short.low, high=short.high)
        rounded.append(exact)
    stats = {name: saved.stats.get(name, default) for name, default in asdict(Stats()).items()}
    return Rule(
        **{name: getattr(saved, name) for name in COPIED},
        domain=domain,
        point=domain.encode(table.take([i]))[0],
        anchors=np.array(saved.anchors, np.intp),
        conflicts=np.array(saved.conflicts, np.intp),
        evidence=saved.evidence,
        stats=decode(stats, Stats, f".rules[{i}].stats"),
        saved_digest=Digest(saved.n_references, tuple(rounded)),
    )


def _restore_summary(saved: SavedSummary, rules: list[Rule]) -> RuleSummary:
    _expect(all(0 <= i < len(rules) and rules[i].exists for i in saved.positions), "the summary lists an absent rule")
    counts_fit = all(added > 0 for added in saved.added) and sum(saved.added) <= len(rules)
    _expect(counts_fit and len(saved.added) == len(saved.positions) <= saved.n, "the summary's counts are wrong")
    chosen = tuple(rules[i] for i in saved.positions)
    return RuleSummary(saved.n, chosen, saved.positions, saved.added, len(rules), saved.optimal)
