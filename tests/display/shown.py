"""Reads the parts of a drawing."""

from xml.etree import ElementTree


def marks(drawing, shape):
    """Pairs of the hover text and the element, for each circle or path that has one."""
    groups = ElementTree.fromstring(drawing.svg).iterfind(".//{*}g[{*}title]")
    return [(g[0].text, g[1]) for g in groups if g[1].tag.endswith(shape)]


def words(drawing):
    return [text.text for text in ElementTree.fromstring(drawing.svg).iterfind(".//{*}text")]
