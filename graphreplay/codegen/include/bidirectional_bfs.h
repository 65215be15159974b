// The shortest path between two known nodes, searched from both at once.
//
// Each iteration takes both sides one step further, and the first side to reach a node claims it. A
// side that finds a node claimed by the other has found a path. Those of one iteration may differ
// in length by one, so each waits in the queue for an iteration, until the least length is known.

struct SideVisit {
  u64 key;
  Trail trail;
  u32 depth, side;
};

// `adj_lists` holds the FORWARD lists from the start, and then the BACKWARD ones from the goal.
template <u32 FORWARD, u32 BACKWARD, bool KEEPS_TRAIL> struct BidirectionalBfs {
  static constexpr u32 MET = ~0u, AT_THE_END = ~0u;

  Run run;
  const Buffer<Walk>& queue;
  const Buffer<SideVisit>& visited;
  const AdjacencyList* adj_lists;
  const Extent* extents;
  SearchState& state;
  Heap heap;
  Pusher<Walk>& pusher;
  RowBlock& row_block;

  // A walk's `branch` is its side here: 0 from the start, 1 from the goal.
  FN void seed(const Origin& origin, u32 source) const {
    if (origin.start == origin.goal) {
      if (origin.least == 0) defer({{nullptr, NONE}, 0, MET, AT_THE_END, source, 0, 0});
      return;
    }
    ROLLED for (u32 side = 0; side < 2; ++side) {
      extend({{nullptr, NONE}, 0, 0, 0, source, 0, side}, side ? origin.goal : origin.start,
             origin);
    }
  }

  template <class Allowed>
  FN bool step(Origin& origin, const Walk& from, u32 at, Allowed allowed, PathEnd& end) const {
    const u64 shortest = ~load(&origin.best);
    if (from.adj_list == MET) {
      if (from.depth > shortest || compare_and_swap(&origin.found, 0u, 1u)) return false;
      return end = {origin.goal, from.depth, KEEPS_TRAIL ? joined(from) : from.trail}, true;
    }
    const u32 depth = from.depth + 1, side = from.branch;
    // This iteration finds nothing below `2 * depth - 1`, and the start's side finds all of those.
    if (shortest < 2 * depth + side) return false;
    // A side that has run out has met the other already, if it ever can.
    if (load(&origin.depths[1 - side]) < from.depth) return false;
    const u64 node = adj_lists[from.adj_list].neighbour(at);
    const u64 edge = adj_lists[from.adj_list].edge(at);
    const u64 before = entity(adj_lists[from.adj_list].source_table, from.row);
    if (node == (side ? origin.goal : origin.start)) return false;
    if (!allowed(side ? node : before, edge, side ? before : node)) return false;

    Walk walk{{&from.trail, edge}, 0, MET, AT_THE_END, from.source, depth, side};
    if (node != (side ? origin.start : origin.goal)) {
      const u64 key = (u64)from.source << 32 | ordinal_of(extents, node);
      const Found<SideVisit> found = probe_or_add(
          run, visited, state.epoch, mix_bits(key), 2 * visited.capacity - 1,
          [&](const SideVisit& row) { return row.key == key; },
          [&] {
            SideVisit* const row = row_block.take(run, visited, state.visits);
            if (row) *row = {key, walk.trail, depth, side};
            return row;
          });
      if (found.inserted && load(&origin.depths[side]) < depth) {
        atomic_max(&origin.depths[side], depth);
      }
      if (found.inserted && shortest > 2 * depth) extend(walk, node, origin);
      if (!found.row || found.row->side == side) return false;
      walk.row = found.row - visited.rows;
      walk.depth += found.row->depth;
    }
    if (walk.depth <= origin.most && walk.depth < shortest) {
      atomic_max(&origin.best, ~(u64)walk.depth);
      defer(walk);
    }
    return false;
  }

  // A step from the start can meet at an odd length, so the goal's side stops one sooner.
  FN void extend(const Walk& walk, u64 node, const Origin& origin) const {
    if (2ull * walk.depth + 1 + walk.branch > origin.most) return;
    const u32 first = walk.branch ? FORWARD : 0;
    each_list(adj_lists + first, walk.branch ? BACKWARD : FORWARD, node,
              [&](u32 adj_list, u32 begin, u32 end) INLINED {
                Walk* const row = pusher.next(run, queue, state.cursor, begin, end);
                if (row) fill_walk(*row, walk, first + adj_list, (u32)node);
              });
  }

  FN void defer(const Walk& walk) const {
    if (Walk* row = push(run, queue, state.cursor, 0, 1)) fill_walk(*row, walk, MET, walk.row);
  }

  // The start's half of a path, continued with the goal's half in reverse.
  FN Trail joined(const Walk& met) const {
    const Trail other = met.row == AT_THE_END ? Trail{nullptr, NONE} : visited.rows[met.row].trail;
    Trail whole = met.branch ? other : met.trail;
    ROLLED for (Trail back = met.branch ? met.trail : other; back.before; back = *back.before) {
      Trail* const link = heap.allocate<Trail>(1);
      if (!link || !heap.cancel_check.ok()) break;
      *link = whole;
      whole = {link, back.edge};
    }
    return whole;
  }
};
