// Paths that match a sequence of repeated segments, from many sources at once. As in
// var_length_expand.h there is one queue, and each iteration of a loop takes one level of it.
// A *prefix* is the start of a path, and its *state* is all that its next step depends on: its
// node, its place in the pattern, its count of iterations and the elements that conditions read.
//
// With no selector every prefix goes on. With one that wants k paths to each end, only the first k
// to reach a state go on, or for groups those of the first k lengths. That is exact for walks. But
// a prefix that was kept can fail where a dropped one would not: on an element that it may not
// repeat, on a running total, or on a condition on the whole path.
//
// So a *relaxed* prefix, which is exempt from those tests, goes on in the place of dropped ones. If
// it reaches an end before the k paths do, that end is in doubt from that length on, and the source
// starts another round that keeps more. Rounds run side by side, and each gives only the paths that
// it is sure of and the earlier ones were not.
//
//   Round 0   relaxes a prefix only when it fails, and drops that at a full state. It costs a BFS.
//   The rest  relax each prefix that they drop. It avoids the steps that all those it stands for
//             began with, which proves that no trail comes back over a source's only edge.
//             A search for ends keeps the two halves of its first steps apart, as the way back to
//             a near node mostly begins with another step than the way there.

enum PathMode { WALK, TRAIL, ACYCLIC };

template <u32... N> struct Numbers {
  static constexpr u32 SIZE = sizeof...(N);

  FN static u32 at(u32 index) {
    u32 found = 0, place = 0;
    return ((found = place++ == index ? N : found), ...), found;
  }

  // The index of the last that is at most `number`.
  FN static u32 find(u32 number) { return ((N <= number) + ...) - 1; }
};

// The part of a source row that the search itself reads.
template <u32 SEGMENTS> struct PathOrigin {
  u64 start, goal, wanted;
  u32 least[SEGMENTS], most[SEGMENTS];
  u64 round;
  u64 deepest;  // A round above the depth of its deepest row.
  u64 stop;     // A round above the complement of the depth at which it knows enough of the goal.
};

FN u32 as_bound(i64 count) { return least<i64>(count, ~0u); }

// A row of the queue. `Progress` has the `counts` of iterations, `kept` elements and the totals.
template <class Progress> struct Prefix {
  Trail trail;  // For a relaxed one, only `before` counts: the steps that it must avoid.
  u64 node;
  u32 shift, adj_list, source, depth;
  u32 position;  // The transition that it takes next.
  u16 round;
  bool is_relaxed;
  bool half;  // Which half of the source's edges it began with.
  Progress progress;
};

// What a round knows of a state, or of an end.
template <u32 KEPT> struct Mark {
  u64 key[3 + KEPT];
  u64 arrivals;  // One more than the depth of the last that was let in, above their number.
  u64 relaxed;   // For a state, the complement of the steps to avoid. For an end, as `stop`.
};

template <class A, class B, class C, class D, class E> struct Conditions {
  A may_enter;
  B may_step;
  C keeps_totals;
  D may_end;
  E accepts;
};

template <class... F> FN Conditions<F...> conditions_of(F... f) { return {f...}; }

// The longest start of `a` that `b` has too.
FN const Trail* common_start(const Trail* a, const Trail* b) {
  if (!a || !a->before) return a;
  i64 longer = 0;
  ROLLED for (const Trail* link = a; link; link = link->before) ++longer;
  ROLLED for (const Trail* link = b; link; link = link->before) --longer;
  ROLLED for (; longer > 0; --longer) a = a->before;
  ROLLED for (; longer < 0; ++longer) b = b->before;
  const Trail* common = a;
  ROLLED for (; a; a = a->before, b = b->before) {
    if (a->edge != b->edge) common = a->before;
  }
  return common;
}

// `FirstSteps` has the first transition of each segment, and `FirstLists` the first adjacency list
// of each transition. Both end with their totals.
template <Selector SELECTOR, PathMode MODE, bool HAS_GOAL, u32 KEPT, class FirstSteps,
          class FirstLists, class Progress>
struct PathSearch {
  static constexpr u32 SEGMENTS = FirstSteps::SIZE - 1, NO_DOUBT = ~0u;
  static constexpr u32 START = ~0u, ARRIVED = ~1u;  // In the place of an adjacency list.
  static constexpr bool SELECTS = SELECTOR != ALL, GROUPS = SELECTOR == SHORTEST_GROUPS;
  static constexpr bool HAS_ARRAY = SELECTS && !GROUPS && !KEPT && FirstLists::SIZE == 2;
  using Row = Prefix<Progress>;
  using Source = PathOrigin<SEGMENTS>;

  Run run;
  const Buffer<Row>& queue;
  const Buffer<Mark<KEPT>>& marks;
  u64* full_nodes;  // With one source and one transition, a word for each node spares the hashing.
  const AdjacencyList* adj_lists;
  const Extent* extents;
  SearchState& state;
  const u64 epoch = state.epoch;
  const bool single_source = state.single_source;

  FN void seed(const Source& origin, u32 source, u32 round = 0) const {
    if (!origin.wanted) return;
    defer({{nullptr, NONE}, origin.start, 0, 0, source, 0, 0, (u16)round, false, false, Progress{}},
          START);
  }

  // Takes one edge, and says whether `walk` is then a path that the query wants.
  template <class C>
  FN bool step(Source& origin, const Row& from, u32 at, const C& conditions, Row& walk) const {
    walk = from;
    if (SELECTS && from.adj_list == ARRIVED) return settle(origin, from);
    if (SELECTS && HAS_GOAL && load(&origin.stop) >= before_depth(from)) return false;
    bool enters = from.adj_list == START;
    if (!enters && !take(origin, from, at, conditions, walk)) return false;
    u32 segment = SEGMENTS > 1 ? FirstSteps::find(from.position) : 0;
    if (!enters && from.position + 1 < FirstSteps::at(segment + 1)) {
      return extend(origin, walk, from.position + 1), false;
    }
    for (; segment < SEGMENTS; ++segment, enters = true) {
      if (enters && !conditions.may_enter(segment, walk)) return false;
      const u32 count = walk.progress.counts[segment];
      if (count < origin.most[segment]) extend(origin, walk, FirstSteps::at(segment));
      if (count < origin.least[segment]) return false;
    }
    if (HAS_GOAL ? walk.node != origin.goal : !conditions.may_end(walk)) return false;
    return !SELECTS || arrive(origin, conditions, walk);
  }

  template <class C>
  FN bool take(const Source& origin, const Row& from, u32 at, const C& conditions,
               Row& walk) const {
    const AdjacencyList& adj_list = adj_lists[from.adj_list];
    const u64 node = adj_list.neighbour(at);
    if (adj_list.repeats((u32)from.node, node)) return false;
    if (MODE == ACYCLIC && node == origin.start) return false;
    u64* full = nullptr;
    if (HAS_ARRAY && single_source && !from.round && from.depth + 1 >= origin.least[0]) {
      full = full_nodes + ordinal_of(extents, node);
      if (load_cached(full) >> 32 == epoch) return false;
    }
    walk.trail = {&from.trail, adj_list.edge(at)}, walk.node = node, ++walk.depth;
    if (SELECTOR == ENDS && from.round && !from.depth) walk.half = at & 1;
    if (!conditions.may_step(from, walk)) return false;
    const u32 segment = SEGMENTS > 1 ? FirstSteps::find(from.position) : 0;
    walk.progress.counts[segment] += from.position + 1 == FirstSteps::at(segment + 1);
    const auto passes = [&] {
      return !repeats(walk) && (from.is_relaxed || conditions.keeps_totals(from, walk));
    };
    if constexpr (!SELECTS) {
      return passes();
    } else {
      Mark<KEPT>* const mark = state_of(origin, walk, segment);
      const u32 doublings = SELECTOR == ENDS ? from.round - !!from.round : from.round << !GROUPS;
      const u64 room = least<u64>(origin.wanted << least(doublings, 31u), 1u << 31);
      if (!mark || (!from.round && is_full(*mark, walk.depth, room))) return false;
      if (!passes()) return !from.round && relax(*mark, walk, nullptr);
      if (from.is_relaxed) return relax(*mark, walk, from.trail.before);
      if (!let_in(*mark, walk.depth, room)) return from.round && relax(*mark, walk, &from.trail);
      if (full && is_full(*mark, walk.depth, room)) store_release(full, epoch << 32);
      return true;
    }
  }

  FN static bool repeats(const Row& walk) {
    ROLLED for (const Trail* link = walk.trail.before; MODE != WALK && link; link = link->before) {
      if (MODE == TRAIL ? link->edge == walk.trail.edge : ((const Row*)link)->node == walk.node) {
        return true;
      }
    }
    return false;
  }

  FN void extend(Source& origin, const Row& walk, u32 position) const {
    const u64 depth = (u64)walk.round << 32 | walk.depth;
    if (SELECTOR == ENDS && load(&origin.deepest) < depth) atomic_max(&origin.deepest, depth);
    const u32 first = FirstLists::at(position), lists = FirstLists::at(position + 1) - first;
    push_edges(run, queue, state.cursor, adj_lists + first, lists, walk.node,
               [&](Row& row, u32 adj_list) { fill(row, walk, first + adj_list, position); });
  }

  FN void defer(const Row& walk, u32 kind) const {
    if (Row* row = push(run, queue, state.cursor, 0, 1)) fill(*row, walk, kind, walk.position);
  }

  FN static void fill(Row& row, Row walk, u32 adj_list, u32 position) {
    walk.shift = row.shift, walk.adj_list = adj_list, walk.position = position;
    row = walk;
  }

  // Selecting

  // It is the greater, the later the round and the shorter the prefix.
  FN static u64 before_depth(const Row& walk) { return (u64)walk.round << 32 | ~walk.depth; }

  // In the first segment, a prefix that came sooner also has more iterations left.
  FN Mark<KEPT>* state_of(const Source& origin, const Row& walk, u32 segment) const {
    u32 count = walk.progress.counts[segment];
    if (!segment || origin.most[segment] == ~0u) {
      count = least(count, origin.least[segment] + !origin.least[segment]);
    }
    Mark<KEPT> wanted{};
    wanted.key[2] = (u64)count << 32 | walk.position << 1 | walk.half;
    for (u32 i = 0; i < KEPT; ++i) wanted.key[3 + i] = walk.progress.kept[i];
    return mark_of(wanted, walk, walk.round);
  }

  // An end is given once in all rounds, unless its paths have lengths to be put in order by.
  FN Mark<KEPT>* end_of(const Row& walk, u32 round) const {
    Mark<KEPT> wanted{};
    wanted.key[2] = NONE;
    return mark_of(wanted, walk, SELECTOR == ENDS ? 0 : round);
  }

  FN Mark<KEPT>* mark_of(Mark<KEPT>& wanted, const Row& walk, u64 round) const {
    wanted.key[0] = walk.node, wanted.key[1] = round << 32 | walk.source;
    u64 hashed = 0;
    for (const u64 word : wanted.key) {
      hashed = (hashed ^ hashed >> 29) * 0x9e3779b97f4a7c15ull + word;
    }
    const auto is_wanted = [&](const Mark<KEPT>& mark) {
      u64 difference = 0;
      for (u32 i = 0; i < 3 + KEPT; ++i) difference |= mark.key[i] ^ wanted.key[i];
      return !difference;
    };
    return find_or_add(run, marks, state.visits, epoch, mix_bits(hashed), is_wanted,
                       [&](Mark<KEPT>& mark) { mark = wanted; }).row;
  }

  FN static bool is_full(const Mark<KEPT>& mark, u64 depth, u64 room) {
    const u64 word = load(&mark.arrivals);
    return (u32)word >= room && !(GROUPS && word >> 32 == depth + 1);
  }

  // All that come in one level have the same depth.
  FN static bool let_in(Mark<KEPT>& mark, u64 depth, u64 room) {
    const u64 word = load(&mark.arrivals), stamp = (depth + 1) << 32;
    if (GROUPS && word >> 32 == depth + 1) return true;
    if ((u32)word >= room) return false;
    if (GROUPS) return compare_and_swap(&mark.arrivals, word, stamp | ((u32)word + 1)), true;
    const u32 rank = fetch_add(&mark.arrivals, 1);
    if (rank + 1 == room) fetch_add(&mark.arrivals, stamp);
    return rank < room;
  }

  // False if an earlier relaxed prefix can go wherever this one can. Each retry avoids fewer steps.
  FN static bool relax(Mark<KEPT>& mark, Row& walk, const Trail* avoided) {
    ROLLED for (u64 old = load(&mark.relaxed), seen;; old = seen) {
      const Trail* const common = old ? common_start((const Trail*)~old, avoided) : avoided;
      if (~(u64)common == old) return false;
      if ((seen = compare_and_swap(&mark.relaxed, old, ~(u64)common)) == old) {
        return walk.trail = {common, NONE}, walk.is_relaxed = true;
      }
    }
  }

  // A path waits in the queue for a level, until all that are as short have arrived.
  template <class C> FN bool arrive(Source& origin, const C& conditions, Row& walk) const {
    Mark<KEPT>* const end = end_of(walk, walk.round);
    if (!end || is_full(*end, walk.depth, origin.wanted)) return false;
    if (!walk.is_relaxed && !conditions.accepts(walk)) {
      if (walk.round) return false;
      walk.is_relaxed = true;
    }
    if (walk.is_relaxed) {
      if (load(&end->relaxed) >= before_depth(walk)) return false;
      atomic_max(&end->relaxed, before_depth(walk));
    } else if (!let_in(*end, walk.depth, origin.wanted)) {
      return false;
    }
    const bool is_decided = walk.is_relaxed ? SELECTOR != ENDS : is_filled(*end, origin);
    if (HAS_GOAL && is_decided) atomic_max(&origin.stop, before_depth(walk));
    if (SELECTOR == ENDS && !walk.is_relaxed) return true;
    return defer(walk, ARRIVED), false;
  }

  FN static bool is_filled(const Mark<KEPT>& end, const Source& origin) {
    return (u32)load(&end.arrivals) >= origin.wanted;
  }

  // The least length at which a round may have missed a path that is wanted.
  FN static u32 doubt_from(const Mark<KEPT>& end, const Source& origin) {
    const u64 word = load(&end.arrivals);
    const u32 relaxed = ~load(&end.relaxed), last = (word >> 32) - 1;
    return (u32)word >= origin.wanted && (u64)last + GROUPS <= relaxed ? NO_DOUBT : relaxed;
  }

  FN bool settle(Source& origin, const Row& walk) const {
    const Mark<KEPT>* const end = end_of(walk, walk.round);
    if (!end) return false;
    bool retries = walk.is_relaxed;
    u32 given_below = 0;
    if (SELECTOR == ENDS) {  // Any path will do, so doubt waits for the end of the round.
      retries = !is_filled(*end, origin);
      if (retries && load(&origin.deepest) >= ((u64)walk.round << 32 | walk.depth)) {
        Row later = walk;
        return ++later.depth, defer(later, ARRIVED), false;
      }
    } else {
      retries &= doubt_from(*end, origin) != NO_DOUBT;
      ROLLED for (u32 round = 0; round < walk.round; ++round) {
        const Mark<KEPT>* const earlier = end_of(walk, round);
        if (!earlier) return false;
        const u32 doubt = doubt_from(*earlier, origin);
        retries &= doubt != NO_DOUBT || !is_filled(*earlier, origin);
        if (doubt > given_below) given_below = doubt;
      }
    }
    if (retries && compare_and_swap<u64>(&origin.round, walk.round, walk.round + 1) == walk.round) {
      seed(origin, walk.source, walk.round + 1);
    }
    return !walk.is_relaxed && given_below <= walk.depth && walk.depth < doubt_from(*end, origin);
  }
};
