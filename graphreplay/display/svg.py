"""The shapes that pictures are made of. Points are complex numbers.

Nothing here has an id, so pictures on one page cannot affect each other. Lines and text take the
current colour, and the classes `gr-paper` and `gr-halo` let a page swap in its own background.
"""

from __future__ import annotations

import unicodedata

from graphreplay.common.markup import element, escaped

GREY = "#8a919c"
PALETTE = (
    *("#4c8fdd", "#f0913a", "#45b07c", "#e2605e", "#a07ad8"),
    *("#3ab5c6", "#d9b430", "#e584bc", "#a5785a", "#93b83f"),
)
"""Middle tones, which stand out from white and from black."""
WARM = ("#e2605e", "#e584bc", "#a5785a")
"""Those of the palette that the colour scale does not pass through."""
DASHES = "4 3"
MARK_GAP = 3.5
MONOSPACE = "ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace"
FONT_SIZE = 11
_OUTLINE = {"fill": "none", "stroke": "currentColor", "stroke_width": "1.5"}


def picture(width: float, height: float, title: str, *parts: str) -> str:
    width, height = round(width), round(height)
    return element(
        "svg",
        element("rect", width=width, height=height, rx=6, fill="#fff", class_="gr-paper"),
        *parts,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width} {height}",
        width=width,
        height=height,
        role="img",
        aria_label=title,
        color="#1f2328",
        font_family="system-ui,-apple-system,'Segoe UI',Helvetica,Arial,sans-serif",
        font_size=FONT_SIZE,
    )


def hovered(tip: str, *parts: str, **attributes: str | float | None) -> str:
    return element("g", element("title", escaped(tip)), *parts, **attributes)


def words(text: str, at: complex, **attributes: str | float | None) -> str:
    """`at` is level with the middle of the letters."""
    y = at.imag + 0.35 * FONT_SIZE
    return element("text", escaped(text), x=at.real, y=y, fill="currentColor", **attributes)


def blank(centre: complex, half: complex, **attributes: str | float | None) -> str:
    """A box in the background's colour."""
    corner, size = centre - half, 2 * half
    box = {"x": corner.real, "y": corner.imag, "width": size.real, "height": size.imag}
    return element("rect", **box, fill="#fff", stroke="none", class_="gr-paper", **attributes)


def haloed(*texts: str) -> str:
    """Texts with the background's colour around them, which keeps them readable over lines."""
    return element(
        "g",
        *texts,
        class_="gr-halo",
        stroke="#fff",
        stroke_width=3,
        stroke_linejoin="round",
        paint_order="stroke",
        text_anchor="middle",
        pointer_events="none",
    )


def points(*each: complex) -> str:
    return " ".join(f"{point.real:.1f},{point.imag:.1f}" for point in each)


def arrowhead(tip: complex, heading: complex, length: float, color: str) -> str:
    back = -heading / (abs(heading) or 1) * length
    corners = points(tip, tip + back * (1 + 0.42j), tip + back * (1 - 0.42j))
    return element("polygon", points=corners, fill=color)


def start_mark(centre: complex, radius: float) -> str:
    """A ring around a node."""
    return element("circle", cx=centre.real, cy=centre.imag, r=radius + MARK_GAP, **_OUTLINE)


def end_mark(centre: complex, radius: float) -> str:
    """A square around a node."""
    half = radius + MARK_GAP
    x, y = centre.real - half, centre.imag - half
    return element("rect", x=x, y=y, width=2 * half, height=2 * half, **_OUTLINE)


def width_of(text: str) -> float:
    """An estimate, on the wide side, as the reader's font is not known."""
    return FONT_SIZE * sum(map(_ems, text))


def _ems(character: str) -> float:
    if character in " .,:;'|!()[]ijltfrI":
        return 0.38
    if character in "mwMW@%…" or unicodedata.east_asian_width(character) in "WF":
        return 1.0
    return 0.72 if character.isupper() else 0.63
