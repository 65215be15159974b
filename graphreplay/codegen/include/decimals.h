// Decimals, as counts of their smallest unit. functions/decimals.py has the same in Python.

namespace decimals {

constexpr i128 LIMIT = (i128)10000000000000000000ull * 10000000000000000000ull;

FN i128 ten_to(int power) {
  u128 result = 1;
  for (; power > 0; --power) result *= 10;
  return result;
}

FN bool fits(i128 x) { return x > -LIMIT && x < LIMIT; }

FN Int128 checked(Faults fail, i128 x) {
  return held<Int128>(fits(x) ? x : fail(DECIMAL_OVERFLOW));
}

// A sum that wraps around is still past the limit.
FN Int128 sum(Faults fail, i128 a, i128 b) { return checked(fail, (u128)a + (u128)b); }

FN i128 clamped_product(i128 a, i128 b) {
  const bool wraps = roughly(size_of(a)) * roughly(size_of(b)) > 1.5e38;
  return wraps ? with_sign(LIMIT, (a < 0) != (b < 0)) : a * b;
}

FN Int128 product(Faults fail, i128 a, i128 b) { return checked(fail, clamped_product(a, b)); }
FN Int128 saturated(i128 a, i128 b) { return held<Int128>(clamped_product(a, b)); }

FN i128 remainder(Faults fail, i128 a, i128 b) {
  return b ? with_sign(divide(size_of(a), size_of(b)).remainder, a < 0) : fail(DECIMAL_BY_ZERO);
}

FN f64 to_float(i128 x, int scale) {
  const f64 size = nearest_float(size_of(x), ten_to(scale));
  return x < 0 ? -size : size;
}

// The counts are divided, not their floats, so that 0.30 / 0.10 is 3.
FN f64 quotient(i128 a, int a_scale, i128 b, int b_scale) {
  const i128 x = clamped_product(a, ten_to(b_scale - a_scale));
  const i128 y = clamped_product(b, ten_to(a_scale - b_scale));
  if (!fits(x) || !fits(y)) return to_float(a, a_scale) / to_float(b, b_scale);
  const f64 size = nearest_float(size_of(x), size_of(y));
  return a && (a < 0) != (b < 0) ? -size : size;
}

template <class Fail> FN Item<i64> to_integer(Fail fail, i128 x, int scale) {
  const i128 whole = truncated(x, ten_to(scale));
  return whole == (i64)whole ? Item<i64>{(i64)whole, false} : conversions::overflow(fail);
}

// An integer if it is one, and else the nearest float.
FN Any to_number(i128 x, int scale) {
  const i128 whole = truncated(x, ten_to(scale));
  const bool is_integer = whole == (i64)whole && whole * ten_to(scale) == x;
  return is_integer ? tagged((i64)whole) : tagged(to_float(x, scale));
}

enum Rounding { UP, DOWN, CEILING, FLOOR, HALF_UP, HALF_DOWN, HALF_EVEN, AS_CYPHER };

// To `digits` after the point, with the scale `kept`, which is no less.
FN i128 rounded(Faults fail, i128 x, int scale, int kept, i64 digits, i64 mode) {
  if (digits < 0) return fail(BAD_PRECISION);
  if (mode == AS_CYPHER) mode = x < 0 && !digits ? HALF_DOWN : HALF_UP;
  const int left = least<i64>(digits, scale);
  const u128 unit = ten_to(scale - left);
  const Division parts = divide(size_of(x), unit);
  const bool tie_goes_up = mode == HALF_UP || (mode == HALF_EVEN && (u64)parts.quotient % 2);
  const bool up = mode >= HALF_UP ? 2 * parts.remainder + tie_goes_up > unit
                                  : parts.remainder && (mode == UP || mode == CEILING + (x < 0));
  return wide(checked(fail, with_sign((parts.quotient + up) * ten_to(kept - left), x < 0)));
}

FN Str text(Heap heap, i128 x, int scale) {
  const Division parts = divide(size_of(x), ten_to(scale));
  const auto put = [](conversions::Writer& out, u128 number, int digits) {
    const Division halves = divide(number, ten_to(19));
    const bool is_long = halves.quotient || digits > 19;
    if (is_long) out.number(halves.quotient, digits - 19);
    out.number(halves.remainder, is_long ? 19 : digits);
  };
  return conversions::written(heap, [&](conversions::Writer& out) {
    if (x < 0) out.put('-');
    put(out, parts.quotient, 1);
    if (scale) out.put('.'), put(out, parts.remainder, scale);
  });
}

}  // namespace decimals

// Accumulators, as those of accumulators.h are. Decimals of one word cannot add up to 38 digits.

struct DecimalSum : IntegerSum {
  FN static DecimalSum of(i128 units) { return {IntegerSum::of(units)}; }
  FN Int128 checked(Faults fail) const { return decimals::checked(fail, total()); }
};

// The two words are summed apart, so that only a final sum can overflow.
struct LongDecimalSum {
  IntegerSum lows, highs;

  FN static LongDecimalSum of(Int128 x) { return {IntegerSum::of(x.low), IntegerSum::of(x.high)}; }

  FN Int128 checked(Faults fail) const {
    const i128 high = highs.total() + lows.high;
    const i128 total = high == (i64)high ? wide(Int128{lows.low, (i64)high}) : decimals::LIMIT;
    return decimals::checked(fail, total);
  }

  FN void merge(LongDecimalSum other) { lows.merge(other.lows), highs.merge(other.highs); }
  FN void commit(LongDecimalSum* to) const { lows.commit(&to->lows), highs.commit(&to->highs); }
};
