"""Array code for procedures that runs alike in NumPy and in a recording of CuPy."""


def sum_by_target(graph, values):
    sums = graph.xp.zeros(graph.node_count)
    graph.xp.add.at(sums, graph.targets, values.astype(float))
    return sums
