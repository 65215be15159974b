// Numeric functions. functions/numbers.py has the same in Python.

#ifdef __CUDACC_RTC__
#define MATH(name) ::name
#else
#define MATH(name) __builtin_##name
#endif

namespace numbers {

constexpr f64 PI = 3.141592653589793;
constexpr f64 WHOLE = 0x1p52;  // From here on, every float is an integer.

FN f64 degrees(f64 x) { return x * (180 / PI); }
FN f64 radians(f64 x) { return x * (PI / 180); }
FN i64 sign(f64 x) { return (x > 0) - (x < 0); }
FN bool not_a_number(f64 x) { return x != x; }

// A thread's own sequence of floats from 0 up to 1.
struct Random {
  u64 state = mix_bits(thread_seed());

  FN f64 next() { return (mix_bits(state += 0x9e3779b97f4a7c15ull) >> 11) * 0x1p-53; }
};

// Ties go up. Adding a half first would round the float just below a half up too.
FN f64 rounded(f64 x) {
  const f64 below = MATH(floor)(x);
  return below + (x - below >= 0.5);
}

// Ties go away from zero, and a float counts as it is written: 1.005 is a tie, though the float
// lies just below. Dividing gives the float nearest to the tie, which is the one written so.
FN f64 rounded(Faults fail, f64 x, i64 digits) {
  if (digits < 0) return fail(BAD_PRECISION);
  if (digits == 0) return rounded(x);
  f64 scale = 1;
  ROLLED for (i64 i = least<i64>(digits, 309); i; --i) scale *= 10;
  const f64 size = MATH(fabs)(x);
  if (!(size * scale < WHOLE)) return x;
  const f64 below = MATH(floor)(size * scale), units = below + (size >= (below + 0.5) / scale);
  return units == 0 ? 0 : (x < 0 ? -units : units) / scale;
}

}  // namespace numbers
