// Whole-graph algorithms. Each method is one kernel, and codegen/procedures.py puts them in order.
// One that is given a `loop` decides whether that loop takes another iteration.
//
// Relationships go through a frontier, as in any expansion, so work is balanced by edge. Per-node
// arrays cannot be keyed by scope, so a batch runs an algorithm for one parameter set at a time.

namespace algorithms {

constexpr u32 SPAN = 16;  // The relationships in one of PageRank's units of work.

// Zeros, until an algorithm gives the members a meaning.
struct NodeState {
  u64 value;  // The result: an integer, or the bits of a float.
  u64 aux, seed;
  f64 sum;
};

// A node, and its relationships on one adjacency list.
struct FrontierRow {
  u32 shift, adj_list;
  u64 node;
};

struct Globals {
  f64 damping, tolerance;
  i64 most_iterations, iterations;
  u64 nodes, seeds, active, level, lowest;
  f64 change, dangling, next_dangling;
};

struct FloatSum {
  f64 sum;

  FN void merge(FloatSum other) { sum += other.sum; }
  FN void commit(FloatSum* to) const { fetch_add(&to->sum, sum); }
};

FN void configure(Globals& out, Faults fail, f64 damping, f64 tolerance, i64 iterations) {
  if (!(damping >= 0 && damping <= 1 && tolerance >= 0 && iterations >= 0)) fail(BAD_SETTING);
  else out.damping = damping, out.tolerance = tolerance, out.most_iterations = iterations;
}

FN void seed(NodeState& state, Globals& globals) {
  if (!compare_and_swap(&state.seed, 0ull, 1ull)) fetch_add(&globals.seeds, 1);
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
  const Buffer<FrontierRow>& frontier;
  Cursor& cursor;
  NodeState* states;
  u64* scratch;  // A word for each node.
  Globals& globals;

  FN u32 ordinal(u64 node) const { return ordinal_of(extents, node); }
  FN NodeState& state(u64 node) const { return states[ordinal(node)]; }

  FN bool has(u64 node) const {
    bool found = !leads_outside;
    ROLLED for (u32 t = 0; !found && t < chosen_count; ++t) {
      found = chosen[t].table == table_of(node);
    }
    return found;
  }

  FN bool includes(u64 source, const AdjacencyList& adj_list, u64 neighbour) const {
    return has(neighbour) && !adj_list.repeats((u32)source, neighbour);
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
      each_row(run, extent.size, NeverStop{},
               [&](u64 row) { f(entity(extent.table, row), states[extent.base + row]); });
    }
  }

  // Calls `f(source, neighbour, adj_list, position)` for each relationship of the frontier.
  template <class F> FN void each_edge(F f) const {
    const Window all = everything(cursor.total);
    each_position(run, frontier, all, NeverStop{}, [&](FrontierRow& from, u32 at) {
      const u64 neighbour = adj_lists[from.adj_list].neighbour(at);
      if (includes(from.node, adj_lists[from.adj_list], neighbour)) {
        f(from.node, neighbour, from.adj_list, at);
      }
    });
  }

  // Calls `f(source, adj_list, begin, end)` for each span that `enqueue_spans` has made.
  template <class F> FN void each_span(F f) const {
    const Window all = everything(cursor.total);
    each_position(run, frontier, all, NeverStop{}, [&](FrontierRow& from, u32 span) {
      const u32* const offsets = adj_lists[from.adj_list].offsets + (u32)from.node;
      const u32 begin = offsets[0] + span * SPAN;
      f(from.node, adj_lists[from.adj_list], begin, begin + least(offsets[1] - begin, SPAN));
    });
  }

  template <class F>
  FN void each_of_span(u64 source, const AdjacencyList& adj_list, u32 at, u32 end, F f) const {
    ROLLED for (; at < end; ++at) {
      if (includes(source, adj_list, adj_list.neighbour(at))) f(adj_list.neighbour(at), at);
    }
  }

  // Whether this is no self-loop, and the first of all the relationships between its two nodes.
  FN bool is_simple(u64 source, u64 neighbour, u32 adj_list, u32 at) const {
    if (at > adj_lists[adj_list].offsets[(u32)source] &&
        adj_lists[adj_list].neighbour(at - 1) == neighbour) {
      return false;
    }
    return source != neighbour && !adjacent(adj_lists, adj_list, source, neighbour);
  }

  FN void enqueue(u64 node) const {
    push_edges(run, frontier, cursor, adj_lists, adj_list_count, node,
               [&](FrontierRow& row, u32 adj_list) {
                 row.adj_list = adj_list;
                 row.node = node;
               });
  }

  FN void activate(u64 node) const { scratch[reserve(&globals.active, 1)] = node; }

  template <class F> FN void repeat_if(u64 loop, F more) const {
    when_all_done(run, [&] {
      count_iteration(run);
      const bool wanted = more();
      decide(run, 0, loop, wanted && !load(&run.control.status.halt));
    });
  }

  FN void clear() const {
    each_node([&](u64, NodeState& state) { state = {}; });
    if (!is_leader()) return;
    ROLLED for (u32 t = 0; t < chosen_count; ++t) globals.nodes += chosen[t].size;
  }

  FN void enqueue_all() const {
    each_node([&](u64 node, NodeState&) { enqueue(node); });
  }

  // A unit of work is a span of relationships, whose sum then takes one atomic.
  FN void enqueue_spans() const {
    each_node([&](u64 node, NodeState&) {
      ROLLED for (u32 adj_list = 0; adj_list < adj_list_count; ++adj_list) {
        if (adj_lists[adj_list].source_table != table_of(node)) continue;
        const u32* const offsets = adj_lists[adj_list].offsets + (u32)node;
        const u32 spans = (offsets[1] - offsets[0] + SPAN - 1) / SPAN;
        if (FrontierRow* row = push(run, frontier, cursor, 0, spans)) {
          row->adj_list = adj_list, row->node = node;
        }
      }
    });
  }

  // The frontier becomes the active nodes, whose list is then empty.
  FN void enqueue_active() const {
    each_row(run, globals.active, NeverStop{}, [&](u64 at) { enqueue(scratch[at]); });
    when_all_done(run, [&] { globals.active = 0; });
  }

  FN bool any_active() const {
    cursor = {};
    return load(&globals.active);
  }
};

struct Degrees {
  Graph g;

  FN void count() const {
    PartialAggregate<Count> degree;
    g.each_edge(
        [&](u64 source, u64, u32, u32) { degree.add((Count*)&g.state(source).value, {1}); });
    degree.finish();
  }
};

// The adjacency lists lead against the flow, so each node gathers. `aux` is the weight that leaves
// a node, and `scratch` the part of its score that each unit of that weight carries.
template <bool PERSONAL> struct PageRank {
  Graph g;

  FN f64 restart(const NodeState& state) const {
    return PERSONAL ? (state.seed ? 1.0 / g.globals.seeds : 0) : 1.0 / g.globals.nodes;
  }

  FN void weigh() const {
    g.each_span([&](u64 source, const AdjacencyList& adj_list, u32 begin, u32 end) {
      g.each_of_span(source, adj_list, begin, end, [&](u64 neighbour, u32 at) {
        const f64 weight = g.weight(adj_list, at);
        if (weight > 0) fetch_add((f64*)&g.state(neighbour).aux, weight);
      });
    });
  }

  FN void gather() const {
    PartialAggregate<FloatSum> inflow;
    g.each_span([&](u64 source, const AdjacencyList& adj_list, u32 begin, u32 end) {
      inflow.add((FloatSum*)&g.state(source).sum, {inflow_of(source, adj_list, begin, end)});
    });
    inflow.finish();
  }

  FN f64 inflow_of(u64 source, const AdjacencyList& adj_list, u32 begin, u32 end) const {
    f64 sum = 0;
    if (g.weights || g.leads_outside || adj_list.neighbour_tables || adj_list.skip_loops) {
      g.each_of_span(source, adj_list, begin, end, [&](u64 neighbour, u32 at) {
        const f64 weight = g.weight(adj_list, at);
        if (weight > 0) sum += weight * float_of(g.scratch[g.ordinal(neighbour)]);
      });
      return sum;
    }
    // With nothing to test, all of a span's reads can be under way at once.
    const u64* const shares = g.scratch + g.ordinal(entity(adj_list.neighbour_table, 0));
    u32 rows[SPAN];
    for (u32 i = 0; i < SPAN; ++i) {
      rows[i] = begin + i < end ? adj_list.neighbour_rows[begin + i] : 0;
    }
    for (u32 i = 0; i < SPAN; ++i) sum += begin + i < end ? float_of(shares[rows[i]]) : 0;
    return sum;
  }

  // The score of dangling nodes, which have no way out, goes where a restart does.
  FN void score(u64 loop) const {
    Globals& globals = g.globals;
    const f64 damping = globals.iterations ? globals.damping : 0, dangling = globals.dangling;
    PartialAggregate<FloatSum> change, next_dangling;
    g.each_node([&](u64 node, NodeState& state) {
      const f64 score = restart(state) * (1 - damping + damping * dangling) + damping * state.sum;
      const f64 out = float_of(state.aux), step = score - float_of(state.value);
      change.add((FloatSum*)&globals.change, {step < 0 ? -step : step});
      next_dangling.add((FloatSum*)&globals.next_dangling, {out > 0 ? 0 : score});
      g.scratch[g.ordinal(node)] = bits_of(out > 0 ? score / out : 0);
      state.value = bits_of(score);
      state.sum = 0;
    });
    change.finish();
    next_dangling.finish();
    g.repeat_if(loop, [&] {
      const bool moving =
          !globals.iterations || float_of(load((u64*)&globals.change)) > globals.tolerance;
      globals.dangling = float_of(load((u64*)&globals.next_dangling));
      globals.change = globals.next_dangling = 0;
      return globals.iterations++ < globals.most_iterations && moving;
    });
  }
};

// Union-find in one pass. A parent is a lesser ordinal, so every walk to a root ends. `aux` holds
// its complement, or zero at a root.
struct Components {
  Graph g;

  FN u64 root(u64 at) const {
    ROLLED for (u64 up; (up = load(&g.states[at].aux)) && g.cancel_check.ok(); at = ~up) {
      if (const u64 further = load(&g.states[~up].aux)) atomic_max(&g.states[at].aux, up = further);
    }
    return at;
  }

  FN void unite() const {
    g.each_edge([&](u64 source, u64 neighbour, u32, u32) {
      ROLLED for (u64 a = g.ordinal(source), b = g.ordinal(neighbour);
                  (a = root(a)) != (b = root(b));) {
        if (!compare_and_swap(&g.states[a < b ? b : a].aux, 0ull, ~least(a, b)) ||
            !g.cancel_check.ok()) {
          break;
        }
      }
    });
  }

  FN void label() const {
    g.each_node([&](u64 node, NodeState& state) { state.value = root(g.ordinal(node)); });
  }
};

// Bellman-Ford, from the nodes that changed. `value` is the complement of a distance's bits,
// which rises as the distance falls, and `aux` the last iteration that activated the node.
struct Distances {
  Graph g;

  FN void start(u64 loop) const {
    g.each_node([&](u64 node, NodeState& state) {
      if (state.seed) state.value = ~bits_of(0.0), g.activate(node);
    });
    g.repeat_if(loop, [&] { return g.any_active(); });
  }

  FN void relax(u64 loop) const {
    const u64 iteration = g.globals.iterations + 1;
    g.each_edge([&](u64 source, u64 neighbour, u32 adj_list, u32 at) {
      const f64 weight = g.weight(g.adj_lists[adj_list], at);
      const u64 candidate = ~bits_of(float_of(~load(&g.state(source).value)) + weight);
      NodeState& state = g.state(neighbour);
      if (weight < 0 || candidate <= load(&state.value)) return;
      atomic_max(&state.value, candidate);
      const u64 last = load(&state.aux);
      if (last != iteration && compare_and_swap(&state.aux, last, iteration) == last) {
        g.activate(neighbour);
      }
    });
    g.repeat_if(loop, [&] { return ++g.globals.iterations, g.any_active(); });
  }
};

// Peeling. `aux` is a node's number of neighbours that are left, and `seed` says that it has gone.
struct Cores {
  Graph g;

  FN void count() const {
    PartialAggregate<Count> degree;
    g.each_edge([&](u64 source, u64 neighbour, u32 adj_list, u32 at) {
      if (g.is_simple(source, neighbour, adj_list, at)) {
        degree.add((Count*)&g.state(source).aux, {1});
      }
    });
    degree.finish();
  }

  // The level is the least degree that is left.
  FN void next_level(u64 loop) const {
    PartialAggregate<MaxRank> lowest;
    g.each_node([&](u64, NodeState& state) {
      if (!state.seed) lowest.add((MaxRank*)&g.globals.lowest, {~state.aux});
    });
    lowest.finish();
    g.repeat_if(loop, [&] {
      g.globals.level = ~load(&g.globals.lowest);
      g.globals.lowest = 0;
      return g.globals.level != NONE;
    });
  }

  FN void remove(u64 node, NodeState& state) const {
    state.value = g.globals.level;
    state.seed = 1;
    g.activate(node);
  }

  FN void start(u64 loop) const {
    g.each_node([&](u64 node, NodeState& state) {
      if (!state.seed && state.aux == g.globals.level) remove(node, state);
    });
    g.repeat_if(loop, [&] { return g.any_active(); });
  }

  // A degree passes from above the level to the level just once, and those that are gone are below.
  FN void peel(u64 loop) const {
    g.each_edge([&](u64 source, u64 neighbour, u32 adj_list, u32 at) {
      if (!g.is_simple(source, neighbour, adj_list, at)) return;
      NodeState& state = g.state(neighbour);
      if (fetch_add(&state.aux, NONE) == g.globals.level + 1) remove(neighbour, state);
    });
    g.repeat_if(loop, [&] { return g.any_active(); });
  }
};

// Each triangle is found from the relationship between its two lesser nodes: the shorter of their
// neighbour lists is looked up in the other.
struct Triangles {
  Graph g;

  FN u64 size(u64 node) const {
    u64 edges = 0;
    ROLLED for (const AdjacencyList* list = g.adj_lists; list < g.adj_lists + g.adj_list_count;
                ++list) {
      if (list->source_table != table_of(node)) continue;
      edges += list->offsets[(u32)node + 1] - list->offsets[(u32)node];
    }
    return edges;
  }

  FN void count() const {
    g.each_edge([&](u64 source, u64 neighbour, u32 adj_list, u32 at) {
      if (source > neighbour || !g.is_simple(source, neighbour, adj_list, at)) return;
      const u64 walked = size(source) < size(neighbour) ? source : neighbour;
      const u64 probed = source ^ neighbour ^ walked;
      u64 found = 0;
      ROLLED for (u32 number = 0; number < g.adj_list_count; ++number) {
        const AdjacencyList& own = g.adj_lists[number];
        if (own.source_table != table_of(walked)) continue;
        ROLLED for (u32 i = own.seek(walked, neighbour + 1); i < own.offsets[(u32)walked + 1];
                    ++i) {
          if (!g.cancel_check.ok()) return;
          const u64 third = own.neighbour(i);
          if (!g.has(third) || !adjacent(g.adj_lists, g.adj_list_count, probed, third)) continue;
          if (g.is_simple(walked, third, number, i)) ++found, fetch_add(&g.state(third).value, 1);
        }
      }
      if (found) {
        fetch_add(&g.state(source).value, found), fetch_add(&g.state(neighbour).value, found);
      }
    });
  }
};

static_assert(sizeof(NodeState) == 32 && sizeof(FrontierRow) == 16 && sizeof(Globals) == 96);

}  // namespace algorithms
