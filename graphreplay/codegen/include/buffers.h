// Scratch memory. Sizes never leave the device: a buffer that fills up records what it needed
// and halts the run, and the host grows it and replays.

template <class Row> struct Buffer {
  Row* rows;
  u64* index;  // A frontier's first units, a table's slots, or a sort's row numbers.
  u64 capacity;
  u64 stride;  // How much of a frontier's work one iteration of a loop takes.
  u64* needed;
};

template <class Row> FN bool has_room(Run run, const Buffer<Row>& buffer, u64 size) {
  if (size <= buffer.capacity) return true;
  atomic_max(buffer.needed, size);
  atomic_or(&run.control.status.halt, OVERFLOWED);
  return false;
}

template <class Row> FN Row* append(Run run, const Buffer<Row>& buffer, u64& count) {
  const u64 slot = reserve(&count, 1);
  return has_room(run, buffer, slot + 1) ? buffer.rows + slot : nullptr;
}

// A thread's way to append many rows. It holds some back, or threads would fight over the count.
template <class Row> struct Appender {
  static constexpr u32 ROOM = STAGED_BYTES / sizeof(Row);

  u32 size = 0;
  Row staged[ROOM + !ROOM];

  FN Row* next(Run run, const Buffer<Row>& buffer, u64& count) {
    if (!ROOM || is_single_threaded()) return append(run, buffer, count);
    if (size == ROOM) flush(run, buffer, count);
    return staged + size++;
  }

  OUTLINED void flush(Run run, const Buffer<Row>& buffer, u64& count) {
    if (!ROOM || !size) return;
    const u64 first = fetch_add(&count, size);
    if (has_room(run, buffer, first + size)) {
      copy_words((u64*)(buffer.rows + first), (const u64*)staged, size * (sizeof(Row) / 8));
    }
    size = 0;
  }
};

// The stop condition of a loop that takes all of its items.
struct NeverStop {
  FN bool operator()() const { return false; }
};

// Frontiers hold rows that each stand for a range of work, such as a node's edges. One atomic
// gives a row its slot and its first unit together, which is a prefix sum with no scan.

constexpr u32 UNIT_BITS = 36;
constexpr u64 UNIT_MASK = (1ull << UNIT_BITS) - 1;

struct Cursor {
  u64 total;      // Rows, above UNIT_BITS of work.
  Window level;   // What the frontier held when its previous level ran out.
  Window window;  // The part of the level that this iteration takes.
};

FN Window everything(u64 total) { return {0, total & UNIT_MASK, 0, (u32)(total >> UNIT_BITS)}; }

// Adds a row that stands for the positions from `begin` up to `end`, unless there are none.
template <class Row>
FN Row* push(Run run, const Buffer<Row>& frontier, Cursor& cursor, u32 begin, u32 end) {
  if (begin == end) return nullptr;
  const u64 before = reserve(&cursor.total, 1ull << UNIT_BITS, end - begin);
  const u64 slot = before >> UNIT_BITS, first = before & UNIT_MASK;
  if (first + (end - begin) > UNIT_MASK) atomic_or(&run.control.status.halt, CROWDED);
  if (!has_room(run, frontier, slot + 1)) return nullptr;
  frontier.index[slot] = first;
  frontier.rows[slot].shift = begin - (u32)first;
  return frontier.rows + slot;
}

// As an Appender, for a frontier.
template <class Row> struct Pusher {
  static constexpr u32 ROOM = STAGED_BYTES / (sizeof(Row) + 4);

  u32 size = 0;
  u64 units = 0;
  u32 firsts[ROOM + !ROOM];
  Row staged[ROOM + !ROOM];

  FN Row* next(Run run, const Buffer<Row>& frontier, Cursor& cursor, u32 begin, u32 end) {
    if (!ROOM || is_single_threaded()) return push(run, frontier, cursor, begin, end);
    if (begin == end) return nullptr;
    if (size == ROOM || units >> 32) flush(run, frontier, cursor);
    staged[size].shift = begin - (firsts[size] = units);
    units += end - begin;
    return staged + size++;
  }

  OUTLINED void flush(Run run, const Buffer<Row>& frontier, Cursor& cursor) {
    if (!ROOM || !size) return;
    const u64 before = fetch_add(&cursor.total, (u64)size << UNIT_BITS | units);
    const u64 slot = before >> UNIT_BITS, first = before & UNIT_MASK;
    if (first + units > UNIT_MASK) atomic_or(&run.control.status.halt, CROWDED);
    if (!has_room(run, frontier, slot + size)) size = 0;
    ROLLED for (u32 i = 0; i < size; ++i) {
      frontier.index[slot + i] = first + firsts[i];
      (frontier.rows[slot + i] = staged[i]).shift -= first;
    }
    size = units = 0;
  }
};

// `f(row, position)`, as a function of a slot and a unit.
template <class Row, class F> FN auto at_position(const Buffer<Row>& frontier, F& f) {
  return [&](u32 slot, u64 unit, auto... more) {
    return f(frontier.rows[slot], (u32)unit + frontier.rows[slot].shift, more...);
  };
}

// Calls `f(row, position)` for each position that the window's rows stand for.
template <class Row, class Stop, class F>
FN void each_position(Run run, const Buffer<Row>& frontier, Window window, Stop stop, F f) {
  each_unit(run, frontier.index, window, stop, at_position(frontier, f));
}

// Calls `prefetcher` for each position a little before `f`, so that it can prefetch for `f`.
template <class Row, class Stop, class Prefetcher, class F>
FN void each_position(Run run, const Buffer<Row>& frontier, Window window, Stop stop,
                      Prefetcher prefetcher, F f) {
  each_unit(run, frontier.index, window, stop, at_position(frontier, prefetcher),
            at_position(frontier, f));
}

// As `each_position`, but it may leave out those for which `mask(row, first, count)` has no bit.
template <class Row, class Stop, class Mask, class F>
FN void each_filtered_position(Run run, const Buffer<Row>& frontier, Window window, Stop stop,
                               Mask mask, F f) {
  each_filtered_unit(run, frontier.index, window, stop, at_position(frontier, mask),
                     at_position(frontier, f));
}

// Here `prefetcher` is given only the first position of each row, a few rows ahead.
template <class Row, class Stop, class Prefetcher, class Mask, class F>
FN void each_filtered_position(Run run, const Buffer<Row>& frontier, Window window, Stop stop,
                               Prefetcher prefetcher, Mask mask, F f) {
  const auto prefetching_mask = [&](Row& from, u32 at, u32 count) INLINED {
    const u32 ahead = &from - frontier.rows + 6;
    if (ahead < window.high) at_position(frontier, prefetcher)(ahead, frontier.index[ahead]);
    return mask(from, at, count);
  };
  each_filtered_position(run, frontier, window, stop, prefetching_mask, f);
}

// Moves the window on, and says whether it holds any work. Rows that were pushed while a level
// was being taken make up the next level, so a frontier that feeds itself is a breadth-first queue.
FN bool advance(Run run, Cursor& cursor, u64 stride) {
  const Window all = everything(load(&cursor.total));
  const bool halted = load(&run.control.status.halt);
  const u64 done = cursor.window.end;
  Window level = cursor.level;
  if (done == level.end) cursor.level = level = {done, all.end, level.high, all.high};
  cursor.window = {done, done + least(level.end - done, stride), level.low, level.high};
  count_iteration(run);
  return level.end > done && !halted;
}

// The levels of a depth-first search that are partly taken, and what the heap held before it.
struct Backtracking {
  u64 depth, heap_used;
};

// In the place of `advance`: it takes the newest rows first, and forgets a level once that is done.
// A window takes a part of the room that is left, so deeper levels still fit. If nothing keeps what
// a window has computed, the caller gives `heap_used` to have that freed.
template <class Row>
FN bool descend(Run run, const Buffer<Row>& frontier, Cursor& cursor, u64 stride,
                const Buffer<Window>& waiting, Backtracking& stack, u64* heap_used) {
  const Window all = everything(load(&cursor.total));
  Window rest = {cursor.window.end, cursor.level.end, cursor.level.low, cursor.level.high};
  if (heap_used && rest.end) *heap_used = stack.heap_used;
  else if (heap_used) stack.heap_used = *heap_used;
  if (all.end > rest.end) {
    if (rest.begin < rest.end && has_room(run, waiting, stack.depth + 1)) {
      waiting.rows[stack.depth++] = rest;
    }
    rest = {rest.end, all.end, rest.high, all.high};
  } else if (rest.begin == rest.end && stack.depth) {
    rest = waiting.rows[--stack.depth];
    cursor.total = (u64)rest.high << UNIT_BITS | rest.end;
  }
  const u64 room = frontier.capacity - least<u64>(frontier.capacity, rest.high);
  const u64 share = 1 + (room + frontier.capacity / 32) / 8;
  cursor.level = cursor.window = rest;
  cursor.window.end = rest.begin + least(rest.end - rest.begin, least(stride, share));
  count_iteration(run);
  return rest.begin < rest.end && !load(&run.control.status.halt);
}

// Heaps hold strings and lists, until the run ends.

// Words that a thread has taken ahead, or threads would fight over the heap's count.
struct Arena {
  static constexpr u32 WORDS = STAGED_BYTES / 8;

  u64 next = 0, end = 0;

  FN u64 take(u64& used, u32 size) {
    if (size >= WORDS / 4 || is_single_threaded()) return reserve(&used, 0, size);
    if (next + size > end) end = (next = fetch_add(&used, WORDS)) + WORDS;
    return (next += size) - size;
  }
};

struct Heap {
  CancelCheck& cancel_check;
  const Buffer<u64>& words;
  u64& used;
  Arena& arena;

  template <class T> FN T* allocate(u64 count) const {
    const u32 size = least<u64>((count * sizeof(T) + 7) / 8, ~0u);  // That many never fit.
    const u64 first = arena.take(used, size);
    const u64 end = first + size < arena.end ? arena.end : first + size;
    return has_room(cancel_check.run, words, end) ? (T*)(words.rows + first) : nullptr;
  }
};

// False if the run is cancelled first.
FN bool copy_text(CancelCheck& cancel_check, u8* to, Str text) {
  ROLLED for (u64 i = 0; i < text.size; ++i) {
    if (!cancel_check.ok()) return false;
    to[i] = text.bytes[i];
  }
  return true;
}

FN Str concatenate(Heap heap, Str a, Str b) {
  u8* const bytes = heap.allocate<u8>(a.size + b.size);
  if (!bytes || !copy_text(heap.cancel_check, bytes, a)) return {};
  if (!copy_text(heap.cancel_check, bytes + a.size, b)) return {};
  return {bytes, a.size + b.size};
}
