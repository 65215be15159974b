// Variable-length relationships from many sources at once, one level for each iteration of a loop.
// There is one queue: a level is the rows that the one before it pushed.
//
//   ALL              Each row links to its parent, and a new edge is checked against that chain.
//   ENDS             BFS, for queries in which nothing sees how or how often an end was reached.
//   SHORTEST         BFS.
//   SHORTEST_GROUPS  BFS that goes on from every arrival at a node's least depth.
//
// BFS finds exactly the ends of trails if the lower bound is 0 or 1. Above that the same kernel
// walks trails and removes repeats, so a bound is always a run-time value. The start is an end only
// if a cycle returns to it. Undirected, going back along the first edge is no cycle, so each node
// remembers its first step, and a cycle shows where two differ.
//
// The visited set is a hash table of (source, node), or with one source an array over the nodes.

enum Selector { ALL, ENDS, SHORTEST, SHORTEST_GROUPS };

// The edges walked so far, last first. Earlier links lie in the queue, where rows never move.
struct Trail {
  const Trail* before;
  u64 edge;

  template <class Stop> FN bool has(u64 wanted, Stop stop) const {
    if (edge == wanted) return true;
    ROLLED for (const Trail* link = before; link; link = link->before) {
      if (link->edge == wanted || stop()) return true;
    }
    return false;
  }
};

FN bool is_on(CancelCheck& cancel_check, u64 edge, Trail trail) {
  return trail.has(edge, [&] { return !cancel_check.ok(); });
}

FN List<u64> edges_of(Heap heap, Trail trail, i64 length) {
  Item<u64>* const items = heap.allocate<Item<u64>>(length);
  // Only a full heap or a cancellation cuts a trail short, and either stops this too.
  if (!items) return {};
  ROLLED for (i64 i = length; i--; trail = *trail.before) {
    if (!heap.cancel_check.ok()) return {};
    items[i] = {trail.edge, false};
  }
  return {items, (u64)length};
}

// Those bits of `positions`, which count from `first`, that pass a test.
template <class Test> FN u64 narrowed(u64 positions, u32 first, Test passes) {
  ROLLED for (u64 left = positions; left; left &= left - 1) {
    positions ^= left & -left & -(u64)!passes(first + trailing_zeros(left));
  }
  return positions;
}

// The part of a source row that the search itself reads.
struct Origin {
  u64 start, goal;
  u32 least, most;
  u64 best;       // The complement of the least length at which the goal has been seen.
  u64 depths[2];  // For a BidirectionalBfs, how deep each side has got.
  u32 found;      // Whether the goal, or with no goal the start, has been given as an end.
};

FN Origin make_origin(u64 start, u64 goal, i64 least_steps, i64 most_steps) {
  return {start, goal, (u32)least<i64>(least_steps, ~0u), (u32)least<i64>(most_steps, ~0u),
          0, {0, 0}, 0};
}

// A row of the queue: a walk, and the edges of one adjacency list by which it can go on.
struct Walk {
  Trail trail;
  u32 shift, adj_list, row;
  u32 source, depth;
  u32 branch;  // The ordinal of the first node after the start.
};

// In the place of an adjacency list: the walk of no steps, and a step to the node in `trail.edge`.
constexpr u32 ZERO_LENGTH = ~0u, PULLED = ~1u;

FN void fill_walk(Walk& row, const Walk& walk, u32 adj_list, u32 node_row) {
  row = {walk.trail, row.shift, adj_list, node_row, walk.source, walk.depth, walk.branch};
}

struct Visit {
  u64 key;
  u64 mark;
};

struct SearchState {
  Cursor cursor;
  u64 visits;
  u32 epoch;
  u32 single_source;  // With one source, the visited set is a plain array over the nodes.

  // One thread calls this before the first level.
  FN void open(Run run, u64 sources, u64* most_sources) {
    single_source = sources == 1;
    epoch = run.launch.epoch + ++run.control.status.epochs;
    if (run.control.status.epochs >> 30) atomic_or(&run.control.status.halt, EXHAUSTED);
    atomic_max(most_sources, sources);
  }
};

struct PathEnd {
  u64 node;
  u32 length;
  Trail trail;
};

// A single shortest path to a goal is found by a BidirectionalBfs instead.
template <Selector SELECTOR, bool UNDIRECTED, bool HAS_GOAL, bool KEEPS_TRAIL, u32 ADJ_LISTS>
struct VarLengthExpand {
  static constexpr bool NEAREST = SELECTOR == SHORTEST || SELECTOR == SHORTEST_GROUPS;
  static constexpr u32 NO_BRANCH = ~0u >> 1;

  Run run;
  const Buffer<Walk>& queue;
  const Buffer<Visit>& visited;
  const AdjacencyList* adj_lists;
  const Extent* extents;
  SearchState& state;
  // Read once, as they lie beside the cursor that every warp's atomics are waiting for.
  const u64 epoch = state.epoch;
  const bool single_source = state.single_source;

  FN void seed(const Origin& origin, u32 source) const {
    const Walk walk{{nullptr, NONE}, 0, ZERO_LENGTH, 0, source, 0, NO_BRANCH};
    const bool start_is_goal = HAS_GOAL && origin.goal == origin.start;
    if (origin.least == 0 && (start_is_goal || !HAS_GOAL)) {
      if (Walk* row = push(run, queue, state.cursor, 0, 1)) fill_walk(*row, walk, ZERO_LENGTH, 0);
    }
    if (start_is_goal && (NEAREST || (SELECTOR == ENDS && origin.least == 0))) return;
    if (origin.most && origin.least <= origin.most) extend(walk, origin.start);
  }

  // Takes one edge, and says whether that ends a walk that the query wants.
  template <class Allowed>
  FN bool step(Origin& origin, const Walk& from, u32 at, Allowed allowed, PathEnd& end) const {
    if (from.adj_list == ZERO_LENGTH) return end = {origin.start, 0, from.trail}, true;
    const u32 depth = from.depth + 1;
    if (HAS_GOAL && SELECTOR == ENDS && load(&origin.found)) return false;
    const u64 shortest = HAS_GOAL && NEAREST ? ~load(&origin.best) : NONE;
    if (depth > shortest) return false;
    const bool pulled = SELECTOR == ENDS && from.adj_list == PULLED;
    const AdjacencyList& adj_list = adj_lists[ADJ_LISTS > 1 && !pulled ? from.adj_list : 0];
    u64 node = pulled ? from.trail.edge : adj_list.neighbour(at);
    if (UNDIRECTED && !pulled && adj_list.repeats(from.row, node)) return false;
    // Most steps of a large search lead nowhere new, which is quicker to see than a property.
    const bool needs_new = SELECTOR == SHORTEST || (SELECTOR == ENDS && !UNDIRECTED);
    if (needs_new && single_source && origin.least <= 1 && is_reached(node)) return false;
    const u64 tail = entity(adj_list.source_table, from.row);
    if (!pulled && !allowed(tail, adj_list.edge(at), node)) return false;

    // Breadth-first search finds the ends of trails only if it may stop after one step.
    const bool by_trail = SELECTOR == ALL || (SELECTOR == ENDS && !pulled && origin.least > 1);
    const u32 branch = from.depth ? from.branch : ordinal(node);
    Trail trail{};
    if (by_trail || KEEPS_TRAIL) trail = {&from.trail, adj_list.edge(at)};
    // No CancelCheck, to spare registers: each link took a check, so a trail grows too slowly to
    // need one.
    if (by_trail && from.trail.has(trail.edge, NeverStop{})) return false;

    bool extends = by_trail, wanted = depth >= origin.least;
    bool closes = !by_trail && node == origin.start;
    if (closes) {
      // Undirected, this is a self-loop or just the way back. See `closes_cycle` for other cycles.
      wanted = !UNDIRECTED || depth == 1;
    } else if (SELECTOR != ALL && wanted) {
      const u32 mark = SELECTOR == SHORTEST_GROUPS ? depth : branch << 1 | depth % 2;
      u32 earlier;
      wanted = visit(from.source, node, mark, earlier) ||
               (SELECTOR == SHORTEST_GROUPS && earlier == mark);
      extends |= wanted;
      if (UNDIRECTED && SELECTOR == ENDS && !extends && closes_cycle(from, earlier, origin.most)) {
        wanted = closes = true;
        node = origin.start;
      }
    }
    if (extends && depth < least<u64>(origin.most, shortest)) {
      extend({trail, 0, 0, 0, from.source, depth, branch}, node);
    }

    if (!wanted || (closes && (NEAREST || origin.least == 0))) return false;
    if (HAS_GOAL && node != origin.goal) return false;
    if (HAS_GOAL && NEAREST) atomic_max(&origin.best, ~(u64)depth);
    if (SELECTOR == ENDS && (HAS_GOAL || closes)) {
      if (load(&origin.found) || compare_and_swap(&origin.found, 0u, 1u)) return false;
    }
    return end = {node, depth, trail}, true;
  }

  FN u32 ordinal(u64 node) const { return ordinal_of(extents, node); }

  FN bool is_reached(u64 node) const {
    return load_cached(visited.index + ordinal(node)) >> 32 == epoch;
  }

  FN void extend(const Walk& walk, u64 node) const {
    push_edges(run, queue, state.cursor, adj_lists, ADJ_LISTS, node,
               [&](Walk& row, u32 adj_list) { fill_walk(row, walk, adj_list, (u32)node); });
  }

  // Leaves `mark` on a node and returns true, or else gives the mark that was there.
  FN bool visit(u32 source, u64 node, u32 mark, u32& earlier) const {
    if (single_source) {
      u64* const slot = visited.index + ordinal(node);
      u64 word = load_cached(slot);
      if (word >> 32 != epoch) word = compare_and_swap(slot, word, epoch << 32 | mark);
      earlier = word;
      return word >> 32 != epoch;
    }
    const u64 key = (u64)source << 32 | ordinal(node);
    const Found<Visit> found = find_or_add(
        run, visited, state.visits, epoch, mix_bits(key),
        [&](const Visit& row) { return row.key == key; },
        [&](Visit& row) { row = {key, mark}; });
    earlier = found.row ? found.row->mark : mark;
    return found.inserted;
  }

  // In an undirected search, a trail returns to the start where an edge joins two branches. The
  // neighbour is as deep as the node before it or one deeper, which its mark's last bit tells; if
  // it is shallower, the same edge has been seen from that side already.
  FN static bool closes_cycle(const Walk& from, u32 mark, u32 most) {
    const u64 neighbour_depth = from.depth + (mark + from.depth) % 2;
    return mark >> 1 != from.branch && from.depth + neighbour_depth < most;
  }
};
