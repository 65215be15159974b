// The first and last kernels of every run, which spare the host any copy of its own.

template <class ArgumentBlock, class State>
FN void enter(ArgumentBlock* arg_block, State* state, const ArgumentBlock* arg_buffer) {
  copy_words((u64*)arg_block, (const u64*)arg_buffer, sizeof(ArgumentBlock) / 8);
  zero_words((u64*)state, sizeof(State) / 8);
}

// For a single query, in the kernel that has entered.
FN void fetch_payload(const Launch& launch) {
  wait_for_block();
  copy_words(launch.payload, launch.payload_source, launch.payload_words);
}

// For a batch, in a kernel of its own: one block cannot keep the bus busy.
FN void fetch_large_payload(Run run) {
  const u64* const from = run.launch.payload_source;
  u64* const to = run.launch.payload;
  each_row(run, run.launch.payload_words, NeverStop{}, [&](u64 at) { to[at] = from[at]; });
}

// A value for the result. What it points to is copied to `result_heap`, and named by its offset.

template <class T> FN T exported(Heap, T value) { return value; }

template <class T> FN const T* offset_in(Heap result_heap, const T* at) {
  return (const T*)((const u8*)at - (const u8*)result_heap.words.rows);
}

FN Str exported(Heap result_heap, Str text) {
  u8* const bytes = result_heap.allocate<u8>(text.size);
  if (!bytes) return {};
  ROLLED for (u64 at = 0; at < text.size; at += 8) {
    if (!result_heap.cancel_check.ok()) return {};
    *(u64*)(bytes + at) = first_word(text.bytes + at, text.size - at);
  }
  return {offset_in(result_heap, bytes), text.size};
}

FN Any exported(Heap result_heap, Any a) {
  return is_text(a) ? tagged(exported(result_heap, text_of(a))) : a;
}

// A zone's table starts with the number by which the host knows the zone.
FN DateTime exported(Heap, DateTime t) {
  return {t.micros, t.nanos, is_named(t.zone) ? *(const i64*)t.zone : t.zone};
}

template <class T> FN List<T> exported(Heap result_heap, List<T> list) {
  const List<T> copy = build_list<T>(result_heap, list.size, [&](u64 i) {
    return Item<T>{exported(result_heap, list.items[i].value), list.items[i].null};
  });
  return {offset_in(result_heap, copy.items), copy.size};
}

template <class... Types> FN Fields<Types...> exported(Heap result_heap, Fields<Types...> record) {
  record.head.value = exported(result_heap, record.head.value);
  if constexpr (sizeof...(Types) > 1) record.rest = exported(result_heap, record.rest);
  return record;
}

FN void record_null(Run run) {
  if (!load(&run.control.status.nulls)) atomic_or(&run.control.status.nulls, 1);
}

// Hands over the status, and the result too if it fits. A larger one stays where it is.
template <class Row>
FN void publish(Run run, const Buffer<Row>& rows, const Buffer<u64>& result_heap) {
  StatusBuffer* const status_buffer = run.launch.status_buffer;
  const Status status = run.control.status;
  const u64 row_words = status.rows * (sizeof(Row) / 8);
  if (!status.halt && row_words + status.result_heap <= run.launch.status_buffer_words) {
    copy_words((u64*)(status_buffer + 1), (const u64*)rows.rows, row_words);
    copy_words((u64*)(status_buffer + 1) + row_words, result_heap.rows, status.result_heap);
  }
  copy_words((u64*)&status_buffer->status, (const u64*)&run.control.status, sizeof(Status) / 8);
  signal_host(&status_buffer->fence, run.launch.epoch);
}
