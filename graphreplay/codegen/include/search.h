// Variable-length walks from many sources at once, one level for each turn of a loop.

enum Finds { TRAILS, ENDS, SHORTEST, ALL_SHORTEST };

// The edges walked so far, last first. Earlier links lie in the queue, which is only added to.
struct Trail {
  const Trail* before;
  u64 edge;

  template <class GivesUp> FN bool has(u64 wanted, GivesUp gives_up) const {
    if (edge == wanted) return true;
    ROLLED for (const Trail* link = before; link; link = link->before) {
      if (link->edge == wanted || gives_up()) return true;
    }
    return false;
  }
};

FN bool is_on(CancelCheck& cancel_check, u64 edge, Trail trail) {
  return trail.has(edge, [&] { return !cancel_check.lasts(); });
}

FN List<u64> edges_of(Heap heap, Trail trail, i64 length) {
  Item<u64>* const items = heap.allocate<Item<u64>>(length);
  // Only a full heap or a cancellation cuts a trail short, and either stops this too.
  if (!items) return {};
  ROLLED for (i64 i = length; i--; trail = *trail.before) {
    if (!heap.cancel_check.lasts()) return {};
    items[i] = {trail.edge, false};
  }
  return {items, (u64)length};
}

// The part of a source row that the search itself reads.
struct Origin {
  u64 start, goal;
  u32 least, most;
  u64 best;   // The complement of the least length at which the goal has been seen.
  u64 depths[2];  // For a Meeting, how deep each side has got.
  u32 found;  // Whether the goal, or with no goal the start, has been given as an end.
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
constexpr u32 STAY = ~0u, PULLED = ~1u;

FN void complete(Walk& row, const Walk& walk, u32 adj_list, u32 node_row) {
  row = {walk.trail, row.shift, adj_list, node_row, walk.source, walk.depth, walk.branch};
}

struct Visit {
  u64 key;
  u64 mark;
};

struct Progress {
  Cursor cursor;
  u64 visits;
  u32 epoch;
  u32 alone;  // With one source, the visited set is a plain array over the nodes.

  // One thread calls this before the first level.
  FN void open(Run run, u64 sources, u64* most_sources) {
    alone = sources == 1;
    epoch = run.launch.epoch + ++run.control.status.epochs;
    if (run.control.status.epochs >> 30) set_bits(&run.control.status.halt, EXHAUSTED);
    raise_to(most_sources, sources);
  }
};

struct Arrival {
  u64 node;
  u32 length;
  Trail trail;
};

// A single shortest path to a goal is found by a Meeting instead.
template <Finds FINDS, bool UNDIRECTED, bool HAS_GOAL, bool KEEPS_TRAIL, u32 ADJ_LISTS>
struct Search {
  static constexpr bool NEAREST = FINDS == SHORTEST || FINDS == ALL_SHORTEST;
  static constexpr u32 NO_BRANCH = ~0u >> 1;

  Run run;
  const Buffer<Walk>& queue;
  const Buffer<Visit>& visited;
  const AdjacencyList* adj_lists;
  const Extent* extents;
  Progress& progress;
  // Read once, as they lie beside the cursor that every warp's atomics are waiting for.
  const u64 epoch = progress.epoch;
  const bool alone = progress.alone;

  FN void seed(const Origin& origin, u32 source) const {
    const Walk walk{{nullptr, NONE}, 0, STAY, 0, source, 0, NO_BRANCH};
    const bool home = HAS_GOAL && origin.goal == origin.start;
    if (origin.least == 0 && (home || !HAS_GOAL)) {
      if (Walk* row = push(run, queue, progress.cursor, 0, 1)) complete(*row, walk, STAY, 0);
    }
    if (home && (NEAREST || (FINDS == ENDS && origin.least == 0))) return;
    if (origin.most && origin.least <= origin.most) go_on(walk, origin.start);
  }

  // Takes one edge, and says whether that ends a walk that the query wants.
  template <class Allowed>
  FN bool step(Origin& origin, const Walk& from, u32 at, Allowed allowed, Arrival& end) const {
    if (from.adj_list == STAY) return end = {origin.start, 0, from.trail}, true;
    const u32 depth = from.depth + 1;
    if (HAS_GOAL && FINDS == ENDS && load(&origin.found)) return false;
    const u64 shortest = HAS_GOAL && NEAREST ? ~load(&origin.best) : NONE;
    if (depth > shortest) return false;
    const bool pulled = FINDS == ENDS && from.adj_list == PULLED;
    const AdjacencyList& adj_list = adj_lists[ADJ_LISTS > 1 && !pulled ? from.adj_list : 0];
    u64 node = pulled ? from.trail.edge : adj_list.far(at);
    if (UNDIRECTED && !pulled && adj_list.repeats(from.row, node)) return false;
    if (!pulled && !allowed(adj_list.edge(at), node)) return false;

    // Breadth-first search finds the ends of trails only if it may stop after one step.
    const bool by_trail = FINDS == TRAILS || (FINDS == ENDS && !pulled && origin.least > 1);
    const u32 branch = from.depth ? from.branch : ordinal(node);
    Trail trail{};
    if (by_trail || KEEPS_TRAIL) trail = {&from.trail, adj_list.edge(at)};
    // No CancelCheck, to spare registers: each link took a check, so a trail grows too slowly to need one.
    if (by_trail && from.trail.has(trail.edge, Endless{})) return false;

    bool onward = by_trail, wanted = depth >= origin.least;
    bool closes = !by_trail && node == origin.start;
    if (closes) {
      // Undirected, this is a self-loop or just the way back. See `meet` for other cycles.
      wanted = !UNDIRECTED || depth == 1;
    } else if (FINDS != TRAILS && wanted) {
      const u32 mark = FINDS == ALL_SHORTEST ? depth : branch << 1 | depth % 2;
      u32 earlier;
      wanted = visit(from.source, node, mark, earlier) || (FINDS == ALL_SHORTEST && earlier == mark);
      onward |= wanted;
      if (UNDIRECTED && FINDS == ENDS && !onward && meet(from, earlier, origin.most)) {
        wanted = closes = true;
        node = origin.start;
      }
    }
    if (onward && depth < least<u64>(origin.most, shortest)) {
      go_on({trail, 0, 0, 0, from.source, depth, branch}, node);
    }

    if (!wanted || (closes && (NEAREST || origin.least == 0))) return false;
    if (HAS_GOAL && node != origin.goal) return false;
    if (HAS_GOAL && NEAREST) raise_to(&origin.best, ~(u64)depth);
    if (FINDS == ENDS && (HAS_GOAL || closes)) {
      if (load(&origin.found) || swap_if(&origin.found, 0u, 1u)) return false;
    }
    return end = {node, depth, trail}, true;
  }

  FN u32 ordinal(u64 node) const { return ordinal_of(extents, node); }

  FN void go_on(const Walk& walk, u64 node) const {
    push_edges(run, queue, progress.cursor, adj_lists, ADJ_LISTS, node,
               [&](Walk& row, u32 adj_list) { complete(row, walk, adj_list, (u32)node); });
  }

  // Leaves `mark` on a node and returns true, or else gives the mark that was there.
  FN bool visit(u32 source, u64 node, u32 mark, u32& earlier) const {
    if (alone) {
      u64* const slot = visited.index + ordinal(node);
      u64 word = peek(slot);
      if (word >> 32 != epoch) word = swap_if(slot, word, epoch << 32 | mark);
      earlier = word;
      return word >> 32 != epoch;
    }
    const u64 key = (u64)source << 32 | ordinal(node);
    const Found<Visit> found = find_or_add(
        run, visited, progress.visits, epoch, scrambled(key),
        [&](const Visit& row) { return row.key == key; },
        [&](Visit& row) { row = {key, mark}; });
    earlier = found.row ? found.row->mark : mark;
    return found.fresh;
  }

  // In an undirected search, a trail returns to the start where an edge joins two branches. The
  // far node is as deep as the near one or one deeper, which its mark's last bit tells; if it is
  // shallower, the same edge has been seen from that side already.
  FN static bool meet(const Walk& from, u32 mark, u32 most) {
    const u64 far_depth = from.depth + (mark + from.depth) % 2;
    return mark >> 1 != from.branch && from.depth + far_depth < most;
  }
};
