// For a search from one source: where a level holds most of the graph's edges, it is less work to
// ask each node that is not yet reached whether an edge leads to it from one that is.
//
// Such a turn marks nothing. It replaces the level by a row for each node that it has found, which
// the next turn takes as it would an edge.

// `back` holds the legs of the search, reversed.
template <bool UNDIRECTED, u32 LEGS> struct Pull {
  enum : u64 { PUSHING, PULLING, GIVING_UP };
  static constexpr u32 LONGEST_LOOK = 256;  // One thread reads a node's edges, so hubs need a bound.

  Run run;
  const Buffer<Walk>& queue;
  const Buffer<Visit>& visited;
  const Leg* back;
  const Extent* extents;
  Progress& progress;
  const Origin& origin;
  u64& way;

  FN bool takes_turn() const {
    if (load(&way) == PUSHING) return false;
    const u32 depth = queue.rows[progress.cursor.window.low].depth;
    ROLLED for (const Leg* leg = back; leg < back + LEGS; ++leg) {
      each_row(run, extents[leg->near_table].size, Endless{}, [&](u32 row) {
        const u64 node = entity(leg->near_table, row);
        if (is_reached(node) || !is_next(*leg, row)) return;
        if (Walk* walk = push(run, queue, progress.cursor, 0, 1)) {
          complete(*walk, {{nullptr, node}, 0, 0, 0, 0, depth, 0}, PULLED, 0);
        }
      });
    }
    return true;
  }

  // In the place of `advance`. One thread chooses the next turn's way, so that all blocks agree.
  FN bool advance() const {
    Cursor& cursor = progress.cursor;
    if (load(&way) == GIVING_UP) {
      cursor.total = (u64)cursor.window.high << UNIT_BITS | cursor.window.end;
      way = PUSHING;
      return !load(&run.control.status.halt);
    }
    const bool more = ::advance(run, cursor, NONE);
    way = more && is_cheaper(cursor.window) && is_sound() ? PULLING : PUSHING;
    return more;
  }

  FN bool is_reached(u64 node) const {
    return visited.index[ordinal_of(extents, node)] >> 32 == progress.stamp;
  }

  FN bool is_next(const Leg& leg, u32 row) const {
    const u32 begin = leg.offsets[row], size = leg.offsets[row + 1] - begin;
    ROLLED for (u32 i = 0; i < least(size, LONGEST_LOOK); ++i) {
      if (is_reached(leg.far(begin + i))) return true;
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
    ROLLED for (const Leg* leg = back; leg < back + LEGS; ++leg) nodes += extents[leg->near_table].size;
    const u64 taken = level.end - level.begin;
    if (taken <= 2 * nodes) return false;
    ROLLED for (const Leg* leg = back; leg < back + LEGS; ++leg) {
      edges += leg->offsets[extents[leg->near_table].size] - leg->offsets[0];
    }
    const u64 left = edges - least(edges, level.end);
    return 2 * nodes + least(left, nodes * (1 + left / taken)) < taken;
  }
};
