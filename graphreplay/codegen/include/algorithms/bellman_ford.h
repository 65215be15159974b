// Distances from the nodes that have changed, which without weights is a breadth-first search.
// Several searches can run side by side, each in a layer of its own, which is the tag of its rows.

namespace algorithms {

struct BellmanFord {
  Graph& g;
  const u32 layers = g.n ? g.room / g.n : 1;
  // The complement of a distance's bits, which rises as the distance falls. Zero is unreached.
  u64* const nearness = g.zeros<u64>((u64)layers * g.n);
  u32* const stamps = g.zeros<u32>((u64)layers * g.n);

  FN u32 place(u32 layer, u32 node) const { return layer * g.n + node; }
  FN static f64 distance_of(u64 nearness) { return float_of(~nearness); }
  FN u64 after(u64 nearness, u32 at) const {
    return ~bits_of(distance_of(nearness) + g.out.weight(at));
  }

  FN void start_at(u32 node, u32 layer) const {
    nearness[place(layer, node)] = ~bits_of(0.0);
    g.enqueue(g.out, node, layer);
  }

  // It goes on from no node whose nearness is `horizon` or less.
  FN void relax(u64 horizon = 0) const {
    g.each_span(g.out, [&](Span span) INLINED {
      const u32 first = place(span.tag, 0);
      const u64 own = load(nearness + first + span.node);
      if (own <= horizon) return;
      for (const u32 at : span) {
        const u32 other = g.out.neighbours[at];
        const u64 candidate = after(own, at);
        if (candidate <= load_cached(nearness + first + other)) continue;
        atomic_max(nearness + first + other, candidate);
        if (g.is_first_in_level(stamps + first + other)) g.enqueue(g.out, other, span.tag);
      }
    });
  }

  // Calls `f(position, place)` for the arcs of a span that lie on shortest paths.
  template <class F> FN void each_tight_arc(Span span, F f) const {
    const u64 own = nearness[place(span.tag, span.node)];
    ROLLED for (const u32 at : span) {
      const u32 to = place(span.tag, g.out.neighbours[at]);
      if (nearness[to] == after(own, at)) f(at, to);
    }
  }
};

}  // namespace algorithms
