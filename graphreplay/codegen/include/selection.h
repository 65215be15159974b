// Percentiles by radix selection, for all groups at once. Each pass counts a group's values in
// sixteen equal parts of the range that holds the wanted one, and the range then shrinks to one part.

struct Selection {
  enum Stage : u64 { NARROWING, FINDING_NEXT, DONE };
  static constexpr u32 BITS = 4;

  Stage stage;
  u64 low, gap;  // The range is of `~gap` ranks after `low`, so that zeros stand for all.
  u64 count, skip;  // Of all values, and of those in the range that come before the wanted one.
  u64 found, next;
  MaxRank highest, lowest;  // Of the ranks in the range. The second is complemented.
  Count parts[1 << BITS];

  FN u32 shift() const { return 64 - BITS - leading_zeros(~gap | 1 << (BITS - 1)); }

  FN void observe(u64 rank, PartialAggregate<Count>& counter) {
    if (rank - low > ~gap || stage == DONE) return;
    MaxRank{~rank}.commit(&lowest);
    if (stage == FINDING_NEXT) return;
    MaxRank{rank}.commit(&highest);
    counter.add(parts + ((rank - low) >> shift()), {1});
  }

  // Ends a pass, and says whether another is needed. A bad fraction fails when it is read.
  FN bool narrow(f64 fraction, bool interpolates) {
    if (stage == FINDING_NEXT) next = ~lowest.rank, stage = DONE;
    if (stage == DONE) return false;
    if (!count) {
      ROLLED for (const Count& part : parts) count += part.rows;
      if (!count || !(fraction >= 0 && fraction <= 1)) return stage = DONE, false;
      skip = interpolates ? (u64)(fraction * (count - 1)) : discrete_place(fraction, count);
    }
    u64 part = 0;
    ROLLED while (part + 1 < 1 << BITS && skip >= parts[part].rows) skip -= parts[part++].rows;
    const bool is_repeated = skip + 1 < parts[part].rows;
    const u64 first = low + (part << shift());
    const u64 last = first + least((1ull << shift()) - 1, highest.rank - first);
    low = first < ~lowest.rank ? ~lowest.rank : first, gap = ~(last - low);
    highest = lowest = {};
    ROLLED for (Count& each : parts) each = {};
    if (low < last) return true;

    found = next = low;
    if (!interpolates || is_repeated || low == NONE) return stage = DONE, false;
    return gap = ++low, stage = FINDING_NEXT, true;
  }

  template <class T> FN Item<T> discrete(Faults fail, f64 fraction, T zero) const {
    if (!is_fraction(fail, fraction) || !count) return absent<T>();
    return {of_rank(found, zero), false};
  }

  FN Item<f64> continuous(Faults fail, f64 fraction, f64) const {
    if (!is_fraction(fail, fraction) || !count) return absent<f64>();
    const f64 place = fraction * (count - 1), below = of_rank(found, f64{});
    const u64 whole = place;
    if (place == whole) return {below, false};
    return {below * (whole + 1 - place) + of_rank(next, f64{}) * (place - whole), false};
  }
};

struct Candidate {
  Selection* selection;
  u64 rank;
};
