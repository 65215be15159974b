// Strongly connected components, by colouring. In a round each node takes the highest colour of
// those that reach it. A node that keeps its own is a root, and the nodes of its colour that reach
// it are its component. The rest of a colour is a part of its own in the next round, so with
// colours drawn at random there are about log n rounds. In the first only one pivot has a colour,
// as most large graphs have a giant component.

namespace algorithms {

struct StrongComponents {
  static constexpr u64 DONE = NONE;

  struct Rounds {
    u64 pivot, number, left;
  };

  Graph& g;
  Rounds& rounds = g.global<Rounds>();
  u64* const words = g.zeros<u64>(g.n);  // A part above a colour.
  u32* const stamps = g.zeros<u32>(g.n);
  u32* const roots = g.zeros<u32>(g.n);

  // No two nodes have the same.
  FN u32 colour_of(u32 node) const {
    if (rounds.number == 1) return node == (u32)rounds.pivot;
    u32 bits = node + mix_bits(rounds.number);
    for (u32 i = 0; i < 3; ++i) bits = bits * 0x9e3779b1u & ~0u >> 1, bits ^= bits >> 15;
    return bits + 1;
  }

  FN u64 lesser_degree(u32 node) const { return least(g.out.degree(node), g.in.degree(node)); }

  FN void find_pivot() const {
    g.reduce_nodes<MaxRank>(&rounds.pivot,
                            [&](u32 node) { return lesser_degree(node) << 32 | node; });
  }

  FN bool has_round() const {
    const bool more = !rounds.number++ || load(&rounds.left);
    return rounds.left = 0, more;
  }

  FN void colour() const {
    g.reduce_nodes<Count>(&rounds.left, [&](u32 node) INLINED {
      if (words[node] == DONE) return 0ull;
      if (!lesser_degree(node)) return words[node] = DONE, roots[node] = node, 0ull;
      words[node] = words[node] << 32 | colour_of(node);
      if (colour_of(node)) g.enqueue(g.out, node);
      return 1ull;
    });
  }

  FN void spread() const {
    g.each_span(g.out, [&](Span span) INLINED {
      const u64 own = load(words + span.node);
      ROLLED for (const u32 at : span) {
        const u32 other = g.out.neighbours[at];
        const u64 its = load_cached(words + other);
        if (its >= own || its >> 32 != own >> 32) continue;
        atomic_max(words + other, own);
        if (g.is_first_in_level(stamps + other)) g.enqueue(g.out, other);
      }
    });
  }

  FN void find_roots() const {
    g.each_node([&](u32 node) INLINED {
      if (!colour_of(node) || (u32)words[node] != colour_of(node)) return;
      words[node] = DONE, roots[node] = node;
      g.enqueue(g.in, node, node);
    });
  }

  FN void collect() const {
    g.each_span(g.in, [&](Span span) INLINED {
      const u32 colour = colour_of(span.tag);
      ROLLED for (const u32 at : span) {
        const u32 other = g.in.neighbours[at];
        const u64 its = load_cached(words + other);
        if ((u32)its != colour || compare_and_swap(words + other, its, DONE) != its) continue;
        roots[other] = span.tag;
        g.enqueue(g.in, other, span.tag);
      }
    });
  }

  FN u32 component(u32 node) const { return roots[node]; }
};

}  // namespace algorithms
