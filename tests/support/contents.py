"""What a graph holds, read with no query, so that a test of loading compiles nothing."""


def nodes_of(graph):
    return [properties for _, properties in graph.to_networkx().nodes(data=True)]


def edges_of(graph, *names):
    """Each edge's ends, by their properties `names` or else `id`, and its own properties."""
    network = graph.to_networkx()

    def end(key):
        values = tuple(network.nodes[key][name] for name in names or ["id"])
        return values if len(values) > 1 else values[0]

    return [
        (end(source), end(target), {name: value for name, value in own.items() if name != "type"})
        for source, target, own in network.edges(data=True)
    ]
