// Closeness and betweenness, from a search at each source. A batch of searches runs side by side.
// Sources in different components share a layer, so many small components take one batch.

namespace algorithms {

struct Sources {
  struct Progress {
    u64 count;      // Of the sources.
    u64 low, high;  // Between which the threshold for a sample is sought.
    u64 most_in_a_component, first, next;
  };

  Graph& g;
  const Components components{g};
  const BellmanFord search{g};
  Progress& progress = g.global<Progress>();
  u32* const counts = g.zeros<u32>(g.n);  // By the root of a component.
  u32* const roots = g.unset.take<u32>(g.n);
  u32* const numbers = g.unset.take<u32>(g.n);  // Of a source, within its component.

  // A sample is the seeds whose hashes, which all differ, are at most a threshold.
  FN u64 threshold() const { return progress.low + (progress.high - progress.low) / 2; }
  FN bool is_sample() const { return g.setting<u64>(0) < g.shared.seeds; }

  FN bool is_source(u32 node) const {
    return g.is_seed(node) && (!is_sample() || mix_bits(node + 1) <= threshold());
  }

  FN bool seeks_threshold() const {
    const u64 count = load(&progress.count), wanted = g.setting<u64>(0);
    if (!is_sample()) return progress.count = g.shared.seeds, false;
    if (!progress.high) progress.high = NONE;
    else if (count == wanted) return false;
    else (count < wanted ? progress.low : progress.high) = threshold();
    return progress.count = 0, true;
  }

  FN void count_sample() const {
    g.reduce_nodes<Count>(&progress.count, [&](u32 node) { return (u64)is_source(node); });
  }

  FN void number() const {
    g.reduce_nodes<MaxRank>(&progress.most_in_a_component, [&](u32 node) INLINED {
      roots[node] = components.root(node);
      numbers[node] = is_source(node) ? fetch_add(counts + roots[node], 1u) : NO_NODE;
      return (u64)(numbers[node] + 1);
    });
  }

  FN bool has_batch() const {
    progress.first = progress.next, progress.next += search.layers;
    return progress.first < load(&progress.most_in_a_component);
  }

  // Calls `f(node, layer)` for each source of the batch.
  template <class F> FN void each(F f) const {
    g.each_node([&](u32 node) INLINED {
      const u64 layer = numbers[node] - progress.first;
      if (numbers[node] != NO_NODE && layer < search.layers) f(node, (u32)layer);
    });
  }

  FN void start() const {
    each([&](u32 node, u32 layer) INLINED { search.start_at(node, layer); });
  }

  // Calls `f(node, place, distance)` where a search has reached a node, and then forgets that.
  template <class F> FN void collect(F f) const {
    g.each_node([&](u32 node) INLINED {
      const u64 end = least<u64>(counts[roots[node]], progress.next);
      ROLLED for (u64 number = progress.first; number < end && g.cancel_check.ok(); ++number) {
        const u32 place = search.place(number - progress.first, node);
        if (search.labels[place]) f(node, place, search.distance_of(search.labels[place]));
        search.labels[place] = search.stamps[place] = 0;
      }
    });
  }

  FN f64 others_than(u32 node) const { return (f64)progress.count - is_source(node); }
};

// Of the paths that lead to a node, as in NetworkX.
struct Closeness {
  Graph& g;
  const Sources sources{g};
  f64* const totals = g.zeros<f64>(g.n);
  u32* const reached_by = g.zeros<u32>(g.n);

  FN void collect() const {
    sources.collect(
        [&](u32 node, u32, f64 distance) INLINED { totals[node] += distance, ++reached_by[node]; });
  }

  FN f64 score(u32 node) const {
    const f64 others = reached_by[node] - sources.is_source(node);
    return totals[node] > 0 ? others / totals[node] * (others / sources.others_than(node)) : 0;
  }
};

// Brandes's algorithm. Paths are counted forward, a node after all that lead to it, in levels that
// are kept. Then the levels are taken backward, to sum each node's dependency over its paths.
// Without weights the levels are those of a BFS, which finds the distances on its way.
struct Betweenness {
  Graph& g;
  const Sources sources{g};
  const BellmanFord& search = sources.search;
  u64& depth = g.global<u64>();
  Window* const levels = g.unset.take<Window>(g.n);
  f64* const paths = g.zeros<f64>((u64)search.layers * g.n);
  f64* const dependencies = g.zeros<f64>((u64)search.layers * g.n);
  u32* const waiting = g.zeros<u32>(g.out.weights ? (u64)search.layers * g.n : 0);
  f64* const totals = g.zeros<f64>(g.n);

  FN void enqueue_reached() const {
    each_row(g.run, (u64)search.layers * g.n, NeverStop{}, [&](u64 at) INLINED {
      if (search.labels[at]) g.enqueue(g.out, (u32)at % g.n, (u32)at / g.n);
    });
  }

  FN void count_predecessors() const {
    g.each_span(g.out, [&](Span span) INLINED {
      search.each_tight_arc(span, [&](u32, u32 to) INLINED {
        const bool rises =
            search.labels[to] != search.labels[search.place(span.tag, span.node)];
        if (!rises) g.fail(ZERO_WEIGHT);
        fetch_add(waiting + to, 1u);
      });
    });
  }

  FN void start() const {
    sources.each([&](u32 node, u32 layer) INLINED {
      search.start_at(node, layer);
      paths[search.place(layer, node)] = 1;
    });
  }

  FN void count_paths() const {
    g.each_span(g.out, [&](Span span) INLINED {
      const u32 first = search.place(span.tag, 0);
      const u64 own = load(search.labels + first + span.node);
      const f64 count = float_of(load((u64*)paths + first + span.node));
      for (const u32 at : span) {
        const u32 other = g.out.neighbours[at], to = first + other;
        const u64 candidate = search.after(own, at);
        u64 its = load_cached(search.labels + to);
        if (!its) its = compare_and_swap(search.labels + to, 0ull, candidate);
        if (its && its != candidate) continue;
        fetch_add(paths + to, count);
        if (g.out.weights ? fetch_add(waiting + to, ~0u) == 1 : !its)
          g.enqueue(g.out, other, span.tag);
      }
    });
  }

  FN bool next_level() const {
    Cursor& cursor = g.shared.cursor;
    const Window all = everything(load(&cursor.total)),
                 last = depth ? cursor.window : Window{0, 0, 0, 0};
    cursor.window = {last.end, all.end, last.high, all.high}, g.shared.reading = g.shared.writing;
    if (last.end == all.end || load(&g.run.control.status.halt)) return false;
    return levels[depth++] = cursor.window, true;
  }

  FN bool previous_level() const {
    if (!depth || load(&g.run.control.status.halt)) return g.shared.cursor = {}, false;
    return g.shared.cursor.window = levels[--depth], true;
  }

  // A dependency is held over the node's number of paths.
  FN void accumulate() const {
    g.each_span(g.out, [&](Span span) INLINED {
      f64 sum = 0;
      search.each_tight_arc(span,
                            [&](u32, u32 to) INLINED { sum += 1 / paths[to] + dependencies[to]; });
      span.add_to(dependencies + search.place(span.tag, span.node), sum);
    });
  }

  FN void collect() const {
    sources.collect([&](u32 node, u32 place, f64 distance) INLINED {
      if (paths[place] > 0x1p1000) g.fail(TOO_MANY_PATHS);
      if (distance > 0) totals[node] += paths[place] * dependencies[place];
      paths[place] = dependencies[place] = 0;
    });
  }

  FN f64 score(u32 node) const {
    return totals[node] > 0 ? totals[node] / (sources.others_than(node) * (g.shared.members - 2))
                            : 0;
  }
};

}  // namespace algorithms
