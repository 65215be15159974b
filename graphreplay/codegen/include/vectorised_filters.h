// A scan's comparisons, made for 64 rows at a time with no branch, so that the compiler vectorises
// them. The scan's own filters still test the rows that pass, which is where nulls are dropped.

template <class T, class Test> FN u64 passing(const Column<T>& column, u32 first, Test test) {
  if (!column.values) return 0;
  const T* const values = column.values + first;
  u64 bits = 0;
  for (u64 i = 0; i < 64; ++i) bits |= (u64)test(values[i]) << i;
  return bits;
}

// As `each_position`, but it may leave out those for which `vectorised_filter(row, first)` has no bit.
template <class Row, class Enough, class VectorisedFilter, class F>
FN void each_screened(Run run, const Buffer<Row>& frontier, Window window, Enough enough,
                      VectorisedFilter vectorised_filter, F f) {
  each_screened_unit(run, frontier.index, window, enough, at_position(frontier, vectorised_filter),
                     at_position(frontier, f));
}
