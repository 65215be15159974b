// Accumulators for aggregates. All start as zeros, and none depends on the order of its rows,
// apart from the rounding of float sums.

struct Count {
  u64 rows;

  FN void merge(Count other) { rows += other.rows; }
  FN void commit(Count* to) const { fetch_add(&to->rows, rows); }
};

// 128 bits, so that only a final sum can overflow.
struct IntegerSum {
  u64 low, high;

  FN static IntegerSum of(i128 value) { return {(u64)value, (u64)(value >> 64)}; }
  FN i128 total() const { return (u128)high << 64 | low; }
  FN bool fits() const { return high == (u64)((i64)low >> 63); }
  FN i64 checked(Faults fail) const { return fits() ? (i64)low : fail(INTEGER_OVERFLOW); }
  FN f64 rounded() const { return fits() ? (f64)(i64)low : (i64)high * 0x1p64 + low; }

  FN void merge(IntegerSum other) {
    low += other.low;
    high += other.high + (low < other.low);
  }

  FN void commit(IntegerSum* to) const {
    const u64 carried = high + (fetch_add(&to->low, low) + low < low);
    if (carried) fetch_add(&to->high, carried);
  }
};

// A sum of numbers of either kind, which is an integer until it meets a float.
struct NumberSum {
  IntegerSum integers;
  f64 floats;
  u64 has_float;

  FN static NumberSum of(f64 value) { return {{}, value, 1}; }
  FN static NumberSum of(Any value) {
    if (value.tag == TAG_FLOAT) return of(float_of(value.bits));
    return {IntegerSum::of((i64)value.bits), 0, 0};
  }

  FN f64 rounded() const { return floats + integers.rounded(); }
  FN Any checked(Faults fail) const {
    return has_float ? tagged(rounded()) : tagged(integers.checked(fail));
  }

  FN void merge(NumberSum other) {
    integers.merge(other.integers);
    floats += other.floats;
    has_float |= other.has_float;
  }

  FN void commit(NumberSum* to) const {
    if (integers.low | integers.high) integers.commit(&to->integers);
    if (!has_float) return;
    fetch_add(&to->floats, floats);
    atomic_max_if_greater(&to->has_float, 1);
  }
};

// Sums for a standard deviation. They are taken about the first value seen, as sums about zero
// would cancel where values are large and close together.
struct Moments {
  f64 sum, squares;
  u64 rows;

  FN static Moments of(u64* pivot, f64 value) {
    u64 held = load(pivot);  // Complemented, so that zero means none yet.
    if (!held) held = compare_and_swap(pivot, 0ull, ~bits_of(value));
    const f64 offset = value - (held ? float_of(~held) : value);
    return {offset, offset * offset, 1};
  }

  FN f64 deviation(u64 lost_degrees) const {
    if (rows < 2) return 0;
    const f64 spread = squares - sum * sum / rows;
    return float_root((spread < 0 ? 0 : spread) / (rows - lost_degrees));
  }

  FN void merge(Moments other) { sum += other.sum, squares += other.squares, rows += other.rows; }
  FN void commit(Moments* to) const {
    fetch_add(&to->sum, sum);
    fetch_add(&to->squares, squares);
    fetch_add(&to->rows, rows);
  }
};

// One-word values as unsigned ranks in the order of ORDER BY, and back.
FN u64 rank_of(bool value) { return value; }
FN u64 rank_of(u64 value) { return value; }
FN u64 rank_of(i64 value) { return value ^ SMALLEST; }
FN u64 rank_of(f64 value) {
  const u64 bits = value != value ? LARGEST : bits_of(value);
  return (i64)bits < 0 ? ~bits : bits ^ SMALLEST;
}

FN bool of_rank(u64 rank, bool) { return rank; }
FN u64 of_rank(u64 rank, u64) { return rank; }
FN i64 of_rank(u64 rank, i64) { return rank ^ SMALLEST; }
FN f64 of_rank(u64 rank, f64) { return float_of((i64)rank < 0 ? rank ^ SMALLEST : ~rank); }

// The highest rank seen. For a minimum, ranks are complemented.
struct MaxRank {
  u64 rank;

  FN void merge(MaxRank other) { rank = other.rank > rank ? other.rank : rank; }
  FN void commit(MaxRank* to) const { atomic_max_if_greater(&to->rank, rank); }
};

// The minimum (`sign` -1) or maximum (+1) of values too wide for an atomic. A value that takes
// the lead is copied to the heap, and `best` holds its address.
template <class T> FN void update_extreme(Heap heap, u64* best, T value, int sign) {
  T* copy = nullptr;
  ROLLED while (true) {
    const u64 seen = load_acquire(best);
    if (seen && sign * order(heap.cancel_check, value, *(T*)seen) <= 0) return;
    if (!copy) {
      if (!(copy = heap.allocate<T>(1))) return;
      *copy = value;
      fence();
    }
    if (compare_and_swap(best, seen, (u64)copy) == seen) return;
  }
}

// A thread's share of an aggregate. It touches common memory only when its rows change group.
template <class Accumulator> struct PartialAggregate : PreAggregator<Accumulator> {
  Accumulator* target = nullptr;
  Accumulator own = {};

  FN void add(Accumulator* to, Accumulator value) {
    if (to == target) return own.merge(value);
    if (target) this->submit(target, own);
    target = to;
    own = value;
  }

  FN void finish() const { this->flush(target, own); }
};
