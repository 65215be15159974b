// How the CPU runs a kernel: on the calling thread, which gets helpers for a long loop.
//
// A helper is like another block on a GPU. It runs the whole kernel, but takes part only in the
// loop that it was started for. Helpers live no longer than that loop, so none is left to be
// woken by a small query, to be lost in a fork, or to outlast its library.
//
// This follows base.h and team.h. It is compiled once, and linked into every shape's library.

#include <pthread.h>
#include <sched.h>
#include <time.h>

// Times, in nanoseconds.
constexpr u64 HOLDING_GIL = 250'000, BETWEEN_CHECKS = 4'000'000;
constexpr u64 STRETCH = 25'000;        // What a thread takes from a loop at a time.
constexpr u64 FIRST_WAIT = 100'000;    // The leader works alone for so long,
constexpr u64 LEAST_SHARE = 200'000;   // and then starts no helper for less work than this.
constexpr u64 TRIAL = 1'000'000;       // How often a team must show that it is the quicker.
constexpr u64 LONGEST_WAIT = 256'000'000;
constexpr u64 UNTIMED_STEP = 1'000;    // What a turn counts for, or a loop of a few items.
constexpr u64 UNTIMED_WALK = 5'000;    // And the steps between two looks of a Pace.
constexpr timespec NAP = {0, 100'000};

constexpr u64 FEW_ITEMS = 4, FIRST_STRETCH = 32, LONGEST_STRETCH = 4096;
constexpr u64 MOST_HELPERS = 63, FIRST_TENURE = 16;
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

u32 teams;

namespace {

template <class T> T least(T a, T b) { return a < b ? a : b; }
template <class T> T load(const T* at) { return __atomic_load_n(at, __ATOMIC_RELAXED); }
template <class T> void store(T* at, T value) { __atomic_store_n(at, value, __ATOMIC_RELAXED); }

struct Team {
  Job job;
  u32 loop;  // Which of the kernel's loops it is for.
  u64 count, stretch;
  u32 size, started, dismissed, finished;
  pthread_t helpers[MOST_HELPERS];
  alignas(64) u64 taken;
};

struct Thread {
  Thread(const Job& job, Team* team) : job(job), team(team), leads(!team) {}

  const Job& job;
  Team* team;
  const bool leads;
  u32 loops = 0;

  // The loop in hand.
  const Launch* launch;
  Control* control;
  u64 count, taken, stretch;
  u64 last_look;
  u64 since, taken_since;  // When the present measurement began.
  u64 wait, wins, tenure;  // How long to stay alone, and for how many trials a team may stay.
  f64 pace_alone;
  bool idle;
  Team room;
};

thread_local Thread* self;

// For each kernel, how much longer to stay alone because its teams have lost. It outlasts a run.
constexpr u32 REMEMBERED_KERNELS = 256;
u64 losses[REMEMBERED_KERNELS];

u64 now() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1'000'000'000ull + time.tv_nsec;
}

// While the GIL is held, estimates of `time` spare a short run the clock. They may be far too low,
// so a long run goes by the clock.
void spend(Run run, u64 time) {
  Control& control = run.control;
  const bool is_due = control.saved ? now() - control.polled >= BETWEEN_CHECKS
                                    : (control.ticks += time) >= HOLDING_GIL;
  if (is_due) call_python(run, run.launch.interpreter->check);
}

void work(const Job& job, Team* team) {
  Thread thread(job, team), *const outer = self;  // A signal handler may run a query.
  self = &thread;
  job.call(job.arg_block, job.state, job.arg_buffer, job.kernel);
  self = outer;
}

void* help(void* argument) {
  Team& team = *(Team*)argument;
  __atomic_fetch_add(&team.started, 1, __ATOMIC_RELAXED);
  work(team.job, &team);
  __atomic_fetch_add(&team.finished, 1, __ATOMIC_RELAXED);
  return nullptr;
}

void gather_team(Thread& leader, u64 helpers) {
  Team* const team = leader.team = &leader.room;
  *team = {leader.job, leader.loops, leader.count, leader.stretch};
  team->taken = leader.taken;
  __atomic_fetch_add(&teams, 1, __ATOMIC_SEQ_CST);
  while (team->size < least(helpers, MOST_HELPERS)) {
    if (pthread_create(team->helpers + team->size, nullptr, help, team)) break;
    ++team->size;
  }
}

void dismiss_team(Thread& leader) {
  Team* const team = leader.team;
  store(&team->dismissed, 1u);
  // A helper may be in a row that only a cancellation would end, so the leader goes on polling.
  for (const u64 since = now(); load(&team->finished) < team->size;) {
    const u64 before = now();
    if (before - since < BETWEEN_CHECKS) sched_yield();
    else nanosleep(&NAP, nullptr);
    spend({*leader.launch, *leader.control}, now() - before);
  }
  for (u32 helper = 0; helper < team->size; ++helper) pthread_join(team->helpers[helper], nullptr);
  __atomic_fetch_sub(&teams, 1, __ATOMIC_SEQ_CST);
  leader.taken = least(team->taken, leader.count);
  leader.team = nullptr;
}

// Threads that fight over a counter, or over cores, are slower than one. So the leader measures
// its pace alone and with a team in turns, and whichever wins gets a longer turn the next time.
void review(Thread& leader, u64 time) {
  u64* const loss = losses + leader.job.kernel % REMEMBERED_KERNELS;
  const u64 taken = leader.team ? load(&leader.team->taken) : leader.taken;
  const u64 elapsed = time - leader.since;
  if (elapsed < (leader.team ? TRIAL : leader.wait + load(loss)) || taken >= leader.count) return;
  const f64 pace = (f64)(taken - leader.taken_since) / elapsed;
  if (!leader.team) {
    const u64 threads = least<f64>((leader.count - taken) / pace / LEAST_SHARE,
                                   leader.launch->interpreter->threads);
    leader.pace_alone = pace, leader.wins = 0, leader.wait = TRIAL;
    if (threads > 1) gather_team(leader, threads - 1);
  } else if (pace < LEAST_GAIN * leader.pace_alone) {
    store(loss, least(4 * load(loss) + TRIAL, LONGEST_WAIT));
    dismiss_team(leader);
  } else if (++leader.wins == leader.tenure) {
    store(loss, load(loss) / 4);
    leader.tenure *= 4;
    dismiss_team(leader);
  }
  leader.since = now();
  leader.taken_since = leader.team ? load(&leader.team->taken) : leader.taken;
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

// Items may cost anything, so the size of a stretch follows the time that the last one took.
void pace_thread(Thread& thread) {
  const u64 time = now(), took = time - thread.last_look;
  thread.last_look = time;
  if (!thread.launch->shuffle) {
    if (took < STRETCH / 2) thread.stretch = least(2 * thread.stretch, LONGEST_STRETCH);
    else if (took > 2 * STRETCH) thread.stretch = (thread.stretch + 1) / 2;
  }
  if (!thread.leads) return;
  spend({*thread.launch, *thread.control}, took);
  if (thread.job.wide && !thread.launch->shuffle) review(thread, time);
}

}  // namespace

void hold_gil(Run run) {
  if (run.control.saved) run.launch.interpreter->restore_thread(run.control.saved);
  run.control.saved = nullptr;
}

void call_python(Run run, void* function) {
  const Interpreter& python = *run.launch.interpreter;
  run.control.ticks = 0;
  if (load(&run.control.status.halt) & CANCELLED) return;
  hold_gil(run);
  if (void* result = python.call(function)) python.release(result);
  else __atomic_fetch_or(&run.control.status.halt, CANCELLED, __ATOMIC_RELAXED);
  run.control.saved = python.save_thread();
  run.control.polled = now();
}

void run_kernel(const Job& job) { work(job, nullptr); }
void give_way() { sched_yield(); }
bool is_leader() { return self->leads; }
void count_turn(Run run) { spend(run, UNTIMED_STEP); }

bool is_cancelled(Run run) {
  if (is_leader()) spend(run, UNTIMED_WALK);
  return load(&run.control.status.halt) & CANCELLED;
}

Stretches::Stretches(Run run, u64 count) : from(0), to(0) {
  Thread& thread = *self;
  thread.launch = &run.launch, thread.control = &run.control;
  ++thread.loops;
  if (!thread.leads) {
    thread.idle = thread.loops != thread.team->loop;
    thread.count = thread.team->count, thread.stretch = thread.team->stretch;
    thread.last_look = now();
    return;
  }
  thread.idle = false;
  thread.count = count, thread.taken = thread.taken_since = 0;
  thread.wait = FIRST_WAIT, thread.tenure = FIRST_TENURE;
  thread.stretch = run.launch.shuffle ? 1 : FIRST_STRETCH;
  if (count > FEW_ITEMS) thread.since = thread.last_look = now();
  else spend(run, UNTIMED_STEP);
  if (run.launch.shuffle & ALWAYS_HELPED && thread.job.wide && count > 1) {
    gather_team(thread, 2);
    while (thread.team && load(&thread.team->started) < least(thread.team->size, 1u)) give_way();
  }
}

Stretches::~Stretches() {
  if (self->leads && self->team) dismiss_team(*self);
}

bool Stretches::next() {
  Thread& thread = *self;
  if (to && thread.count > FEW_ITEMS) pace_thread(thread);
  if (thread.idle || load(&thread.control->status.halt)) return false;
  if (Team* const team = thread.team) {
    if (load(&team->dismissed)) return false;
    from = __atomic_fetch_add(&team->taken, thread.stretch, __ATOMIC_RELAXED);
  } else {
    from = thread.taken;
    thread.taken += thread.stretch;
  }
  if (from >= thread.count) return false;
  if (const u64 seed = thread.launch->shuffle) from = shuffled(seed, from, thread.count);
  to = least(from + thread.stretch, thread.count);
  return true;
}

u32 find_owner(const u64* first, Window window, u64 at) {
  while (window.high - window.low > 1) {
    const u32 middle = (window.low + window.high) / 2;
    (first[middle] <= at ? window.low : window.high) = middle;
  }
  return window.low;
}
