// Each arc is kept only towards the node of higher degree, which leaves hubs few. A triangle is
// found at its lowest node: the neighbours' neighbours are looked up in a table of its own. It is
// counted in the slots of its other two nodes, as counts on hubs would wait for each other.

namespace algorithms {

struct Triangles {
  Graph& g;
  const Arcs upward = g.copy_of(g.stored_out, false, false);
  const Slots slots{g, g.stored_out.size};
  u64* const doubled = g.zeros<u64>(g.n);

  // Most lookups fail, which a sparse table shows at once.
  FN Table table_of(u32 node) const {
    return slots.table(upward.begins[node], least<u64>(g.out.degree(node), 8ull * upward.degree(node)));
  }

  FN void orient() const {
    const auto height = [&](u32 node) INLINED { return (u64)g.out.degree(node) << 32 | node; };
    const auto rises = [&](u32 node, u32 at) INLINED { return height(node) < height(g.out.neighbours[at]); };
    g.copy_arcs(g.out, upward, rises, [](u32, u32) { return 1; });
  }

  FN void enqueue_upward() const { g.enqueue_all(upward); }

  FN void index() const {
    g.each_span(upward, [&](Span span) INLINED {
      const Table table = table_of(span.node);
      ROLLED for (u32 at = span.begin; at < span.end; ++at) table.claim(upward.neighbours[at]);
    });
  }

  // A node is the work of one warp, or of one of the CPU's threads.
  FN void count() const {
    const auto add = [](f64* sum, f64 value) INLINED {
      if (LANES > 1) fetch_add(sum, value);
      else *sum += value;
    };
    each_row(g.in_parallel(), (u64)g.n * LANES, NeverStop{}, [&](u64 item) INLINED {
      const u32 node = item / LANES, degree = upward.degree(node);
      const Table table = table_of(node);
      ROLLED for (u32 i = 0; degree > 1 && i < degree; ++i) {
        const u32 second = upward.neighbours[upward.begins[node] + i], size = upward.degree(second);
        const u32* const thirds = upward.neighbours + upward.begins[second];
        if (!g.cancel_check.ok(1 + size / LANES)) return;
        u32 found = 0;
        ROLLED for (u32 at = item % LANES; at < size; at += 64 * LANES) {
          const auto third = [&](u32 number) INLINED { return thirds[at + number * LANES]; };
          const u32 count = least((size - at + LANES - 1) / LANES, 64u);
          u64 likely = 0;
          for (u32 j = 0; j < count; ++j) likely |= (u64)table.may_have(third(j)) << j;
          ROLLED for (; likely; likely &= likely - 1) {
            const u32 slot = table.find(third(trailing_zeros(likely)));
            if (slot < table.size) add(table.sums + slot, 1), ++found;
          }
        }
        if (found) add(table.sums + table.find(second), found);
      }
    });
  }

  FN void collect() const {
    g.each_span(upward, [&](Span span) INLINED {
      const Table table = table_of(span.node);
      u64 own = 0;
      ROLLED for (u32 at = span.begin; at < span.end; ++at) {
        const u64 found = table.sums[table.find(upward.neighbours[at])];
        if (found) fetch_add(doubled + upward.neighbours[at], 2 * found), own += found;
      }
      if (own) fetch_add(doubled + span.node, own);
    });
  }

  FN u64 triangles(u32 node) const { return doubled[node] / 2; }

  FN f64 coefficient(u32 node) const {
    const f64 degree = g.out.degree(node);
    return doubled[node] ? doubled[node] / (degree * (degree - 1)) : 0;
  }
};

}  // namespace algorithms
