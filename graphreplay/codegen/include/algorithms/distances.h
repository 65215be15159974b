// A search ends once no node that is left is nearer than the farthest target. Paths come from a
// breadth-first search along the arcs of shortest paths, which cycles of no weight cannot mislead.

namespace algorithms {

struct Distances {
  struct Targets {
    u64 count, farthest, bound;
  };

  struct Arrival {
    u32 depth, parent, edge;  // The depth counts from 1.
  };

  Graph& g;
  const BellmanFord search{g};
  Targets& targets = g.global<Targets>();
  u32* const target_list = g.unset.take<u32>(g.has(TARGETS) * g.n);
  Arrival* const arrivals = g.unset.take<Arrival>(g.n);

  FN void start() const {
    g.each_node([&](u32 node) INLINED {
      if (g.is_seed(node)) search.start_at(node, 0);
      if (g.has(TARGETS) && g.chosen_targets[node]) target_list[reserve(&targets.count, 1)] = node;
    });
    if (is_leader()) targets.farthest = NONE;
  }

  FN void relax() const {
    search.relax(g.has(TARGETS) ? targets.bound : 0);
    if (!g.has(TARGETS)) return;
    // Many targets are looked at only as often as the levels pay for.
    if (targets.count > 64 * g.shared.cursor.window.end && g.shared.level % (targets.count / 64)) {
      if (is_leader()) targets.farthest = ~targets.bound;
      return;
    }
    each_row(g.run, targets.count, NeverStop{}, [&](u64 at) INLINED {
      atomic_max_if_greater(&targets.farthest, ~load(search.labels + target_list[at]));
    });
  }

  FN bool advance() const {
    targets.bound = ~load(&targets.farthest);
    return targets.farthest = 0, g.advance();
  }

  FN void start_paths() const {
    g.each_node([&](u32 node) INLINED {
      arrivals[node].depth = g.is_seed(node);
      if (g.is_seed(node)) g.enqueue(g.out, node);
    });
  }

  FN void extend_paths() const {
    g.each_span(g.out, [&](Span span) INLINED {
      const u32 depth = load(&arrivals[span.node].depth) + 1;
      search.each_tight_arc(span, [&](u32 at, u32 other) INLINED {
        Arrival& arrival = arrivals[other];
        if (load(&arrival.depth) || compare_and_swap(&arrival.depth, 0u, depth)) return;
        arrival.parent = span.node, arrival.edge = g.out.edges[at];
        g.enqueue(g.out, other);
      });
    });
  }

  FN bool has_row(u32 node) const {
    return search.labels[node] && (!g.has(TARGETS) || g.chosen_targets[node]);
  }

  FN f64 distance(u32 node) const { return search.distance_of(search.labels[node]); }

  FN Fields<u64, List<u64>> path(u32 node, Heap heap) const {
    // A parameter set that has failed may have stopped short.
    u32 length = arrivals[node].depth ? arrivals[node].depth - 1 : 0;
    Item<u64>* const edges = heap.allocate<Item<u64>>(length);
    if (!edges) length = 0;
    ROLLED for (u32 i = length; i--; node = arrivals[node].parent) {
      if (!heap.cancel_check.ok()) length = i = 0;
      else edges[i] = {g.edges.at(arrivals[node].edge), false};
    }
    return {{g.nodes.at(node), false}, {{{edges, length}, false}}};
  }
};

}  // namespace algorithms
