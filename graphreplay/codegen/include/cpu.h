// The primitives on the CPU. cuda.h has the same set and says what each promises.
// Shared words are written atomically, so that the items of a loop may run on any threads.

#define FN inline __attribute__((always_inline))
#define ROLLED
#define KERNEL(name, Shared) \
  static __attribute__((noinline)) void name(Shared* __restrict__ frame, State* state, \
                                             const Frame* inbox)

constexpr u32 MERGE_STRETCH = 256;

template <class T> FN T least(T a, T b) { return a < b ? a : b; }

FN u64 bits_of(f64 value) { return __builtin_bit_cast(u64, value); }
FN f64 float_of(u64 bits) { return __builtin_bit_cast(f64, bits); }
FN i64 multiply_high(i64 a, i64 b) { return (__int128)a * b >> 64; }
FN f64 float_root(f64 a) { return __builtin_sqrt(a); }
FN f64 float_modulo(f64 a, f64 b) { return __builtin_fmod(a, b); }
FN f64 float_power(f64 base, f64 exponent) { return __builtin_pow(base, exponent); }

// Memory that other threads are writing

template <class T> FN T load(const T* at) { return __atomic_load_n(at, __ATOMIC_RELAXED); }
FN u64 load_acquire(const u64* at) { return __atomic_load_n(at, __ATOMIC_ACQUIRE); }
FN void store_release(u64* at, u64 value) { __atomic_store_n(at, value, __ATOMIC_RELEASE); }
FN u64 peek(const u64* at) { return load(at); }
FN void fence() { __atomic_thread_fence(__ATOMIC_ACQ_REL); }
FN u64 fetch_add(u64* at, u64 value) { return __atomic_fetch_add(at, value, __ATOMIC_RELAXED); }
FN void set_bits(u32* at, u32 bits) { __atomic_fetch_or(at, bits, __ATOMIC_RELAXED); }

template <class T> FN T swap_if(T* at, T expected, T value) {
  __atomic_compare_exchange_n(at, &expected, value, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
  return expected;
}

template <class F> FN void update(u64* at, F f) {
  for (u64 old = load(at), seen; f(old) != old && (seen = swap_if(at, old, f(old))) != old;) {
    old = seen;
  }
}

FN void fetch_add(f64* at, f64 value) {
  update((u64*)at, [&](u64 old) { return bits_of(float_of(old) + value); });
}

FN void raise_to(u64* at, u64 value) {
  update(at, [&](u64 old) { return old < value ? value : old; });
}

FN u64 reserve(u64* at, u64 fixed, u32 amount = 0) { return fetch_add(at, fixed + amount); }

template <class Total> FN void commit_together(Total* target, Total own) {
  if (target) own.commit(target);
}

// Control

// Python's C API, by address. A run starts out holding the GIL, which costs a short one nothing.
// A long one releases it, and takes it back now and then to call `check`. That lets signal
// handlers run; if it raises, the run is cancelled and the caller gets the exception.
struct Interpreter {
  void* (*save_thread)();
  void (*restore_thread)(void*);
  void* (*call)(void*);
  void (*release)(void*);
  void* check;
};

constexpr u64 TICKS_HOLDING_GIL = 1 << 15, TICKS_BETWEEN_CHECKS = 1 << 19, STRETCH = 1024;

FN void hold_gil(Run run) {
  if (run.control.saved) run.launch.interpreter->restore_thread(run.control.saved);
  run.control.saved = nullptr;
}

static __attribute__((noinline)) void call_python(Run run, void* function) {
  const Interpreter& python = *run.launch.interpreter;
  run.control.ticks = 0;
  if (run.control.status.halt & CANCELLED) return;
  hold_gil(run);
  if (void* result = python.call(function)) python.release(result);
  else set_bits(&run.control.status.halt, CANCELLED);
  run.control.saved = python.save_thread();
}

FN void poll(Run run) { call_python(run, run.launch.interpreter->check); }

// Counts work done, and says whether to go on.
FN bool tick(Run run, u64 items) {
  run.control.ticks += items;
  if (run.control.ticks < (run.control.saved ? TICKS_BETWEEN_CHECKS : TICKS_HOLDING_GIL)) {
    return true;
  }
  poll(run);
  return !run.control.status.halt;
}

FN bool is_leader() { return true; }
FN void count_turn(Run run) { tick(run, 16); }
FN void decide(Run run, u64, u32 value) { run.launch.outbox->decision = value; }
template <class F> FN void when_all_done(Run, F f) { f(); }

// Loops

// The `index`th of `count` items in an order drawn from `seed`, to make order bugs show.
static __attribute__((noinline)) u64 shuffled(u64 seed, u64 index, u64 count) {
  const u32 bits = 64 - __builtin_clzll(count);
  const u64 mask = NONE >> (64 - bits), key = (seed + count) * 0x9e3779b97f4a7c15ull;
  do {  // Each round permutes [0, mask], so repeating it comes back below `count`.
    for (u32 round = 0; round < 3; ++round) {
      index = (index * (key >> 8 * round | 1) + (key >> (40 - 8 * round))) & mask;
      index ^= index >> (bits + 1) / 2;
    }
  } while (index >= count);
  return index;
}

template <class Enough, class F> FN void each_row(Run run, u64 count, Enough enough, F f) {
  if (run.control.status.halt) return;
  const u64 seed = run.launch.shuffle;
  for (u64 done = 0; done < count && !enough();) {
    const u64 from = seed ? shuffled(seed, done, count) : done;
    const u64 size = seed ? 1 : least(count - done, STRETCH);
    for (u64 row = from; row < from + size; ++row) f(row);
    done += size;
    if (!tick(run, size)) return;
  }
}

static __attribute__((noinline)) u32 find_owner(const u64* first, Window window, u64 at) {
  while (window.high - window.low > 1) {
    const u32 middle = (window.low + window.high) / 2;
    (first[middle] <= at ? window.low : window.high) = middle;
  }
  return window.low;
}

template <class Enough, class F>
FN void each_unit(Run run, const u64* first, Window window, Enough enough, F f) {
  if (run.control.status.halt) return;
  const u64 seed = run.launch.shuffle, count = window.end - window.begin;
  u32 row = find_owner(first, window, window.begin);
  for (u64 done = 0; done < count && !enough();) {
    const u64 from = window.begin + (seed ? shuffled(seed, done, count) : done);
    if (seed) row = find_owner(first, window, from);
    const u64 stop = row + 1 < window.high ? least(first[row + 1], window.end) : window.end;
    const u64 size = seed ? 1 : least(stop - from, STRETCH);
    for (u64 unit = from; unit < from + size; ++unit) f(row, unit);
    done += size;
    row += from + size == stop;
    if (!tick(run, size)) return;
  }
}

template <class Before>
FN void sort_each_tile(Run run, u32* order, u32 count, u32 keep, Before before) {
  const u64 tiles = ((u64)count + SORT_TILE - 1) / SORT_TILE;
  each_row(run, tiles, [&] { return run.control.status.halt; }, [&](u64 tile) {
    const u32 base = tile * SORT_TILE, size = least(count - base, SORT_TILE);
    u32 runs[2][SORT_TILE], side = 0;
    for (u32 i = 0; i < size; ++i) runs[0][i] = base + i;
    for (u32 width = 1; width < size; width *= 2, side ^= 1) {
      const u32* from = runs[side];
      for (u32 start = 0, kept = least(width, keep); start < size; start += 2 * width) {
        u32 a = start, b = least(start + width, size);
        const u32 a_end = least(a + kept, size), b_end = least(b + kept, size);
        const u32 end = start + least(a_end - a + b_end - b, keep);
        for (u32 i = start; i < end; ++i) {
          const bool left = b == b_end || (a < a_end && before(from[a], from[b]));
          runs[side ^ 1][i] = from[left ? a++ : b++];
        }
      }
    }
    for (u32 i = 0; i < least(size, keep); ++i) order[base + i] = runs[side][i];
    tick(run, 8 * size);
  });
}

FN void copy_words(u64* to, const u64* from, u64 count) {
  if (count) __builtin_memcpy(to, from, 8 * count);
}

FN void zero_words(u64* to, u32 count) { __builtin_memset(to, 0, 8 * count); }
FN void wait_for_block() {}
FN void signal_host(u64* at, u64 value) { store_release(at, value); }
