// The primitives on the CPU. cuda.h has the same set and says what each promises.
// workers.h declares those that are not inlined.

#define FN inline __attribute__((always_inline))
#define INLINED __attribute__((always_inline))
#define OUTLINED __attribute__((noinline))
#define ROLLED
#define TABLE static const
#define KERNEL(name, Shared) \
  void name(Shared* __restrict__ arg_block, State* state_block, const ArgumentBlock* arg_buffer)

constexpr u32 LANES = 1, MERGE_BATCH = 256, STEPS_PER_CHECK = 2048, STAGED_BYTES = 8192;

template <class T> FN T least(T a, T b) { return a < b ? a : b; }

FN u64 bits_of(f64 value) { return __builtin_bit_cast(u64, value); }
FN f64 float_of(u64 bits) { return __builtin_bit_cast(f64, bits); }
FN i64 multiply_high(i64 a, i64 b) { return (__int128)a * b >> 64; }
FN int leading_zeros(u64 bits) { return __builtin_clzll(bits); }
FN int trailing_zeros(u64 bits) { return __builtin_ctzll(bits); }
FN f64 float_root(f64 a) { return __builtin_sqrt(a); }
FN f64 float_modulo(f64 a, f64 b) { return __builtin_fmod(a, b); }
FN f64 float_power(f64 base, f64 exponent) { return __builtin_pow(base, exponent); }

FN u64 first_word(const u8* bytes, u64 size) {
  u64 word = 0;
  if (size >= 8) __builtin_memcpy(&word, bytes, 8);
  else while (size--) word = word << 8 | bytes[size];
  return word;
}

// Without the empty statement, GCC drops calls of a function that does nothing but prefetch.
FN void prefetch(const void* at) {
  __builtin_prefetch(at);
  asm volatile("");
}

// Memory that other threads are writing. A locked instruction waits for every cache miss before
// it, which makes a kernel several times slower, so one is used only while worker threads run.

FN bool is_single_threaded() { return __builtin_expect(!worker_groups, 1); }
template <class T> FN T load(const T* at) { return __atomic_load_n(at, __ATOMIC_RELAXED); }
template <class T> FN void store(T* at, T value) { __atomic_store_n(at, value, __ATOMIC_RELAXED); }
FN u64 load_acquire(const u64* at) { return __atomic_load_n(at, __ATOMIC_ACQUIRE); }
FN void store_release(u64* at, u64 value) { __atomic_store_n(at, value, __ATOMIC_RELEASE); }
template <class T> FN T load_cached(const T* at) { return load(at); }
FN void fence() { __atomic_thread_fence(__ATOMIC_ACQ_REL); }
FN void atomic_or(u32* at, u32 bits) { __atomic_fetch_or(at, bits, __ATOMIC_RELAXED); }

FN u64 fetch_add(u64* at, u64 value) {
  if (is_single_threaded()) return (*at += value) - value;
  return __atomic_fetch_add(at, value, __ATOMIC_RELAXED);
}

FN u32 fetch_add(u32* at, u32 value) {
  if (is_single_threaded()) return (*at += value) - value;
  return __atomic_fetch_add(at, value, __ATOMIC_RELAXED);
}

template <class T> FN T compare_and_swap(T* at, T expected, T value) {
  if (is_single_threaded()) return *at == expected ? (*at = value, expected) : *at;
  __atomic_compare_exchange_n(at, &expected, value, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
  return expected;
}

// Returns what was there.
template <class F> FN u64 update(u64* at, F f) {
  u64 old = load(at);
  for (u64 seen; f(old) != old && (seen = compare_and_swap(at, old, f(old))) != old;) old = seen;
  return old;
}

FN f64 fetch_add(f64* at, f64 value) {
  const auto sum = [&](u64 old) { return bits_of(float_of(old) + value); };
  if (!is_single_threaded()) return float_of(update((u64*)at, sum));
  const f64 old = *at;
  return *at += value, old;
}

FN void atomic_max(u64* at, u64 value) {
  update(at, [&](u64 old) { return old < value ? value : old; });
}

FN void atomic_max_if_greater(u64* at, u64 value) { atomic_max(at, value); }
FN u64 reserve(u64* at, u64 fixed, u32 amount = 0) { return fetch_add(at, fixed + amount); }

// Threads that update the same few groups would fight over them, so each keeps its latest ones.
template <class Accumulator> struct PreAggregator {
  static constexpr u32 BITS = 13, TRIES = 4, SLOTS = (1 << BITS) + TRIES;

  struct Entry {
    Accumulator* target;
    Accumulator own;
  }* entries = nullptr;

  FN void submit(Accumulator* target, Accumulator own) {
    if (is_single_threaded()) own.commit(target);
    else entries = keep(entries, target, own);
  }

  FN void flush(Accumulator* target, Accumulator own) const {
    if (target) own.commit(target);
    if (entries) drain(entries);
  }

  static OUTLINED Entry* keep(Entry* entries, Accumulator* target,
                                               Accumulator own) {
    if (!entries && !(entries = (Entry*)__builtin_calloc(SLOTS, sizeof(Entry)))) {
      return own.commit(target), entries;
    }
    Entry* const first = entries + ((u64)target * 0x9e3779b97f4a7c15ull >> (64 - BITS));
    for (Entry* slot = first; slot < first + TRIES; ++slot) {
      if (slot->target == target) return slot->own.merge(own), entries;
      if (!slot->target) return *slot = {target, own}, entries;
    }
    first->own.commit(first->target);
    return *first = {target, own}, entries;
  }

  static OUTLINED void drain(Entry* entries) {
    for (Entry* slot = entries; slot < entries + SLOTS; ++slot) {
      if (slot->target) slot->own.commit(slot->target);
    }
    __builtin_free(entries);
  }
};

// Control

constexpr i64 guard = 0;  // There is no slow path.
FN bool passes_guard(Run, i64) { return true; }
FN void decide(Run run, i64, u64, u32 value) { run.launch.status_buffer->decision = value; }

// The leader does not leave a loop before its workers have left the kernel.
template <class F> FN void when_all_done(Run, F f) {
  if (is_leader()) f();
}

FN void await_previous(State*) {}

template <class F> FN void take_levels(Run run, const Window&, F take) {
  bool more;
  take(run, more);
}

struct Timer {
  FN bool expired() const { return true; }  // `is_cancelled` keeps the time.
};

// Loops

template <class Stop, class F> FN void each_row(Run run, u64 count, Stop stop, F f) {
  for (Morsels items(run, count); !stop() && items.next();) {
    for (u64 row = items.from, end = items.to; row < end; ++row) f(row);
  }
}

// Calls `f(row, from, to)` for runs of units that have the same row.
template <class Stop, class F>
FN void each_span(Run run, const u64* first, Window window, Stop stop, F f) {
  u64 at = NONE;
  u32 row = 0;
  for (Morsels units(run, window.end - window.begin); !stop() && units.next();) {
    const u64 from = window.begin + units.from, end = window.begin + units.to;
    if (at != from) row = find_owner(first, window, at = from);
    while (at < end) {
      const u64 row_end = row + 1 < window.high ? first[row + 1] : window.end;
      f(row, at, least(row_end, end));
      row += (at = least(row_end, end)) == row_end;
    }
  }
}

template <class Stop, class F>
FN void each_unit(Run run, const u64* first, Window window, Stop stop, F f) {
  each_span(run, first, window, stop, [&](u32 row, u64 at, u64 end) {
    for (; at < end; ++at) f(row, at);
  });
}

template <class Stop, class Test, class F>
FN void each_compacted_unit(Run run, const u64* first, Window window, Stop stop, Test passes, F f) {
  each_unit(run, first, window, stop, [&](u32 row, u64 unit) {
    if (passes(row, unit)) f(row, unit);
  });
}

template <class Stop, class Test, class F>
FN void each_compacted_row(Run run, u64 count, Stop stop, Test passes, F f) {
  each_row(run, count, stop, [&](u64 row) {
    if (passes(row)) f(row);
  });
}

// `mask(row, unit, count)` has a bit for each of up to 64 units, set if `f` may want it.
template <class Stop, class Mask, class F>
FN void each_filtered_unit(Run run, const u64* first, Window window, Stop stop, Mask mask,
                           F f) {
  each_span(run, first, window, stop, [&](u32 row, u64 at, u64 end) {
    for (; at < end; at += 64) {
      u64 wanted = mask(row, at, least<u64>(end - at, 64));
      for (; wanted; wanted &= wanted - 1) f(row, at + trailing_zeros(wanted));
    }
  });
}

// Takes units in groups, so that what `prefetcher` prefetches for one group arrives all at once.
template <class Stop, class Prefetcher, class F>
FN void each_unit(Run run, const u64* first, Window window, Stop stop, Prefetcher prefetcher, F f) {
  constexpr u32 GROUP = 64;
  u64 at = NONE;
  u32 row = 0, rows[GROUP];
  for (Morsels units(run, window.end - window.begin); !stop() && units.next();) {
    const u64 from = window.begin + units.from, end = window.begin + units.to;
    if (at != from) row = find_owner(first, window, at = from);
    for (u32 size; (size = least<u64>(end - at, GROUP)); at += size) {
      for (u32 i = 0; i < size; ++i) {
        row += row + 1 < window.high && first[row + 1] <= at + i;
        prefetcher(rows[i] = row, at + i);
      }
      for (u32 i = 0; i < size; ++i) f(rows[i], at + i);
    }
  }
}

FN bool all_lanes(bool holds) { return holds; }
FN u32 sum_of_lanes(u32 value) { return value; }

struct ThreadGroup {
  static constexpr u32 SIZE = 1, WORDS = 3 << 12, rank = 0;

  u32 own[WORDS];

  FN u32* words() { return own; }
  FN static void increment(u32* word) { ++*word; }
  FN static void wait() {}

  template <class F> FN static void each_item(Run run, u64 count, F f) {
    each_row(run, count, [] { return false; }, f);
  }
};

using Warp = ThreadGroup;
using Block = ThreadGroup;

template <class Before>
FN void sort_each_tile(Run run, u32* order, u32 count, u32 keep, Before before) {
  const u64 tiles = ((u64)count + SORT_TILE - 1) / SORT_TILE;
  each_row(run, tiles, [] { return false; }, [&](u64 tile) {
    const u32 base = tile * SORT_TILE, size = least(count - base, SORT_TILE);
    u32 runs[2][SORT_TILE], parity = 0;
    for (u32 i = 0; i < size; ++i) runs[0][i] = base + i;
    for (u32 width = 1; width < size; width *= 2, parity ^= 1) {
      const u32* from = runs[parity];
      for (u32 start = 0, kept = least(width, keep); start < size; start += 2 * width) {
        u32 a = start, b = least(start + width, size);
        const u32 a_end = least(a + kept, size), b_end = least(b + kept, size);
        const u32 end = start + least(a_end - a + b_end - b, keep);
        for (u32 i = start; i < end; ++i) {
          const bool left = b == b_end || (a < a_end && before(from[a], from[b]));
          runs[parity ^ 1][i] = from[left ? a++ : b++];
        }
      }
    }
    for (u32 i = 0; i < least(size, keep); ++i) order[base + i] = runs[parity][i];
  });
}

FN void copy_words(u64* to, const u64* from, u64 count) {
  if (count) __builtin_memcpy(to, from, 8 * count);
}

FN void zero_words(u64* to, u32 count) { __builtin_memset(to, 0, 8 * count); }
FN void wait_for_block() {}
FN void signal_host(u64* at, u64 value) { store_release(at, value); }
