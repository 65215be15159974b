// What every whole-graph algorithm is written over. functions/algorithms.py lists the algorithms.
//
// An algorithm is a struct whose first member is a `Graph&`. Its other members take their memory
// from that, at the same places in every kernel. All threads run its steps, and one thread runs
// its conditions. Nodes go by their ordinals, and an *arc* is a relationship followed one way.
//
// Memory cannot be keyed by scope, so a batch runs an algorithm for one parameter set at a time.

namespace algorithms {

constexpr u32 SPAN = LANES > 1 ? 16 : 1024;  // The most arcs in one thread's unit of work.
constexpr u32 UNROLLED = 16;  // The reads that a thread has under way at once.
constexpr u32 NO_NODE = ~0u;

// The first four say which options the call has.
enum Flag { NODES = 1, RELATIONSHIPS = 2, SEEDS = 4, TARGETS = 8, SIMPLE = 16, BATCHES = 32 };

struct FloatSum {
  f64 sum;

  FN void merge(FloatSum other) { sum += other.sum; }
  FN void commit(FloatSum* to) const { fetch_add(&to->sum, sum); }
};

// Ordinals for the entities of some tables.
struct Numbering {
  const Extent* tables;
  u32 count;

  FN u32 size() const { return count ? tables[count - 1].base + tables[count - 1].size : 0; }

  FN u32 ordinal(u64 entity) const {
    const Extent* own = tables;
    ROLLED while (count > 1 && own->table != table_of(entity))
      ++own;
    return own->base + (u32)entity;
  }

  FN u64 at(u32 ordinal) const {
    const Extent* own = tables;
    ROLLED while (count > 1 && ordinal - own->base >= own->size)
      ++own;
    return entity(own->table, ordinal - own->base);
  }
};

// As storage/projections.py builds it. A node's arcs are sorted by neighbour.
struct Projection {
  const u32 *offsets, *neighbours, *edges;
  const f64* weights;
  u32 size, has_bad_weight;
};

// A stored projection, or a copy in which each node has `sizes` arcs in no set order.
struct Arcs {
  u32 *begins, *sizes, *neighbours, *edges;
  f64* weights;  // Null if each is 1.

  FN u32 degree(u32 node) const { return sizes ? sizes[node] : begins[node + 1] - begins[node]; }
  FN f64 weight(u32 at) const { return weights ? weights[at] : 1; }
};

// Some positions of one node's arcs. A warp's spans are interleaved, so that its reads coalesce.
struct Span {
  u32 node, tag, first, count, step;
  bool is_whole;  // No other thread has arcs of this node.

  FN Span begin() const { return *this; }
  FN bool end() const { return false; }
  FN bool operator!=(bool) const { return count; }
  FN u32 operator*() const { return first; }
  FN void operator++() { first += LANES > 1 ? step : 1, --count; }

  FN u32 position(u32 i) const { return first + (LANES > 1 ? i * step : i); }

  // Calls `f(i, position)` for a span of at most UNROLLED.
  template <class F> FN void each_unrolled(F f) const {
    for (u32 i = 0; i < UNROLLED; ++i) {
      if (i < count) f(i, position(i));
    }
  }

  // Calls `f(position)` for the few for which `passes(nodes[position], position)`. Tests run in
  // batches with no branch between them, which a GPU fills up with node 0 at the first position.
  template <class Test, class F> FN void each_where(const u32* nodes, Test passes, F f) const {
    ROLLED for (u32 from = 0; from < count; from += UNROLLED) {
      const u32 size = least(count - from, UNROLLED), tests = LANES > 1 ? UNROLLED : size;
      const u32* const batch = nodes + position(from);
      u32 read[UNROLLED], passed = 0;
      for (u32 i = 0; i < tests; ++i) read[i] = i < size ? batch[LANES > 1 ? i * step : i] : 0;
      for (u32 i = 0; i < tests; ++i) {
        passed |= (u32)passes(read[i], i < size ? position(from + i) : first) << i;
      }
      ROLLED for (passed &= (1 << size) - 1; passed; passed &= passed - 1) {
        f(position(from + trailing_zeros(passed)));
      }
    }
  }

  template <class T> FN void add_to(T* total, T part) const {
    if (is_whole) *total += part;
    else if (part) fetch_add(total, part);
  }
};

struct Line {
  u64 words[8];
};

struct Allocator {
  const Buffer<Line>& lines;
  u64 used;

  template <class T> FN T* take(u64 count) {
    Line* const first = lines.rows + used;
    return used += (count * sizeof(T) + sizeof(Line) - 1) / sizeof(Line), (T*)first;
  }
};

struct FrontierRow {
  u32 shift, node, tag;
};

struct Shared {
  u64 settings[4];
  u64 members, seeds;
  Cursor cursor;
  u32 reading, writing;  // Halves of the frontier.
  u64 level;
  u64 globals[17];
};

static_assert(sizeof(Shared) == 256);

struct Graph {
  Run run;
  CancelCheck& cancel_check;
  Faults fail;
  Pusher<FrontierRow>& pusher;
  Shared& shared;
  const u32 flags;
  const Numbering nodes, edges;
  const Projection &stored_out, &stored_in;  // The same, unless the algorithm asks for both.
  const u32* key_ranks;
  Allocator zeroed, unset;

  u32 globals_used = 0;
  const u32 n = nodes.size();
  // The rows that the frontier holds. An algorithm that works in batches sizes them by it.
  const u32 room =
      has(BATCHES) && n < unset.lines.stride ? least<u64>((u64)n * n, unset.lines.stride) : n;
  FrontierRow* const rows = unset.take<FrontierRow>(2ull * room);
  u64* const firsts = unset.take<u64>(2ull * room);
  // Pipelines set these.
  bool* const chosen_nodes = zeros<bool>(has(NODES) * n);
  bool* const chosen_relationships = zeros<bool>(has(RELATIONSHIPS) * edges.size());
  bool* const chosen_seeds = zeros<bool>(has(SEEDS) * n);
  bool* const chosen_targets = zeros<bool>(has(TARGETS) * n);
  const Arcs out = taking_part(stored_out), in = is_directed() ? taking_part(stored_in) : out;

  FN bool has(u32 flag) const { return flags & flag; }
  FN bool is_directed() const { return &stored_in != &stored_out; }
  FN bool is_member(u32 node) const { return !has(NODES) || chosen_nodes[node]; }
  FN bool is_seed(u32 node) const { return !has(SEEDS) || chosen_seeds[node]; }
  template <class T> FN T setting(u32 number) const { return *(T*)(shared.settings + number); }

  // Memory

  template <class T> FN T* zeros(u64 count) { return zeroed.take<T>(count); }

  template <class T> FN T& global() {
    return globals_used += sizeof(T) / 8, *(T*)(shared.globals + globals_used - sizeof(T) / 8);
  }

  FN static Arcs arcs_of(const Projection& p) {
    return {(u32*)p.offsets, nullptr, (u32*)p.neighbours, (u32*)p.edges, (f64*)p.weights};
  }

  // Room for some of the arcs of `stored`, at the same positions.
  FN Arcs copy_of(const Projection& stored, bool has_edges, bool has_weights) {
    Arcs copy{(u32*)stored.offsets, zeros<u32>(n), unset.take<u32>(stored.size), nullptr, nullptr};
    if (has_edges) copy.edges = unset.take<u32>(stored.size);
    if (has_weights) copy.weights = unset.take<f64>(stored.size);
    return copy;
  }

  FN Arcs taking_part(const Projection& stored) {
    if (!has(NODES | RELATIONSHIPS | SIMPLE)) return arcs_of(stored);
    return copy_of(stored, !has(SIMPLE), stored.weights);
  }

  // Loops

  FN Run in_parallel() const { return {run.launch, run.control, run.in_one_block, true}; }

  template <class F> FN void each_node(F f) const {
    each_row(run, n, NeverStop{}, [&](u64 node) INLINED {
      if (is_member(node)) f((u32)node);
    });
  }

  // Sums `f(node)` into `total`.
  template <class Accumulator, class F> FN void reduce_nodes(void* total, F f) const {
    PartialAggregate<Accumulator> own;
    each_node([&](u32 node) INLINED { own.add((Accumulator*)total, {f(node)}); });
    own.finish();
  }

  // Takes the arcs of the frontier's nodes, evenly over the threads whatever their degrees.
  template <class F> FN void each_span(const Arcs& arcs, F f) const {
    const auto take = [&](const FrontierRow& row, u32 number) INLINED {
      const u32 size = arcs.degree(row.node), lane = number % LANES;
      const u32 before = (number - lane) * SPAN, shared_size = least(size - before, LANES * SPAN);
      const u32 step = (shared_size + SPAN - 1) / SPAN;
      const u32 count = (shared_size - lane + step - 1) / step;
      const u32 first = arcs.begins[row.node] + before + lane;
      f(Span{row.node, row.tag, first, LANES > 1 ? count : shared_size, step, size <= SPAN});
    };
    each_position(in_parallel(), half(shared.reading), shared.cursor.window, NeverStop{}, take);
  }

  // Copies the frontier's arcs for which `keeps(node, at)`, and gives them `weight(node, at)`.
  template <class Keeps, class Weight>
  FN void copy_arcs(const Arcs& from, const Arcs& to, Keeps keeps, Weight weight) const {
    each_span(from, [&](Span span) INLINED {
      const u32 first = to.begins[span.node];
      u32 place = first, count = 0;
      if (!span.is_whole) {
        ROLLED for (const u32 at : span) {
          count += keeps(span.node, at);
        }
        if (!count) return;
        place += fetch_add(to.sizes + span.node, count);
      }
      ROLLED for (const u32 at : span) {
        if (!keeps(span.node, at)) continue;
        if (to.edges) to.edges[place] = from.edges[at];
        if (to.weights) to.weights[place] = weight(span.node, at);
        to.neighbours[place++] = from.neighbours[at];
      }
      if (span.is_whole) to.sizes[span.node] = place - first;
    });
  }

  // The frontier. Steps add to its next level, and take the present one.

  FN Buffer<FrontierRow> half(u64 which) const {
    return {rows + which * room, firsts + which * room, room, 0, unset.lines.needed};
  }

  FN void enqueue(const Arcs& arcs, u32 node, u32 tag = 0) const {
    const u32 spans = (arcs.degree(node) + (u64)SPAN - 1) / SPAN;
    if (auto* row = pusher.next(run, half(shared.writing), shared.cursor, 0, spans)) {
      row->node = node, row->tag = tag;
    }
  }

  // True for one of the threads that ask in a level. `stamp` starts as zero.
  FN bool is_first_in_level(u32* stamp) const {
    const u32 level = shared.level + 1, last = load(stamp);
    return last != level && compare_and_swap(stamp, last, level) == last;
  }

  FN void end_step() const { pusher.flush(run, half(shared.writing), shared.cursor); }

  FN bool advance() const {
    shared.cursor.window = everything(load(&shared.cursor.total));
    shared.cursor.total = 0, shared.reading = shared.writing, shared.writing ^= 1, ++shared.level;
    return shared.cursor.window.end;
  }

  FN bool goes_on() const {
    count_iteration(run);
    return !load(&run.control.status.halt) && !(fail.own && load(fail.own));
  }

  // The steps that come before an algorithm's own

  FN void clear() const {
    const bool fits = has_room(run, zeroed.lines, zeroed.used);
    if (!has_room(run, unset.lines, unset.used) || !fits) return;
    u64* const words = zeroed.lines.rows->words;
    each_row(run, zeroed.used * 8, NeverStop{}, [&](u64 at) INLINED { words[at] = 0; });
    if (is_leader() && !has(NODES | RELATIONSHIPS) && stored_out.has_bad_weight) fail(BAD_WEIGHT);
    if (is_leader() && !has(NODES | SEEDS)) shared.members = shared.seeds = n;
  }

  FN void count() const {
    reduce_nodes<Count>(&shared.members, [](u32) { return 1ull; });
    reduce_nodes<Count>(&shared.seeds, [&](u32 node) { return (u64)is_seed(node); });
  }

  FN void enqueue_all(const Arcs& arcs) const {
    each_node([&](u32 node) INLINED { enqueue(arcs, node); });
  }

  FN void enqueue_out() const { enqueue_all(out); }
  FN void enqueue_in() const { enqueue_all(in); }
  FN void enqueue_stored_out() const { enqueue_all(arcs_of(stored_out)); }
  FN void enqueue_stored_in() const { enqueue_all(arcs_of(stored_in)); }
  FN void filter_out() const { filter(stored_out, out); }
  FN void filter_in() const { filter(stored_in, in); }

  // In a simple graph the first of parallel arcs stands for all, with their least weight.
  FN void filter(const Projection& from, const Arcs& to) const {
    const auto is_chosen = [&](u32 at) INLINED {
      return !has(RELATIONSHIPS) || chosen_relationships[from.edges[at]];
    };
    const auto keeps = [&](u32 node, u32 at) INLINED {
      const u32 neighbour = from.neighbours[at], first = from.offsets[node];
      if (!is_member(neighbour) || !is_chosen(at)) return false;
      if (from.has_bad_weight &&
          !(from.weights[at] >= 0 && from.weights[at] < float_of(0x7ffull << 52))) {
        return (bool)fail(BAD_WEIGHT);
      }
      ROLLED while (has(SIMPLE) && at > first && from.neighbours[--at] == neighbour) {
        if (is_chosen(at) || !cancel_check.ok()) return false;
      }
      return !has(SIMPLE) || neighbour != node;
    };
    copy_arcs(arcs_of(from), to, keeps, [&](u32 node, u32 at) INLINED {
      const u32 neighbour = from.neighbours[at], end = from.offsets[node + 1];
      f64 weight = from.weights[at];
      ROLLED while (has(SIMPLE) && ++at < end && from.neighbours[at] == neighbour &&
                    cancel_check.ok()) {
        if (is_chosen(at)) weight = least(weight, from.weights[at]);
      }
      return weight;
    });
  }
};

// Adds the weights of the frontier's arcs to `sums`, by node.
FN void add_weights(const Graph& g, const Arcs& arcs, f64* sums) {
  g.each_span(arcs, [&](Span span) INLINED {
    f64 sum = 0;
    ROLLED for (const u32 at : span) {
      sum += arcs.weight(at);
    }
    span.add_to(sums + span.node, sum);
  });
}

}  // namespace algorithms
