// Stored data, as storage/descriptors.py describes it. An entity is `table << 32 | row`.

FN u64 entity(u32 table, u32 row) { return (u64)table << 32 | row; }
FN u32 table_of(u64 entity) { return entity >> 32; }

template <class T> struct Column {
  const T* values;  // Null if the table lacks the property.
  const u8* valid;  // One bit a row; null if every row has a value.

  FN Item<T> operator[](u32 row) const { return listed(row, row); }

  // Values may be in the order of an adjacency list. Validity is always by row.
  FN Item<T> listed(u32 at, u32 row) const {
    if (!values) return absent<T>();
    return {values[at], valid && !(valid[row / 8] >> row % 8 & 1)};
  }
};

// The least and the greatest value in each block of a column's rows. Both are NaN if any value is.
template <class T> struct ZoneMap {
  const T* bounds;  // Null if the table lacks the property.
  u64 padding;

  template <class Test> FN bool may_pass(u64 block, Test test) const {
    if (!bounds) return false;
    const T low = bounds[2 * block], high = bounds[2 * block + 1];
    return low != low || test(low, high);
  }
};

// A table's strings as codes, of which zero stands for null. The entries of the dictionaries of
// all the tables that have been described together are numbered in one sequence.
struct Dictionary {
  const u8* codes;  // Null if the table lacks the property.
  const Str* entries;
  u32 first, size;

  FN u64 end() const { return (u64)first + size; }
  FN bool is_narrow() const { return size <= 256; }

  FN bool passes(const bool* passing, u32 row) const {
    return passing[first + (!codes ? 0 : is_narrow() ? codes[row] : ((const u32*)codes)[row])];
  }
};

FN Item<Str> entry_at(const Dictionary* dictionary, u64 at) {
  ROLLED while (at >= dictionary->end()) ++dictionary;
  if (at == dictionary->first) return absent<Str>();
  return {dictionary->entries[at - dictionary->first], false};
}

struct Extent {
  u32 table, size;
  u64 base;  // The ordinal of the table's first node among all nodes.
};

FN u32 ordinal_of(const Extent* extents, u64 node) {
  return extents[table_of(node)].base + (u32)node;
}

template <class Key> struct Index {
  const u32* starts;
  const u32* rows;
  const Key* keys;
  u32 mask, table;

  FN u64 find(CancelCheck& cancel_check, Key key) const {
    const u32 bucket = hash(cancel_check, key) & mask;
    ROLLED for (u32 at = starts[bucket], end = starts[bucket + 1]; at < end; ++at) {
      if (equal(cancel_check, keys[rows[at]], key)) return entity(table, rows[at]);
    }
    return NONE;
  }
};

struct AdjacencyList {
  const u32* offsets;
  const u32* neighbour_rows;
  const u16* neighbour_tables;  // Null if all neighbours are in `neighbour_table`.
  const u32* edge_rows;
  u32 source_table, neighbour_table;
  u32 edge_table;
  u16 skip_loops;
  u16 has_pairs;     // Whether each node has two offsets, as it does after appends.
  u32 first, size;  // Its offsets lie among these positions.

  // Where the positions of a node begin, and then where they end.
  FN const u32* bounds(u32 row) const { return offsets + (row << has_pairs); }

  FN u64 neighbour(u32 at) const {
    return entity(neighbour_tables ? neighbour_tables[at] : neighbour_table, neighbour_rows[at]);
  }
  FN u64 edge(u32 at) const { return entity(edge_table, edge_rows[at]); }

  // Whether this is a self-loop that the opposite adjacency list gives too.
  FN bool repeats(u32 source_row, u64 neighbour_node) const {
    return skip_loops && neighbour_node == entity(source_table, source_row);
  }

  // The first position of `source` whose neighbour is not below `neighbour_node`.
  FN u32 seek(u64 source, u64 neighbour_node) const {
    u32 low = bounds(source)[0];
    // It has no branch on the data, which a CPU would mispredict half of the time.
    ROLLED for (u32 size = bounds(source)[1] - low; size; size /= 2) {
      low += (size - size / 2) & -(u32)(neighbour(low + size / 2) < neighbour_node);
    }
    return low;
  }
};

FN bool adjacent(const AdjacencyList* adj_lists, u32 adj_list_count, u64 source, u64 neighbour) {
  ROLLED for (const AdjacencyList* list = adj_lists; list < adj_lists + adj_list_count; ++list) {
    if (list->source_table != table_of(source)) continue;
    const u32 at = list->seek(source, neighbour);
    if (at < list->bounds(source)[1] && list->neighbour(at) == neighbour) return true;
  }
  return false;
}

// Calls `f(number, begin, end)` with the positions of `node` in each list that leaves its table.
template <class F>
FN void each_list(const AdjacencyList* adj_lists, u32 adj_list_count, u64 node, F f) {
  ROLLED for (u32 adj_list = 0; adj_list < adj_list_count; ++adj_list) {
    if (adj_lists[adj_list].source_table != table_of(node)) continue;
    const u32* const offsets = adj_lists[adj_list].bounds(node);
    f(adj_list, offsets[0], offsets[1]);
  }
}

// The lists of one node, for an intersection.
struct Neighbours {
  const AdjacencyList* lists;
  u32 count;
  u64 node;

  template <class F> FN void each(F f) const { each_list(lists, count, node, f); }
};

FN u32 shorter_of(Neighbours first, Neighbours second) {
  i64 more = 0;
  first.each([&](u32, u32 begin, u32 end) INLINED { more += end - begin; });
  second.each([&](u32, u32 begin, u32 end) INLINED { more -= end - begin; });
  return more > 0;
}

FN Neighbours pick(u32 side, Neighbours first, Neighbours second) { return side ? second : first; }

// Pushes a row for each adjacency list on which `node` has edges, and lets `fill` complete it.
template <class Row, class Fill>
FN void push_edges(Run run, const Buffer<Row>& frontier, Cursor& cursor,
                   const AdjacencyList* adj_lists, u32 adj_list_count, u64 node, Fill fill) {
  each_list(adj_lists, adj_list_count, node, [&](u32 adj_list, u32 begin, u32 end) INLINED {
    if (Row* row = push(run, frontier, cursor, begin, end)) fill(*row, adj_list);
  });
}

FN u32 count_between(const AdjacencyList& adj_list, u64 source, u64 neighbour) {
  const u32 first = adj_list.seek(source, neighbour), end = adj_list.bounds(source)[1];
  u32 at = first;
  ROLLED for (; at < end && adj_list.neighbour(at) == neighbour; ++at) {
    // There may be millions.
    if (at - first == 8) return adj_list.seek(source, neighbour + 1) - first;
  }
  return at - first;
}

FN i64 degree(const AdjacencyList* adj_lists, u32 adj_list_count, u64 node) {
  i64 total = 0;
  ROLLED for (const AdjacencyList* list = adj_lists; list < adj_lists + adj_list_count; ++list) {
    if (list->source_table != table_of(node)) continue;
    total += list->bounds(node)[1] - list->bounds(node)[0];
    if (list->skip_loops) total -= count_between(*list, node, node);
  }
  return total;
}

FN i64 degree(const AdjacencyList* adj_lists, u32 adj_list_count, u64 source, u64 neighbour) {
  i64 total = 0;
  ROLLED for (const AdjacencyList* list = adj_lists; list < adj_lists + adj_list_count; ++list) {
    if (list->source_table != table_of(source) || list->repeats((u32)source, neighbour)) continue;
    total += count_between(*list, source, neighbour);
  }
  return total;
}

FN void prefetch_span(const void* first) { prefetch(first), prefetch((const u8*)first + 64); }

template <class T> FN void prefetch(const Column<T>& column, u64 entity) {
  if (column.values) prefetch(column.values + (u32)entity);
}

FN void prefetch(const Dictionary& dictionary, u64 entity) {
  const u64 width = dictionary.is_narrow() ? 1 : 4;
  if (dictionary.codes) prefetch(dictionary.codes + (u32)entity * width);
}

// If every node has one relationship, its row is also its position.
FN void prefetch(const AdjacencyList* adj_lists, u32 adj_list_count, u64 node, bool one_each) {
  ROLLED for (const AdjacencyList* list = adj_lists; list < adj_lists + adj_list_count; ++list) {
    if (list->source_table != table_of(node)) continue;
    prefetch(list->bounds(node));
    if (one_each) {
      prefetch((const void*)((u64)list->neighbour_rows + 4ull * (list->first + (u32)node)));
    }
  }
}
