// A scan's comparisons, made for 64 rows at a time with no branch, so that the compiler vectorises
// them. The scan's own filters still test the rows that pass, which is where nulls are dropped.

template <class T, class Test> FN u64 match_mask(const Column<T>& column, u32 first, Test test) {
  if (!column.values) return 0;
  const T* const values = column.values + first;
  u64 bits = 0;
  for (u64 i = 0; i < 64; ++i) bits |= (u64)test(values[i]) << i;
  return bits;
}

FN u64 match_mask(const Dictionary& dictionary, const bool* passing, u32 first) {
  passing += dictionary.first;
  const auto passes = [&](u32 code) { return passing[code]; };
  if (!dictionary.codes) return passes(0) ? ~0ull : 0;
  if (dictionary.is_narrow()) return match_mask(Column<u8>{dictionary.codes}, first, passes);
  return match_mask(Column<u32>{(const u32*)dictionary.codes}, first, passes);
}
