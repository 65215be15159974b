// For a search from one source: where a level holds most of the graph's edges, it is less work to
// ask each node that is not yet reached whether an edge leads to it from one that is.
//
// Nodes are marked while others still look. The last bit of a mark, which alternates with depth,
// tells those from the level's own. No shallower node has an edge to one that is not reached.

// `back` holds the `adj_lists` of the search, reversed. It has `ADJ_LISTS` of them.
template <bool UNDIRECTED, u32 ADJ_LISTS> struct Pull {
  enum : u64 { PUSHING, PULLING, GIVING_UP };
  static constexpr u32 LONGEST_LOOK = 256;  // One thread reads a node's edges, so hubs need a bound.

  Run run;
  const Buffer<Walk>& queue;
  const Buffer<Visit>& visited;
  const AdjacencyList* adj_lists;
  const AdjacencyList* back;
  const Extent* extents;
  Progress& progress;
  const Origin& origin;
  u64& way;
  const u64 epoch = progress.epoch;

  // In the place of `each_position`, and leaving out steps that would find nothing new.
  template <class Enough, class F> FN void take(Window level, Enough enough, F f) const {
    if (load(&way) == PUSHING) push_level(level, enough, f);
    else pull_level(queue.rows[level.low].depth, enough, f);
  }

  template <class Enough, class F> FN void push_level(Window level, Enough enough, F f) const {
    const bool wants_all = !is_sound();
    const auto is_new = [&](const Walk& from, u32 at) {
      return wants_all || from.adj_list == STAY || !is_reached(adj_lists[from.adj_list].far(at));
    };
    each_sifted_unit(run, queue.index, level, enough, at_position(queue, is_new),
                     at_position(queue, f));
  }

  template <class Enough, class F> FN void pull_level(u32 depth, Enough enough, F f) const {
    // The start has no mark, and is wanted only until a cycle has returned to it.
    const u64 settled = origin.least && !load(&origin.found) ? NONE : origin.start;
    ROLLED for (const AdjacencyList* adj_list = back; adj_list < back + ADJ_LISTS; ++adj_list) {
      const auto is_new = [&](u32 row) {
        const u64 node = entity(adj_list->source_table, row);
        return node != settled && !is_reached(node) && is_next(*adj_list, row, depth);
      };
      each_sifted_row(run, extents[adj_list->source_table].size, enough, is_new, [&](u32 row) INLINED {
        Walk walk{{nullptr, entity(adj_list->source_table, row)}, 0, PULLED, 0, 0, depth, 0};
        f(walk, 0);
      });
    }
  }

  // In the place of `advance`. One thread chooses the next turn's way, so that all blocks agree.
  FN bool advance() const {
    Cursor& cursor = progress.cursor;
    if (load(&way) == GIVING_UP) {  // The same level is pushed, to find the nodes that are missing.
      way = PUSHING;
      return !load(&run.control.status.halt);
    }
    const bool more = ::advance(run, cursor, NONE);
    way = more && is_cheaper(cursor.window) && is_sound() ? PULLING : PUSHING;
    return more;
  }

  FN u64 slot_of(u64 node) const { return peek(visited.index + ordinal_of(extents, node)); }
  FN bool is_reached(u64 node) const { return slot_of(node) >> 32 == epoch; }

  FN bool is_next(const AdjacencyList& adj_list, u32 row, u32 depth) const {
    const u64 compared = NONE << 32 | 1, in_level = epoch << 32 | depth % 2;
    const u32 begin = adj_list.offsets[row], size = adj_list.offsets[row + 1] - begin;
    ROLLED for (u32 i = 0; i < least(size, LONGEST_LOOK); ++i) {
      if ((slot_of(adj_list.far(begin + i)) & compared) == in_level) return true;
    }
    if (size > LONGEST_LOOK) raise_to(&way, GIVING_UP);
    return false;
  }

  // An undirected search must see every edge until it knows whether a cycle returns to the start.
  FN bool is_sound() const {
    const bool seeks_cycle = UNDIRECTED && origin.least && !load(&origin.found);
    return progress.alone && origin.least <= 1 && !seeks_cycle;
  }

  // A node reads edges until one comes from the level, which takes `(taken + left) / taken` tries.
  FN bool is_cheaper(Window level) const {
    u64 nodes = 0, edges = 0;
    ROLLED for (const AdjacencyList* adj_list = back; adj_list < back + ADJ_LISTS; ++adj_list) nodes += extents[adj_list->source_table].size;
    const u64 taken = level.end - level.begin;
    if (taken <= 2 * nodes) return false;
    ROLLED for (const AdjacencyList* adj_list = back; adj_list < back + ADJ_LISTS; ++adj_list) {
      edges += adj_list->offsets[extents[adj_list->source_table].size] - adj_list->offsets[0];
    }
    const u64 left = edges - least(edges, level.end);
    return 2 * nodes + least(left, nodes * (1 + left / taken)) < taken;
  }
};
