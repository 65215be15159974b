// Each node gathers from those that lead to it. A node's share is the part of its score that each
// unit of weight carries away. The score of dangling nodes, which have no way out, goes where a
// restart does. Only hubs need a step of their own to gather in.

namespace algorithms {

struct PageRank {
  struct Totals {
    f64 change, dangling, next_dangling;
    i64 iterations;
  };

  Graph& g;
  Totals& totals = g.global<Totals>();
  f64* const scores = g.zeros<f64>(g.n);
  f64* const both_shares = g.zeros<f64>(2ull * g.n);
  const f64* const shares = both_shares + totals.iterations % 2 * g.n;
  f64* const next_shares = both_shares + (1 - totals.iterations % 2) * g.n;
  f64* const inflows = g.zeros<f64>(g.n);
  f64* const strengths = g.zeros<f64>(g.out.weights ? g.n : 0);

  FN void weigh() const { add_weights(g, g.out, strengths); }

  FN f64 inflow(Span span) const {
    const u32* const neighbours = g.in.neighbours;
    f64 sum = 0;
    if (const f64* const weights = g.in.weights) {
      for (const u32 at : span) sum += weights[at] * shares[neighbours[at]];
    } else if (SPAN <= UNROLLED) {
      span.each_unrolled([&](u32, u32 at) INLINED { sum += shares[neighbours[at]]; });
    } else {
      for (const u32 at : span) sum += shares[neighbours[at]];
    }
    return sum;
  }

  FN void enqueue_hubs() const {
    g.each_node([&](u32 node) INLINED {
      if (g.in.degree(node) > SPAN) g.enqueue(g.in, node);
    });
  }

  FN void gather() const {
    g.each_span(g.in, [&](Span span) INLINED { fetch_add(inflows + span.node, inflow(span)); });
  }

  FN void update() const {
    const f64 damping = totals.iterations ? g.setting<f64>(0) : 0;
    const f64 restart = (1 - damping + damping * totals.dangling) / g.shared.seeds;
    f64 change = 0, dangling = 0;
    each_row(g.in_parallel(), g.n, NeverStop{}, [&](u32 node) INLINED {
      const u32 begin = g.in.begins[node], degree = damping ? g.in.degree(node) : 0;
      const f64 sum = degree > SPAN ? inflows[node] : inflow({node, 0, begin, degree, 1, true});
      if (degree > SPAN) inflows[node] = 0;
      const f64 score = (g.is_member(node) && g.is_seed(node) ? restart : 0) + damping * sum;
      const f64 out = g.out.weights ? strengths[node] : g.out.degree(node);
      change += float_of(bits_of(score - scores[node]) & LARGEST);
      dangling += (out == 0) * score;
      next_shares[node] = score / (out + (out == 0)), scores[node] = score;
    });
    PreAggregator<FloatSum>().flush((FloatSum*)&totals.change, {change});
    PreAggregator<FloatSum>().flush((FloatSum*)&totals.next_dangling, {dangling});
  }

  FN bool is_moving() const {
    const bool moved =
        !totals.iterations || float_of(load((u64*)&totals.change)) > g.setting<f64>(1);
    totals.dangling = float_of(load((u64*)&totals.next_dangling));
    totals.change = totals.next_dangling = 0;
    return totals.iterations++ < g.setting<i64>(2) && moved;
  }

  FN f64 score(u32 node) const { return scores[node]; }
};

}  // namespace algorithms
