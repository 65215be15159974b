// What lets a cancelled run end in the middle of a row. A thread has one CancelCheck for a whole kernel,
// and its walks over strings, lists and paths count their steps there. So many short walks, in turn
// or nested, add up as one long one does.
//
// Once `lasts` is false it stays so. Walks then give any value that is safe to compute on, such as
// "equal" or an empty list, and the host discards the run.

struct CancelCheck {
  Run run;
  Timer timer;
  u32 left = STEPS_FOR_A_LOOK;  // Zero once the run is known to be cancelled.

  FN bool lasts(u32 steps = 1) {
    return __builtin_expect(left > steps, 1) ? (left -= steps, true) : lasts_now();
  }

  // Looks without waiting for the count, as after work that was not counted.
  FN bool lasts_now() {
    left = !left || (timer.rings() && is_cancelled(run)) ? 0 : STEPS_FOR_A_LOOK;
    return left;
  }
};

// The numbers below `size`, for a range-for. They are counted a stretch at a time, which leaves the
// loop as quick as a plain one.
struct Steps {
  static constexpr u64 STRETCH = 64;

  CancelCheck& cancel_check;
  u64 size, counted, at;

  FN Steps begin() const { return *this; }
  FN bool end() const { return false; }
  FN u64 operator*() const { return at; }
  FN void operator++() { ++at; }

  FN bool operator!=(bool) {
    if (__builtin_expect(at < counted, 1)) return true;
    counted = least(at + STRETCH, size);
    return at < size && cancel_check.lasts(counted - at);
  }
};

FN Steps items_of(CancelCheck& cancel_check, u64 size) { return {cancel_check, size, 0, 0}; }

// Nothing is nested in a string, so its first stretch need not count.
FN Steps bytes_of(CancelCheck& cancel_check, u64 size) { return {cancel_check, size, least(size, Steps::STRETCH), 0}; }
