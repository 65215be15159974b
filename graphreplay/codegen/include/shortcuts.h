// Ways to do less work, which plan/costing chooses.

FN u32 count_between(const AdjacencyList& adj_list, u64 near, u64 far) {
  const u32 first = adj_list.seek(near, far), end = adj_list.offsets[(u32)near + 1];
  u32 at = first;
  ROLLED for (; at < end && adj_list.far(at) == far; ++at) {
    if (at - first == 8) return adj_list.seek(near, far + 1) - first;  // There may be millions.
  }
  return at - first;
}

FN i64 degree(const AdjacencyList* adj_lists, u32 adj_list_count, u64 node) {
  i64 total = 0;
  ROLLED for (const AdjacencyList* adj_list = adj_lists; adj_list < adj_lists + adj_list_count; ++adj_list) {
    if (adj_list->source_table != table_of(node)) continue;
    total += adj_list->offsets[(u32)node + 1] - adj_list->offsets[(u32)node];
    if (adj_list->skip_loops) total -= count_between(*adj_list, node, node);
  }
  return total;
}

FN i64 degree(const AdjacencyList* adj_lists, u32 adj_list_count, u64 near, u64 far) {
  i64 total = 0;
  ROLLED for (const AdjacencyList* adj_list = adj_lists; adj_list < adj_lists + adj_list_count; ++adj_list) {
    if (adj_list->source_table != table_of(near) || adj_list->repeats((u32)near, far)) continue;
    total += count_between(*adj_list, near, far);
  }
  return total;
}

template <class T> FN void prefetch(const Column<T>& column, u64 entity) {
  if (column.values) prefetch(column.values + (u32)entity);
}

// If every node has one relationship, its row is also its position.
FN void prefetch(const AdjacencyList* adj_lists, u32 adj_list_count, u64 node, bool one_each) {
  ROLLED for (const AdjacencyList* adj_list = adj_lists; adj_list < adj_lists + adj_list_count; ++adj_list) {
    if (adj_list->source_table != table_of(node)) continue;
    prefetch(adj_list->offsets + (u32)node);
    if (one_each) prefetch((const void*)((u64)adj_list->neighbour_rows + 4ull * (adj_list->offsets[0] + (u32)node)));
  }
}

// Calls `ahead` for each position a little before `f`, so that it can prefetch for `f`.
template <class Row, class Enough, class Ahead, class F>
FN void each_position(Run run, const Buffer<Row>& frontier, Window window, Enough enough,
                      Ahead ahead, F f) {
  each_unit(run, frontier.index, window, enough, at_position(frontier, ahead),
            at_position(frontier, f));
}

// A thread's bitmap of one node's neighbours, which rules out most other nodes with no search.
// It is filled once that node has been asked about often enough to pay for it.
struct Sieve {
  static constexpr u32 BITS = 1 << 15, CLEARING = 8, EDGES_FOR_A_SEARCH = 8;

  u64 node = NONE;
  u64 asks_to_go;  // Zero once it is filled.
  u64 words[BITS / 64];

  FN static u32 bit_of(u64 node) { return ((u32)node + table_of(node) * 0x9e37u) % BITS; }

  FN bool may_join(const AdjacencyList* adj_lists, u32 adj_list_count, u64 near, u64 far) {
    if (near != node) node = near, asks_to_go = NONE;
    if (asks_to_go && !fill_if_due(adj_lists, adj_list_count)) return true;
    return words[bit_of(far) / 64] >> bit_of(far) % 64 & 1;
  }

  FN bool fill_if_due(const AdjacencyList* adj_lists, u32 adj_list_count) {
    if (--asks_to_go == NONE - CLEARING) {
      asks_to_go = 0;
      each_list(adj_lists, adj_list_count, [&](const AdjacencyList&, u32 at, u32 end) { asks_to_go += end - at; });
      asks_to_go /= EDGES_FOR_A_SEARCH;
    }
    if (asks_to_go) return false;
    for (u64& word : words) word = 0;
    each_list(adj_lists, adj_list_count, [&](const AdjacencyList& adj_list, u32 at, u32 end) {
      ROLLED for (; at < end; ++at) {
        const u32 bit = bit_of(adj_list.far(at));
        words[bit / 64] |= 1ull << bit % 64;
      }
    });
    return true;
  }

  template <class F> FN void each_list(const AdjacencyList* adj_lists, u32 adj_list_count, F f) const {
    ROLLED for (const AdjacencyList* adj_list = adj_lists; adj_list < adj_lists + adj_list_count; ++adj_list) {
      if (adj_list->source_table != table_of(node)) continue;
      f(*adj_list, adj_list->offsets[(u32)node], adj_list->offsets[(u32)node + 1]);
    }
  }
};

// The least ranks that a thread has seen, as a heap with the greatest of them on top.
struct TopKThreshold {
  static constexpr u32 LONGEST = 1024;

  u32 size = 0;
  u64 ranks[LONGEST];

  // False if `keep` others come strictly before this one.
  FN bool admits(u64 rank, u64 keep) {
    if (keep > LONGEST || !keep) return true;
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
