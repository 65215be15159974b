// How the CPU runs a kernel: on the calling thread, the leader, which starts worker threads for a
// long loop. Threads take the loop's items in morsels.
//
// A worker is like another block on a GPU. It runs the whole kernel, but takes part only in the
// loop that it was started for. Workers live no longer than that loop, so none is left to be
// woken by a small query, to be lost in a fork, or to outlast its library.
//
// This follows base.h and workers.h. It is compiled once, and linked into every shape's library.

#include <pthread.h>
#include <sched.h>
#include <time.h>

// Times, in nanoseconds.
constexpr u64 HOLDING_GIL = 250'000, BETWEEN_CHECKS = 4'000'000;
constexpr u64 MORSEL_TIME = 25'000;   // What a morsel should take.
constexpr u64 FIRST_WAIT = 100'000;   // The leader works alone for so long,
constexpr u64 LEAST_SHARE = 200'000;  // and then starts no worker for less work than this.
constexpr u64 TRIAL = 1'000'000;      // How often the workers must show that they gain time.
constexpr u64 LONGEST_WAIT = 256'000'000;
constexpr u64 UNTIMED_STEP = 1'000;   // What an iteration counts for, or a loop of a few items,
constexpr u64 UNTIMED_CHECK = 5'000;  // and the steps between two polls of a CancelCheck.
constexpr timespec SLEEP = {0, 100'000};

constexpr u64 FEW_ITEMS = 4, FIRST_MORSEL = 32, LARGEST_MORSEL = 4096;
constexpr u64 MOST_WORKERS = 63, FIRST_TRIALS = 16;
constexpr f64 LEAST_GAIN = 1.1;
constexpr u64 ALWAYS_HELPED = 1ull << 63;  // In `Launch::shuffle`. See `Tuning`.

// Python's C API, by address. A run starts out holding the GIL, which costs a short one nothing.
// A long one releases it, and takes it back now and then to call `check`. That lets signal
// handlers run; if it raises, the run is cancelled and the caller gets the exception.
struct Interpreter {
  void* (*save_thread)();
  void (*restore_thread)(void*);
  void* (*call)(void*);
  void (*release)(void*);
  void* check;
  u64 threads;
};

u32 worker_groups;

namespace {

template <class T> T least(T a, T b) { return a < b ? a : b; }
template <class T> T load(const T* at) { return __atomic_load_n(at, __ATOMIC_RELAXED); }
template <class T> void store(T* at, T value) { __atomic_store_n(at, value, __ATOMIC_RELAXED); }

struct WorkerGroup {
  Job job;
  u32 loop;  // Which of the kernel's loops it is for.
  u64 count, morsel;
  u32 size, started, stopped, finished;
  pthread_t workers[MOST_WORKERS];
  alignas(64) u64 taken;
  struct alignas(64) {
    bool is_locked;
  } partitions[1 << PARTITION_BITS];
};

struct Thread {
  Thread(const Job& job, WorkerGroup* group) : job(job), group(group), is_leader(!group) {}

  const Job& job;
  WorkerGroup* group;
  const bool is_leader;
  u32 loops = 0;

  // The loop in hand.
  const Launch* launch;
  Control* control;
  u64 count, taken, morsel;
  u64 morsel_start;
  u64 since, taken_since;  // When the present measurement began.
  u64 wait, wins, trials;  // How long to stay alone, and for how many trials workers may stay.
  f64 rate_alone;
  bool idle, keeps_workers;
  WorkerGroup own_group;
};

thread_local Thread* self;

// For each kernel, how much longer to stay alone because workers were slower. It outlasts a run.
constexpr u32 REMEMBERED_KERNELS = 256;
u64 backoffs[REMEMBERED_KERNELS];

u64 now() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1'000'000'000ull + time.tv_nsec;
}

// While the GIL is held, estimates of `time` spare a short run the clock. They may be far too low,
// so a long run goes by the clock.
void poll_if_due(Run run, u64 time) {
  Control& control = run.control;
  const bool is_due = control.thread_state ? now() - control.polled >= BETWEEN_CHECKS
                                           : (control.ticks += time) >= HOLDING_GIL;
  if (is_due) call_python(run, run.launch.interpreter->check);
}

void work(const Job& job, WorkerGroup* group) {
  Thread thread(job, group), *const outer = self;  // A signal handler may run a query.
  self = &thread;
  job.call(job.arg_block, job.state, job.arg_buffer, job.kernel);
  self = outer;
}

void* worker_main(void* argument) {
  WorkerGroup& group = *(WorkerGroup*)argument;
  __atomic_fetch_add(&group.started, 1, __ATOMIC_RELAXED);
  work(group.job, &group);
  __atomic_fetch_add(&group.finished, 1, __ATOMIC_RELAXED);
  return nullptr;
}

void start_workers(Thread& leader, u64 workers) {
  WorkerGroup* const group = leader.group = &leader.own_group;
  *group = {leader.job, leader.loops, leader.count, leader.morsel};
  group->taken = leader.taken;
  __atomic_fetch_add(&worker_groups, 1, __ATOMIC_SEQ_CST);
  while (group->size < least(workers, MOST_WORKERS)) {
    if (pthread_create(group->workers + group->size, nullptr, worker_main, group)) break;
    ++group->size;
  }
}

void stop_workers(Thread& leader) {
  WorkerGroup* const group = leader.group;
  store(&group->stopped, 1u);
  // A worker may be in a row that only a cancellation would end, so the leader goes on polling.
  for (const u64 since = now(); load(&group->finished) < group->size;) {
    const u64 before = now();
    if (before - since < BETWEEN_CHECKS) sched_yield();
    else nanosleep(&SLEEP, nullptr);
    poll_if_due({*leader.launch, *leader.control}, now() - before);
  }
  for (u32 worker = 0; worker < group->size; ++worker) {
    pthread_join(group->workers[worker], nullptr);
  }
  __atomic_fetch_sub(&worker_groups, 1, __ATOMIC_SEQ_CST);
  leader.taken = least(group->taken, leader.count);
  leader.group = nullptr;
}

// Threads that fight over a counter, or over cores, are slower than one. So the leader measures
// its rate alternately alone and with workers, and whichever wins gets longer the next time.
void adapt_parallelism(Thread& leader, u64 time) {
  if (leader.group && leader.keeps_workers) return;
  u64* const backoff = backoffs + leader.job.kernel % REMEMBERED_KERNELS;
  const u64 taken = leader.group ? load(&leader.group->taken) : leader.taken;
  const u64 elapsed = time - leader.since;
  if (elapsed < (leader.group ? TRIAL : leader.wait + load(backoff)) || taken >= leader.count) {
    return;
  }
  const f64 rate = (f64)(taken - leader.taken_since) / elapsed;
  if (!leader.group) {
    const u64 threads = least<f64>((leader.count - taken) / rate / LEAST_SHARE,
                                   leader.launch->interpreter->threads);
    leader.rate_alone = rate, leader.wins = 0, leader.wait = TRIAL;
    if (threads > 1) start_workers(leader, threads - 1);
  } else if (rate < LEAST_GAIN * leader.rate_alone) {
    store(backoff, least(4 * load(backoff) + TRIAL, LONGEST_WAIT));
    stop_workers(leader);
  } else if (++leader.wins == leader.trials) {
    store(backoff, load(backoff) / 4);
    leader.trials *= 4;
    stop_workers(leader);
  }
  leader.since = now();
  leader.taken_since = leader.group ? load(&leader.group->taken) : leader.taken;
}

// The `index`th of `count` items in an order drawn from `seed`, to make order bugs show.
u64 shuffled(u64 seed, u64 index, u64 count) {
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

// Items may cost anything, so the size of a morsel follows the time that the last one took.
void after_morsel(Thread& thread) {
  const u64 time = now(), took = time - thread.morsel_start;
  thread.morsel_start = time;
  if (!thread.launch->shuffle) {
    if (took < MORSEL_TIME / 2) thread.morsel = least(2 * thread.morsel, LARGEST_MORSEL);
    else if (took > 2 * MORSEL_TIME) thread.morsel = (thread.morsel + 1) / 2;
  }
  if (!thread.is_leader) return;
  poll_if_due({*thread.launch, *thread.control}, took);
  if (thread.job.wide && !thread.launch->shuffle) adapt_parallelism(thread, time);
}

}  // namespace

void hold_gil(Run run) {
  if (run.control.thread_state) run.launch.interpreter->restore_thread(run.control.thread_state);
  run.control.thread_state = nullptr;
}

void call_python(Run run, void* function) {
  const Interpreter& python = *run.launch.interpreter;
  run.control.ticks = 0;
  if (load(&run.control.status.halt) & CANCELLED) return;
  hold_gil(run);
  if (void* result = python.call(function)) python.release(result);
  else __atomic_fetch_or(&run.control.status.halt, CANCELLED, __ATOMIC_RELAXED);
  run.control.thread_state = python.save_thread();
  run.control.polled = now();
}

void run_kernel(const Job& job) { work(job, nullptr); }
void yield_thread() { sched_yield(); }
u64 thread_seed() { return now() * 0x9e3779b97f4a7c15ull + (u64)self; }
bool is_leader() { return self->is_leader; }
void count_iteration(Run run) { poll_if_due(run, UNTIMED_STEP); }

bool is_cancelled(Run run) {
  if (is_leader()) poll_if_due(run, UNTIMED_CHECK);
  return load(&run.control.status.halt) & CANCELLED;
}

// A leader with no workers needs no lock, and starts none while it holds one.
void lock_partition(Run run, u32 partition) {
  if (!self->group) return;
  bool* const is_locked = &self->group->partitions[partition].is_locked;
  while (load(is_locked) || __atomic_test_and_set(is_locked, __ATOMIC_ACQUIRE)) {
    is_cancelled(run);  // The holder may be comparing keys that only a cancellation would end.
    yield_thread();
  }
}

void unlock_partition(u32 partition) {
  if (self->group) __atomic_clear(&self->group->partitions[partition].is_locked, __ATOMIC_RELEASE);
}

Morsels::Morsels(Run run, u64 count) : from(0), to(0) {
  Thread& thread = *self;
  thread.launch = &run.launch, thread.control = &run.control;
  ++thread.loops;
  if (!thread.is_leader) {
    thread.idle = thread.loops != thread.group->loop;
    thread.count = thread.group->count, thread.morsel = thread.group->morsel;
    thread.morsel_start = now();
    return;
  }
  thread.idle = false, thread.keeps_workers = run.keeps_workers;
  thread.count = count, thread.taken = thread.taken_since = 0;
  thread.wait = FIRST_WAIT, thread.trials = FIRST_TRIALS;
  thread.morsel = run.launch.shuffle ? 1 : FIRST_MORSEL;
  if (count > FEW_ITEMS) thread.since = thread.morsel_start = now();
  else poll_if_due(run, UNTIMED_STEP);
  if (run.launch.shuffle & ALWAYS_HELPED && thread.job.wide && count > 1) {
    start_workers(thread, 2);
    while (thread.group && load(&thread.group->started) < least(thread.group->size, 1u)) {
      yield_thread();
    }
  }
}

Morsels::~Morsels() {
  if (!self->is_leader) return;
  u64* const backoff = backoffs + self->job.kernel % REMEMBERED_KERNELS;
  if (self->group) {
    stop_workers(*self);
  } else if (const u64 left = load(backoff); left && self->count > FEW_ITEMS) {
    // What made workers slower may have passed, so time that is spent alone earns another trial.
    store(backoff, left - least(left, self->morsel_start - self->since));
  }
}

bool Morsels::next() {
  Thread& thread = *self;
  if (to && thread.count > FEW_ITEMS) after_morsel(thread);
  if (thread.idle || load(&thread.control->status.halt)) return false;
  if (WorkerGroup* const group = thread.group) {
    if (load(&group->stopped)) return false;
    from = __atomic_fetch_add(&group->taken, thread.morsel, __ATOMIC_RELAXED);
  } else {
    from = thread.taken;
    thread.taken += thread.morsel;
  }
  if (from >= thread.count) return false;
  if (const u64 seed = thread.launch->shuffle) from = shuffled(seed, from, thread.count);
  to = least(from + thread.morsel, thread.count);
  return true;
}

u32 find_owner(const u64* first, Window window, u64 at) {
  while (window.high - window.low > 1) {
    const u32 middle = (window.low + window.high) / 2;
    (first[middle] <= at ? window.low : window.high) = middle;
  }
  return window.low;
}
