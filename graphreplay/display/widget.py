"""A network as an ipysigma widget.

ipysigma 0.24 writes attributes' names and the legend's categories into the page as HTML, so those
are escaped here. It escapes values and keys itself, and paints captions on a canvas.
"""

from __future__ import annotations

import html
from collections import Counter, defaultdict
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from graphreplay.display import scales, svg
from graphreplay.display.forces import lay_out_large
from graphreplay.display.layout import Points
from graphreplay.display.network import Colors, EdgeMark, Mark, Network
from graphreplay.display.picture import layout_of
from graphreplay.display.styling import Medium

WIDGET = Medium(
    largest_limit=50_000,
    most_parallel=1,  # its edges are straight, so parallel ones would hide each other
    most_details=100,
    longest_detail=500,
    longest_caption=60,
)
_SMALL = 300
"""Up to so many nodes lie as in a picture."""
_STEPS = 7
_PALE = "#c9cdd4"
_ROLES = {"start": "#1f2328", "end": "#d1242f", "start and end": "#f000c0"}


def check_installed() -> None:
    if not (find_spec("ipysigma") and find_spec("networkx")):
        raise ImportError(
            "explore() needs ipysigma and NetworkX. Install graphreplay with its extra: [explore],"
            " and reload the notebook's page. draw() needs neither."
        )


def widget_of(network: Network) -> Any:
    import networkx
    from ipysigma import Sigma  # type: ignore[import-untyped]

    keys = _keys(network)
    node_groups, fills = _categories(network.nodes, network.fills)
    edge_groups, strokes = _categories(network.edges, network.strokes)
    if len(network.edges) > _SMALL:  # or they would hide the nodes
        strokes = {name: _PALE if color == svg.GREY else color for name, color in strokes.items()}
    between = defaultdict[frozenset[int], list[EdgeMark]](list)
    for edge in network.edges:
        between[frozenset((edge.source, edge.target))].append(edge)

    graph = networkx.MultiDiGraph()
    for number, group in enumerate(node_groups):
        own = _node_attributes(network, number, between.get(frozenset([number]), []))
        graph.add_node(keys[number], **own, color=group)
    for edge, group in zip(network.edges, edge_groups, strict=True):
        own = _edge_attributes(network, edge, between[frozenset((edge.source, edge.target))])
        graph.add_edge(keys[edge.source], keys[edge.target], **own, color=group)

    notes = [network.description.rstrip(".")]
    notes += [f"Size by {network.sizes}"] if network.sizes else []
    notes += [f"Width by {network.widths}"] if network.widths else []
    borders = {
        "node_border_color": "path",
        "node_border_color_palette": _ROLES,
        "raw_node_border_ratio": "border",
        "default_node_border_ratio": 0.0,
    }
    return Sigma(
        graph,
        name=". ".join(notes),
        height=600,
        clickable_edges=True,
        process_gexf_viz=False,
        label_rendered_size_threshold=0,
        node_color="color",
        node_color_palette=fills,
        raw_node_size="size",
        edge_color="color",
        edge_color_palette=strokes,
        raw_edge_size="size",
        edge_weight=None,
        **_layout_options(network, keys),
        **(borders if network.starts else {}),
    )


def _places(network: Network) -> Points:
    """The widget's own layout takes one step a frame, which is slow without a graphics card."""
    if network.layers is None and len(network.nodes) > _SMALL:
        return lay_out_large(len(network.nodes), network.pairs)
    places, layers = layout_of(network).places, network.layers
    if layers is not None and any(abs(layers[a] - layers[b]) > 1 for a, b in network.pairs):
        # On an arch, a straight edge that skips layers does not run through the nodes between.
        across = places.real - places.real.mean()
        places = places + 1j * across**2 / np.ptp(across)
    return places


def _layout_options(network: Network, keys: Sequence[str]) -> dict[str, Any]:
    places = _places(network)
    # The widget fills its whole box, of which a panel covers the right side.
    is_wide = bool(keys) and np.ptp(places.real) > 1.3 * np.ptp(places.imag)
    camera = {"x": 0.64, "ratio": 1.5} if is_wide else {"x": 0.55, "ratio": 1.15}
    pairs = zip(keys, places.tolist(), strict=True)
    return {
        "layout": {key: {"x": at.real, "y": -at.imag} for key, at in pairs},
        "camera_state": camera | {"y": 0.53, "angle": 0},
        "label_density": 4 if len(keys) <= _SMALL else 1,
        "label_grid_cell_size": 120 if len(keys) <= _SMALL else 200,
    }


def _node_attributes(network: Network, number: int, loops: Sequence[EdgeMark]) -> dict[str, Any]:
    """The widget draws no loops, so a click on their node tells of them."""
    node = network.nodes[number]
    details = [("", node.heading), *node.details]
    for loop in loops:
        details += [("To itself", loop.heading), *loop.details]
    radius = min(max(110 / len(network.nodes) ** 0.5, 3), 10)
    radius *= scales.radius_factor(node.size) if network.sizes else 1
    # In place of an empty label it would paint the key.
    attributes = _attributes(details) | {"label": node.caption or " ", "size": round(radius, 1)}
    if roles := ["start"] * (number in network.starts) + ["end"] * (number in network.ends):
        attributes |= {"path": " and ".join(roles), "border": 0.3}
    return attributes


def _edge_attributes(network: Network, edge: EdgeMark, beside: list[EdgeMark]) -> dict[str, Any]:
    """Edges between the same two nodes lie on one line, so a click on it tells of them all."""

    def source(of: EdgeMark) -> str:
        return network.nodes[of.source].caption or network.nodes[of.source].key

    details = [("", edge.heading), *edge.details]
    for other in beside:
        if other is not edge and len(details) < 2 * WIDGET.most_details:
            details += [(f"Also from {source(other)}", other.heading), *other.details]
    count = len(network.edges)
    width = scales.stroke_width(edge.size) if network.widths else 2
    width *= 1.2 if count <= _SMALL else 0.7 if count <= 2000 else 0.45
    attributes: dict[str, Any] = _attributes(details) | {"size": round(width, 1)}
    if edge is beside[0]:
        is_two_way = any(other.source != edge.source for other in beside)
        captions = (e.caption + f" from {source(e)}" * is_two_way for e in beside if e.caption)
        attributes |= {"label": label} if (label := " · ".join(captions)) else {}
    return attributes


def _keys(network: Network) -> list[str]:
    """What the search box matches. The brackets also keep clear of JavaScript's own names."""
    keys, seen = [], Counter[str]()
    for node in network.nodes:
        identity = node.heading if node.caption in ("", node.key) else f"{node.heading} {node.key}"
        seen[key := f"{node.caption or node.key} ({identity})"] += 1
        keys.append(key if seen[key] == 1 else f"{key} {seen[key]}")
    return keys


def _attributes(details: Sequence[tuple[str, str]]) -> dict[str, str]:
    """A colon keeps a name apart from those that the widget reads, such as x and size."""
    attributes: dict[str, str] = {}
    for number, (name, text) in enumerate(details):
        shown = f"{html.escape(name)}:" if name else ""
        # A comment makes a name unique without showing.
        attributes[shown if name and shown not in attributes else f"{shown}<!--{number}-->"] = text
    return attributes


def _categories(marks: Sequence[Mark], colors: Colors) -> tuple[list[str], dict[str, str]]:
    """Each mark's entry in the legend, and the entries' colours.

    A scale goes in steps, as the widget's legend gives no numbers for a gradient.
    """
    steps, palette = [], {}
    if scale := colors.scale:
        count = _STEPS if scale.low < scale.high else 1
        bounds = scale.ticks(count)
        for step in range(count):
            span = " to ".join(dict.fromkeys(bounds[step : step + 2]))
            steps.append(f"{scale.title}: {span}")
            palette[steps[-1]] = scales.shade(step / (count - 1) if count > 1 else 0.5)
    palette |= colors.groups
    rest = {mark.group for mark in marks if mark.shade is None} - palette.keys()
    others = min(rest) if len(rest) == 1 else "others"
    palette |= {others: svg.GREY} if rest else {}

    def entry(mark: Mark) -> str:
        if mark.shade is not None:
            return steps[min(int(mark.shade * len(steps)), len(steps) - 1)]
        return others if mark.group in rest else mark.group

    escaped = {name: html.escape(name, quote=False) for name in palette}
    return [escaped[entry(mark)] for mark in marks], {escaped[n]: c for n, c in palette.items()}
