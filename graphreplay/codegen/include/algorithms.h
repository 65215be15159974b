// Whole-graph algorithms. Each method is one kernel, and codegen/algorithms.py puts them in order.
// One that is given a `loop` decides whether that loop takes another turn.

namespace algorithms {

constexpr u32 SPAN = 16;

// What is known of a node. Zeros, until an algorithm gives them a meaning.
struct Note {
  u64 value;  // The result: an integer, or the bits of a float.
  u64 work, seed;
  f64 sum;
};

// A frontier row: a node, and its relationships on one adjacency list.
struct Ways {
  u32 shift, adj_list;
  u64 node;
};

struct Totals {
  f64 damping, tolerance;
  i64 most_turns, turns;
  u64 nodes, seeds, listed, level, lowest;
  f64 change, stranded, next_stranded;
};

struct FloatSum {
  f64 sum;

  FN void merge(FloatSum other) { sum += other.sum; }
  FN void commit(FloatSum* to) const { fetch_add(&to->sum, sum); }
};

FN void configure(Totals& totals, Faults fail, f64 damping, f64 tolerance, i64 iterations) {
  if (!(damping >= 0 && damping <= 1 && tolerance >= 0 && iterations >= 0)) fail(BAD_SETTING);
  else totals.damping = damping, totals.tolerance = tolerance, totals.most_turns = iterations;
}

FN void seed(Note& note, Totals& totals) {
  if (!swap_if(&note.seed, 0ull, 1ull)) fetch_add(&totals.seeds, 1);
}

// The chosen nodes, and the relationships among them. Nodes go by their ordinals.
struct Graph {
  Run run;
  CancelCheck& cancel_check;
  Faults fail;
  const Extent* extents;
  const Extent* chosen;
  u32 chosen_count;
  const AdjacencyList* adj_lists;
  u32 adj_list_count;
  bool leads_outside;
  const Column<f64>* weights;  // By edge table; null if every weight is 1.
  const Buffer<Ways>& frontier;
  Cursor& cursor;
  Note* notes;
  u64* spare;  // A word for each node.
  Totals& totals;

  FN u32 ordinal(u64 node) const { return ordinal_of(extents, node); }
  FN Note& note(u64 node) const { return notes[ordinal(node)]; }

  FN bool has(u64 node) const {
    bool found = !leads_outside;
    ROLLED for (u32 t = 0; !found && t < chosen_count; ++t) found = chosen[t].table == table_of(node);
    return found;
  }

  FN bool counts(u64 near, const AdjacencyList& adj_list, u64 far) const {
    return has(far) && !adj_list.repeats((u32)near, far);
  }

  // A null weight gives -1, which leaves the relationship out.
  FN f64 weight(const AdjacencyList& adj_list, u32 at) const {
    if (!weights) return 1;
    const Item<f64> cell = weights[adj_list.edge_table][adj_list.edge_rows[at]];
    if (cell.null) return -1;
    if (cell.value >= 0 && cell.value - cell.value == 0) return cell.value;
    return fail(BAD_WEIGHT) - 1;
  }

  template <class F> FN void each_node(F f) const {
    ROLLED for (u32 t = 0; t < chosen_count; ++t) {
      const Extent extent = chosen[t];
      each_row(run, extent.size, Endless{},
               [&](u64 row) { f(entity(extent.table, row), notes[extent.base + row]); });
    }
  }

  // Calls `f(near, far, adj_list, position)` for the relationships of the nodes in the frontier.
  template <class F> FN void each_edge(F f) const {
    each_position(run, frontier, everything(cursor.total), Endless{}, [&](Ways& from, u32 at) {
      const u64 far = adj_lists[from.adj_list].far(at);
      if (counts(from.node, adj_lists[from.adj_list], far)) f(from.node, far, from.adj_list, at);
    });
  }

  // Calls `f(near, adj_list, begin, end)` for the spans of positions that `enqueue_spans` has made.
  template <class F> FN void each_span(F f) const {
    each_position(run, frontier, everything(cursor.total), Endless{}, [&](Ways& from, u32 span) {
      const u32* const offsets = adj_lists[from.adj_list].offsets + (u32)from.node;
      const u32 begin = offsets[0] + span * SPAN;
      f(from.node, adj_lists[from.adj_list], begin, begin + least(offsets[1] - begin, SPAN));
    });
  }

  template <class F> FN void each_of_span(u64 near, const AdjacencyList& adj_list, u32 at, u32 end, F f) const {
    ROLLED for (; at < end; ++at) {
      if (counts(near, adj_list, adj_list.far(at))) f(adj_list.far(at), at);
    }
  }

  // Whether this is no self-loop, and the first of all the relationships between its two nodes.
  FN bool is_simple(u64 near, u64 far, u32 adj_list, u32 at) const {
    if (at > adj_lists[adj_list].offsets[(u32)near] && adj_lists[adj_list].far(at - 1) == far) return false;
    return near != far && !adjacent(adj_lists, adj_list, near, far);
  }

  FN void enqueue(u64 node) const {
    push_edges(run, frontier, cursor, adj_lists, adj_list_count, node, [&](Ways& row, u32 adj_list) {
      row.adj_list = adj_list;
      row.node = node;
    });
  }

  FN void list(u64 node) const { spare[reserve(&totals.listed, 1)] = node; }

  template <class F> FN void repeat_if(u64 loop, F more) const {
    when_all_done(run, [&] {
      count_turn(run);
      const bool wanted = more();
      decide(run, 0, loop, wanted && !load(&run.control.status.halt));
    });
  }

  FN void clear() const {
    each_node([&](u64, Note& note) { note = {}; });
    if (!is_leader()) return;
    ROLLED for (u32 t = 0; t < chosen_count; ++t) totals.nodes += chosen[t].size;
  }

  FN void enqueue_all() const {
    each_node([&](u64 node, Note&) { enqueue(node); });
  }

  // A unit of work is a span of relationships, whose sum then takes one atomic.
  FN void enqueue_spans() const {
    each_node([&](u64 node, Note&) {
      ROLLED for (u32 adj_list = 0; adj_list < adj_list_count; ++adj_list) {
        if (adj_lists[adj_list].source_table != table_of(node)) continue;
        const u32* const offsets = adj_lists[adj_list].offsets + (u32)node;
        const u32 spans = (offsets[1] - offsets[0] + SPAN - 1) / SPAN;
        if (Ways* row = push(run, frontier, cursor, 0, spans)) row->adj_list = adj_list, row->node = node;
      }
    });
  }

  // The frontier becomes the nodes in the list, which is then empty.
  FN void enqueue_listed() const {
    each_row(run, totals.listed, Endless{}, [&](u64 at) { enqueue(spare[at]); });
    when_all_done(run, [&] { totals.listed = 0; });
  }

  FN bool any_listed() const {
    cursor = {};
    return load(&totals.listed);
  }
};

struct Degrees {
  Graph g;

  FN void count() const {
    Partial<Count> degree;
    g.each_edge([&](u64 near, u64, u32, u32) { degree.add((Count*)&g.note(near).value, {1}); });
    degree.finish();
  }
};

// The adjacency lists lead against the flow, so each node gathers. `work` is the weight that leaves a node,
// and `spare` the part of its score that each unit of that weight carries.
template <bool PERSONAL> struct PageRank {
  Graph g;

  FN f64 restart(const Note& note) const {
    return PERSONAL ? (note.seed ? 1.0 / g.totals.seeds : 0) : 1.0 / g.totals.nodes;
  }

  FN void weigh() const {
    g.each_span([&](u64 near, const AdjacencyList& adj_list, u32 begin, u32 end) {
      g.each_of_span(near, adj_list, begin, end, [&](u64 far, u32 at) {
        const f64 weight = g.weight(adj_list, at);
        if (weight > 0) fetch_add((f64*)&g.note(far).work, weight);
      });
    });
  }

  FN void gather() const {
    Partial<FloatSum> inflow;
    g.each_span([&](u64 near, const AdjacencyList& adj_list, u32 begin, u32 end) {
      inflow.add((FloatSum*)&g.note(near).sum, {carried(near, adj_list, begin, end)});
    });
    inflow.finish();
  }

  FN f64 carried(u64 near, const AdjacencyList& adj_list, u32 begin, u32 end) const {
    f64 sum = 0;
    if (g.weights || g.leads_outside || adj_list.neighbour_tables || adj_list.skip_loops) {
      g.each_of_span(near, adj_list, begin, end, [&](u64 far, u32 at) {
        const f64 weight = g.weight(adj_list, at);
        if (weight > 0) sum += weight * float_of(g.spare[g.ordinal(far)]);
      });
      return sum;
    }
    // With nothing to test, all of a span's reads can be under way at once.
    const u64* const shares = g.spare + g.ordinal(entity(adj_list.neighbour_table, 0));
    u32 rows[SPAN];
    for (u32 i = 0; i < SPAN; ++i) rows[i] = begin + i < end ? adj_list.neighbour_rows[begin + i] : 0;
    for (u32 i = 0; i < SPAN; ++i) sum += begin + i < end ? float_of(shares[rows[i]]) : 0;
    return sum;
  }

  // What is stranded at nodes with no way out goes where a restart does.
  FN void score(u64 loop) const {
    Totals& totals = g.totals;
    const f64 damping = totals.turns ? totals.damping : 0, stranded = totals.stranded;
    Partial<FloatSum> change, next_stranded;
    g.each_node([&](u64 node, Note& note) {
      const f64 score = restart(note) * (1 - damping + damping * stranded) + damping * note.sum;
      const f64 out = float_of(note.work), step = score - float_of(note.value);
      change.add((FloatSum*)&totals.change, {step < 0 ? -step : step});
      next_stranded.add((FloatSum*)&totals.next_stranded, {out > 0 ? 0 : score});
      g.spare[g.ordinal(node)] = bits_of(out > 0 ? score / out : 0);
      note.value = bits_of(score);
      note.sum = 0;
    });
    change.finish();
    next_stranded.finish();
    g.repeat_if(loop, [&] {
      const bool moving = !totals.turns || float_of(load((u64*)&totals.change)) > totals.tolerance;
      totals.stranded = float_of(load((u64*)&totals.next_stranded));
      totals.change = totals.next_stranded = 0;
      return totals.turns++ < totals.most_turns && moving;
    });
  }
};

// Union-find in one pass. A parent is a lesser ordinal, so every walk to a root ends. `work` holds
// its complement, or zero at a root.
struct Components {
  Graph g;

  FN u64 root(u64 at) const {
    ROLLED for (u64 up; (up = load(&g.notes[at].work)) && g.cancel_check.lasts(); at = ~up) {
      if (const u64 further = load(&g.notes[~up].work)) raise_to(&g.notes[at].work, up = further);
    }
    return at;
  }

  FN void unite() const {
    g.each_edge([&](u64 near, u64 far, u32, u32) {
      ROLLED for (u64 a = g.ordinal(near), b = g.ordinal(far); (a = root(a)) != (b = root(b));) {
        if (!swap_if(&g.notes[a < b ? b : a].work, 0ull, ~least(a, b)) || !g.cancel_check.lasts()) break;
      }
    });
  }

  FN void label() const {
    g.each_node([&](u64 node, Note& note) { note.value = root(g.ordinal(node)); });
  }
};

// Bellman and Ford's, from the nodes that changed. `value` is the complement of a distance's bits,
// which rises as the distance falls, and `work` the last turn in which the node was listed.
struct Distances {
  Graph g;

  FN void start(u64 loop) const {
    g.each_node([&](u64 node, Note& note) {
      if (note.seed) note.value = ~bits_of(0.0), g.list(node);
    });
    g.repeat_if(loop, [&] { return g.any_listed(); });
  }

  FN void relax(u64 loop) const {
    const u64 turn = g.totals.turns + 1;
    g.each_edge([&](u64 near, u64 far, u32 adj_list, u32 at) {
      const f64 weight = g.weight(g.adj_lists[adj_list], at);
      const u64 offer = ~bits_of(float_of(~load(&g.note(near).value)) + weight);
      Note& note = g.note(far);
      if (weight < 0 || offer <= load(&note.value)) return;
      raise_to(&note.value, offer);
      const u64 last = load(&note.work);
      if (last != turn && swap_if(&note.work, last, turn) == last) g.list(far);
    });
    g.repeat_if(loop, [&] { return ++g.totals.turns, g.any_listed(); });
  }
};

// Peeling. `work` is a node's number of neighbours that are left, and `seed` says that it has gone.
struct Cores {
  Graph g;

  FN void count() const {
    Partial<Count> degree;
    g.each_edge([&](u64 near, u64 far, u32 adj_list, u32 at) {
      if (g.is_simple(near, far, adj_list, at)) degree.add((Count*)&g.note(near).work, {1});
    });
    degree.finish();
  }

  // The level is the least degree that is left.
  FN void next_level(u64 loop) const {
    Partial<Highest> lowest;
    g.each_node([&](u64, Note& note) {
      if (!note.seed) lowest.add((Highest*)&g.totals.lowest, {~note.work});
    });
    lowest.finish();
    g.repeat_if(loop, [&] {
      g.totals.level = ~load(&g.totals.lowest);
      g.totals.lowest = 0;
      return g.totals.level != NONE;
    });
  }

  FN void remove(u64 node, Note& note) const {
    note.value = g.totals.level;
    note.seed = 1;
    g.list(node);
  }

  FN void start(u64 loop) const {
    g.each_node([&](u64 node, Note& note) {
      if (!note.seed && note.work == g.totals.level) remove(node, note);
    });
    g.repeat_if(loop, [&] { return g.any_listed(); });
  }

  // A degree passes from above the level to the level just once, and those that are gone are below.
  FN void peel(u64 loop) const {
    g.each_edge([&](u64 near, u64 far, u32 adj_list, u32 at) {
      if (!g.is_simple(near, far, adj_list, at)) return;
      Note& note = g.note(far);
      if (fetch_add(&note.work, NONE) == g.totals.level + 1) remove(far, note);
    });
    g.repeat_if(loop, [&] { return g.any_listed(); });
  }
};

// Each triangle is found from the relationship between its two lesser nodes.
struct Triangles {
  Graph g;

  FN u64 size(u64 node) const {
    u64 ways = 0;
    ROLLED for (const AdjacencyList* adj_list = g.adj_lists; adj_list < g.adj_lists + g.adj_list_count; ++adj_list) {
      if (adj_list->source_table != table_of(node)) continue;
      ways += adj_list->offsets[(u32)node + 1] - adj_list->offsets[(u32)node];
    }
    return ways;
  }

  FN void count() const {
    g.each_edge([&](u64 near, u64 far, u32 adj_list, u32 at) {
      if (near > far || !g.is_simple(near, far, adj_list, at)) return;
      const u64 walked = size(near) < size(far) ? near : far, probed = near ^ far ^ walked;
      u64 found = 0;
      ROLLED for (u32 number = 0; number < g.adj_list_count; ++number) {
        const AdjacencyList& own = g.adj_lists[number];
        if (own.source_table != table_of(walked)) continue;
        ROLLED for (u32 i = own.seek(walked, far + 1); i < own.offsets[(u32)walked + 1]; ++i) {
          if (!g.cancel_check.lasts()) return;
          const u64 third = own.far(i);
          if (!g.has(third) || !adjacent(g.adj_lists, g.adj_list_count, probed, third)) continue;
          if (g.is_simple(walked, third, number, i)) ++found, fetch_add(&g.note(third).value, 1);
        }
      }
      if (found) fetch_add(&g.note(near).value, found), fetch_add(&g.note(far).value, found);
    });
  }
};

static_assert(sizeof(Note) == 32 && sizeof(Ways) == 16 && sizeof(Totals) == 96);

}  // namespace algorithms
