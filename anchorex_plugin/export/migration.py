"""Files of earlier format versions, rewritten as JSON values of the current one."""

from __future__ import annotations

import json
from typing import Any

_QUIRKS_1 = (
    "form_matters absent largest_array_integer largest_frame_integer category_typed by_value sparse_nan none_refused "
    "ascii_levels by_position dense_zero rounds_objects"
)


def from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    """Version 1 has a rule per row, with its anchors and stats in it. Raises KeyError where a key is absent."""
    rules, summary, contrasts = old["rules"], old["summary"], old["contrasts"]
    names, positions = [column["name"] for column in old["columns"]], list(range(len(rules)))
    if any(domain["names"] != names for domain in old["domains"]):
        raise ValueError("a domain has other columns than the rows")
    stats = [dict(rule["stats"]) for rule in rules]
    by_name = [[name, [float(own[name]) for own in stats]] for name in (stats[0] if stats else ())]
    return _but(old, "index", "index_names", "form") | {
        "version": 2,
        "kind": "rule",
        "output": {"classes": [], "cutoffs": [], "score_name": "score", "model_classes": []},
        "reasons": [],
        "rules": [_but(rule, "stats") | {"anchors": 2 * i, "conflicts": 2 * i + 1} for i, rule in enumerate(rules)],
        "domains": [
            _but(domain, "names", "quirks") | {"input": [[name, domain["quirks"][name]] for name in _QUIRKS_1.split()]}
            for domain in old["domains"]
        ],
        "reference_sets": [rule[key] for rule in rules for key in ("anchors", "conflicts")],
        "searches": {"rule": positions, "reason": [-1] * len(rules), "stats": by_name},
        "rows": {key: old[key] for key in ("index", "index_names", "form")} | {"search": positions, "scores": None},
        "columns": [_coded(column) if column["type"] == "values" else column for column in old["columns"]],
        "contrasts": None if contrasts is None else list(map(_contrast, contrasts)),
        "summary": None if summary is None else summary | {"type": "rulesummary", "n_rows": len(rules)},
    }


def _but(entry: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key not in keys}


def _coded(column: dict[str, Any]) -> dict[str, Any]:
    seen: dict[str, int] = {}  # as text, or 1, 1.0 and true would become one value
    codes = [seen.setdefault(json.dumps(value), len(seen)) for value in column["values"]]
    return column | {"type": "coded", "values": list(map(json.loads, seen)), "codes": codes}


def _contrast(old: dict[str, Any]) -> dict[str, Any]:
    original = set(map(json.dumps, old["original"]))
    changed = None if old["row"] is None else [pair for pair in old["row"] if json.dumps(pair) not in original]
    later = {"changed": changed, "distance": None, "optimal": False, "to": None, "only": None, "allow": []}
    return _but(old, "prediction", "original", "row") | later
