// For a search from one source: where a level holds most of the graph's edges, it is less work to
// ask each node that is not yet reached whether an edge leads to it from one that is.
//
// The choice is made for each level. A node reads a bounded number of edges, and if that leaves one
// undecided the level is pushed as well. Most steps of such a search find nothing, so they go
// through warp compaction.
//
// Nodes are marked while others still look. The last bit of a mark, which alternates with depth,
// tells those from the level's own. No shallower node has an edge to one that is not reached.

// `reverse` holds the `adj_lists` of the search, reversed. It has `ADJ_LISTS` of them.
template <bool UNDIRECTED, u32 ADJ_LISTS> struct Pull {
  enum : u64 { PUSHING, PULLING, INCOMPLETE };
  static constexpr u32 MOST_READS = 256;  // One thread reads a node's edges, so hubs need a bound.

  Run run;
  const Buffer<Walk>& queue;
  const Buffer<Visit>& visited;
  const AdjacencyList* adj_lists;
  const AdjacencyList* reverse;
  const Extent* extents;
  SearchState& state;
  const Origin& origin;
  u64& direction;
  const u64 epoch = state.epoch;

  // In the place of `each_position`, and leaving out steps that would find nothing new.
  template <class Stop, class F> FN void take(Window level, Stop stop, F f) const {
    if (load(&direction) == PUSHING) push_level(level, stop, f);
    else pull_level(queue.rows[level.low].depth, stop, f);
  }

  template <class Stop, class F> FN void push_level(Window level, Stop stop, F f) const {
    const bool wants_all = !may_pull();
    const auto is_new = [&](const Walk& from, u32 at) {
      return wants_all || from.adj_list == ZERO_LENGTH ||
             !is_reached(adj_lists[from.adj_list].neighbour(at));
    };
    each_compacted_unit(run, queue.index, level, stop, at_position(queue, is_new),
                     at_position(queue, f));
  }

  template <class Stop, class F> FN void pull_level(u32 depth, Stop stop, F f) const {
    // The start has no mark, and is wanted only until a cycle has returned to it.
    const u64 settled = origin.least && !load(&origin.found) ? NONE : origin.start;
    ROLLED for (const AdjacencyList* list = reverse; list < reverse + ADJ_LISTS; ++list) {
      const auto is_new = [&](u32 row) {
        const u64 node = entity(list->source_table, row);
        return node != settled && !is_reached(node) && has_parent(*list, row, depth);
      };
      each_compacted_row(
          run, extents[list->source_table].size, stop, is_new, [&](u32 row) INLINED {
            Walk walk{{nullptr, entity(list->source_table, row)}, 0, PULLED, 0, 0, depth, 0};
            f(walk, 0);
          });
    }
  }

  // In the place of `advance`. One thread chooses the next direction, so that all blocks agree.
  FN bool advance() const {
    Cursor& cursor = state.cursor;
    if (load(&direction) == INCOMPLETE) {  // The same level is pushed, for the missing nodes.
      direction = PUSHING;
      return !load(&run.control.status.halt);
    }
    const bool more = ::advance(run, cursor, NONE);
    direction = more && is_cheaper(cursor.window) && may_pull() ? PULLING : PUSHING;
    return more;
  }

  FN u64 slot_of(u64 node) const { return load_cached(visited.index + ordinal_of(extents, node)); }
  FN bool is_reached(u64 node) const { return slot_of(node) >> 32 == epoch; }

  FN bool has_parent(const AdjacencyList& adj_list, u32 row, u32 depth) const {
    const u64 compared = NONE << 32 | 1, in_level = epoch << 32 | depth % 2;
    const u32 begin = adj_list.bounds(row)[0], size = adj_list.bounds(row)[1] - begin;
    ROLLED for (u32 i = 0; i < least(size, MOST_READS); ++i) {
      if ((slot_of(adj_list.neighbour(begin + i)) & compared) == in_level) return true;
    }
    if (size > MOST_READS) atomic_max(&direction, INCOMPLETE);
    return false;
  }

  // An undirected search must see every edge until it knows whether a cycle returns to the start.
  FN bool may_pull() const {
    const bool seeks_cycle = UNDIRECTED && origin.least && !load(&origin.found);
    return state.single_source && origin.least <= 1 && !seeks_cycle;
  }

  // A node reads edges until one comes from the level, which takes `(taken + left) / taken` tries.
  FN bool is_cheaper(Window level) const {
    u64 nodes = 0, edges = 0;
    ROLLED for (const AdjacencyList* list = reverse; list < reverse + ADJ_LISTS; ++list) {
      nodes += extents[list->source_table].size, edges += list->size;
    }
    const u64 taken = level.end - level.begin;
    if (taken <= 2 * nodes) return false;
    const u64 left = edges - least(edges, level.end);
    return 2 * nodes + least(left, nodes * (1 + left / taken)) < taken;
  }
};
