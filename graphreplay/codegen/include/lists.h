// Lists, records and paths. An operation that finds the heap full, or that is cancelled, gives an
// empty list; the run has halted by then.

// A record: its first field, and a record of the others.
template <class Head, class... Rest> struct Fields {
  Item<Head> head;
  Fields<Rest...> rest;
};

template <class Head> struct Fields<Head> {
  Item<Head> head;
};

template <class Head, class... Rest>
FN int order(CancelCheck& cancel_check, Fields<Head, Rest...> a, Fields<Head, Rest...> b) {
  const int sign = order(cancel_check, a.head.value, a.head.null, b.head.value, b.head.null);
  if constexpr (sizeof...(Rest) > 0) return sign ? sign : order(cancel_check, a.rest, b.rest);
  else return sign;
}

template <class Head, class... Rest>
FN u64 hash(CancelCheck& cancel_check, Fields<Head, Rest...> record) {
  u64 rest = 0;
  if constexpr (sizeof...(Rest) > 0) rest = hash(cancel_check, record.rest);
  return hash(cancel_check, rest, record.head.value, record.head.null);
}

// Equality of nested values is three-valued: a difference settles it, and else a null spoils it.
// The outcomes are ordered so that the least of the parts' outcomes is that of the whole.
enum Equality { DIFFERENT, UNKNOWN, SAME };

template <class T> FN Equality equality(CancelCheck& cancel_check, T a, T b) {
  return equal(cancel_check, a, b) ? SAME : DIFFERENT;
}

template <class T> FN Equality equality(CancelCheck& cancel_check, List<T> a, List<T> b);
template <class... Types>
FN Equality equality(CancelCheck& cancel_check, Fields<Types...> a, Fields<Types...> b);

template <class T> FN Equality equality(CancelCheck& cancel_check, Item<T> a, Item<T> b) {
  return a.null || b.null ? UNKNOWN : equality(cancel_check, a.value, b.value);
}

template <class T> FN Equality equality(CancelCheck& cancel_check, List<T> a, List<T> b) {
  if (a.size != b.size) return DIFFERENT;
  Equality whole = SAME;
  ROLLED for (u64 i : items_of(cancel_check, a.size)) {
    if ((whole = least(whole, equality(cancel_check, a.items[i], b.items[i]))) == DIFFERENT) break;
  }
  return whole;
}

template <class... Types>
FN Equality equality(CancelCheck& cancel_check, Fields<Types...> a, Fields<Types...> b) {
  const Equality first = equality(cancel_check, a.head, b.head);
  if constexpr (sizeof...(Types) > 1) return least(first, equality(cancel_check, a.rest, b.rest));
  else return first;
}

template <class T> FN Item<bool> nested_equal(CancelCheck& cancel_check, T a, T b) {
  const Equality outcome = equality(cancel_check, a, b);
  return {outcome == SAME, outcome == UNKNOWN};
}

// A list of `size` items, where `item(i)` gives each.
template <class T, class F> FN List<T> build_list(Heap heap, u64 size, F item) {
  Item<T>* const items = heap.allocate<Item<T>>(size);
  if (!items) return {};
  ROLLED for (u64 i = 0; i < size; ++i) {
    if (!heap.cancel_check.ok()) return {};
    items[i] = item(i);
  }
  return {items, size};
}

template <class T> FN Item<T> item_at(List<T> list, i64 index) {
  const u64 at = index < 0 ? list.size + index : index;
  return at < list.size ? list.items[at] : absent<T>();
}

template <class T> FN List<T> slice(List<T> list, i64 from, i64 to) {
  const i64 size = list.size;
  const auto clamped = [&](i64 at) {
    return at < -size ? 0 : at < 0 ? at + size : least(at, size);
  };
  from = clamped(from), to = clamped(to);
  return {list.items + from, (u64)(to > from ? to - from : 0)};
}

template <class T> FN List<T> every_nth(Heap heap, List<T> list, u64 first, u64 step, u64 count) {
  if (count && first + (count - 1) * step >= list.size) return {};
  if (step == 1) return {list.items + first, count};
  return build_list<T>(heap, count, [&](u64 i) { return list.items[first + i * step]; });
}

template <class T> FN List<T> concatenate(Heap heap, List<T> a, List<T> b) {
  return build_list<T>(heap, a.size + b.size,
                       [&](u64 i) { return i < a.size ? a.items[i] : b.items[i - a.size]; });
}

template <class T> FN List<T> reversed(Heap heap, List<T> list) {
  return build_list<T>(heap, list.size, [&](u64 i) { return list.items[list.size - 1 - i]; });
}

// The number of items in `range(first, last, step)`, which no list may exceed.
FN u32 range_size(Faults fail, i64 first, i64 last, i64 step) {
  if (step == 0) return fail(ZERO_STEP);
  if (step > 0 ? first > last : first < last) return 0;
  const u64 steps = step > 0 ? ((u64)last - first) / step : ((u64)first - last) / -(u64)step;
  return steps < ~0u >> 2 ? steps + 1 : fail(LONG_RANGE);
}

FN List<i64> range(Heap heap, Faults fail, i64 first, i64 last, i64 step) {
  return build_list<i64>(heap, range_size(fail, first, last, step),
                         [&](u64 i) { return Item<i64>{(i64)(first + i * step), false}; });
}

FN bool is_fraction(Faults fail, f64 x) { return (x >= 0 && x <= 1) || fail(BAD_PERCENTILE); }

FN u64 discrete_place(f64 fraction, u64 count) {
  const f64 place = fraction * count;
  return (u64)place - (place == (u64)place && place > 0);
}

template <class T> FN Item<T> percentile_disc(Faults fail, List<T> sorted, f64 fraction) {
  if (!is_fraction(fail, fraction) || !sorted.size) return absent<T>();
  return sorted.items[discrete_place(fraction, sorted.size)];
}

// A path is its first node and its relationships. `other_end(node, edge)` follows one of those.
template <class OtherEnd>
FN List<u64> nodes_of(Heap heap, Fields<u64, List<u64>> path, OtherEnd other_end) {
  const List<u64> edges = path.rest.head.value;
  u64 node = path.head.value;
  return build_list<u64>(heap, edges.size + 1, [&](u64 i) {
    if (i) node = other_end(node, edges.items[i - 1].value);
    return Item<u64>{node, false};
  });
}
