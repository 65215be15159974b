// Lets a cancelled run end in the middle of a row. A thread has one CancelCheck for a whole kernel,
// and its loops over strings, lists and paths count their steps there. So many short loops, in
// sequence or nested, add up as one long one does.
//
// Once `ok` is false it stays so. Those loops then give any value that is safe to compute on, such
// as "equal" or an empty list, and the host discards the run.

struct CancelCheck {
  Run run;
  Timer timer;
  u32 left = STEPS_PER_CHECK;  // Zero once the run is known to be cancelled.

  FN bool ok(u32 steps = 1) {
    return __builtin_expect(left > steps, 1) ? (left -= steps, true) : ok_now();
  }

  // Checks without waiting for the count, as after work that was not counted.
  FN bool ok_now() {
    left = !left || (timer.expired() && is_cancelled(run)) ? 0 : STEPS_PER_CHECK;
    return left;
  }
};

// The numbers below `size`, for a range-for. They are counted a batch at a time, which leaves the
// loop as quick as a plain one.
struct CheckedRange {
  static constexpr u64 BATCH = 64;

  CancelCheck& cancel_check;
  u64 size, counted, at;

  FN CheckedRange begin() const { return *this; }
  FN bool end() const { return false; }
  FN u64 operator*() const { return at; }
  FN void operator++() { ++at; }

  FN bool operator!=(bool) {
    if (__builtin_expect(at < counted, 1)) return true;
    counted = least(at + BATCH, size);
    return at < size && cancel_check.ok(counted - at);
  }
};

FN CheckedRange items_of(CancelCheck& cancel_check, u64 size) { return {cancel_check, size, 0, 0}; }

// Nothing is nested in a string, so its first batch need not count.
FN CheckedRange bytes_of(CancelCheck& cancel_check, u64 size) {
  return {cancel_check, size, least(size, CheckedRange::BATCH), 0};
}
