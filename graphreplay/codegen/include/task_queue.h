// A queue of tasks for several shapes. Each iteration of its loop runs some of one shape's tasks as
// a batch. The runtime writes a Tasks for each shape at the start of the payload.

namespace task_queue {

struct Tasks {
  u64 count;
  const u64* parameters;
  u64 words_each;
};

// How far a shape has got, and the size of its result so far. The host gets one for each shape.
struct ShapeProgress {
  u64 done, rows, result_heap, nulls;
};

struct Batch {
  u64 shape, first, count;
  const u64* parameters;
  u64 epoch;  // For hash tables, which every batch must find empty.
};

// One thread calls this between batches. It says if there is another, of at most `most[shape]`.
template <u32 SHAPES>
FN bool next(Run run, Batch& batch, ShapeProgress (&progress)[SHAPES], const u64 (&most)[SHAPES]) {
  Status& status = run.control.status;
  const Tasks* const tasks = (const Tasks*)run.launch.payload;
  progress[batch.shape] = {batch.first + batch.count, status.rows, status.result_heap,
                           status.nulls};
  count_iteration(run);
  if (++status.epochs >> 30) atomic_or(&status.halt, EXHAUSTED);

  u64 shape = batch.shape;
  while (shape < SHAPES && progress[shape].done == tasks[shape].count) ++shape;
  if (shape == SHAPES || status.halt) {
    status.rows = SHAPES;
    status.result_heap = status.nulls = 0;
    return false;
  }
  const ShapeProgress own = progress[shape];
  batch = {shape, own.done, least(tasks[shape].count - own.done, most[shape]),
           tasks[shape].parameters + own.done * tasks[shape].words_each,
           run.launch.epoch + status.epochs};
  status.rows = own.rows;
  status.result_heap = own.result_heap;
  status.nulls = own.nulls;
  return true;
}

}  // namespace task_queue
