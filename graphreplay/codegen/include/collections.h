// Functions on whole lists. functions/lists.py and vectors.py have the same in Python.

namespace collections {

template <class T> FN int order_of(CancelCheck& cancel_check, Item<T> a, Item<T> b) {
  return order(cancel_check, a.value, a.null, b.value, b.null);
}

// The places of the items in their order, with the earlier of equal ones first. It is a heapsort.
template <class T> FN u32* sorted_places(Heap heap, List<T> list) {
  u32* const places = heap.allocate<u32>(list.size);
  if (!places) return nullptr;
  const auto before = [&](u32 a, u32 b) {
    const int sign = order_of(heap.cancel_check, list.items[a], list.items[b]);
    return sign ? sign < 0 : a < b;
  };
  ROLLED for (u64 i = 0; i < list.size; ++i) places[i] = i;
  ROLLED for (u64 start = list.size / 2, end = list.size; end > 1;) {
    if (!heap.cancel_check.ok(8)) return nullptr;
    const u32 sinking = start ? places[--start] : places[--end];
    if (end < list.size) places[end] = places[0];
    u64 at = start;
    ROLLED for (u64 child; (child = 2 * at + 1) < end; at = child) {
      child += child + 1 < end && before(places[child], places[child + 1]);
      if (!before(sinking, places[child])) break;
      places[at] = places[child];
    }
    places[at] = sinking;
  }
  return places;
}

template <class T> FN List<T> sort(Heap heap, List<T> list) {
  const u32* const places = sorted_places(heap, list);
  return build_list<T>(heap, places ? list.size : 0, [&](u64 i) { return list.items[places[i]]; });
}

// Of the first `count` items, the first of each value, in their order. With `is_shared`, only
// those that are among the other items too.
template <class T> FN List<T> firsts(Heap heap, List<T> list, u64 count, bool is_shared) {
  const u32* const places = sorted_places(heap, list);
  bool* const is_kept = heap.allocate<bool>(list.size);
  Item<T>* const items = heap.allocate<Item<T>>(list.size);
  if (!places || !is_kept || !items) return {};
  ROLLED for (u64 i = 0, first = 0; i < list.size; ++i) {
    if (order_of(heap.cancel_check, list.items[places[first]], list.items[places[i]])) first = i;
    is_kept[places[i]] = false;
    is_kept[places[first]] = !is_shared || places[i] >= count;
  }
  u64 size = 0;
  ROLLED for (u64 i = 0; i < least(count, list.size); ++i) {
    if (is_kept[i]) items[size++] = list.items[i];
  }
  return {items, size};
}

template <class T> FN List<T> toSet(Heap heap, List<T> list) {
  return firsts(heap, list, list.size, false);
}

template <class T> FN List<T> intersection(Heap heap, List<T> a, List<T> b) {
  return firsts(heap, concatenate(heap, a, b), a.size, true);
}

// A null in the place of a list stays, as one item.
template <class T> FN List<T> flatten(Heap heap, List<List<T>> lists) {
  const auto size_at = [&](u64 i) { return lists.items[i].null ? 1 : lists.items[i].value.size; };
  u64 size = 0, outer = 0, inner = 0;
  ROLLED for (u64 i : items_of(heap.cancel_check, lists.size)) size += size_at(i);
  return build_list<T>(heap, size, [&](u64) {
    ROLLED while (inner == size_at(outer)) ++outer, inner = 0;
    ++inner;
    return lists.items[outer].null ? absent<T>() : lists.items[outer].value.items[inner - 1];
  });
}

template <bool IS_COSINE, class A, class B>
FN f64 similarity(CancelCheck& cancel_check, Faults fail, List<A> a, List<B> b) {
  if (a.size != b.size || !a.size) return fail(BAD_VECTOR);
  f64 product = 0, a_squared = 0, b_squared = 0, distance = 0;
  ROLLED for (u64 i : items_of(cancel_check, a.size)) {
    const f64 x = (float)a.items[i].value, y = (float)b.items[i].value;
    if (a.items[i].null || b.items[i].null || x - x != y - y) return fail(BAD_VECTOR);
    product += x * y, a_squared += x * x, b_squared += y * y, distance += (x - y) * (x - y);
  }
  if (!IS_COSINE) return (float)(1 / (1 + distance));
  if (!a_squared || !b_squared) return fail(BAD_VECTOR);
  const f64 score = (1 + product / float_root(a_squared * b_squared)) / 2;
  return (float)(score < 0 ? 0 : score);
}

}  // namespace collections
