"""The one template environment behind the report and every notebook display."""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING, Any

from markupsafe import Markup, escape

from anchorex_plugin.export import badges, examples, phrases, printing, reason_text

if TYPE_CHECKING:
    from jinja2 import Environment

_LETTER = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff\u200f]"
_RIGHT_TO_LEFT = re.compile(rf"{_LETTER}(?:[ \d_./\u200c\u200d-]*{_LETTER})*")


def _isolated(value: Any) -> Any:
    """Left to itself, a right-to-left name pulls the operator and the number after it to its own left."""
    if isinstance(value, Markup) or not isinstance(value, str) or value.isascii():
        return value
    return Markup(_RIGHT_TO_LEFT.sub(r"<bdi>\g<0></bdi>", str(escape(value))))


@cache
def environment() -> Environment:
    """Auto-escaping templates from `export/templates`, with the `name`, `value` and `counted` filters."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_isolated,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(name=phrases.name_text, value=phrases.value_text, counted=phrases.counted)
    templates.globals.update(
        printing=printing, reasons=reason_text, phrases=phrases, examples=examples, badges=badges.badges, zip=zip, id=id
    )
    return templates


def render(template: str, **context: Any) -> str:
    """Fill a template. One that extends `fragment.html` and fills its `content` block gets the stylesheet."""
    return environment().get_template(template).render(context)
