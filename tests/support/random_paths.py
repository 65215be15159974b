"""Random path patterns with quantifiers, selectors and modes, and a matcher that tries every walk.

A condition is written twice: as Cypher, and as a function of the variables' values.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import pyarrow as pa

import graphreplay as gr


class Node(NamedTuple):
    id: int
    label: str
    v: int


class Edge(NamedTuple):
    id: int
    type: str
    src: Node
    dst: Node
    w: int


def random_graph(rng, device):
    """Two tables of each kind, with self-loops and parallel edges. Each has a row, and each edge
    table joins all node tables, so that all such graphs share their shapes."""
    nodes = [Node(n, "AB"[n % 2], rng.randrange(4)) for n in range(rng.randint(2, 6))]
    ends = [(nodes[0], nodes[1]), (nodes[1], nodes[0])]
    ends = [pair for pair in ends for _ in "RS"]
    ends += [(rng.choice(nodes), rng.choice(nodes)) for _ in range(rng.randrange(5))]
    edges = [Edge(n, "RS"[n % 2], *pair, rng.randrange(5)) for n, pair in enumerate(ends)]

    def table(rows, **columns):
        return pa.table({name: [*map(read, rows)] for name, read in columns.items()})

    common = {"id": lambda x: x.id}
    of_edges = {"src": lambda e: e.src.id, "dst": lambda e: e.dst.id, "w": lambda e: e.w}
    graph = gr.Graph(
        [gr.Nodes(table(nodes[n::2], **common, v=lambda x: x.v), "AB"[n]) for n in range(2)],
        [gr.Edges(table(edges[n::2], **common, **of_edges), "RS"[n]) for n in range(2)],
        device=device,
    )
    return graph, nodes, edges


class Condition(NamedTuple):
    text: str
    holds: Callable


def _rising(items):
    return all(a.w < b.w for a, b in pairwise(items))


def _on_path(rng):
    """`m` has the path's `nodes`, `edges` and ends, and the parameter `k`."""
    r, n = "relationships(p)", "nodes(p)"
    options = {
        "length(p) > $k": lambda m: len(m.edges) > m.k,
        "length(p) <= $k + 1": lambda m: len(m.edges) <= m.k + 1,
        f"size({n}) = $k + 1": lambda m: len(m.edges) == m.k,
        "3 > length(p)": lambda m: len(m.edges) < 3,
        "length(p) % 2 = 0": lambda m: len(m.edges) % 2 == 0,
        f"any(n IN {n} WHERE n.v = $k)": lambda m: any(x.v == m.k for x in m.nodes),
        f"none(n IN {n} WHERE n.v = $k)": lambda m: all(x.v != m.k for x in m.nodes),
        f"all(n IN {n}[1..-1] WHERE n.v > 0)": lambda m: all(x.v > 0 for x in m.nodes[1:-1]),
        f"all(n IN tail({n}) WHERE n.v <> a.v)": lambda m: all(x.v != m.a.v for x in m.nodes[1:]),
        f"all(e IN {r} WHERE e.w + 1 > $k)": lambda m: all(e.w + 1 > m.k for e in m.edges),
        f"NOT any(e IN {r} WHERE e.w = b.v)": lambda m: all(e.w != m.b.v for e in m.edges),
        f"all(i IN range(1, length(p) - 1) WHERE {r}[i - 1].w < {r}[i].w)": lambda m: _rising(
            m.edges
        ),
        f"all(i IN range(0, length(p) - 1) WHERE i = 0 OR {r}[i].w > {r}[i - 1].w)": (
            lambda m: _rising(m.edges)
        ),
        f"all(i IN range(1, size({r}) - 2) WHERE {r}[i].w < {r}[1 + i].w)": (
            lambda m: _rising(m.edges[1:])
        ),
        f"none(i IN range(0, size({n}) - 3) WHERE {n}[i] = {n}[i + 2])": (
            lambda m: all(x != y for x, y in zip(m.nodes, m.nodes[2:], strict=False))
        ),
        f"all(i IN range(2, length(p) + 1) WHERE {n}[i - 2].v <= {r}[i - 2].w)": (
            lambda m: all(x.v <= e.w for x, e in zip(m.nodes, m.edges, strict=False))
        ),
        f"allReduce(t = 0, e IN {r} | t + e.w, t < $k + 4)": (
            lambda m: all(t < m.k + 4 for t in accumulate(e.w for e in m.edges))
        ),
        f"allReduce(t = 1, n IN {n} | t + n.v - 1, t > 0)": (
            lambda m: all(t >= 0 for t in accumulate(x.v - 1 for x in m.nodes))
        ),
        f"all(n IN {n} WHERE COUNT {{ (n)-[:R]->() }} < 2)": (
            lambda m: all(sum(e.type == "R" and e.src == x for e in m.all) < 2 for x in m.nodes)
        ),
    }
    return Condition(*rng.choice([*options.items()]))


def _in_iteration(rng, x, e, f, y):
    """`x` and `y` name its first and last nodes, and `e` and `f` its relationships."""
    options = {
        f"{e}.w <= {f}.w": lambda m: m[e].w <= m[f].w,
        f"{f}.w >= $k": lambda m: m[f].w >= m.k,
        f"{x}.v <= {y}.v": lambda m: m[x].v <= m[y].v,
        f"{y}.v <> $k": lambda m: m[y].v != m.k,
        f"{x}.v <> a.v + 1": lambda m: m[x].v != m.a.v + 1,
        f"EXISTS {{ ({y})-[:S]->() }}": lambda m: any(
            z.type == "S" and z.src == m[y] for z in m.all
        ),
    }
    return Condition(*rng.choice([*options.items()]))


class Values(dict):
    __getattr__ = dict.__getitem__


@dataclass
class Part:
    """Some relationships, repeated unless there are no `bounds`, and the node after them."""

    names: list
    labels: list
    arrows: list
    bounds: tuple | None
    condition: Condition | None
    following: str
    label: str

    def __str__(self):
        pieces = [f"({self.names[0]}{self.labels[0]})"]
        for at, arrow in enumerate(self.arrows):
            edge, node = (self.names[n] + self.labels[n] for n in (2 * at + 1, 2 * at + 2))
            pieces += [arrow.replace("--", f"-[{edge}]-"), f"({node})"]
        if self.bounds:
            where = f" WHERE {self.condition.text}" if self.condition else ""
            least, most = self.bounds
            pieces = [f" ({''.join(pieces)}{where}){{{least},{'' if most is None else most}}} "]
        return f"{pieces[not self.bounds]}({self.following}{self.label})"


def _has(label, entity):
    return label[1:] in ("", entity[1])


class PathQuery:
    """It takes the parameters `k`, `a` and `b`."""

    def __init__(self, rng):
        self.is_repeatable = rng.random() < 0.15
        self.mode = rng.choice(["", "", "", "ACYCLIC", "TRAIL", "WALK"])
        count = rng.choice([1, 1, 1, 2, 3])
        self.parts = [self._part(rng, n, n == count - 1, count) for n in range(count)]
        selectors = [
            "ANY",
            "ANY SHORTEST",
            "ALL SHORTEST",
            "SHORTEST 2",
            "SHORTEST $k",
            "SHORTEST 2 # GROUPS",
        ]
        self.selector = rng.choice([*selectors, "", "", "", ""])
        self.before, self.after = (_on_path(rng) if rng.random() < p else None for p in (0.5, 0.2))
        if self.selector in selectors[:2] + selectors[3:5]:
            self.after = None  # which would depend on the choice among ties
        self.ends = rng.choice(["", "", "a", "b", "ab", "ab", "cycle"])
        self.is_distinct = rng.random() < 0.3

    def _part(self, rng, number, is_last, count):
        size = rng.choice([1, 1, 2]) if (is_repeated := count == 1 or rng.random() < 0.7) else 1
        names = [f"{letter}{number}" for letter in "xeyfz"[: 2 * size + 1]]
        labels = [
            rng.choice(["", "", "", "", ":R" if n % 2 else ":A"]) for n in range(2 * size + 1)
        ]
        arrows = [rng.choice(["-->", "-->", "<--", "--"]) for _ in range(size)]
        following = "b" if is_last else f"m{number}"
        after = following, rng.choice(["", "", "", ":B"])
        if not is_repeated:
            return Part(names, ["", labels[1], ""], arrows, None, None, *after)
        most = rng.choice([2, 3] if self.is_repeatable or count > 1 else [2, 3, None, None])
        condition = _in_iteration(rng, *names[:2], *names[-2:]) if rng.random() < 0.4 else None
        return Part(
            names, labels, arrows, (rng.choice([0, 1, 1, 2, "$k"]), most), condition, *after
        )

    @property
    def _shown(self):
        """Some variable of each part."""
        return [part.names[-1] if part.bounds else part.following for part in self.parts]

    def __str__(self):
        pattern = f"p = (a){''.join(map(str, self.parts))}"
        pattern = f"({pattern} WHERE {self.before.text})" if self.before else pattern
        prefix = (self.selector if "#" in self.selector else f"{self.selector} #").replace(
            "#", self.mode
        )
        tests = ["a = b"] if self.ends == "cycle" else [f"{end}.id = ${end}" for end in self.ends]
        tests += [self.after.text] if self.after and len(self.parts) > 1 else []
        text = f"MATCH {'REPEATABLE ELEMENTS' * self.is_repeatable} "
        text += f"{prefix} {pattern}" if self.before else f"p = {prefix} {pattern[4:]}"
        text += f" WHERE {' AND '.join(tests)}" if tests else ""
        if self.after and len(self.parts) == 1:
            text += f" WITH * WHERE {self.after.text}"
        if self.is_distinct:
            return f"{text} RETURN DISTINCT a.id, b.id"
        shown = zip(self._shown, self.parts, strict=True)
        items = (f"[n IN {name} | n.id]" if part.bounds else f"{name}.id" for name, part in shown)
        named = ", ".join(f"{item} AS c{n}" for n, item in enumerate(items))
        return f"{text} RETURN a.id, b.id, [e IN relationships(p) | e.id], {named}"

    # The reference

    def _steps(self, part, place, m):
        """The ways to finish an iteration from its relationship number `place`."""
        if place == len(part.arrows):
            yield from [m] * (not part.condition or part.condition.holds(m))
            return
        here, arrow, at = m.nodes[-1], part.arrows[place], 2 * place + 1
        for edge in m.all:
            heads = {edge.dst} if edge.src == here and arrow != "<--" else set()
            heads |= {edge.src} if edge.dst == here and arrow != "-->" else set()
            if edge in m.edges and (self.mode == "TRAIL" or not self.is_repeatable):
                continue
            for head in heads - set(m.nodes if self.mode == "ACYCLIC" else ()):
                if _has(part.labels[at], edge) and _has(part.labels[at + 1], head):
                    own = {part.names[at]: edge, part.names[at + 1]: head}
                    longer = Values(m, nodes=(*m.nodes, head), edges=(*m.edges, edge), **own)
                    yield from self._steps(part, place + 1, longer)

    def _matches(self, number, m, heads=()):
        if number == len(self.parts):
            yield Values(m, b=m.nodes[-1])
            return
        part, here = self.parts[number], m.nodes[-1]
        least, most = part.bounds or (1, 1)
        if len(heads) >= (m.k if least == "$k" else least) and _has(part.label, here):
            shown = (*m.shown, heads if part.bounds else here.id)
            yield from self._matches(number + 1, Values(m, shown=shown))
        if len(heads) != most and _has(part.labels[0], here):
            for longer in self._steps(part, 0, Values(m, **{part.names[0]: here})):
                yield from self._matches(number, longer, (*heads, longer.nodes[-1].id))

    def check(self, rows, nodes, edges, params):
        by_ends = defaultdict(list)
        for a in nodes if "a" not in self.ends else nodes[params["a"] : params["a"] + 1]:
            start = Values(nodes=(a,), edges=(), shown=(), all=edges, a=a, k=params["k"])
            for m in self._matches(0, start):
                is_end = (
                    m.b == a
                    if self.ends == "cycle"
                    else "b" not in self.ends or m.b.id == params["b"]
                )
                if is_end and (not self.before or self.before.holds(m)):
                    by_ends[a.id, m.b.id].append(m)

        wanted = params["k"] if "$k" in self.selector else 1 + ("2" in self.selector)
        allowed, lengths = Counter(), Counter()
        for ends, found in by_ends.items():
            found.sort(key=lambda m: len(m.edges))
            chosen = found[:wanted] if self.selector else found
            if self.selector.startswith("ALL") or "GROUPS" in self.selector:
                least = sorted({len(m.edges) for m in found})[:wanted]
                chosen = [m for m in found if len(m.edges) in least]
            allowed.update((*ends, tuple(e.id for e in m.edges), *m.shown) for m in found)
            kept = (m for m in chosen if not self.after or self.after.holds(m))
            lengths.update((*ends, len(m.edges)) for m in kept)

        if self.is_distinct:
            assert sorted(rows) == sorted({key[:2] for key in lengths})
            return
        given = Counter(tuple(tuple(x) if isinstance(x, list) else x for x in row) for row in rows)
        assert not given - allowed
        assert Counter((a, b, len(path)) for a, b, path, *_ in rows) == lengths
