// A merge sort of row numbers: tiles first, then passes that double the width of the runs.
// Every run is cut to the `keep` rows that can still matter, which makes it a top-k as well.

struct SortState {
  u64 count;
  u64 keep;
  u64 width;
  u64 parity;  // Which half of the buffer's index holds the runs.
};

template <class Row> FN u32* runs_of(const Buffer<Row>& buffer, u64 parity) {
  return (u32*)buffer.index + parity * buffer.capacity;
}

template <class Row>
FN const Row& ranked(const Buffer<Row>& buffer, const SortState& sorter, u64 at) {
  return buffer.rows[runs_of(buffer, sorter.parity)[at]];
}

// Row numbers settle ties, so no two rows are equal.
template <class Row> struct RowOrder {
  CancelCheck& cancel_check;
  const Row* rows;

  FN bool operator()(u32 a, u32 b) const {
    const int sign = compare(cancel_check, rows[a], rows[b]);
    return sign ? sign < 0 : a < b;
  }
};

template <class Row>
FN void sort_tiles(CancelCheck& cancel_check, const Buffer<Row>& buffer, u64 count, u64 keep) {
  const RowOrder<Row> before{cancel_check, buffer.rows};
  sort_each_tile(cancel_check.run, runs_of(buffer, 0), count, least(keep, count), before);
}

// Each item writes a batch of a merged run, and bisects for where its two inputs start.
template <class Row>
FN void merge_runs(CancelCheck& cancel_check, const Buffer<Row>& buffer, const SortState& sorter) {
  const RowOrder<Row> before{cancel_check, buffer.rows};
  const u64 count = sorter.count, keep = sorter.keep, width = sorter.width;
  const u32 items = (least(2 * width, keep) + MERGE_BATCH - 1) / MERGE_BATCH;
  const u64 pairs = (count + 2 * width - 1) / (2 * width);
  each_row(cancel_check.run, pairs * items, NeverStop{}, [&](u32 item) {
    const u64 start = item / items * 2 * width, split = least(start + width, count);
    const u32* const left = runs_of(buffer, sorter.parity) + start;
    const u32* const right = runs_of(buffer, sorter.parity) + split;
    const u32 lefts = least(split - start, keep), rights = least(least(count - split, width), keep);
    const u32 from = item % items * MERGE_BATCH;
    const u32 to = least<u64>(least(from + MERGE_BATCH, lefts + rights), keep);
    if (from >= to) return;

    u32 a = from - least(from, rights);
    for (u32 high = least(from, lefts); a < high;) {
      const u32 middle = a + (high - a) / 2;
      if (before(left[middle], right[from - middle - 1])) a = middle + 1;
      else high = middle;
    }
    u32* const merged = runs_of(buffer, sorter.parity ^ 1) + start;
    ROLLED for (u32 at = from, b = from - a; at < to; ++at) {
      const bool take_left = b == rights || (a < lefts && before(left[a], right[b]));
      merged[at] = take_left ? left[a++] : right[b++];
    }
  });
}

// Ends a pass, and says whether another is needed.
FN bool next_pass(Run run, SortState& sorter) {
  sorter.parity ^= 1;
  count_iteration(run);
  return (sorter.width *= 2) < sorter.count && !load(&run.control.status.halt);
}

// Among rows sorted by scope first, how many of the same scope come before the one at `at`.
template <class Row, class ScopeOf>
FN u64 rank_in_scope(const Buffer<Row>& buffer, const SortState& sorter, u64 at, ScopeOf scope_of) {
  const i64 scope = scope_of(ranked(buffer, sorter, at));
  u64 low = 0;
  for (u64 high = at; low < high;) {
    const u64 middle = (low + high) / 2;
    if (scope_of(ranked(buffer, sorter, middle)) < scope) low = middle + 1;
    else high = middle;
  }
  return at - low;
}

// A top-k whose input comes in chunks. Its rows are cut back to the best `keep` now and then, and
// the last of those is a bound that later rows must beat.
struct TopK {
  u64 kept;    // The bound's place, counted from one, or zero if there is none yet.
  u64 merit;   // The complemented coarse rank of the bound's first key.
  u64 window;

  // Windows grow, so that a bound is known early. Without a limit there is only one.
  FN u64 next_window(u64 most) {
    return most == NONE ? NONE : window = least(4 * window + SORT_TILE, most);
  }
};
