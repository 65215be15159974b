// For each seed, a table counts how often each other node is a neighbour's neighbour. Seeds go in
// batches, of as many as there is room for the tables of. The best of a table are kept in order:
// a candidate takes the first place that it beats, and what was there goes on to the next.

namespace algorithms {

struct Similarity {
  enum Metric { JACCARD, OVERLAP, COSINE };

  struct Progress {
    u64 places, positions, batches;
  };

  struct Seed {
    u64 reach;  // A bound on its candidates, or zero once its batch has begun.
    u64 first_place;
    u32 places, position, positions, taken;
  };

  Graph& g;
  Progress& progress = g.global<Progress>();
  Seed* const seeds = g.zeros<Seed>(g.n);
  const Slots slots{g, g.room};
  u32* const owners = g.unset.take<u32>(2ull * g.room);
  u64* const best = g.unset.take<u64>(0);  // A number of shared neighbours, above a node.

  FN void enqueue_seeds() const {
    g.each_node([&](u32 node) INLINED {
      if (g.is_seed(node)) g.enqueue(g.out, node);
    });
  }

  FN void measure() const {
    g.each_span(g.out, [&](Span span) INLINED {
      u64 reach = 0;
      ROLLED for (const u32 at : span) {
        reach += g.in.degree(g.out.neighbours[at]);
      }
      span.add_to(&seeds[span.node].reach, reach);
    });
  }

  FN void allot() const {
    g.each_node([&](u32 node) INLINED {
      Seed& seed = seeds[node];
      seed.positions = least<u64>(seed.reach, g.n),
      seed.places = least<u64>(seed.positions, g.setting<u64>(0));
      if (seed.places) seed.first_place = reserve(&progress.places, 0, seed.places);
    });
  }

  FN void make_room() const {
    has_room(g.run, g.unset.lines, g.unset.used + load(&progress.places) / 8 + 1);
  }

  FN bool has_batch() const {
    const bool more = !progress.batches++ || load(&progress.positions);
    return progress.positions = 0, more;
  }

  FN void admit() const {
    g.each_node([&](u32 node) INLINED {
      Seed& seed = seeds[node];
      if (!seed.reach || load(&progress.positions) >= g.room) return;
      const u64 position = reserve(&progress.positions, 0, seed.positions);
      if (position + seed.positions > g.room) return;
      seed.position = position, seed.reach = 0;
      ROLLED for (u32 place = 0; place < seed.places; ++place) {
        best[seed.first_place + place] = 0;
      }
      g.enqueue(g.out, node);
    });
  }

  FN void turn() const {
    g.each_span(g.out, [&](Span span) INLINED {
      ROLLED for (const u32 at : span) {
        g.enqueue(g.in, g.out.neighbours[at], span.node);
      }
    });
  }

  FN void count() const {
    g.each_span(g.in, [&](Span span) INLINED {
      const Seed& seed = seeds[span.tag];
      const Table table = slots.table(seed.position, seed.positions);
      ROLLED for (const u32 at : span) {
        if (g.in.neighbours[at] == span.tag) continue;
        const u32 slot = table.claim(g.in.neighbours[at]).slot;
        if (!fetch_add(table.sums + slot, 1)) owners[2ull * seed.position + slot] = span.tag;
      }
    });
  }

  FN f64 score_of(u32 node, u64 candidate) const {
    const f64 shared = candidate >> 32, own = g.out.degree(node), its = g.out.degree(candidate);
    if (g.setting<i64>(1) == JACCARD) return shared / (own + its - shared);
    return shared / (g.setting<i64>(1) == OVERLAP ? least(own, its) : float_root(own * its));
  }

  FN bool beats(u32 node, u64 candidate, u64 held) const {
    if (!held) return true;
    const f64 own = score_of(node, candidate), its = score_of(node, held);
    return own != its ? own > its : (u32)candidate < (u32)held;
  }

  FN void select() const {
    each_row(g.run, 2 * least<u64>(progress.positions, g.room), NeverStop{}, [&](u64 slot) INLINED {
      if (!slots.keys[slot]) return;
      const u32 node = owners[slot];
      u64 candidate = (u64)slots.sums[slot] << 32 | (slots.keys[slot] - 1);
      slots.keys[slot] = 0, slots.sums[slot] = 0;
      u64 *place = best + seeds[node].first_place, *const end = place + seeds[node].places;
      if (seeds[node].places == seeds[node].positions) {  // All have room, so they need no order.
        place[fetch_add(&seeds[node].taken, 1u)] = candidate;
        return;
      }
      if (place == end || !beats(node, candidate, load(end - 1))) return;
      ROLLED while (candidate && place < end && g.cancel_check.ok()) {
        const u64 held = load(place);
        if (!beats(node, candidate, held)) ++place;
        else if (compare_and_swap(place, held, candidate) == held) candidate = held, ++place;
      }
    });
  }

  FN u64 at(u32 node, u32 row) const { return best[seeds[node].first_place + row]; }
  FN bool has_row(u32 node, u32 row) const {
    return row < seeds[node].places && !seeds[node].reach && at(node, row);
  }
  FN u64 other(u32 node, u32 row) const { return g.nodes.at(at(node, row)); }
  FN f64 score(u32 node, u32 row) const { return score_of(node, at(node, row)); }
};

}  // namespace algorithms
