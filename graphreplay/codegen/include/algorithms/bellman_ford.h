// Distances from the nodes that have changed, which without weights is a breadth-first search.
// Several searches can run side by side, each in a layer of its own, which is the tag of its rows.

namespace algorithms {

struct BellmanFord {
  Graph& g;
  const u32 layers = g.n ? g.room / g.n : 1;
  // A distance label is the complement of its bits, so it rises as that falls. Zero is unreached.
  u64* const labels = g.zeros<u64>((u64)layers * g.n);
  u32* const stamps = g.zeros<u32>((u64)layers * g.n);

  FN u32 place(u32 layer, u32 node) const { return layer * g.n + node; }
  FN static f64 distance_of(u64 label) { return float_of(~label); }
  FN u64 after(u64 label, u32 at) const {
    return ~bits_of(distance_of(label) + g.out.weight(at));
  }

  FN void start_at(u32 node, u32 layer) const {
    labels[place(layer, node)] = ~bits_of(0.0), stamps[place(layer, node)] = 1;
    g.enqueue(g.out, node, layer);
  }

  // It goes on from no node whose label is `bound` or less.
  FN void relax(u64 bound = 0) const {
    g.each_span(g.out, [&](Span span) INLINED {
      const u32 first = place(span.tag, 0);
      const u64 own = load(labels + first + span.node);
      if (own <= bound) return;
      const auto is_shorter = [&](u32 other, u32 at) INLINED {
        // Without weights a node changes once, and stamps take half the cache that labels do.
        if (!g.out.weights) return !load_cached(stamps + first + other);
        return after(own, at) > load_cached(labels + first + other);
      };
      span.each_where(g.out.neighbours, is_shorter, [&](u32 at) INLINED {
        const u32 other = g.out.neighbours[at];
        atomic_max_if_greater(labels + first + other, after(own, at));
        if (g.is_first_in_level(stamps + first + other)) g.enqueue(g.out, other, span.tag);
      });
    });
  }

  // Calls `f(position, place)` for the arcs of a span that lie on shortest paths.
  template <class F> FN void each_tight_arc(Span span, F f) const {
    const u64 own = labels[place(span.tag, span.node)];
    ROLLED for (const u32 at : span) {
      const u32 to = place(span.tag, g.out.neighbours[at]);
      if (labels[to] == after(own, at)) f(at, to);
    }
  }
};

}  // namespace algorithms
