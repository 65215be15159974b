// What team.cpp gives the CPU's kernels and their driver.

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

extern u32 teams;  // How many of this library's loops have helpers now.

void run_kernel(const Job& job);
void call_python(Run run, void* function);
void hold_gil(Run run);

bool is_leader();
bool is_cancelled(Run run);
void count_turn(Run run);
void give_way();
u32 find_owner(const u64* first, Window window, u64 at);

// Deals out the items below a count. `next` gives this thread those from `from` up to `to`.
struct Stretches {
  u64 from, to;

  Stretches(Run run, u64 count);
  ~Stretches();
  bool next();
};
