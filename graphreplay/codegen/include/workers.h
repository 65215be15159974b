// What workers.cpp gives the CPU's kernels and their driver.

struct ArgumentBlock;
struct State;

struct Job {
  void (*call)(ArgumentBlock*, State*, const ArgumentBlock* arg_buffer, u64 kernel);
  ArgumentBlock* arg_block;
  State* state;
  const ArgumentBlock* arg_buffer;
  u64 kernel;
  bool wide;
};

extern u32 worker_groups;  // How many of this library's loops have worker threads now.

void run_kernel(const Job& job);
void call_python(Run run, void* function);
void hold_gil(Run run);

bool is_leader();
bool is_cancelled(Run run);
void count_iteration(Run run);
void yield_thread();
u64 thread_seed();
u32 find_owner(const u64* first, Window window, u64 at);

// The threads of a kernel share a lock for each partition. A thread holds at most one.
constexpr u32 PARTITION_BITS = 6;
void lock_partition(Run run, u32 partition);
void unlock_partition(u32 partition);

// Deals out the items below a count in morsels. `next` gives this thread those in [`from`, `to`).
struct Morsels {
  u64 from, to;

  Morsels(Run run, u64 count);
  ~Morsels();
  bool next();
};
