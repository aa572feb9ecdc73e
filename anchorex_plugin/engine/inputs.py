"""How an explainer reads rows, which its references, names and theory settle."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from anchorex_plugin.engine.admission import expect_admitted
from anchorex_plugin.engine.domains import Domains, Schema
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.source import Source
from anchorex_plugin.ir.table import InputFormat, Table
from anchorex_plugin.reading import Rows, as_spelled, column_names, find_columns, plain, read_rows, spellings

if TYPE_CHECKING:
    from anchorex_plugin.theory.constraints import Theory


class Inputs:
    """Needs no classes, so a regressor's references can be read before they give it cut-offs."""

    def __init__(
        self, source: Source, references: Any, names: Sequence[Hashable] | None, theory: Theory | None
    ) -> None:
        if source.widen is not None and (names is not None or references is not None):
            width = len(names) if names is not None else _width(references)
            source = source.widen(width) if width > len(source.inputs) else source
        self.source, self.theory, self.domains = source, theory, Domains(source, theory)
        self.references: Rows | None = None
        self.names, self.schema = self._declared_names(names), Schema(None)
        if references is None:
            self.schema = Schema(self.names or self._names_in_theory())
            return
        self.references, self.schema = self.read(references)
        self.names = self.schema.names
        self.reference_points(self.schema)  # so that a bad row gets our error, not the library's

    def _declared_names(self, names: Sequence[Hashable] | None) -> tuple[Hashable, ...] | None:
        if names is None:
            return None
        names, own = tuple(map(plain, names)), self.source.names
        if len(set(names)) != len(self.source.inputs) or len(names) != len(set(names)):
            raise InputError(f"feature_names must hold {len(self.source.inputs)} distinct names, not {list(names)}.")
        if own is not None and find_columns(own, names) != list(range(len(own))):
            raise InputError(f"feature_names differ from the names that the model was fitted with: {list(own)}.")
        return names

    def _names_in_theory(self) -> tuple[Hashable, ...] | None:
        """The model's names as the theory spells them: a booster or an exporter may have changed the frame's."""
        own = self.source.names
        return own if own is None or self.theory is None else as_spelled(own, self.theory.names)

    def awaits_names(self) -> bool:
        """Whether only a frame can show what the theory means: the model has no names, or respelled a prefix."""
        if self.theory is None or self.references is not None:
            return False
        if self.schema.names is None:
            return True
        prefixes = (name for name, columns in self.theory.one_hot.items() if columns is None)
        return self.names is None and any(len(spellings(prefix)) > 1 for prefix in prefixes)

    def read(self, data: Any) -> tuple[Rows, Schema]:
        """Column types come from the references if there are any, and otherwise from these rows."""
        names, given = self.names or self.schema.names or self.source.names, column_names(data)
        if isinstance(data, Table) and data.names != self.domains.typed(self.schema).names:
            given = data.names  # as an earlier reading took them from a frame
        if self.references is None and self.names is None and given is not None:
            names = as_spelled(self.source.names, given) if self.source.names else given
            if len(names) != len(self.source.inputs):
                raise InputError(f"The model takes {len(self.source.inputs)} columns, but the rows have {len(names)}.")
        elif names is None and given is not None and len(set(given)) == len(given) == len(self.source.inputs):
            names = given
        schema = self.schema._replace(names=names, form=InputFormat())
        rows = read_rows(data, self.domains.typed(schema))
        if self.references is None:
            numeric = self.domains.typed(schema).numeric_columns
            categories = tuple(item for item in rows.categories.items() if item[0] in numeric)
            schema = schema._replace(kinds=tuple(rows.kinds.items()), categories=categories)
            rows = read_rows(data, self.domains.typed(schema)) if categories else rows
        return rows, schema._replace(form=rows.table.form if self.source.quirks.form_matters else InputFormat())

    def known(self, schema: Schema) -> Domain:
        return self.domains.known(schema, None if self.references is None else self.references.table)

    def restricted(self, domain: Domain) -> Domain:
        return domain if self.theory is None else self.theory.restrict(domain)

    def reference_points(self, schema: Schema) -> tuple[Domain, np.ndarray]:
        """The domain under the theory, and the references as its points, which are also those of every extension."""

        def build() -> tuple[Domain, np.ndarray]:
            known, references = self.known(schema), self.references
            domain = self.restricted(known)
            if references is None:
                return domain, np.empty((0, len(domain.features)))
            return domain, expect_admitted(domain, references.table, references.index, "Reference", known)

        return self.domains.remember(("points", schema), build)


def _width(data: Any) -> int:
    names = column_names(data)
    return (
        len(names) if names is not None else max(np.shape(data[:1] if isinstance(data, list) else data)[1:], default=0)
    )
