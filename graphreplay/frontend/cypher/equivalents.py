"""What to write instead of functions and procedures that Neo4j, APOC or GDS have and we do not."""

from __future__ import annotations

MISSING_FUNCTIONS = frozenset(
    {
        *("distance", "file", "linenumber", "format", "uuid", "cardinality", "property_exists"),
        *("cosh", "coth", "sinh", "tanh"),
        *("vector", "vector_dimension_count", "vector_distance", "vector_norm"),
    }
)
"""Those of Neo4j's whose names have no dot."""

_EQUIVALENTS = {
    "distance": "point.distance(a, b)",
    "coll.distinct": "apoc.coll.toSet(list)",
    "coll.flatten": "apoc.coll.flatten(list)",
    "coll.max": "apoc.coll.max(list)",
    "coll.min": "apoc.coll.min(list)",
    "coll.sort": "apoc.coll.sort(list)",
    "apoc.agg.first": "head(collect(x))",
    "apoc.agg.last": "last(collect(x))",
    "apoc.agg.median": "percentileCont(x, 0.5)",
    "apoc.agg.percentiles": "percentileDisc(x, fraction)",
    "apoc.algo.astar": "CALL distances({seeds: ..., weight: ...})",
    "apoc.algo.dijkstra": "CALL distances({seeds: ..., weight: ...})",
    "apoc.algo.allsimplepaths": "MATCH p = ACYCLIC (a)-->{1,k}(b)",
    "apoc.coll.containsall": "all(x IN others WHERE x IN list)",
    "apoc.coll.occurrences": "size([x IN list WHERE x = value])",
    "apoc.coll.removeall": "[x IN list WHERE NOT x IN others]",
    "apoc.coll.reverse": "reverse(list)",
    "apoc.coll.subtract": "[x IN apoc.coll.toSet(list) WHERE NOT x IN others]",
    "apoc.coll.sumlongs": "reduce(total = 0, x IN list | total + x)",
    "apoc.coll.unionall": "first + second",
    "apoc.convert.toset": "apoc.coll.toSet(list)",
    "apoc.date": "datetime(...), date(...) and their components",
    "apoc.label.exists": "node:$(label)",
    "apoc.map.setkey": "apoc.map.merge(map, {key: value})",
    "apoc.map.submap": "a map projection, as in map {.a, .b}",
    "apoc.math.round": "round(x, digits)",
    "apoc.meta": "CALL db.schema.nodeTypeProperties() and db.schema.relTypeProperties()",
    "apoc.meta.cypher": "valueType(x), or x IS :: TYPE",
    "apoc.meta.type": "valueType(x)",
    "apoc.neighbors": "MATCH (a)-->{1,k}(b) RETURN DISTINCT b",
    "apoc.node.degree": "COUNT { (node)--() }",
    "apoc.nodes.connected": "EXISTS { (a)--(b) }",
    "apoc.path": "a quantified path pattern, as in MATCH p = (a)-[:KNOWS]->{1,3}(b)",
    "apoc.text.distance": "apoc.text.levenshteinDistance(a, b)",
    "apoc.text.split": "split(text, delimiter)",
    "apoc.when": "CASE",
    "db.schema.visualization": "CALL db.schema.nodeTypeProperties()",
    "gds.graph.project": "the options labels, types, nodes and relationships of each algorithm",
    "gds.allshortestpaths": "CALL distances({seeds: ...})",
    "gds.bellmanford": "CALL distances({seeds: ..., weight: ...})",
    "gds.betweenness": "CALL betweenness()",
    "gds.closeness": "CALL closeness()",
    "gds.labelpropagation": "CALL labelPropagation()",
    "gds.leiden": "CALL louvain()",
    "gds.localclusteringcoefficient": "CALL clustering()",
    "gds.louvain": "CALL louvain()",
    "gds.nodesimilarity": "CALL similarity()",
    "gds.scc": "CALL scc()",
    "gds.bfs": "CALL distances({seeds: ...})",
    "gds.degree": "CALL degree()",
    "gds.kcore": "CALL kcore()",
    "gds.pagerank": "CALL pagerank()",
    "gds.shortestpath": "CALL distances({seeds: ..., weight: ...})",
    "gds.similarity.cosine": "2 * vector.similarity.cosine(a, b) - 1",
    "gds.trianglecount": "CALL triangles()",
    "gds.util.asnode": "the column node, which each algorithm yields",
    "gds.wcc": "CALL components()",
}
"""By a name in lower case, or by its first parts."""


def equivalent_of(name: str) -> str | None:
    parts = [part for part in name.split(".") if part not in ("alpha", "beta")]
    starts = (".".join(parts[:end]) for end in range(len(parts), 0, -1))
    return next((f"Use {_EQUIVALENTS[start]}." for start in starts if start in _EQUIVALENTS), None)
