// Each node gathers from those that lead to it. A node's share is the part of its score that each
// unit of weight carries away. The score of dangling nodes, which have no way out, goes where a
// restart does.

namespace algorithms {

struct PageRank {
  struct Totals {
    f64 change, dangling, next_dangling;
    i64 iterations;
  };

  Graph& g;
  Totals& totals = g.global<Totals>();
  f64* const scores = g.zeros<f64>(g.n);
  f64* const shares = g.zeros<f64>(g.n);
  f64* const inflows = g.zeros<f64>(g.n);
  f64* const strengths = g.zeros<f64>(g.out.weights ? g.n : 0);

  FN void weigh() const { add_weights(g, g.out, strengths); }

  FN void gather() const {
    g.each_span(g.in, [&](Span span) INLINED {
      // Several reads are under way at once.
      f64 sums[4] = {};
      const auto flow = [&](u32 at) INLINED { return g.in.weight(at) * shares[g.in.neighbours[at]]; };
      u32 at = span.begin;
      for (; span.end - at >= 4; at += 4) {
        for (u32 i = 0; i < 4; ++i) sums[i] += flow(at + i);
      }
      for (u32 i = 0; i < 3; ++i) sums[i] += at + i < span.end ? flow(at + i) : 0;
      span.add_to(inflows + span.node, sums[0] + sums[1] + (sums[2] + sums[3]));
    });
  }

  FN void update() const {
    const f64 damping = totals.iterations ? g.setting<f64>(0) : 0;
    const f64 restart = (1 - damping + damping * totals.dangling) / g.shared.seeds;
    PartialAggregate<FloatSum> change, dangling;
    g.each_node([&](u32 node) INLINED {
      const f64 score = (g.is_seed(node) ? restart : 0) + damping * inflows[node];
      const f64 out = g.out.weights ? strengths[node] : g.out.degree(node);
      const f64 step = score - scores[node];
      change.add((FloatSum*)&totals.change, {step < 0 ? -step : step});
      dangling.add((FloatSum*)&totals.next_dangling, {out > 0 ? 0 : score});
      shares[node] = out > 0 ? score / out : 0, scores[node] = score, inflows[node] = 0;
    });
    change.finish(), dangling.finish();
  }

  FN bool is_moving() const {
    const bool moved = !totals.iterations || float_of(load((u64*)&totals.change)) > g.setting<f64>(1);
    totals.dangling = float_of(load((u64*)&totals.next_dangling));
    totals.change = totals.next_dangling = 0;
    return totals.iterations++ < g.setting<i64>(2) && moved;
  }

  FN f64 score(u32 node) const { return scores[node]; }
};

}  // namespace algorithms
