// A copy of an adjacency list with only the relationships that pass a test, in the same order.
// Positions are taken 64 at a time. A prefix sum over those, level by level, gives each its place.

template <u32 COUNT> struct FilteredLists { AdjacencyList lists[COUNT]; };

struct Positions {
  static constexpr u32 BITS = 5, LEVELS = 6;

  u64 passing;
  u32 counts[LEVELS + 2];  // Entry `n` of each level is in the `n`th of these.
};

FN u32 count_ones(u64 bits) {
  bits -= bits >> 1 & NONE / 3;
  bits = (bits & NONE / 5) + (bits >> 2 & NONE / 5);
  return ((bits + (bits >> 4)) & NONE / 17) * (NONE / 255) >> 56;
}

struct ListFilter {
  const AdjacencyList& whole;
  u32 nodes;
  const Buffer<Positions>& positions;

  FN u64 offsets() const { return whole.has_pairs ? 2ull * nodes : nodes + 1ull; }
  FN u64 entries(u64 level) const { return (whole.size / 64 >> level * Positions::BITS) + 1; }

  // `passing` has a bit for each row of the edge table.
  FN void mark(u64 at, const u64* passing) const {
    const u32* const edges = whole.edge_rows + whole.first + 64 * at;
    u64 bits = 0;
    for (u64 i = 0, end = least<u64>(64, whole.size - 64 * at); i < end; ++i) {
      bits |= (passing[edges[i] / 64] >> edges[i] % 64 & 1) << i;
    }
    positions.rows[at] = {bits, {count_ones(bits)}};
  }

  // Makes entry `at` of the next level, and leaves each of its parts the sum of those before it.
  FN void sum(u64 level, u64 at) const {
    const u64 end = least(entries(level), (at + 1) << Positions::BITS);
    u32 total = 0;
    ROLLED for (u64 i = at << Positions::BITS; i < end; ++i) {
      const u32 own = positions.rows[i].counts[level];
      positions.rows[i].counts[level] = total, total += own;
    }
    positions.rows[at].counts[level + 1] = total;
  }

  FN u32 before(u64 at) const {
    u32 total = 0;
    for (u32 level = 0; level < Positions::LEVELS; ++level) {
      total += positions.rows[at >> level * Positions::BITS].counts[level];
    }
    return total;
  }

  FN u64 kept() const { return positions.rows->counts[Positions::LEVELS]; }

  // `room` takes the offsets, the neighbours and the relationships, in that order.
  FN AdjacencyList copy(u32* room) const {
    AdjacencyList list = whole;
    list.offsets = room, list.neighbour_rows = room + offsets();
    list.edge_rows = list.neighbour_rows + kept();
    list.first = 0, list.size = kept();
    return list;
  }

  FN void fill(u64 at, u32* room) const {
    if (at < offsets()) {
      const u32 place = whole.offsets[at] - whole.first;
      const u64 earlier = positions.rows[place / 64].passing & ((1ull << place % 64) - 1);
      room[at] = before(place / 64) + count_ones(earlier);
    }
    if (at >= entries(0)) return;
    u32* to = room + offsets() + before(at);
    ROLLED for (u64 bits = positions.rows[at].passing; bits; bits &= bits - 1, ++to) {
      const u32 from = whole.first + 64 * at + trailing_zeros(bits);
      to[0] = whole.neighbour_rows[from], to[kept()] = whole.edge_rows[from];
    }
  }
};
