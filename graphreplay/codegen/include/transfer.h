// The first and last kernels of every run, which spare the host any copy of its own.

template <class Frame, class State> FN void enter(Frame* frame, State* state, const Frame* inbox) {
  copy_words((u64*)frame, (const u64*)inbox, sizeof(Frame) / 8);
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
  each_row(run, run.launch.payload_words, Endless{}, [&](u64 at) { to[at] = from[at]; });
}

// A value for the result. What it points to is copied to `spill`, and named by its offset there.

template <class T> FN T exported(Heap, T value) { return value; }

template <class T> FN const T* offset_in(Heap spill, const T* at) {
  return (const T*)((const u8*)at - (const u8*)spill.words.rows);
}

FN Str exported(Heap spill, Str text) {
  u8* const bytes = spill.allocate<u8>(text.size);
  if (!bytes) return {};
  ROLLED for (u64 at = 0; at < text.size; at += 8) {
    if (!spill.pace.lasts()) return {};
    *(u64*)(bytes + at) = first_word(text.bytes + at, text.size - at);
  }
  return {offset_in(spill, bytes), text.size};
}

FN Any exported(Heap spill, Any a) { return is_text(a) ? tagged(exported(spill, text_of(a))) : a; }

template <class T> FN List<T> exported(Heap spill, List<T> list) {
  const List<T> copy = build_list<T>(spill, list.size, [&](u64 i) {
    return Item<T>{exported(spill, list.items[i].value), list.items[i].null};
  });
  return {offset_in(spill, copy.items), copy.size};
}

template <class... Types> FN Fields<Types...> exported(Heap spill, Fields<Types...> record) {
  record.head.value = exported(spill, record.head.value);
  if constexpr (sizeof...(Types) > 1) record.rest = exported(spill, record.rest);
  return record;
}

FN void note_null(Run run) {
  if (!load(&run.control.status.nulls)) set_bits(&run.control.status.nulls, 1);
}

// Hands over the status, and the result too if it fits. A larger one stays where it is.
template <class Row> FN void publish(Run run, const Buffer<Row>& rows, const Buffer<u64>& spill) {
  Outbox* const outbox = run.launch.outbox;
  const Status status = run.control.status;
  const u64 row_words = status.rows * (sizeof(Row) / 8);
  if (!status.halt && row_words + status.spill <= run.launch.outbox_words) {
    copy_words((u64*)(outbox + 1), (const u64*)rows.rows, row_words);
    copy_words((u64*)(outbox + 1) + row_words, spill.rows, status.spill);
  }
  copy_words((u64*)&outbox->status, (const u64*)&run.control.status, sizeof(Status) / 8);
  signal_host(&outbox->ticket, run.launch.stamp);
}
