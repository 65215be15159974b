// Nodes move to the neighbouring community that gains most modularity, and then each community
// becomes a node of a coarser graph. A second pass starts from the communities of the first, which
// lets single nodes leave them again. A small graph, where luck counts most, gets several such
// attempts, and the best partition is kept.
//
// Many nodes move in one round. A coin makes each community a source or a target of the round's
// moves, so that no two nodes swap, and a move is undone if those before it have used up its gain.

namespace algorithms {

struct Louvain {
  static constexpr u32 MOST_ATTEMPTS = 8, ARCS_FOR_ALL_ATTEMPTS = 1 << 16, MOST_ROUNDS = 256;
  static constexpr f64 LEAST_GAIN = 1e-4;  // In modularity, for recent rounds together.

  struct Progress {
    f64 weight, gain, recent_gain;
    f64 loss, least_loss;  // What a partition's modularity is short of 1.
    u64 passes, levels, rounds, coin;
    u64 nodes, communities, positions;
  };

  enum State : u8 { ABSENT, SETTLED, UNSETTLED, VOTING };

  Graph& g;
  const Vote vote{g};
  Progress& progress = g.global<Progress>();
  const u32 n = g.n, size = g.stored_out.size;
  const Arcs coarse{g.unset.take<u32>(n), g.unset.take<u32>(n), g.unset.take<u32>(size), nullptr,
                    g.unset.take<f64>(size)};
  // Where each community's table is, while a coarser graph is built.
  const Arcs tables{g.unset.take<u32>(n), g.zeros<u32>(n), nullptr, nullptr, nullptr};
  const Arcs arcs = progress.levels > 1 ? coarse : g.out;

  u32* const owners = g.unset.take<u32>(n);  // For a node of the whole graph, that of this level.
  u32* const best_owners = g.unset.take<u32>(n);
  // By a node of this level:
  State* const states = g.zeros<State>(n);
  u32* const communities = g.unset.take<u32>(n);
  f64* const strengths = g.zeros<f64>(n);
  f64* const weights_within = g.unset.take<f64>(n);
  // By community:
  f64* const totals = g.zeros<f64>(n);
  f64* const changes = g.zeros<f64>(n);
  bool* const has_members = g.zeros<bool>(n);

  // Passes and levels

  FN bool has_pass() const {
    progress.levels = 0, progress.weight = 0, progress.nodes = NONE, progress.communities = 0;
    progress.loss = 0;
    return progress.passes++ <
           2 * least<u64>(1 + ARCS_FOR_ALL_ATTEMPTS / (size + 1ull), MOST_ATTEMPTS);
  }

  FN void start() const {
    g.each_node([&](u32 node) INLINED {
      communities[node] = progress.passes % 2 ? node : owners[node], owners[node] = node;
      states[node] = UNSETTLED, strengths[node] = totals[node] = 0;
      g.enqueue(g.out, node);
    });
  }

  // A self-loop is one arc, and has two ends.
  FN void weigh() const {
    PartialAggregate<FloatSum> total, whole;
    g.each_span(g.out, [&](Span span) INLINED {
      f64 sum = 0;
      ROLLED for (const u32 at : span) {
        sum += g.out.weight(at) * (1 + (g.out.neighbours[at] == span.node));
      }
      span.add_to(strengths + span.node, sum);
      total.add((FloatSum*)totals + communities[span.node], {sum});
      whole.add((FloatSum*)&progress.weight, {sum});
    });
    total.finish(), whole.finish();
  }

  FN bool has_level() const {
    const u64 count = progress.levels++ ? load(&progress.communities) : g.shared.members;
    const bool is_smaller = count < progress.nodes;
    progress.nodes = count, progress.communities = progress.positions = progress.rounds = 0;
    progress.recent_gain = float_of(load((u64*)&progress.weight));
    return is_smaller && progress.recent_gain > 0;
  }

  // Moving

  FN bool has_round() const {
    progress.recent_gain = progress.recent_gain / 2 + float_of(load((u64*)&progress.gain));
    progress.gain = 0, ++progress.coin;
    return progress.rounds++ < MOST_ROUNDS && progress.recent_gain > LEAST_GAIN * progress.weight;
  }

  FN bool is_source(u32 community) const { return mix_bits(progress.coin << 32 | community) & 1; }

  // What it costs a node for each unit of a community's total to be in it.
  FN f64 price(u32 node) const { return g.setting<f64>(0) * strengths[node] / progress.weight; }

  FN f64 score(u32 node, u32 community, f64 weight) const {
    const bool is_own = community == communities[node];
    return weight - price(node) * (totals[community] - (is_own ? strengths[node] : 0));
  }

  struct Scorer {
    const Louvain& louvain;

    FN f64 operator()(u32 node, u32 community, f64 weight) const {
      if (community == louvain.communities[node]) louvain.weights_within[node] = weight;
      return louvain.score(node, community, weight);
    }
  };

  FN void select() const {
    g.each_node([&](u32 node) INLINED {
      if (states[node] != UNSETTLED || !is_source(communities[node])) return;
      states[node] = VOTING, weights_within[node] = 0;
      vote.forget(node), g.enqueue(arcs, node);
    });
  }

  FN void gather() const {
    const auto of = [&](u32 node, u32 other) INLINED {
      return other == node ? NO_NODE : communities[other];
    };
    vote.gather(arcs, of, Scorer{*this});
  }

  FN void rank() const { vote.rank(arcs, Scorer{*this}); }
  FN void choose() const { vote.choose(arcs); }

  FN void move() const {
    g.reduce_nodes<FloatSum>(&progress.gain, [&](u32 node) INLINED {
      if (states[node] != VOTING) return 0.0;
      const u32 from = communities[node], to = vote.winner(node);
      const f64 strength = strengths[node];
      const f64 gain = vote.best_score(node) - score(node, from, weights_within[node]);
      if (to == NO_NODE || to == from || gain <= 1e-12 * strength)
        return states[node] = SETTLED, 0.0;
      states[node] = UNSETTLED;
      if (is_source(to)) return gain;
      const f64 shift = fetch_add(changes + to, strength) - fetch_add(changes + from, -strength);
      if (gain > price(node) * shift) communities[node] = to, g.enqueue(arcs, node);
      else fetch_add(changes + to, -strength), fetch_add(changes + from, strength);
      return gain;
    });
  }

  FN void unsettle() const {
    g.each_span(arcs, [&](Span span) INLINED {
      ROLLED for (const u32 at : span) {
        const u32 other = arcs.neighbours[at];
        if (communities[other] != communities[span.node]) store(states + other, UNSETTLED);
      }
    });
    g.each_node([&](u32 community) INLINED {
      if (changes[community]) totals[community] += changes[community], changes[community] = 0;
    });
  }

  // Coarsening. Arcs within a community are left out, as its strength is known.

  FN void measure() const {
    g.each_node([&](u32 node) INLINED {
      owners[node] = communities[owners[node]];
      if (states[node] == ABSENT) return;
      store(has_members + communities[node], true);
      fetch_add(tables.sizes + communities[node], arcs.degree(node));
      g.enqueue(arcs, node);
    });
  }

  FN void allot() const {
    g.reduce_nodes<Count>(&progress.communities, [&](u32 community) INLINED {
      if (!has_members[community]) return 0ull;
      tables.sizes[community] = least<u64>(tables.sizes[community], progress.nodes);
      return tables.begins[community] = reserve(&progress.positions, 0, tables.sizes[community]),
             1ull;
    });
  }

  FN void merge() const {
    g.each_span(arcs, [&](Span span) INLINED {
      const u32 own = communities[span.node];
      const Table table = vote.slots.table(tables, own);
      const auto of = [&](u32 other) INLINED {
        return communities[other] == own ? NO_NODE : communities[other];
      };
      sum_by_label(arcs, span, of,
                   [&](u32 other, f64 weight) INLINED { table.add(other, weight); });
    });
  }

  FN void promote() const {
    g.each_node([&](u32 node) INLINED {
      states[node] = has_members[node] ? UNSETTLED : ABSENT;
      if (!has_members[node]) return;
      communities[node] = node, strengths[node] = totals[node], has_members[node] = false;
      coarse.begins[node] = tables.begins[node], coarse.sizes[node] = 0;
      g.enqueue(tables, node);
    });
  }

  FN void compact() const {
    g.each_span(tables, [&](Span span) INLINED {
      u32 count = 0;
      vote.slots.each(span, false, [&](u32, f64) INLINED { ++count; });
      u32 place = coarse.begins[span.node] + fetch_add(coarse.sizes + span.node, count);
      vote.slots.each(span, true, [&](u32 other, f64 weight) INLINED {
        coarse.neighbours[place] = other, coarse.weights[place++] = weight;
      });
    });
  }

  FN void forget_tables() const {
    g.each_node([&](u32 node) INLINED { tables.sizes[node] = 0; });
  }

  // Judging a pass, by its coarsest graph

  FN void judge() const {
    g.reduce_nodes<FloatSum>(&progress.loss, [&](u32 node) INLINED {
      if (states[node] == ABSENT || !progress.weight) return 0.0;
      f64 loss = price(node) * strengths[node];
      ROLLED for (u32 i = 0; i < arcs.degree(node); ++i) {
        loss += arcs.weight(arcs.begins[node] + i);
      }
      return loss / progress.weight;
    });
  }

  FN void keep_if_best() const {
    if (progress.passes > 1 && progress.loss >= progress.least_loss) return;
    g.each_node([&](u32 node) INLINED { best_owners[node] = owners[node]; });
  }

  FN void note_best() const {
    if (progress.passes == 1 || progress.loss < progress.least_loss)
      progress.least_loss = progress.loss;
  }

  FN u32 community(u32 node) const { return best_owners[node]; }
};

}  // namespace algorithms
