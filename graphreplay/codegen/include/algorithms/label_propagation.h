// All nodes at once take the label that weighs most among their neighbours. A label starts as the
// rank of a node's key, so that ties do not depend on the order of rows.

namespace algorithms {

struct LabelPropagation {
  struct Progress {
    u64 changed;
    i64 iterations;
  };

  Graph& g;
  const Vote vote{g};
  Progress& progress = g.global<Progress>();
  u32* const labels = g.unset.take<u32>(g.n);

  struct ByWeight {
    FN f64 operator()(u32, u32, f64 weight) const { return weight; }
  };

  FN void start() const {
    g.each_node(
        [&](u32 node) INLINED { labels[node] = g.key_ranks[node], g.enqueue(g.out, node); });
  }

  FN bool is_changing() const {
    const bool changed = !progress.iterations || load(&progress.changed);
    return progress.changed = 0, progress.iterations++ < g.setting<i64>(0) && changed;
  }

  FN void gather() const {
    vote.gather(g.out, [&](u32, u32 other) INLINED { return labels[other]; }, ByWeight{});
  }

  FN void rank() const { vote.rank(g.out, ByWeight{}); }
  FN void choose() const { vote.choose(g.out); }

  FN void relabel() const {
    g.reduce_nodes<Count>(&progress.changed, [&](u32 node) INLINED {
      const u32 winner = vote.winner(node), last = labels[node];
      vote.forget(node);
      if (winner != NO_NODE) labels[node] = winner;
      return (u64)(labels[node] != last);
    });
  }

  FN u32 community(u32 node) const { return labels[node]; }
};

}  // namespace algorithms
