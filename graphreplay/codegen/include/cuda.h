// The primitives on a GPU. cpu.h has the same set. Grids are fixed, so every loop strides.

#define FN __device__ __forceinline__
#define INLINED __attribute__((always_inline))
#define OUTLINED FN  // Marks what is rare, and would only lengthen the CPU's compile.
#define ROLLED _Pragma("unroll 1")  // Marks a loop that is not worth unrolling.
#define TABLE __device__ const
#define KERNEL(name, Shared) \
  extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM) \
  name(Shared* __restrict__ arg_block, State* state_block, const ArgumentBlock* arg_buffer, \
       i64 guard)

extern "C" __device__ __cudart_builtin__ void cudaGraphSetConditional(u64 handle, u32 value);

constexpr u32 WARP = 32, ALL_LANES = ~0u;
constexpr u32 LANES = WARP;  // The threads that take consecutive rows in step.
constexpr u32 MERGE_BATCH = 8, SMALL_LEVEL = THREADS, STEPS_PER_CHECK = 256;
constexpr u32 STAGED_BYTES = 0;  // A warp reserves its rows together.

template <class T> FN T least(T a, T b) { return a < b ? a : b; }

FN u64 bits_of(f64 value) { return __double_as_longlong(value); }
FN f64 float_of(u64 bits) { return __longlong_as_double(bits); }
FN i64 multiply_high(i64 a, i64 b) { return __mul64hi(a, b); }
FN int leading_zeros(u64 bits) { return __clzll(bits); }
FN int trailing_zeros(u64 bits) { return __ffsll(bits) - 1; }
FN f64 float_root(f64 a) { return sqrt(a); }
FN f64 float_modulo(f64 a, f64 b) { return fmod(a, b); }

// Up to eight bytes from any address, and then zeros. Their reads are all under way at once.
FN u64 first_word(const u8* bytes, u64 size) {
  u64 word = 0;
  for (u32 i = 0; i < 8; ++i) word |= (u64)(i < size ? bytes[i] : 0) << 8 * i;
  return word;
}

// CUDA's pow may be two units off in the last place, even where the exact result fits.
FN f64 float_power(f64 base, f64 exponent) {
  if (exponent == 2) return base * base;
  const f64 result = pow(base, exponent);
  const bool whole = base == rint(base) && exponent == rint(exponent) && exponent >= 0;
  return whole && fabs(result) < 0x1p50 ? rint(result) : result;
}

// Memory that other threads are writing

FN bool is_single_threaded() { return false; }
template <class T> FN T load(const T* at) { return *(const volatile T*)at; }
template <class T> FN void store(T* at, T value) { *(volatile T*)at = value; }

FN u64 load_acquire(const u64* at) {
  u64 value;
  asm volatile("ld.acquire.gpu.u64 %0, [%1];" : "=l"(value) : "l"(at) : "memory");
  return value;
}

FN void store_release(u64* at, u64 value) {
  asm volatile("st.release.gpu.u64 [%0], %1;" : : "l"(at), "l"(value) : "memory");
}

// A guess that may be stale, for words that only ever change by `compare_and_swap`.
template <class T> FN T load_cached(const T* at) { return __ldca(at); }

FN void fence() { __threadfence(); }
FN void yield_thread() {}
FN void prefetch(const void*) {}
FN u64 fetch_add(u64* at, u64 value) { return atomicAdd(at, value); }
FN u32 fetch_add(u32* at, u32 value) { return atomicAdd(at, value); }
FN f64 fetch_add(f64* at, f64 value) { return atomicAdd(at, value); }
FN void atomic_max(u64* at, u64 value) { atomicMax(at, value); }
FN void atomic_or(u32* at, u32 bits) { atomicOr(at, bits); }
template <class T> FN T compare_and_swap(T* at, T expected, T value) {
  return atomicCAS(at, expected, value);
}

// For a word that seldom rises. Outside shared memory, a load first is cheaper.
FN void atomic_max_if_greater(u64* at, u64 value) {
  if (__isShared(at) || value > load(at)) atomic_max(at, value);
}

// Adds `fixed + amount` to a counter and returns what it held, with one atomic for each warp.
// All threads of the kernel must name the same counter and the same `fixed`.
FN u64 reserve(u64* counter, u64 fixed, u32 amount = 0) {
  const u32 mask = __activemask(), lane = threadIdx.x % WARP, leader = __ffs(mask) - 1;
  const u32 earlier = (1u << lane) - 1;
  u64 before = fixed * __popc(mask & earlier), total = fixed * __popc(mask), base = 0;
  // Summing bit by bit takes few steps, as amounts are mostly small, and allows idle lanes.
  ROLLED for (u32 bit = 0; __any_sync(mask, amount); amount >>= 1, ++bit) {
    const u32 set = __ballot_sync(mask, amount & 1);
    before += (u64)__popc(set & earlier) << bit;
    total += (u64)__popc(set) << bit;
  }
  if (lane == leader) base = atomicAdd(counter, total);
  return __shfl_sync(mask, base, leader) + before;
}

// If all the targets of a warp are the same, its first thread is left with the whole aggregate.
template <class Accumulator> FN void merge_in_warp(Accumulator*& target, Accumulator& own) {
  const u32 holders = __ballot_sync(ALL_LANES, target != nullptr);
  if (!holders) return;
  Accumulator* const shared = (Accumulator*)__shfl_sync(ALL_LANES, (u64)target, __ffs(holders) - 1);
  if (!__all_sync(ALL_LANES, !target || target == shared)) return;
  ROLLED for (u32 distance = WARP / 2; distance; distance /= 2) {
    u64 words[sizeof(Accumulator) / 8];
    memcpy(words, &own, sizeof(Accumulator));
    for (u64& word : words) word = __shfl_down_sync(ALL_LANES, word, distance);
    Accumulator other;
    memcpy(&other, words, sizeof(Accumulator));
    own.merge(other);
  }
  target = threadIdx.x % WARP ? nullptr : shared;
}

// Takes partial aggregates, and has committed them all by the end of `flush`. Atomics on one word
// wait for each other, so a block keeps the first groups that it meets in shared memory.
template <class Accumulator> struct PreAggregator {
  struct Entry {
    u64 target;
    Accumulator own;
  };
  static constexpr u32 SLOTS = 8192 / sizeof(Entry), TRIES = 2;

  // Those of one kind in a kernel have the same slots, as their targets tell them apart.
  FN static Entry* slots() {
    __shared__ Entry entries[SLOTS];
    return entries;
  }

  FN PreAggregator() {
    ROLLED for (u32 i = threadIdx.x; i < SLOTS; i += THREADS) slots()[i] = {};
    __syncthreads();
  }

  FN void submit(Accumulator* target, Accumulator own) const {
    const u32 first = __umulhi((u64)target * 0x9e3779b97f4a7c15ull >> 32, SLOTS - TRIES + 1);
    ROLLED for (Entry* slot = slots() + first; slot < slots() + first + TRIES; ++slot) {
      const u64 held = compare_and_swap(&slot->target, 0ull, (u64)target);
      if (!held || held == (u64)target) return own.commit(&slot->own);
    }
    own.commit(target);
  }

  // Every thread must call it with its last aggregate, which is empty if it has no target.
  FN void flush(Accumulator* target, Accumulator own) const {
    merge_in_warp(target, own);
    if (target) submit(target, own);
    __syncthreads();
    ROLLED for (u32 i = threadIdx.x; i < SLOTS; i += THREADS) {
      if (Entry& slot = slots()[i]; slot.target) {
        slot.own.commit((Accumulator*)slot.target), slot = {};
      }
    }
    __syncthreads();
  }
};

// Control

FN bool is_leader() { return blockIdx.x == 0 && threadIdx.x == 0; }
FN u32 block_of(Run run) { return run.in_one_block ? 0 : blockIdx.x; }
FN u32 blocks_of(Run run) { return run.in_one_block ? 1 : gridDim.x; }

// A kernel is started while the one before it runs, which hides the time that starting takes.
// Until this returns only the argument block is final, so nothing else may be `__restrict__`: the
// compiler would take it for constant, and could read it early. The state's address comes after the
// wait.
template <class State> FN void await_previous(State*& state) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;"
               : "+l"(state) : : "memory");
  __builtin_assume(__isGlobal(state));
#endif
}

FN u64 nanoseconds() {
  u64 time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

// A number that no other thread gets, nor this one again.
FN u64 thread_seed() {
  const u64 thread = (u64)blockIdx.x * THREADS + threadIdx.x;
  return (nanoseconds() * 0x9e3779b97f4a7c15ull + clock64()) * 0x9e3779b97f4a7c15ull + thread;
}

// Reading the host's flag crosses the bus, and a whole grid's reads would queue for far longer than
// the work takes. So only the first thread to ask in each millisecond reads it, for all the others.
FN void poll(Run run) {
  const u64 now = nanoseconds() >> 20, last = load(&run.control.polled);
  if (now == last || compare_and_swap(&run.control.polled, last, now) != last) return;
  if (load(&run.launch.status_buffer->cancel)) atomic_or(&run.control.status.halt, CANCELLED);
}

// Says when a thread should poll again.
struct Timer {
  static constexpr u32 CYCLES = 1 << 22;  // A few milliseconds.
  u32 since = clock();

  FN bool expired() { return (u32)clock() - since >= CYCLES && (since = clock(), true); }
};

// Inlined into every loop over a value, this would slow a sort of strings by half.
static __device__ __noinline__ bool is_cancelled(Run run) {
  poll(run);
  return load(&run.control.status.halt) & CANCELLED;
}

FN void count_iteration(Run run) {
  if (++run.control.ticks % 8 == 0) poll(run);
}

// Each part runs either on the fast path or on the slow one; capture/slow_path.py has the rules. A
// kernel may decide while some of its blocks have yet to ask, but that affects only later parts.
FN bool passes_guard(Run run, i64 guard) {
  return guard > 0 ? guard > run.control.slow_parts : -guard <= run.control.slow_parts;
}

// One thread decides the condition of the loop or branch that comes next.
FN void decide(Run run, i64 guard, u64 handle, u32 value) {
  if (run.launch.stepped) run.launch.status_buffer->decision = value;
  else cudaGraphSetConditional(handle, value);
  if (guard > 0) run.control.slow_parts = value ? guard - 1 : 0;
}

// Runs `f` on one thread once all threads of the kernel have got here.
template <class F> FN void when_all_done(Run run, F f) {
  __syncthreads();
  if (threadIdx.x) return;
  if (blocks_of(run) > 1) {
    u64 others;  // Cheaper than an atomic between two of CUDA's fences, which order more.
    asm volatile("atom.acq_rel.gpu.add.u64 %0, [%1], 1;"
                 : "=l"(others) : "l"(&run.control.arrived) : "memory");
    if (others != gridDim.x - 1) return;
    run.control.arrived = 0;
  }
  f();
}

// Calls `take(run, more)` for the level in `window`. On its last thread that moves the window on,
// and says in `more` if there is another level. While those are small, that thread's block goes on
// to take them, unless the host is stepping through them.
template <class F> FN void take_levels(Run run, const Window& window, F take) {
  if (window.begin == window.end) return;
  ROLLED for (bool again = true; again; run.in_one_block = true) {
    bool more = false;
    take(run, more);
    more = more && window.end - window.begin <= SMALL_LEVEL && !run.launch.stepped;
    again = __syncthreads_or(more);
  }
}

// Loops. None does anything in a halted run, and each may end early once `stop()`.

FN bool is_stopped(Run run, Timer& timer) {
  return timer.expired() && (poll(run), load(&run.control.status.halt));
}

template <class Stop, class F> FN void each_row(Run run, u64 count, Stop stop, F f) {
  if (run.control.status.halt) return;
  const u64 warp = threadIdx.x / WARP * blocks_of(run) + block_of(run);
  Timer timer;
  ROLLED for (u64 row = warp * WARP + threadIdx.x % WARP; row < count && !stop();
              row += blocks_of(run) * THREADS) {
    f(row);
    if (is_stopped(run, timer)) return;
  }
}

// The last row in [low, high) whose first unit is at most `at`. The lanes probe 32 rows at once.
FN u32 warp_find(const u64* first, u32 low, u32 high, u64 at) {
  while (high - low > 1) {
    const u32 step = (high - low + WARP - 1) / WARP, probe = low + threadIdx.x % WARP * step;
    low += (__popc(__ballot_sync(ALL_LANES, probe < high && first[probe] <= at)) - 1) * step;
    high = least(high, low + step);
  }
  return low;
}

// A whole warp calls `f(row, at, is_last)` for each of its tiles: the 32 units from `at`, of which
// some may be past the window's end. Each lane is given the row of its own unit.
template <class Stop, class F>
FN void each_tile(Run run, const u64* first, Window window, Stop stop, F f) {
  if (__any_sync(ALL_LANES, run.control.status.halt)) return;
  const u32 lane = threadIdx.x % WARP, warps = blocks_of(run) * (THREADS / WARP);
  const u32 warp = threadIdx.x / WARP * blocks_of(run) + block_of(run);
  const u32 tiles = least<u64>((window.end - window.begin + WARP - 1) / WARP, 16 * warps);
  const u64 share = (tiles + warps - 1) / warps * WARP;
  Timer timer;
  ROLLED for (u64 at = window.begin + warp * share; at < window.end; at += (warps - 1) * share) {
    if (__any_sync(ALL_LANES, stop())) return;
    const u64 end = at + share;
    u32 row = warp_find(first, window.low, window.high, at);
    ROLLED for (; at < end; at += WARP) {
      if (at >= window.end) return;
      // At most 32 rows start in a tile of 32 units. Each lane reads where one does, and
      // finds by bisection over the lanes how many have started by its own unit.
      const u32 next = row + 1 + lane;
      const u32 starts = next < window.high ? least<u64>(first[next] - at, WARP + 1) : WARP + 1;
      u32 passed = 0;
      for (u32 step = WARP / 2; step; step /= 2) {
        if (__shfl_sync(ALL_LANES, starts, passed + step - 1) <= lane) passed += step;
      }
      const u32 own = row + passed;
      row += __popc(__ballot_sync(ALL_LANES, starts <= WARP));
      f(own, at, at + WARP + (at + WARP == end ? (warps - 1) * share : 0) >= window.end);
      if (__any_sync(ALL_LANES, is_stopped(run, timer))) return;
    }
  }
}

// Calls `f(row, unit)` for each unit of work, evenly over the threads whatever the rows' sizes.
// Row `r` owns the units from `first[r]`, and at least one.
template <class Stop, class F>
FN void each_unit(Run run, const u64* first, Window window, Stop stop, F f) {
  each_tile(run, first, window, stop, [&](u32 row, u64 at, bool) INLINED {
    if (const u64 unit = at + threadIdx.x % WARP; unit < window.end) f(row, unit);
  });
}

// Holds the units that pass, one in each lane, until the warp is full. Whatever a warp does once
// for all its lanes, such as reserving rows, is then done far less often.
struct WarpCompactor {
  u32 held = 0, row = 0;
  u64 unit = 0;

  template <class F> FN void add(bool passes, u32 own_row, u64 at, bool is_last, F f) {
    const u32 lane = threadIdx.x % WARP, passed = __ballot_sync(ALL_LANES, passes);
    const u32 count = __popc(passed);
    ROLLED for (bool fits = false; !fits;) {
      if ((fits = held + count <= WARP)) {
        const u32 from_lane = __fns(passed, 0, lane < held ? 1 : lane - held + 1) % WARP;
        const u32 from_row = __shfl_sync(ALL_LANES, own_row, from_lane);
        if (lane >= held) row = from_row, unit = at + from_lane;
        held += count;
        if (!is_last) return;
      }
      if (lane < held) f(row, unit);
      held = 0;
    }
  }
};

// As `each_unit` and `each_row`, but calling `f` only for the few for which `passes` holds.
template <class Stop, class Test, class F>
FN void each_compacted_unit(Run run, const u64* first, Window window, Stop stop, Test passes, F f) {
  WarpCompactor compactor;
  each_tile(run, first, window, stop, [&](u32 row, u64 at, bool is_last) INLINED {
    const u64 unit = at + threadIdx.x % WARP;
    compactor.add(unit < window.end && passes(row, unit), row, at, is_last, f);
  });
}

template <class Stop, class Test, class F>
FN void each_compacted_row(Run run, u64 count, Stop stop, Test passes, F f) {
  if (__any_sync(ALL_LANES, run.control.status.halt)) return;
  const u64 warp = threadIdx.x / WARP * blocks_of(run) + block_of(run);
  const u64 stride = blocks_of(run) * THREADS;
  Timer timer;
  WarpCompactor compactor;
  ROLLED for (u64 at = warp * WARP; at < count; at += stride) {
    const u64 row = at + threadIdx.x % WARP;
    compactor.add(row < count && passes(row), 0, at, at + stride >= count,
                  [&](u32, u64 held) INLINED { f(held); });
    if (__any_sync(ALL_LANES, stop() || is_stopped(run, timer))) return;
  }
}

// Other warps hide a wait for memory, so nothing is prefetched.
template <class Stop, class Prefetcher, class F>
FN void each_unit(Run run, const u64* first, Window window, Stop stop, Prefetcher, F f) {
  each_unit(run, first, window, stop, f);
}

// A vectorised filter rules out units before `f` sees them. Here all run in parallel anyway.
template <class Stop, class Mask, class F>
FN void each_filtered_unit(Run run, const u64* first, Window window, Stop stop, Mask, F f) {
  each_unit(run, first, window, stop, f);
}

// Every lane of the warp must call these.
FN bool all_lanes(bool holds) { return __all_sync(ALL_LANES, holds); }

FN u32 sum_of_lanes(u32 value) {
  for (u32 step = WARP / 2; step; step /= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
  return value;
}

// Threads that work on one item together, and share some memory. What one writes there, the others
// see after `wait`.
template <u32 MEMBERS> struct ThreadGroup {
  static constexpr u32 SIZE = MEMBERS, WORDS = 24 * SIZE;

  const u32 rank = threadIdx.x % SIZE;

  FN u32* words() const {
    __shared__ u32 all[THREADS / SIZE][WORDS];
    return all[threadIdx.x / SIZE];
  }

  FN static void increment(u32* word) { atomicAdd(word, 1); }
  FN static void wait() { SIZE == WARP ? __syncwarp() : __syncthreads(); }

  // All threads of a group call `f(item)`.
  template <class F> FN static void each_item(Run run, u64 count, F f) {
    const u32 groups = blocks_of(run) * (THREADS / SIZE);
    bool stops = run.control.status.halt;
    Timer timer;
    ROLLED for (u64 item = threadIdx.x / SIZE * blocks_of(run) + block_of(run); item < count;
                item += groups) {
      if (SIZE == WARP ? !all_lanes(!stops) : __syncthreads_or(stops)) return;
      f(item);
      stops = is_stopped(run, timer);
    }
  }
};

using Warp = ThreadGroup<WARP>;
using Block = ThreadGroup<THREADS>;

// Sorts each tile of the row numbers below `count` into `order`; only its first `keep` matter.
// In each pass a row finds its place by counting the rows before it in the neighbouring run.
// If `before` gives up, so does the whole block, as that pass may have left places unwritten.
template <class Before>
FN void sort_each_tile(Run run, u32* order, u32 count, u32 keep, Before before) {
  if (__syncthreads_or(run.control.status.halt)) return;
  __shared__ u32 runs[2][SORT_TILE];
  ROLLED for (u64 base = blockIdx.x * SORT_TILE; base < count; base += gridDim.x * SORT_TILE) {
    const u32 size = least<u32>(count - base, SORT_TILE);
    u32 parity = 0;
    ROLLED for (u32 i = threadIdx.x; i < size; i += THREADS) runs[0][i] = base + i;
    __syncthreads();
    ROLLED for (u32 width = 1; width < size; width *= 2, parity ^= 1) {
      ROLLED for (u32 i = threadIdx.x; i < size; i += THREADS) {
        const u32 own = i & ~(width - 1), other = own ^ width, row = runs[parity][i];
        if (i - own >= keep) continue;
        const u32 from = least(other, size);
        u32 low = from, high = least(other + least(width, keep), size);
        while (low < high) {
          const u32 middle = (low + high) / 2;
          if (before(runs[parity][middle], row)) low = middle + 1;
          else high = middle;
        }
        runs[parity ^ 1][(own & other) + (i - own) + (low - from)] = row;
      }
      if (__syncthreads_or(!before.cancel_check.ok_now())) return;
    }
    ROLLED for (u32 i = threadIdx.x; i < least(size, keep); i += THREADS) {
      order[base + i] = runs[parity][i];
    }
    __syncthreads();
  }
}

// The rest are for kernels of one block.

// Each thread has several reads under way at once, as they may cross the bus.
FN void copy_words(u64* to, const u64* from, u64 count) {
  constexpr u32 AT_ONCE = 4;
  ROLLED for (u64 at = threadIdx.x; at < count; at += AT_ONCE * THREADS) {
    u64 words[AT_ONCE];
    for (u32 i = 0; i < AT_ONCE; ++i) {
      words[i] = at + i * THREADS < count ? from[at + i * THREADS] : 0;
    }
    for (u32 i = 0; i < AT_ONCE; ++i) {
      if (at + i * THREADS < count) to[at + i * THREADS] = words[i];
    }
  }
}

FN void zero_words(u64* to, u32 count) {
  ROLLED for (u32 i = threadIdx.x; i < count; i += THREADS) to[i] = 0;
}

FN void wait_for_block() { __syncthreads(); }

// Tells the host that everything the block has written is there to be read.
FN void signal_host(u64* at, u64 value) {
  __syncthreads();
  if (threadIdx.x) return;
  __threadfence_system();
  *(volatile u64*)at = value;
}
