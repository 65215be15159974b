"""HTML and SVG elements. All data goes through `escaped`, so none of it can act as markup."""

from __future__ import annotations

import html
import re

from graphreplay.common.text import visible

NO_MATH = "tex2jax_ignore mathjax_ignore"
"""The classes that keep each version of MathJax away from dollar signs."""

_LONGEST_LINE = 2000
_STARTS_MATH = re.compile(r"[$\\]")


def escaped(text: str) -> str:
    return "\n".join(html.escape(visible(line, _LONGEST_LINE)) for line in text.split("\n"))


def prose(text: str) -> str:
    """Escaped for HTML. Some pages ignore `NO_MATH`, but no formula spans elements."""
    return _STARTS_MATH.sub(r"<span>\g<0></span>", escaped(text))


def element(name: str, *children: str, **attributes: str | float | None) -> str:
    """`children` are markup. Write `stroke_width` for "stroke-width", and `class_`."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_attribute(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    if name in ("img", "meta"):
        return f"<{name}{written}>"
    return f"<{name}{written}>{''.join(children)}</{name}>"


def _attribute(value: str | float) -> str:
    return html.escape(value) if isinstance(value, str) else f"{round(value, 2):g}"


def folded(title: str, text: str, is_open: bool) -> str:
    return element(
        "details",
        element("summary", prose(title), style="opacity:0.7;cursor:pointer"),
        element("pre", prose(text), style="font-size:12px;margin:6px 0"),
        class_=NO_MATH,
        open="" if is_open else None,
    )
