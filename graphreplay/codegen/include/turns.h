// A queue of tasks for several shapes, taken in turns. A turn runs some of one shape's tasks as a
// batch. runtime/queue.py writes a Tasks for each shape at the start of the payload.

namespace turns {

struct Tasks {
  u64 count;
  const u64* parameters;
  u64 words_each;
};

// How far a shape has got, and the size of its result so far. The host gets one for each shape.
struct Tally {
  u64 done, rows, result_heap, nulls;
};

struct Turn {
  u64 shape, first, count;
  const u64* parameters;
  u64 epoch;  // For hash tables, which every turn must find empty.
};

// One thread calls this between turns. It says whether there is another, of at most `most[shape]`.
template <u32 SHAPES>
FN bool next(Run run, Turn& turn, Tally (&tallies)[SHAPES], const u64 (&most)[SHAPES]) {
  Status& status = run.control.status;
  const Tasks* const tasks = (const Tasks*)run.launch.payload;
  tallies[turn.shape] = {turn.first + turn.count, status.rows, status.result_heap, status.nulls};
  count_turn(run);
  if (++status.epochs >> 30) set_bits(&status.halt, EXHAUSTED);

  u64 shape = turn.shape;
  while (shape < SHAPES && tallies[shape].done == tasks[shape].count) ++shape;
  if (shape == SHAPES || status.halt) {
    status.rows = SHAPES;
    status.result_heap = status.nulls = 0;
    return false;
  }
  const Tally tally = tallies[shape];
  turn = {shape, tally.done, least(tasks[shape].count - tally.done, most[shape]),
          tasks[shape].parameters + tally.done * tasks[shape].words_each,
          run.launch.epoch + status.epochs};
  status.rows = tally.rows;
  status.result_heap = tally.result_heap;
  status.nulls = tally.nulls;
  return true;
}

}  // namespace turns
