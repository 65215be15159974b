// Partitioned aggregation, for groups whose accumulators can be merged. `PartitionedTable::find`
// gives a row for the keys, and a `GroupAggregate` updates each accumulator in that row.
//
// A CPU thread aggregates in small hash tables of its own, one for each partition of the hashes.
// Few groups stay there until the kernel ends. When a table fills up, the thread locks that
// partition and merges the table into the shared one, with its reads prefetched. So accumulators
// need no atomics, a thread needs at most about a megabyte however many rows it takes, and a
// frequent key reaches the shared table only once in each merge. A thread that is alone uses the
// shared table directly, for as long as that fits in its cache.
//
// A GPU has no partitions, and aggregates in the shared table with atomics.

// A key's `place` is its first slot, before the mask. With no mask, each key has its own slot.
template <class Row> struct SharedTable {
  Run run;
  const Buffer<Row>& table;
  u64 &count, &unused;
  u64 epoch, mask;
  RowBlock block = {};

  // The row is good until the next call. There is none if the run has had to halt.
  template <class Place, class Same, class Start>
  FN Row* find(Place place, Same same, Start start) {
    const auto matches = [&](const Row& row) INLINED { return mask == NONE || same(row); };
    const auto add = [&]() INLINED {
      Row* const row = block.take(run, table, count);
      if (row) start(*row);
      return row;
    };
    return probe_or_add(run, table, epoch, place(), mask, matches, add).row;
  }

  FN void finish() { block.mark_unused(table, unused); }
};

#ifdef __CUDACC_RTC__

template <class Row> using PartitionedTable = SharedTable<Row>;
template <class Accumulator> using GroupAggregate = PartialAggregate<Accumulator>;

#else

template <class Accumulator> struct GroupAggregate {
  FN void add(Accumulator* to, Accumulator value) const { to->merge(value); }
  FN void finish() const {}
};

// The Program defines `same_keys` and `combine` for two rows.
template <class Row> struct PartitionedTable {
  struct Entry {
    u64 place;
    Row row;
  };

  static constexpr u32 PARTITIONS = 1 << PARTITION_BITS, SLOT_BITS = 10, SLOTS = 1 << SLOT_BITS;
  static constexpr u32 ENTRIES = sizeof(Entry) <= 64 ? 255 : 16000 / sizeof(Entry) + 1;
  static constexpr u32 CACHED_ROWS = (8 << 20) / sizeof(Entry);
  static constexpr u32 LONG_RUN = 8, BYPASSES = 15, PREFETCH_DISTANCE = 16;

  struct Partition {
    u64 bypasses;  // Where lookups seldom hit, it is filled this many times without them.
    u64 size, hits;
    u8 slots[SLOTS];  // Entries, counted from 1.
    Entry entries[ENTRIES];
  };

  SharedTable<Row> shared;
  Partition* partitions = nullptr;
  Row* last = nullptr;
  u64 repeats = 0;

  template <class Place, class Same, class Start>
  FN Row* find(Place place, Same same, Start start) {
    const bool is_direct = !partitions && is_single_threaded() && shared.count < CACHED_ROWS;
    if (!is_direct && !partitions && !open()) return nullptr;
    // Input that is clustered by its keys needs no hashing. Other input would mispredict the test.
    if (repeats >= LONG_RUN && last && same(*last)) return last;
    const u64 first = place();
    Row* const row = is_direct ? find_direct(first, same, start) : find_local(first, same, start);
    repeats = (repeats + 1) & -(u64)(row == last);
    return last = row;
  }

  FN void finish() {
    if (partitions) close();
    shared.finish();
  }

  FN static u32 top_bits(u64 word, u32 bits) { return word * 0x9e3779b97f4a7c15ull >> (64 - bits); }
  FN const u64* slot_of(u64 place) const { return shared.table.index + (place & shared.mask); }

  // Only a key in its first slot is found inline, which keeps the kernel quick to compile.
  template <class Same, class Start> FN Row* find_direct(u64 place, Same same, Start start) {
    const u64 word = *slot_of(place);
    Row* const rows = shared.table.rows;
    if (word >> 32 == shared.epoch && same(rows[(u32)word])) return rows + (u32)word;
    Entry empty;
    empty.place = place, start(empty.row);
    return merge(empty);
  }

  template <class Same, class Start> FN Row* find_local(u64 place, Same same, Start start) {
    // A place may be a node's ordinal. Neighbours then stay together, as they share cache lines.
    Partition& partition = partitions[top_bits(place / 32, PARTITION_BITS)];
    if (partition.size == ENTRIES) evict(partition);
    if (!partition.bypasses) {
      u32 slot = top_bits(place, SLOT_BITS);
      for (; partition.slots[slot]; slot = (slot + 1) % SLOTS) {
        Entry& entry = partition.entries[partition.slots[slot] - 1];
        if (entry.place == place && same(entry.row)) return ++partition.hits, &entry.row;
      }
      partition.slots[slot] = partition.size + 1;
    }
    Entry& entry = partition.entries[partition.size++];
    entry.place = place, start(entry.row);
    return &entry.row;
  }

  OUTLINED bool open() {
    last = nullptr;  // It is a shared row, which now needs a lock.
    partitions = (Partition*)__builtin_malloc(PARTITIONS * sizeof(Partition));
    if (!partitions) atomic_or(&shared.run.control.status.halt, EXHAUSTED);
    for (u32 i = 0; partitions && i < PARTITIONS; ++i) clear(partitions[i], 0);
    return partitions;
  }

  OUTLINED void close() {
    const u32 first = thread_seed() >> 32;  // Threads end together, and would queue for each lock.
    for (u32 i = 0; i < PARTITIONS; ++i) evict(partitions[(first + i) % PARTITIONS]);
    __builtin_free(partitions);
  }

  FN static void clear(Partition& partition, u64 bypasses) {
    partition.bypasses = bypasses, partition.size = partition.hits = 0;
    if (!bypasses) __builtin_memset(partition.slots, 0, SLOTS);
  }

  // An entry's slot is prefetched first, then the row in that slot, and then the two are merged.
  OUTLINED void evict(Partition& partition) {
    const Entry* const entries = partition.entries;
    // Past an overflow, each thread's copy of a group would count towards the size that is needed.
    const u64 size = load(&shared.run.control.status.halt) ? 0 : partition.size;
    if (!size) return clear(partition, 0);
    lock_partition(shared.run, &partition - partitions);
    for (u64 i = 0; i < size + 2 * PREFETCH_DISTANCE; ++i) {
      const u64 near = i - PREFETCH_DISTANCE, due = near - PREFETCH_DISTANCE;
      if (i < size) prefetch(slot_of(entries[i].place));
      if (near < size) prefetch_row(load(slot_of(entries[near].place)));
      if (due < size) merge(entries[due]);
    }
    unlock_partition(&partition - partitions);
    const bool has_paid = partition.hits >= 2 * ENTRIES;
    clear(partition, partition.bypasses ? partition.bypasses - 1 : has_paid ? 0 : BYPASSES);
  }

  // An empty slot gives the first row, as a branch would be mispredicted.
  FN void prefetch_row(u64 word) const {
    const u64 row = (u64)shared.table.rows + (word >> 32 == shared.epoch) * (u32)word * sizeof(Row);
    for (u32 at = 0; at < sizeof(Row) - 8; at += 64) prefetch((const void*)(row + at));
    prefetch((const void*)(row + sizeof(Row) - 8));
  }

  OUTLINED Row* merge(const Entry& entry) {
    CancelCheck cancel_check{shared.run};
    bool is_new = false;
    Row* const to = shared.find(
        [&] { return entry.place; },
        [&](const Row& row) { return same_keys(cancel_check, row, entry.row); },
        [&](Row& row) { row = entry.row, is_new = true; });
    if (to && !is_new) combine(*to, entry.row);
    return to;
  }
};

#endif
