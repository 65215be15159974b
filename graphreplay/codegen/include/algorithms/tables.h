// A hash table of sums for each node, and with those the best label among a node's neighbours.

namespace algorithms {

// It has more slots than keys, and starts as zeros. A slot holds one more than its key.
struct Table {
  u32* keys;
  f64* sums;
  u32 size;

  FN u32 first_slot(u32 key) const { return (u64)(key * 0x9e3779b1u) * size >> 32; }
  FN u32 next_slot(u32 slot) const { return slot + 1 < size ? slot + 1 : 0; }

  // `size` if it is not there. No thread may be adding.
  FN u32 find(u32 key) const {
    ROLLED for (u32 slot = first_slot(key), held; (held = keys[slot]); slot = next_slot(slot)) {
      if (held == key + 1) return slot;
    }
    return size;
  }

  struct Claim {
    u32 slot;
    bool is_new;
  };

  FN Claim claim(u32 key) const {
    u32 slot = first_slot(key);
    ROLLED for (u32 tries = 0; tries < size; ++tries, slot = next_slot(slot)) {
      u32 held = load(keys + slot);
      if (!held) held = compare_and_swap(keys + slot, 0u, key + 1);
      if (!held || held == key + 1) return {slot, !held};
    }
    return {slot, false};
  }

  FN Claim add(u32 key, f64 value) const {
    const Claim own = claim(key);
    return fetch_add(sums + own.slot, value), own;
  }
};

// Two slots for each of `count` positions.
struct Slots {
  u32* keys;
  f64* sums;

  FN Slots(Graph& g, u64 count) : keys(g.zeros<u32>(2 * count)), sums(g.zeros<f64>(2 * count)) {}

  FN Table table(u64 position, u32 count) const {
    return {keys + 2 * position, sums + 2 * position, 2 * least(count, ~0u / 2)};
  }

  FN Table table(const Arcs& arcs, u32 node) const {
    return table(arcs.begins[node], arcs.degree(node));
  }

  // Calls `f(key, sum)` for each full slot at the positions of `span`.
  template <class F> FN void each(Span span, bool empties, F f) const {
    ROLLED for (const u32 at : span) {
      for (u64 slot = 2ull * at; slot < 2ull * at + 2; ++slot) {
        if (!keys[slot]) continue;
        f(keys[slot] - 1, sums[slot]);
        if (empties) keys[slot] = 0, sums[slot] = 0;
      }
    }
  }
};

// The labels stay in registers, as a table would not.
template <class Label, class F>
FN void sum_by_comparing(const Arcs& arcs, Span span, Label label_of, F f) {
  u32 labels[UNROLLED] = {}, left = 0;
  span.each_unrolled([&](u32 i, u32 at) INLINED {
    left |= (u32)((labels[i] = label_of(arcs.neighbours[at])) != NO_NODE) << i;
  });
  ROLLED while (left) {
    u32 label = 0, same = 0;
    for (u32 i = 0; i < UNROLLED; ++i) label = left >> i & 1 ? labels[i] : label;
    for (u32 i = 0; i < UNROLLED; ++i) same |= (u32)(labels[i] == label) << i;
    f64 sum = 0;
    ROLLED for (same &= left, left ^= same; same; same &= same - 1) {
      sum += arcs.weight(span.position(trailing_zeros(same)));
    }
    f(label, sum);
  }
}

template <class Label, class F>
FN void sum_by_hashing(const Arcs& arcs, Span span, Label label_of, F f) {
  u32 keys[2 * SPAN];
  f64 sums[2 * SPAN];
  u16 slots[SPAN];
  u32 count = 0;
  const Table own{keys, sums, 2 * span.count};
  ROLLED for (u32 slot = 0; slot < own.size; ++slot) {
    keys[slot] = 0;
  }
  ROLLED for (const u32 at : span) {
    const u32 label = label_of(arcs.neighbours[at]);
    if (label == NO_NODE) continue;
    u32 slot = own.first_slot(label);
    ROLLED while (keys[slot] && keys[slot] != label + 1)
      slot = own.next_slot(slot);
    if (!keys[slot]) keys[slot] = label + 1, sums[slot] = 0, slots[count++] = slot;
    sums[slot] += arcs.weight(at);
  }
  ROLLED for (u32 i = 0; i < count; ++i) {
    f(keys[slots[i]] - 1, sums[slots[i]]);
  }
}

// Calls `f(label, weight)` once for each `label_of(neighbour)` in a span, unless that is NO_NODE.
template <class Label, class F>
FN void sum_by_label(const Arcs& arcs, Span span, Label label_of, F f) {
  if constexpr (SPAN <= UNROLLED) sum_by_comparing(arcs, span, label_of, f);
  else sum_by_hashing(arcs, span, label_of, f);
}

// For each node of the frontier, the label with the highest `score(node, label, weight)`, and the
// least of those. A node of one span is done after `gather`. The others fill their tables, and each
// span lists the slots that it was the first to use, so `rank` and `choose` read no empty ones.
struct Vote {
  Graph& g;
  const Slots slots{g, g.stored_out.size};
  u32* const claims = g.unset.take<u32>(g.stored_out.size);  // A short list ends with NO_NODE.
  u64* const best_ranks = g.zeros<u64>(g.n);
  u64* const winners = g.zeros<u64>(g.n);  // Complemented.

  FN f64 best_score(u32 node) const { return of_rank(best_ranks[node], f64{}); }
  FN u32 winner(u32 node) const { return ~winners[node]; }
  FN void forget(u32 node) const { best_ranks[node] = winners[node] = 0; }

  template <class Label, class Score>
  FN void gather(const Arcs& arcs, Label label_of, Score score) const {
    g.each_span(arcs, [&](Span span) INLINED {
      const Table table = slots.table(arcs, span.node);
      u64 best = 0, winner = 0;
      Span unused = span;
      const auto of_neighbour = [&](u32 other) INLINED { return label_of(span.node, other); };
      sum_by_label(arcs, span, of_neighbour, [&](u32 label, f64 weight) INLINED {
        if (!span.is_whole) {
          const Table::Claim own = table.add(label, weight);
          if (own.is_new) claims[*unused] = own.slot, ++unused;
          return;
        }
        const u64 rank = rank_of(score(span.node, label, weight));
        if (rank > best || (rank == best && ~(u64)label > winner))
          best = rank, winner = ~(u64)label;
      });
      if (span.is_whole) best_ranks[span.node] = best, winners[span.node] = winner;
      else if (unused.count) claims[*unused] = NO_NODE;
    });
  }

  // Calls `f(key, sum)` for the slots that a span has listed.
  template <class F> FN void each_claim(const Arcs& arcs, Span span, F f) const {
    const Table table = slots.table(arcs, span.node);
    ROLLED for (const u32 at : span) {
      const u32 slot = claims[at];
      if (slot == NO_NODE) return;
      f(table.keys[slot], table.sums[slot]);
    }
  }

  template <class Score> FN void rank(const Arcs& arcs, Score score) const {
    g.each_span(arcs, [&](Span span) INLINED {
      if (span.is_whole) return;
      MaxRank best{0};
      each_claim(arcs, span, [&](u32 key, f64& sum) INLINED {
        best.merge({rank_of(sum = score(span.node, key - 1, sum))});
      });
      if (best.rank) atomic_max_if_greater(best_ranks + span.node, best.rank);
    });
  }

  FN void choose(const Arcs& arcs) const {
    g.each_span(arcs, [&](Span span) INLINED {
      if (span.is_whole) return;
      MaxRank winner{0};
      each_claim(arcs, span, [&](u32& key, f64& score) INLINED {
        if (rank_of(score) == best_ranks[span.node]) winner.merge({~(u64)(key - 1)});
        key = 0, score = 0;
      });
      if (winner.rank) atomic_max_if_greater(winners + span.node, winner.rank);
    });
  }
};

}  // namespace algorithms
