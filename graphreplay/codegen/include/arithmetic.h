// Operations that can fail. One that does records a Fault and gives a harmless value.

// A fault halts a single query. In a batch it spoils only its own parameter set.
struct Faults {
  Run run;
  u32* own;
  bool* caught = nullptr;  // If there is one, a fault only sets it.

  FN i64 operator()(Fault fault) const {
    if (caught) return *caught = true, 0;
    compare_and_swap<u32>(&run.control.status.fault, 0, fault);
    if (own) compare_and_swap<u32>(own, 0, fault);
    else atomic_or(&run.control.status.halt, FAULTED);
    return 0;
  }
};

FN i64 add(Faults fail, i64 a, i64 b) {
  const i64 sum = (u64)a + (u64)b;
  return ((a ^ sum) & (b ^ sum)) < 0 ? fail(INTEGER_OVERFLOW) : sum;
}

FN i64 subtract(Faults fail, i64 a, i64 b) {
  const i64 difference = (u64)a - (u64)b;
  return ((a ^ b) & (a ^ difference)) < 0 ? fail(INTEGER_OVERFLOW) : difference;
}

FN i64 multiply(Faults fail, i64 a, i64 b) {
  const i64 product = (u64)a * (u64)b;
  return multiply_high(a, b) != product >> 63 ? fail(INTEGER_OVERFLOW) : product;
}

FN i64 negate(Faults fail, i64 a) { return subtract(fail, 0, a); }
FN i64 absolute(Faults fail, i64 a) { return a < 0 ? negate(fail, a) : a; }

FN i64 divide(Faults fail, i64 a, i64 b) {
  return b == 0 ? fail(DIVISION_BY_ZERO) : b == -1 ? negate(fail, a) : a / b;
}

FN i64 modulo(Faults fail, i64 a, i64 b) {
  return b == 0 ? fail(DIVISION_BY_ZERO) : b == -1 ? 0 : a % b;
}

FN f64 add(Faults, f64 a, f64 b) { return a + b; }
FN f64 subtract(Faults, f64 a, f64 b) { return a - b; }
FN f64 multiply(Faults, f64 a, f64 b) { return a * b; }
FN f64 divide(Faults, f64 a, f64 b) { return a / b; }
FN f64 modulo(Faults, f64 a, f64 b) { return float_modulo(a, b); }
FN f64 power(Faults, f64 a, f64 b) { return float_power(a, b); }
FN f64 negate(Faults, f64 a) { return -a; }
FN f64 absolute(Faults, f64 a) { return float_of(bits_of(a) & LARGEST); }

// Applies `f` to tagged numbers: as integers if all are, and otherwise as floats.
template <class F, class... Numbers> FN Any on_numbers(F f, Numbers... numbers) {
  if (((numbers.tag == TAG_INTEGER) && ...)) return tagged(f((i64)numbers.bits...));
  return tagged(f(to_float(numbers)...));
}

FN Any expect_number(Faults fail, Any a) { return is_number(a) ? a : tagged(fail(NOT_A_NUMBER)); }
FN bool expect_boolean(Faults fail, Any a) {
  return a.tag == TAG_BOOLEAN ? a.bits : fail(NOT_A_BOOLEAN);
}

FN i64 expect_integer(Faults fail, Any a) {
  return a.tag == TAG_INTEGER ? a.bits : fail(NOT_AN_INTEGER);
}

FN Str expect_string(Faults fail, Any a) {
  if (!is_text(a)) fail(NOT_A_STRING);
  return text_of(a);
}

// Adding a number whose last place is that of the result rounds to even, as a cast would.
FN f64 nearest_float16(f64 x) {
  const f64 size = x < 0 ? -x : x;
  if (!(size < 65520)) return x * 1e308;
  const f64 shift = float_of(bits_of(size < 0x1p-14 ? 0x1p-14 : size) >> 52 << 52) * 0x1.8p42;
  return (x + shift) - shift;
}

FN i64 expect_count(Faults fail, Fault fault, i64 count, bool null, i64 most) {
  return null || count < 0 || count > most ? fail(fault) : count;
}
