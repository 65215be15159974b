// Filters that are built while a kernel runs, to drop rows before the costly work on them. Those
// that a thread has to itself are for the CPU, as a GPU's thread sees too few rows to gain.

// A thread's bitmap of one node's neighbours, which rules out most other nodes with no search.
// It is filled once that node has been probed often enough to pay for it.
struct SemiJoinFilter {
  static constexpr u32 BITS = 1 << 15, LEAST_PROBES = 8, EDGES_PER_PROBE = 8;

  u64 node = NONE;
  u64 probes, due;  // It is filled if `due` is zero.
  u64 words[BITS / 64];

  FN static u32 bit_of(u64 node) { return ((u32)node + table_of(node) * 0x9e37u) % BITS; }
  FN u64 has(u64 node) const { return words[bit_of(node) / 64] >> bit_of(node) % 64 & 1; }

  FN bool may_join(const AdjacencyList* adj_lists, u32 adj_list_count, u64 source, u64 neighbour) {
    return !is_filled(adj_lists, adj_list_count, source, 1) || has(neighbour);
  }

  // The same, as a bit for each of `count` neighbours on `walked`, from the position `first`.
  FN u64 mask(const AdjacencyList* adj_lists, u32 adj_list_count, u64 source,
              const AdjacencyList walked, u32 first, u32 count) {
    if (!is_filled(adj_lists, adj_list_count, source, count)) return NONE >> 64 - count;
    u64 bits = 0;
    ROLLED for (u32 at = first + count; at > first;) bits = bits << 1 | has(walked.neighbour(--at));
    return bits;
  }

  FN bool is_filled(const AdjacencyList* adj_lists, u32 adj_list_count, u64 source, u32 more) {
    if (source != node) node = source, probes = 0, due = LEAST_PROBES;
    return !due || ((probes += more) >= due && fill_if_due(adj_lists, adj_list_count));
  }

  OUTLINED bool fill_if_due(const AdjacencyList* adj_lists, u32 adj_list_count) {
    u64 edges = 0;
    each_list(adj_lists, adj_list_count, node, [&](u32, u32 at, u32 end) { edges += end - at; });
    if (probes < (due = edges / EDGES_PER_PROBE)) return false;
    due = 0;
    for (u64& word : words) word = 0;
    each_list(adj_lists, adj_list_count, node, [&](u32 number, u32 at, u32 end) {
      ROLLED for (const AdjacencyList list = adj_lists[number]; at < end; ++at) {
        const u32 bit = bit_of(list.neighbour(at));
        words[bit / 64] |= 1ull << bit % 64;
      }
    });
    return true;
  }
};

// Ranks that never disagree with the order of ORDER BY, although values that differ may share one.
FN u64 coarse_rank(i64 x) { return rank_of(x); }
FN u64 coarse_rank(f64 x) { return rank_of(x + 0); }  // That makes the two zeros one.
FN u64 coarse_rank(DateTime t) { return rank_of(t.micros); }
FN u64 coarse_rank(Duration d) { return rank_of((i64)(length_of(d) >> 20)); }

// As a float would hold it: the place of the first bit, and then the bits from there.
FN u64 coarse_rank(Int128 x) {
  const u128 size = x.high < 0 ? ~wide(x) : wide(x);
  const int shift =
      size >> 64 ? 72 - leading_zeros(size >> 64) : 8 - leading_zeros(size | 1ull << 55);
  const i64 rank = ((i64)shift << 55) + (i64)(size >> shift);
  return rank_of(x.high < 0 ? ~rank : rank);
}

// The least ranks that a thread has seen, as a heap with the greatest of them on top.
struct TopKThreshold {
  static constexpr u32 MOST_ROWS = 1024;

  u32 size = 0;
  u64 ranks[MOST_ROWS];

  // False if `keep` others come strictly before this one.
  FN bool admits(u64 rank, u64 keep) {
    if (keep > MOST_ROWS || !keep) return true;
    u32 at = 0;
    if (size < keep) {
      ROLLED for (at = size++; at && ranks[(at - 1) / 2] < rank; at = (at - 1) / 2) {
        ranks[at] = ranks[(at - 1) / 2];
      }
    } else {
      if (rank >= ranks[0]) return rank == ranks[0];
      ROLLED for (u32 child; (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && ranks[child + 1] > ranks[child];
        if (ranks[child] <= rank) break;
        ranks[at] = ranks[child];
      }
    }
    ranks[at] = rank;
    return true;
  }
};

// One threshold for all threads. Each row competes for one of `keep` places, so that many rows are
// at least as good as the worst that holds a place. Ranks are complemented, as it starts at zero.
struct SharedThreshold {
  static constexpr u32 MOST_ROWS = 1024;

  u64 worst, places[MOST_ROWS];

  // `draws` is the thread's own source of chance.
  FN bool admits(u64 rank, u64 keep, u64& draws) {
    if (keep > MOST_ROWS || !keep) return true;
    const u64 merit = ~rank, threshold = load(&worst);
    if (merit <= threshold) return merit == threshold;
    const u64 chance = mix_bits(++draws);
    atomic_max_if_greater(places + ((chance >> 32) * keep >> 32), merit);
    if ((u32)chance * keep >> 32) return true;  // One row in `keep` pays for finding the worst.
    u64 lowest = NONE;
    ROLLED for (u32 i = 0; i < keep; ++i) lowest = least(lowest, load(places + i));
    atomic_max_if_greater(&worst, lowest);
    return true;
  }
};
