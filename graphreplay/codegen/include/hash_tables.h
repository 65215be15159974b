// Hash tables have two slots for each row of capacity. A slot holds an epoch above a row number,
// and is empty unless the epoch is the current one. A table whose key is a node may instead have a
// slot for each node, and then nothing is hashed or compared.

constexpr u32 BEING_FILLED = ~0u;

template <class Row> struct Found {
  Row* row;  // Null if the table is full.
  bool inserted;
};

// Probes from the slot `first & mask`. `add()` gives a new row that is filled in, or null.
template <class Row, class Same, class Add>
FN Found<Row> probe_or_add(Run run, const Buffer<Row>& table, u64 epoch, u64 first, u64 mask,
                           Same same, Add add) {
  Found<Row> found{};
  bool done = false;
  // A wait lasts while another thread fills one row, so only a bug could reach the bound.
  ROLLED for (u64 tries = 0; !done && tries < 2 * table.capacity + (1ull << 26); ++tries) {
    u64* const slot = table.index + (first & mask);
    const u64 word = load_acquire(slot);
    if (word >> 32 != epoch) {
      if (compare_and_swap(slot, word, epoch << 32 | BEING_FILLED) != word) continue;
      found.row = add();
      store_release(slot, found.row ? epoch << 32 | (found.row - table.rows) : 0);
      found.inserted = found.row;
      done = true;
    } else if ((u32)word != BEING_FILLED) {
      if ((done = same(table.rows[(u32)word]))) found.row = table.rows + (u32)word;
      ++first;
    } else {
      yield_thread();
    }
  }
  if (!done) atomic_or(&run.control.status.halt, EXHAUSTED);
  return found;
}

template <class Row, class Same, class Fill>
FN Found<Row> find_or_add(Run run, const Buffer<Row>& table, u64& count, u64 epoch, u64 hashed,
                          Same same, Fill fill) {
  return probe_or_add(run, table, epoch, hashed, 2 * table.capacity - 1, same, [&] {
    Row* const row = append(run, table, count);
    if (row) fill(*row);
    return row;
  });
}

// Only for a table that an earlier kernel has finished.
template <class Row, class Same>
FN const Row* find(const Buffer<Row>& table, u64 epoch, u64 hashed, Same same) {
  ROLLED for (u64 tries = 0; tries <= table.capacity; ++tries) {
    const u64 word = table.index[(hashed + tries) & (2 * table.capacity - 1)];
    if (word >> 32 != epoch) break;
    if (same(table.rows[(u32)word])) return table.rows + (u32)word;
  }
  return nullptr;
}

// Rows of a table that a thread has taken ahead, or threads would fight over the count. It takes
// few while it has used few, so those that are left over are a small part of the table.
struct RowBlock {
  u64 next = 0, end = 0, used = 0;

  template <class Row> FN Row* take(Run run, const Buffer<Row>& table, u64& count) {
    if (!STAGED_BYTES || is_single_threaded()) return append(run, table, count);
    if (next == end) {
      const u64 size = least<u64>(1 + used / 16, 256), first = fetch_add(&count, size);
      // A whole block for each row that is refused would overstate the size that is needed.
      if (!has_room(run, table, first + size)) return used = 0, nullptr;
      end = (next = first) + size, used += size;
    }
    return table.rows + next++;
  }

  template <class Row> FN void mark_unused(const Buffer<Row>& table, u64& unused) {
    if (next < end) fetch_add(&unused, end - next);
    ROLLED for (; next < end; ++next) table.rows[next].is_unused = true;
  }
};
