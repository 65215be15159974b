// Peeling. For each k in turn, the nodes with k neighbours left go, and so do those that this
// brings down to k. Only the nodes that are left are looked at for the next k.

namespace algorithms {

struct Cores {
  struct Progress {
    u64 next_core, count, kept;
  };

  Graph& g;
  Progress& progress = g.global<Progress>();
  u32* const degrees = g.unset.take<u32>(g.n);
  u32* const cores = g.unset.take<u32>(g.n);
  u32* const lists = g.unset.take<u32>(2ull * g.n);

  FN void keep(u32 node) const {
    lists[progress.next_core % 2 * g.n + reserve(&progress.kept, 1)] = node;
  }

  FN void start() const {
    g.each_node([&](u32 node) INLINED {
      degrees[node] = g.out.degree(node), cores[node] = NO_NODE, keep(node);
    });
  }

  FN bool has_nodes() const {
    progress.count = load(&progress.kept), progress.kept = 0, ++progress.next_core;
    return progress.count;
  }

  FN void remove(u32 node) const { cores[node] = progress.next_core - 1, g.enqueue(g.out, node); }

  FN void select() const {
    const u32 core = progress.next_core - 1, *const left = lists + core % 2 * (u64)g.n;
    each_row(g.run, progress.count, NeverStop{}, [&](u64 at) INLINED {
      if (cores[left[at]] != NO_NODE) return;
      if (degrees[left[at]] == core) remove(left[at]);
      else keep(left[at]);
    });
  }

  // A degree passes from above k to k just once.
  FN void peel() const {
    const u32 core = progress.next_core - 1;
    g.each_span(g.out, [&](Span span) INLINED {
      ROLLED for (const u32 at : span) {
        u32* const degree = degrees + g.out.neighbours[at];
        if (load(degree) > core && fetch_add(degree, ~0u) == core + 1) remove(degree - degrees);
      }
    });
  }

  FN u32 core(u32 node) const { return cores[node]; }
};

}  // namespace algorithms
