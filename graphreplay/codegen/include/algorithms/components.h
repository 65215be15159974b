// Lock-free union-find. A parent is a lesser node, so every walk to a root ends. A first pass over
// two arcs of each node joins most of a large component, after which most arcs need no walk.

namespace algorithms {

struct Components {
  Graph& g;
  u32* const to_parents = g.zeros<u32>(g.n);  // How much less a node's parent is.

  FN u32 parent(u32 node) const { return node - load(to_parents + node); }

  FN u32 root(u32 node) const {
    ROLLED for (u32 up; (up = parent(node)) != node && g.cancel_check.ok();) {
      const u32 further = parent(up);
      if (further != up) store(to_parents + node, node - further);
      node = further;
    }
    return node;
  }

  FN void unite(u32 a, u32 b) const {
    ROLLED while ((a = root(a)) != (b = root(b)) && g.cancel_check.ok()) {
      const u32 low = least(a, b), high = a ^ b ^ low;
      if (!compare_and_swap(to_parents + high, 0u, high - low)) return;
    }
  }

  FN void sample() const {
    g.each_node([&](u32 node) INLINED {
      const u32* const neighbours = g.out.neighbours + g.out.begins[node];
      ROLLED for (u32 i = least(g.out.degree(node), 2u); i--;) {
        unite(node, neighbours[i]);
      }
    });
  }

  FN void compress() const {
    g.each_node([&](u32 node) INLINED {
      if (const u32 top = root(node); top != node) store(to_parents + node, node - top);
      if (g.out.degree(node) > 2) g.enqueue(g.out, node);
    });
  }

  FN void link() const {
    g.each_span(g.out, [&](Span span) INLINED {
      u32 own = parent(span.node);
      ROLLED for (const u32 at : span) {
        const u32 other = g.out.neighbours[at];
        if (parent(other) != own) unite(own, other), own = root(own);
      }
    });
  }

  FN u32 component(u32 node) const { return root(node); }
};

}  // namespace algorithms
