// On a GPU, the kernels that decide the loops and branches of a user's procedure. They are compiled
// once, apart from any query. An argument block starts with a Launch, and a state with a Control.

#define DECISION(name, ...) \
  extern "C" __global__ void name(const Launch* launch, Control* control, u64 handle, __VA_ARGS__)

// One iteration of a user's loop can be long, so each one polls. A loop that passes its limit stops
// every later one too.
DECISION(decide_loop, const bool* going, u64* iterations, u64 limit, u64* stopped) {
  if (!is_leader()) return;
  const Run run{*launch, *control};
  poll(run);
  if (*going && ++*iterations > limit) *stopped = 1;
  decide(run, 0, handle, *going && !*stopped && !load(&control->status.halt));
}

// A halted run takes its branches too, because the work after them reads what they give.
DECISION(decide_branch, const bool* flag, u64 wanted) {
  if (is_leader()) decide({*launch, *control}, 0, handle, *flag == wanted);
}
