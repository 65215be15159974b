// The values that take several words and are not lists or strings: long decimals, datetimes and
// durations. storage/encodings builds these forms.

// A decimal of more than 18 digits. Unlike an i128, it needs no more than a word's alignment.
struct Int128 {
  u64 low;
  i64 high;
};

FN i128 wide(i64 x) { return x; }
FN i128 wide(Int128 x) { return (u128)x.high << 64 | x.low; }

template <class T> FN T held(i128 x) {
  if constexpr (sizeof(T) == 8) return (T)x;
  else return {(u64)x, (i64)(x >> 64)};
}

// An instant. A local datetime is held as if in UTC, and a time with an offset as on the first day.
struct DateTime {
  i64 micros, nanos;  // Since 1970, and then up to 999.
  i64 zone;           // An offset in seconds, or the address of a ZoneTable.
};

FN bool is_named(i64 zone) { return zone >= 1 << OFFSET_BITS; }

struct Duration {
  i64 micros, nanos;  // The nanoseconds are from 0 to 999.
  int months, days;
};

constexpr i64 MEAN_MONTH = 2629746000000000;  // In nanoseconds.

FN i128 elapsed_of(Duration d) { return (i128)d.micros * 1000 + d.nanos; }

// What each is compared by.
FN i128 length_of(Int128 x) { return wide(x); }
FN i128 length_of(DateTime t) { return (i128)t.micros * 1000 + t.nanos; }
FN i128 length_of(Duration d) {
  return (i128)d.months * MEAN_MONTH + (i128)d.days * 86400000000000 + elapsed_of(d);
}

#define ORDERED_BY_LENGTH(T) \
  FN bool operator<(T a, T b) { return length_of(a) < length_of(b); } \
  FN bool operator>(T a, T b) { return b < a; } \
  FN bool operator<=(T a, T b) { return !(b < a); }
ORDERED_BY_LENGTH(Int128)
ORDERED_BY_LENGTH(DateTime)
ORDERED_BY_LENGTH(Duration)

FN bool operator==(Int128 a, Int128 b) { return a.low == b.low && a.high == b.high; }
FN bool operator==(DateTime a, DateTime b) { return a.micros == b.micros && a.nanos == b.nanos; }

// A day is not 24 hours, although neither is longer.
FN bool operator==(Duration a, Duration b) {
  return a.micros == b.micros && a.nanos == b.nanos && a.months == b.months && a.days == b.days;
}

FN int order(CancelCheck&, Duration a, Duration b) {
  if (const int sign = sign_of(a, b)) return sign;
  return a.months != b.months ? sign_of(a.months, b.months) : sign_of(a.days, b.days);
}

FN u64 hash(CancelCheck&, Int128 x) { return mix_bits(x.low + mix_bits(x.high)); }
FN u64 hash(CancelCheck&, DateTime t) { return mix_bits((u64)t.micros * 1000 + t.nanos); }
FN u64 hash(CancelCheck&, Duration d) { return mix_bits(length_of(d)); }
