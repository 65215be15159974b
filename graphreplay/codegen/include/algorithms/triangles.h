// Each arc is kept only towards the node of higher degree, which leaves hubs few. A triangle is
// found at its lowest node, by a group of threads that hold its neighbours in their shared memory
// and look up the neighbours' neighbours. The highest node's count is kept there too, as counts on
// hubs would wait for each other.

namespace algorithms {

// A table of nodes with a tally for each, behind a bitmap of their hashes that spares most lookups.
template <class Group> struct Tallies {
  static constexpr u32 SLOTS = Group::WORDS / 3, MOST = SLOTS / 2;

  Group& group;
  const u32 count;
  // Many threads clear all slots at little cost, and a fixed size makes hashing a shift.
  const Table table{group.words(), nullptr, LANES > 1 ? SLOTS : least(16 * count, SLOTS)};
  u32* const tallies = table.keys + SLOTS;
  u32* const bitmap = tallies + SLOTS;

  FN u32 bit_of(u32 node) const { return (u64)(node * 0x85ebca6bu) * (32 * table.size) >> 32; }
  FN bool may_hold(u32 node) const { return bitmap[bit_of(node) / 32] >> bit_of(node) % 32 & 1; }

  FN void fill(const u32* nodes) const {
    ROLLED for (u32 slot = group.rank; slot < table.size; slot += Group::SIZE) {
      table.keys[slot] = tallies[slot] = bitmap[slot] = 0;
    }
    group.wait();
    ROLLED for (u32 i = group.rank; i < count; i += Group::SIZE) {
      table.claim(nodes[i]);
      atomic_or(bitmap + bit_of(nodes[i]) / 32, 1u << bit_of(nodes[i]) % 32);
    }
    group.wait();
  }

  FN bool tally(u32 node) const {
    const u32 slot = table.find(node);
    return slot < table.size && (group.increment(tallies + slot), true);
  }

  FN void add_to(u64* totals) const {
    group.wait();
    ROLLED for (u32 slot = group.rank; slot < table.size; slot += Group::SIZE) {
      if (tallies[slot]) fetch_add(totals + table.keys[slot] - 1, (u64)tallies[slot]);
    }
  }
};

struct Triangles {
  Graph& g;
  const Arcs upward = g.copy_of(g.stored_out, false, false);
  u64* const counts = g.zeros<u64>(g.n);

  FN void orient() const {
    const auto height = [&](u32 node) INLINED { return (u64)g.out.degree(node) << 32 | node; };
    const auto rises = [&](u32 node, u32 at) INLINED {
      return height(node) < height(g.out.neighbours[at]);
    };
    g.copy_arcs(g.out, upward, rises, [](u32, u32) { return 1; });
  }

  FN void count_in_warps() const {
    Warp warp;
    warp.each_item(g.in_parallel(), g.n, [&](u32 node) INLINED {
      const u32 degree = upward.degree(node);
      if (degree > Tallies<Warp>::MOST / 2) {
        if (!warp.rank) g.enqueue(upward, node);
      } else if (degree > 1) {
        count_at(node, warp);
      }
    });
  }

  FN void count_in_blocks() const {
    Block block;
    const FrontierRow* const rows = g.half(g.shared.reading).rows;
    block.each_item(g.in_parallel(), g.shared.cursor.window.high,
                    [&](u32 row) INLINED { count_at(rows[row].node, block); });
  }

  // Each warp takes some of the neighbours. If they are too many to hold, it does so in passes.
  template <class Group> FN void count_at(u32 first, Group& group) const {
    constexpr u32 WARPS = Group::SIZE / LANES, MOST = Tallies<Group>::MOST;
    const u32 degree = upward.degree(first), lane = group.rank % LANES;
    const u32* const seconds = upward.neighbours + upward.begins[first];
    const auto lanes_span = [&](u32 i) INLINED {
      const u32 node = seconds[least(i, degree - 1)];
      const u32 count = (upward.degree(node) + LANES - 1 - lane) / LANES;
      return Span{node, 0, upward.begins[node] + lane, count, LANES, false};
    };
    u64 total = 0;
    ROLLED for (u32 from = 0; from < degree; from += MOST) {
      const Tallies<Group> held{group, least(degree - from, MOST)};
      held.fill(seconds + from);
      u32 i = group.rank / LANES;
      ROLLED for (Span next = lanes_span(i); i < degree && all_lanes(g.cancel_check.ok(16));) {
        const Span thirds = next;
        next = lanes_span(i += WARPS);  // Its reads are under way meanwhile.
        u32 found = 0;
        thirds.each_where(
            upward.neighbours, [&](u32 third, u32) INLINED { return held.may_hold(third); },
            [&](u32 at) INLINED { found += held.tally(upward.neighbours[at]); });
        if ((found = sum_of_lanes(found)) && !lane) {
          fetch_add(counts + thirds.node, (u64)found), total += found;
        }
      }
      held.add_to(counts);
    }
    if (total) fetch_add(counts + first, total);
  }

  FN u64 triangles(u32 node) const { return counts[node]; }

  FN f64 coefficient(u32 node) const {
    const f64 degree = g.out.degree(node);
    return counts[node] ? 2 * counts[node] / (degree * (degree - 1)) : 0;
  }
};

}  // namespace algorithms
