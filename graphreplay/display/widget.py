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

from graphreplay.display import scales, svg
from graphreplay.display.network import Colors, EdgeMark, Mark, Network
from graphreplay.display.picture import layout_of
from graphreplay.display.styling import Medium
from graphreplay.display.values import number_text

WIDGET = Medium(
    largest_limit=50_000,
    most_parallel=1,  # its edges are straight, so parallel ones would hide each other
    most_details=100,
    longest_detail=500,
    longest_caption=60,
)
_SMALL = 300
"""Up to so many nodes lie as in a picture. For more, the browser runs a force layout."""
_STEPS = 7
_ROLES = {"start": "#1f2328", "end": "#d1242f", "start and end": "#8250df"}


def check_installed() -> None:
    if not (find_spec("ipysigma") and find_spec("networkx")):
        raise ImportError(
            "explore() needs ipysigma and NetworkX. Install graphreplay with its extra: [explore],"
            " and reload the notebook's page. draw() needs neither."
        )


def widget_of(network: Network) -> Any:
    import networkx
    from ipysigma import Sigma  # type: ignore[import-untyped]

    nodes, edges, keys = network.nodes, network.edges, _keys(network)
    node_groups, fills = _categories(nodes, network.fills)
    edge_groups, strokes = _categories(edges, network.strokes)
    radius = min(max(110 / max(len(nodes), 1) ** 0.5, 2.5), 10)
    thickness = 1.5 if len(edges) <= 300 else 1 if len(edges) <= 2000 else 0.6

    graph = networkx.MultiDiGraph()
    for node, key, group in zip(nodes, keys, node_groups, strict=True):
        size = radius * (scales.radius_factor(node.size) if network.sizes else 1)
        own = _attributes([("", node.heading), *node.details])
        graph.add_node(key, **own, label=node.caption or " ", color=group, size=round(size, 1))
    for edge, details, group in zip(edges, _edge_details(network, keys), edge_groups, strict=True):
        size = thickness * (scales.stroke_width(edge.size) if network.widths else 1.5)
        own = (
            _attributes(details) | {"label": edge.caption} if edge.caption else _attributes(details)
        )
        graph.add_edge(
            keys[edge.source], keys[edge.target], **own, color=group, size=round(size, 1)
        )

    options: dict[str, Any] = {}
    if len(nodes) <= _SMALL or network.layers is not None:
        places = zip(keys, layout_of(network).places.tolist(), strict=True)
        options["layout"] = {key: {"x": at.real, "y": -at.imag} for key, at in places}
        options |= {"label_density": 4, "label_grid_cell_size": 120}
    else:
        options["start_layout"] = min(3 + len(edges) / 1000, 20.0)
    if network.starts:
        for number in network.starts | network.ends:
            roles = ["start"] * (number in network.starts) + ["end"] * (number in network.ends)
            graph.nodes[keys[number]] |= {"path": " and ".join(roles), "border": 0.3}
        options |= {"node_border_color": "path", "node_border_color_palette": _ROLES}
        options |= {"raw_node_border_ratio": "border", "default_node_border_ratio": 0.0}
    notes = [f"Size by {network.sizes}"] if network.sizes else []
    notes += [f"Width by {network.widths}"] if network.widths else []
    is_cut = network.description.startswith("The first")
    return Sigma(
        graph,
        name=". ".join([network.description.rstrip(".")] * is_cut + notes) or None,
        height=600,
        clickable_edges=True,
        process_gexf_viz=False,
        label_rendered_size_threshold=0,
        node_color="color",
        node_color_palette=fills,
        default_node_color=svg.GREY,
        raw_node_size="size",
        edge_color="color",
        edge_color_palette=strokes,
        raw_edge_size="size",
        edge_weight=None,
        **options,
    )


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


def _edge_details(network: Network, keys: Sequence[str]) -> list[list[tuple[str, str]]]:
    """Edges between the same two nodes lie on one line, so a click on it tells of them all."""
    sharing = defaultdict[frozenset[int], list[EdgeMark]](list)
    for edge in network.edges:
        sharing[frozenset((edge.source, edge.target))].append(edge)
    result = []
    for edge in network.edges:
        details = [("", edge.heading), *edge.details]
        for other in sharing[frozenset((edge.source, edge.target))]:
            if other is not edge and len(details) < 2 * WIDGET.most_details:
                details += [(f"Also from {keys[other.source]}", other.heading), *other.details]
        result.append(details)
    return result


def _categories(marks: Sequence[Mark], colors: Colors) -> tuple[list[str], dict[str, str]]:
    """Each mark's entry in the legend, and the entries' colours.

    A scale goes in steps, as the widget's legend gives no numbers for a gradient.
    """
    steps, palette = [], {}
    if scale := colors.scale:
        low, high = float(scale.low), float(scale.high)
        count = _STEPS if low < high else 1
        bounds = [number_text(low * (1 - n / count) + high * n / count) for n in range(count + 1)]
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
