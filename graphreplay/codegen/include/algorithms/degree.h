// For both directions, `out` and `in` are apart, so that a self-loop counts at each of its ends.

namespace algorithms {

struct Degree {
  Graph& g;
  f64* const sums = g.zeros<f64>(g.out.weights ? g.n : 0);

  FN void weigh_out() const { add_weights(g, g.out, sums); }
  FN void weigh_in() const { add_weights(g, g.in, sums); }

  FN f64 degree(u32 node) const {
    if (g.out.weights) return sums[node];
    return (f64)g.out.degree(node) + (g.is_directed() ? g.in.degree(node) : 0);
  }
};

}  // namespace algorithms
