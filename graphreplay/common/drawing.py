"""A finished picture."""

from __future__ import annotations

import base64
import os
import re
from dataclasses import dataclass
from pathlib import Path

from graphreplay.common.markup import NO_MATH, element, prose

_PAPER = (
    "var(--jp-layout-color0,var(--vscode-editor-background,"
    "var(--colab-primary-surface-color,#fff)))"
)
_INK = (
    "var(--jp-content-font-color1,var(--vscode-editor-foreground,"
    "var(--colab-primary-text-color,#1f2328)))"
)
_STYLE = (
    ".gr-live:has(>svg){display:block!important}.gr-live:has(>svg)+img{display:none!important}"
    f".gr-live>svg{{max-width:100%;height:auto;color:{_INK}}}"
    f".gr-live .gr-paper{{fill:{_PAPER}}}.gr-live .gr-halo{{stroke:{_PAPER}}}"
    ".gr-live .gr-link:hover{stroke-width:3;opacity:1}"
)
_TIPS = re.compile(r"<title>[^<]*</title>")


@dataclass(frozen=True, repr=False)
class Drawing:
    """A picture that a notebook shows. It has no scripts, and needs nothing from the network."""

    svg: str
    """The picture, as an SVG document."""
    description: str
    """What it shows, and whether anything was left out."""

    def __repr__(self) -> str:
        return f"<Drawing: {self.description}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it to a file whose name ends in ".svg" or ".html"."""
        suffix, text = Path(path).suffix.lower(), self.svg
        if suffix not in (".svg", ".html"):
            raise ValueError(f"a drawing is saved as .svg or .html, not as {os.fspath(path)!r}")
        if suffix == ".html":
            head = element("meta", charset="utf-8") + element("title", prose(self.description))
            text = f"<!doctype html>{head}{text}"
        Path(path).write_text(text + "\n", "utf-8")

    def _repr_html_(self) -> str:
        return html_of(self)


def html_of(drawing: Drawing) -> str:
    """Pages that distrust a notebook remove `svg` and `style`, which uncovers a still image."""
    still = base64.b64encode(_TIPS.sub("", drawing.svg).encode()).decode()
    return element(
        "div",
        element("style", _STYLE),
        element("div", drawing.svg, class_="gr-live", hidden="", style="display:none"),
        element("img", src=f"data:image/svg+xml;base64,{still}", alt=drawing.description),
        class_=NO_MATH,
    )
