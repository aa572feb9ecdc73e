"""The one template environment behind the report and every notebook display."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any

from anchorex_plugin.export import examples, phrases, printing, reason_text

if TYPE_CHECKING:
    from jinja2 import Environment


@cache
def environment() -> Environment:
    """Auto-escaping templates from `export/templates`, with the `name`, `value` and `counted` filters."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(name=phrases.name_text, value=phrases.value_text, counted=phrases.counted)
    templates.globals.update(
        printing=printing, reasons=reason_text, phrases=phrases, examples=examples.examples, zip=zip
    )
    return templates


def render(template: str, **context: Any) -> str:
    """Fill a template. One that extends `fragment.html` and fills its `content` block gets the stylesheet."""
    return environment().get_template(template).render(context)
