"""GFQL chains by sets and brute force. It shares nothing with the engine.

Nodes and edges are lists of dicts. A node has an `id`; an edge has an `eid`, a `src` and a `dst`.
"""

import math
import operator
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

SIGNS = {word: getattr(operator, word) for word in ("eq", "ne", "lt", "le", "gt", "ge")}
SIGNS["neq"] = operator.ne


class Arc(NamedTuple):
    tail: int
    edge: int
    head: int


@dataclass
class Answer:
    """Each added column maps the nodes or the edges that have a value to it."""

    nodes: set = field(default_factory=set)
    edges: set = field(default_factory=set)
    node_names: dict = field(default_factory=dict)
    edge_names: dict = field(default_factory=dict)
    node_labels: dict = field(default_factory=dict)
    edge_labels: dict = field(default_factory=dict)

    def tables(self, nodes, edges):
        """The rows of both tables, by key."""
        return (
            _table(nodes, "id", self.nodes, self.node_names, self.node_labels),
            _table(edges, "eid", self.edges, self.edge_names, self.edge_labels),
        )


def _table(rows, key, kept, names, labels):
    return {
        row[key]: row
        | {name: hops.get(row[key]) for name, hops in labels.items()}
        | {name: row[key] in members for name, members in names.items()}
        for row in rows
        if row[key] in kept
    }


def holds(left, word, right):
    return left is not None and right is not None and SIGNS[word](left, right)


def passes(row, match):
    def accepts(value, wanted):
        if isinstance(wanted, list):
            return value is not None and value in wanted
        if isinstance(wanted, dict):
            return holds(value, wanted["type"].lower(), wanted["val"])
        return holds(value, "eq", wanted)

    return all(accepts(row[name], wanted) for name, wanted in (match or {}).items())


def alternating(steps):
    """The node steps and the edge steps, with the node steps that are only implied."""
    node_steps, edge_steps = [], []
    for step in steps:
        if step["type"] == "Edge" and len(node_steps) == len(edge_steps):
            node_steps.append({})
        (node_steps if step["type"] == "Node" else edge_steps).append(step)
    return node_steps + [{}] * (len(node_steps) == len(edge_steps)), edge_steps


def arcs_of(nodes, edges, step):
    by_id, found = {node["id"]: node for node in nodes}, set()
    for edge in edges:
        if passes(edge, step.get("edge_match")):
            if step["direction"] != "reverse":
                found.add(Arc(edge["src"], edge["eid"], edge["dst"]))
            if step["direction"] != "forward":
                found.add(Arc(edge["dst"], edge["eid"], edge["src"]))
    return {
        arc
        for arc in found
        if passes(by_id[arc.tail], step.get("source_node_match"))
        and passes(by_id[arc.head], step.get("destination_node_match"))
    }


def bounds(step):
    most = math.inf if step.get("to_fixed_point") else step.get("max_hops", step["hops"])
    return max(step.get("min_hops", 1), 1), most


def walk(arcs, seeds, most, last_lands_in=None):
    """The hop of each arc whose tail is fewer than `most` arcs from a seed."""
    hops, seen, front, hop = {}, set(seeds), set(seeds), 1
    while front and hop <= most:
        taken = {arc for arc in arcs if arc.tail in front}
        if hop == most and last_lands_in is not None:
            taken = {arc for arc in taken if arc.head in last_lands_in}
        hops |= dict.fromkeys(taken, hop)
        front = {arc.head for arc in taken} - seen
        seen |= front
        hop += 1
    return hops


def flipped(arcs):
    return {Arc(arc.head, arc.edge, arc.tail) for arc in arcs}


def ends_of(arcs):
    return {node for arc in arcs for node in (arc.tail, arc.head)}


def first_seen(hops, part):
    first = {}
    for arc, hop in sorted(hops.items(), key=operator.itemgetter(1)):
        first.setdefault(getattr(arc, part), hop)
    return first


def returned_to(arcs, seeds):
    """The seeds that share a component, have a self-loop, or outlast the removal of leaves."""
    both_ways = set(arcs) | flipped(arcs)
    joined = {s for s in seeds if ends_of(walk(both_ways, {s}, math.inf)) & (seeds - {s})}
    looped = {arc.tail for arc in arcs if arc.tail == arc.head}
    core = {arc.edge: (arc.tail, arc.head) for arc in arcs if arc.tail != arc.head}
    while True:
        degrees = Counter(node for pair in core.values() for node in pair)
        inner = {edge: pair for edge, pair in core.items() if min(map(degrees.get, pair)) > 1}
        if inner == core:
            return joined | (seeds & {*looped, *degrees})
        core = inner


class Step:
    """One edge step, walked forward from `starts`."""

    def __init__(self, nodes, edges, fields, starts):
        self.fields, self.starts = fields, starts
        self.least, self.most = bounds(fields)
        self.undirected = fields["direction"] == "undirected"
        self.sliced = "output_min_hops" in fields or "output_max_hops" in fields
        self.labelled = any(name.startswith("label_") for name in fields)
        allowed = arcs_of(nodes, edges, fields)
        self.hops = walk(allowed, starts, self.most)
        self.levels = first_seen(self.hops, "edge")
        self.arcs = {arc for arc in allowed if arc.edge in self.levels}
        self.last_arcs = {
            arc
            for arc, hop in self.hops.items()
            if self.least == 1 or hop == self.levels[arc.edge] >= self.least
        }

    def heads(self, arcs, walked, seeds):
        heads = {arc.head for arc in arcs}
        if self.undirected and self.most > 1:
            return heads - (seeds - returned_to(walked, seeds))
        return heads

    def ends(self):
        return self.heads(self.last_arcs, self.hops, self.starts)

    def go_back(self, ends):
        """The arcs that are kept, and the nodes that are passed."""
        if self.least > 1:
            return self._go_back_in_range(ends)
        ways = flipped(self.arcs)
        if self.undirected and self.most == 1 and not (self.labelled or self.sliced):
            back = walk(ways | self.arcs, ends, 1, self.starts)
            return flipped(back), ends_of(back)
        if self.undirected and "destination_node_match" in self.fields:
            # PyGraphistry tests that match against just the nodes that going forward ended at.
            ways = {arc for arc in ways if arc.tail in self.ends()}
        back = walk(ways, ends, self.most, self.starts)
        return flipped(back), self.heads(back, back, ends)

    def _go_back_in_range(self, ends):
        """Edges first seen before the least hop are kept only on shortest ways to later ones."""
        depths = first_seen(self.hops, "head") | dict.fromkeys(self.starts, 0)
        late = {arc for arc in self.arcs if self.levels[arc.edge] >= self.least}
        back = walk(flipped(late), ends, math.inf)
        kept = flipped(arc for arc, hop in back.items() if depths[arc.head] + hop <= self.most)
        early = {arc for arc, hop in self.hops.items() if hop == depths[arc.head] < self.least}
        kept |= flipped(walk(flipped(early), {arc.tail for arc in kept}, math.inf))
        return kept, {arc.tail for arc in kept}

    def cut(self, kept):
        edges = {arc.edge for arc in kept}
        return walk({arc for arc in self.arcs if arc.edge in edges}, self.starts, self.most)

    def shown(self, arcs):
        least = self.fields.get("output_min_hops", 0)
        most = self.fields.get("output_max_hops", math.inf)
        return {arc for arc in arcs if least <= self.levels[arc.edge] <= most}

    def node_hops(self):
        hops = first_seen(self.hops, "head")
        if self.fields.get("label_seeds"):
            return hops | dict.fromkeys(self.starts, 0)
        return {n: hop for n, hop in hops.items() if not (self.undirected and n in self.starts)}


def run_chain(nodes, edges, steps):
    node_steps, edge_steps = alternating(steps)
    matching = [{n["id"] for n in nodes if passes(n, s.get("filter_dict"))} for s in node_steps]
    reached, walks = matching[0], []
    for fields, following in zip(edge_steps, matching[1:], strict=True):
        walks.append(Step(nodes, edges, fields, reached))
        reached = walks[-1].ends() & following

    answer, survivors = Answer(), [reached]
    for step in reversed(walks):
        kept, passed = step.go_back(survivors[0])
        if step.least == 1 and any(other.most > 1 for other in walks):
            kept = step.cut(kept)
        shown = step.shown(kept)
        answer.nodes |= ends_of(shown) | (set() if step.sliced else passed | survivors[0])
        survivors.insert(0, passed & step.starts)
        answer.edges |= (own := {arc.edge for arc in shown})
        if name := step.fields.get("name"):
            answer.edge_names[name] = own
        if name := step.fields.get("label_edge_hops"):
            answer.edge_labels[name] = {edge: step.levels[edge] for edge in own}
        if name := step.fields.get("label_node_hops"):
            answer.node_labels[name] = step.node_hops()
    if not walks:
        answer.nodes = reached
    named = zip(node_steps, survivors, strict=True)
    answer.node_names = {step["name"]: members for step, members in named if "name" in step}
    return answer


def trails(arcs, start, least, most, so_far=()):
    if least <= len(so_far):
        yield so_far
    for arc in arcs if len(so_far) < most else ():
        if arc.tail == start and all(arc.edge != earlier.edge for earlier in so_far):
            yield from trails(arcs, arc.head, least, most, (*so_far, arc))


def paths(nodes, edges, steps, where=()):
    """Each path as the node of each node step, and the arcs of each edge step."""
    node_steps, edge_steps = alternating(steps)
    matching = [{n["id"] for n in nodes if passes(n, s.get("filter_dict"))} for s in node_steps]
    found = [((start,), ()) for start in matching[0]]
    for step, following in zip(edge_steps, matching[1:], strict=True):
        arcs = arcs_of(nodes, edges, step)
        found = [
            ((*stops, trail[-1].head), (*adj_lists, trail))
            for stops, adj_lists in found
            for trail in trails(arcs, stops[-1], *bounds(step))
            if trail[-1].head in following
        ]
    by_id, by_eid = {n["id"]: n for n in nodes}, {e["eid"]: e for e in edges}

    def satisfies(stops, adj_lists):
        rows = [
            *(by_id[stop] for stop in stops),
            *(by_eid[adj_list[0].edge] for adj_list in adj_lists),
        ]
        named = {s.get("name"): row for s, row in zip(node_steps + edge_steps, rows, strict=True)}

        def value(side):
            name, column = side.split(".")
            return named[name][column]

        comparisons = (item for comparison in where for item in comparison.items())
        return all(holds(value(s["left"]), word, value(s["right"])) for word, s in comparisons)

    return [path for path in found if satisfies(*path)]


def run_where(nodes, edges, steps, where):
    _, edge_steps = alternating(steps)
    answer = Answer(edge_names={step["name"]: set() for step in edge_steps if "name" in step})
    for stops, adj_lists in paths(nodes, edges, steps, where):
        answer.nodes.update(stops)
        for step, adj_list in zip(edge_steps, adj_lists, strict=True):
            answer.nodes |= ends_of(adj_list)
            answer.edges |= (own := {arc.edge for arc in adj_list})
            answer.edge_names.get(step.get("name"), set()).update(own)
    return answer
