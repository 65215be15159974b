// Each arc is kept only towards the node of higher degree, which leaves hubs few. A triangle is
// found at its lowest node: the neighbours' neighbours are looked up in a table of its own. It is
// counted in the slots of its other two nodes, as counts on hubs would wait for each other.

namespace algorithms {

struct Triangles {
  static constexpr u32 BITS = 14;

  Graph& g;
  const Arcs upward = g.copy_of(g.stored_out, false, false);
  const Slots slots{g, g.stored_out.size};
  u64* const doubled = g.zeros<u64>(g.n);

  // As sparse as there is room for, up to a point.
  FN Table table_of(u32 node) const {
    return slots.table(upward.begins[node],
                       least<u64>(g.out.degree(node), 8ull * upward.degree(node)));
  }

  FN void orient() const {
    const auto height = [&](u32 node) INLINED { return (u64)g.out.degree(node) << 32 | node; };
    const auto rises = [&](u32 node, u32 at) INLINED {
      return height(node) < height(g.out.neighbours[at]);
    };
    g.copy_arcs(g.out, upward, rises, [](u32, u32) { return 1; });
  }

  FN void enqueue_upward() const { g.enqueue_all(upward); }

  FN void index() const {
    g.each_span(upward, [&](Span span) INLINED {
      const Table table = table_of(span.node);
      ROLLED for (const u32 at : span) {
        table.claim(upward.neighbours[at]);
      }
    });
  }

  // A node is the work of one warp, or of one of the CPU's threads. A bitmap of its neighbours'
  // hashes spares most lookups.
  FN void count() const {
    WarpMemory<1 << (BITS - 5)> memory;
    u32* const bitmap = memory.words();
    const auto has_pairs = [&](u64 item) INLINED { return upward.degree(item / LANES) > 1; };
    bool is_clear = false;
    const auto count_of = [&](u64 item) INLINED {
      const u32 node = item / LANES, lane = item % LANES, degree = upward.degree(node);
      const u32* const seconds = upward.neighbours + upward.begins[node];
      ROLLED for (u32 at = lane; !is_clear && at < 1 << (BITS - 5); at += LANES) {
        bitmap[at] = 0;
      }
      is_clear = true, memory.wait();
      ROLLED for (u32 i = lane; i < degree; i += LANES) {
        atomic_or(bitmap + bit_of(seconds[i]) / 32, 1u << bit_of(seconds[i]) % 32);
      }
      memory.wait();
      const Table table = table_of(node);
      ROLLED for (u32 i = 0; i < degree && g.cancel_check.ok(16); ++i) {
        count_at(table, bitmap, seconds[i], lane);
      }
      memory.wait();
      ROLLED for (u32 i = lane; i < degree; i += LANES) {
        store(bitmap + bit_of(seconds[i]) / 32, 0u);
      }
    };
    each_compacted_row(g.in_parallel(), (u64)g.n * LANES, NeverStop{}, has_pairs, count_of);
  }

  FN static u32 bit_of(u32 node) { return node * 0x85ebca6bu >> (32 - BITS); }

  FN static void add(f64* sum, f64 value) {
    if (LANES > 1) fetch_add(sum, value);
    else *sum += value;
  }

  FN void count_at(Table table, const u32* bitmap, u32 second, u32 lane) const {
    const u32 size = upward.degree(second);
    const u32* const thirds = upward.neighbours + upward.begins[second];
    u32 found = 0;
    ROLLED for (u32 at = lane; at < size; at += 32 * LANES) {
      const u32 count = least((size - at + LANES - 1) / LANES, 32u);
      u32 likely = 0;
      for (u32 i = 0; i < count; ++i) {
        const u32 bit = bit_of(thirds[at + i * LANES]);
        likely |= (bitmap[bit / 32] >> bit % 32 & 1) << i;
      }
      ROLLED for (; likely; likely &= likely - 1) {
        const u32 slot = table.find(thirds[at + trailing_zeros(likely) * LANES]);
        if (slot < table.size) add(table.sums + slot, 1), ++found;
      }
    }
    if (found) add(table.sums + table.find(second), found);
  }

  FN void collect() const {
    g.each_span(upward, [&](Span span) INLINED {
      const Table table = table_of(span.node);
      u64 own = 0;
      ROLLED for (const u32 at : span) {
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
