"""How long endless work goes on after its timeout, and after Ctrl-C.

python tests/stopping.py [DEVICE]
"""

import signal
import sys
import time

import numpy as np
from support.gfql_wire import call, forward, let, n, ref

import graphreplay as gr
from graphreplay import capture
from graphreplay.bench.generators import uniform
from graphreplay.common.errors import OutOfTimeError

WAIT = 0.3
# From one source, a GPU reaches the limit on a search's rows before there is time to stop it.
TRAILS = "UNWIND range(1, $n) AS x MATCH (a {id: x % 12})-[*1..8]->(b) WHERE b.id < -x RETURN b"
PAIRS = "UNWIND range(1, $n) AS x UNWIND range(1, $n) AS y WITH x, y"
LETTERS = "MATCH (a {id: 0}) WITH a.name + $text AS text, a.name + $part AS part"
SHORT = {"text": "a", "part": "b"}
LONG = {"text": "a" * 4_000_000, "part": "a" * 2_000_000 + "b"}
LIST = "MATCH (a {id: 0}) WITH range(a.id, $n) AS xs"
SQUARE = f"{LIST} WITH [x IN xs | xs] AS ys"
CUBE = f"{SQUARE} WITH [y IN ys | ys] AS zs UNWIND [1, 2] AS i"
TEXTS = "UNWIND range(1, $n) AS i WITH i, CASE i % 2 WHEN 0 THEN $even ELSE $odd END AS text"
FEW_TEXTS = {"n": 2, "even": "0", "odd": "01"}
LONG_TEXTS = {"n": 10**5, "even": "0" * 4_000_000, "odd": "0" * 4_000_000 + "1"}
RANKS = "pagerank({iterations: $n, tolerance: 0.0, damping: 1.0, seeds: 0})"
ONE, SOME, MANY, HUGE = ({"n": size} for size in (1, 10**5, 10**6, 10**9))

# These spend their time within one row, or one step of a sort.
IN_VALUES = {
    "contains": (f"{LETTERS} RETURN text CONTAINS part", SHORT, LONG),
    "split": (f"{LETTERS} RETURN size(split(text, part))", SHORT, LONG),
    "replace": (f"{LETTERS} RETURN size(replace(text, part, 'c'))", SHORT, LONG),
    "trim": (f"{LETTERS} RETURN size(trim(text, replace(part, 'a', 'c') + text))", SHORT, LONG),
    "nested loops": (f"{LIST} RETURN any(x IN xs WHERE any(y IN xs WHERE x + y < 0))", ONE, MANY),
    "equal lists": (f"{CUBE} RETURN zs = zs", ONE, SOME),
    "sorted lists": (f"{CUBE} WITH zs, i ORDER BY zs, i RETURN i", ONE, SOME),
    "grouped lists": (f"{CUBE} WITH zs, count(*) AS n RETURN n", ONE, SOME),
    "greatest list": (f"{CUBE} RETURN size(max(zs))", ONE, SOME),
    "sorted strings": (f"{TEXTS} WITH * ORDER BY text, i LIMIT 1 RETURN i", FEW_TEXTS, LONG_TEXTS),
    "measured strings": (
        f"{TEXTS} RETURN sum(size(right(left(text, 9000000), 9000000)) + toInteger(text))",
        FEW_TEXTS,
        LONG_TEXTS,
    ),
}
CASES = {
    "trails": (TRAILS, ONE, MANY),
    "cross product": (f"{PAIRS} WHERE (x * y) % 7 = 8 RETURN count(*)", ONE, MANY),
    "groups": (f"{PAIRS} RETURN (x * y) % 100000 AS k, count(*) ORDER BY k LIMIT 1", ONE, MANY),
    **IN_VALUES,
    "rows for the host": (
        f"{LIST} UNWIND xs AS x WITH x WHERE randomUUID() = '' RETURN x",
        ONE,
        MANY,
    ),
    "lists for the host": (f"{SQUARE} RETURN size(toStringList(ys))", ONE, {"n": 2000}),
    "pagerank": (f"CALL {RANKS} YIELD score RETURN count(score)", ONE, HUGE),
    "procedure": ("CALL spin({iterations: $n}) YIELD x RETURN sum(x)", ONE, HUGE),
}
# These end by themselves, after work on arrays as long as the graph's, so they are stopped often.
EVERYTHING = [n(), forward(name="e"), n()]
GFQL = {
    "ordering": EVERYTHING,
    "degrees": [call("get_degrees")],
    "ref": let(whole=EVERYTHING, one=ref("whole", n({"id": 0}))),
}
GFQL_EDGES, MOMENTS = 6_000_000, 12


def spin(g, iterations=1):
    done = capture.while_loop(lambda n: n < iterations, lambda n: n + 1, 0, limit=10**10)
    return g.xp.zeros(g.node_count) + done


def bipartite(device, size=12):
    """Each even node leads to every odd one and back, so PageRank never settles."""
    sources, targets = np.nonzero(np.indices((size, size)).sum(0) % 2)
    nodes, edges = {"id": range(size), "name": [""] * size}, {"src": sources, "dst": targets}
    graph = gr.Graph.from_frames(nodes, edges, device=device)
    graph.procedure(spin, yields={"x": float})
    return graph


def after_timeout(run, params, wait=WAIT):
    """How late it ends, and whether it was stopped."""
    started = time.perf_counter()
    try:
        run(params, timeout=wait)
    except OutOfTimeError:
        return time.perf_counter() - started - wait, True
    return time.perf_counter() - started - wait, False


def after_ctrl_c(run, params, wait=WAIT):
    """An alarm stands for it, as a thread that was to send it could wait long for the GIL."""
    before, started = signal.signal(signal.SIGALRM, signal.default_int_handler), time.perf_counter()
    try:
        signal.setitimer(signal.ITIMER_REAL, wait)
        run(params)
        return time.perf_counter() - started - wait, False
    except KeyboardInterrupt:
        return time.perf_counter() - started - wait, True
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def delays(run, small, endless):
    """Each kind of stop is tried twice, as the first try may compile the chunked form."""
    expected = sorted(run(small).rows())
    for stop in (after_timeout, after_ctrl_c):
        for _ in range(2):
            delay, was_stopped = stop(run, endless)
            assert was_stopped, "it finished"
        yield delay
        assert sorted(run(small).rows()) == expected


def worst_delays(graph, query):
    """Over evenly spaced moments of its run."""
    seconds = min(graph.gfql(query).stats.timings["run"] for _ in range(3))
    waits = np.linspace(0, seconds, MOMENTS + 2)[1:-1]
    for stop in (after_timeout, after_ctrl_c):
        yield max(stop(graph.gfql, query, wait)[0] for wait in waits)


def report(name, timeout, ctrl_c):
    print(f"{name}: timeout {timeout * 1e3:.0f} ms, Ctrl-C {ctrl_c * 1e3:.0f} ms", flush=True)


def modes(query):
    return {"alone": query, "batch": lambda given, **limit: query.many([given] * 2, **limit)[0]}


if __name__ == "__main__":
    device = sys.argv[1] if sys.argv[1:] else "cpu"
    graph = bipartite(device)
    for name, (text, *params) in CASES.items():
        for mode, run in modes(graph.prepare(text)).items():
            report(f"{name}, {mode}", *delays(run, *params))
    graph = uniform(GFQL_EDGES // 10, GFQL_EDGES).load(device)
    for name, query in GFQL.items():
        report(f"GFQL, {name}", *worst_delays(graph, query))
