// Floats to decimal text and back, exactly. functions/conversions.py has the same in Python.

namespace floats {

// POWERS has the first 128 bits of each power of ten, rounded up. See codegen/tables.py.
// Tables

constexpr u64 HIDDEN_BIT = 1ull << 52, INFINITE = 0x7ffull << 52, SIGN_BIT = 1ull << 63;
constexpr int SUBNORMAL = -1074;  // The power of two that the smallest floats are multiples of.

FN int floor_log2_of_ten_to(int power) { return power * 14267572527ll >> 32; }

struct Product { u128 high; u64 low; };
struct Decimal { u64 digits; int power; };

// `n` times an entry of POWERS. As that was rounded up, this is too large by less than `n`.
FN Product times_ten_to(int power, u64 n) {
  const u64* const entry = POWERS[power - FIRST_POWER];
  const u128 low = (u128)n * entry[1];
  return {(u128)n * entry[0] + (low >> 64), (u64)low};
}

// The shortest decimal that reads back as a positive, finite float, by Giulietti's Schubfach.
FN Decimal shortest(u64 bits) {
  const u64 whole = bits < HIDDEN_BIT ? bits : bits % HIDDEN_BIT + HIDDEN_BIT, odd = whole & 1;
  const int twos = SUBNORMAL + (int)((bits - whole) >> 52);
  const bool narrow = whole == HIDDEN_BIT && twos > SUBNORMAL;  // The float below is nearer.
  // In units of 10^power, the interval that reads back is at least 1 wide and less than 10. The
  // constants are log10(2) and log10(4/3).
  const int power = (twos * 1292913986ll - narrow * 536607788ll) >> 32;
  // In quarters of that unit, rounded to odd, which keeps comparisons with even numbers exact. No
  // float comes as near to a whole quarter as the error of the product, unless it is exactly on it.
  const auto quarters = [&](u64 n) INLINED {
    n <<= twos + floor_log2_of_ten_to(-power) + 1;
    const Product product = times_ten_to(-power, n);
    return (u64)(product.high >> 64) | ((u64)product.high || product.low >= n);
  };
  // Reading rounds ties to even, so an odd float does not own the ends of its interval.
  const u64 low = quarters(4 * whole - 2 + narrow) + odd, high = quarters(4 * whole + 2) - odd;
  // At most one multiple of ten fits, and if one does, nothing else is as short.
  if (high / 40 * 40 >= low) return {high / 40, power + 1};
  const u64 exact = quarters(4 * whole), closest = (exact + 1 + (exact >> 2 & 1)) / 4;
  return {closest + (4 * closest < low), power};
}

// As Java writes it, with an exponent from ten million up and below a thousandth.
FN Str text(Heap heap, f64 x) {
  const u64 bits = bits_of(x) & ~SIGN_BIT, negative = bits_of(x) >> 63;
  if (bits >= INFINITE) {
    const Str infinity{(const u8*)"-Infinity" + !negative, 8 + negative};
    return concatenate(heap, bits == INFINITE ? infinity : Str{(const u8*)"NaN", 3}, {});
  }
  auto [digits, power] = bits ? shortest(bits) : Decimal{0, 0};
  ROLLED while (digits && digits % 10 == 0) digits /= 10, ++power;
  int exponent = power;
  ROLLED for (u64 more = digits; more /= 10;) ++exponent;
  const bool plain = exponent >= -3 && exponent < 7;
  int decimals = plain ? -power : exponent - power, shown = exponent < 0 ? -exponent : exponent;
  ROLLED for (; decimals < 1; ++decimals) digits *= 10;
  const int point = negative + 1 + (plain && exponent > 0 ? shown : 0), end = point + 1 + decimals;
  const int size = plain ? end : end + 2 + (exponent < 0) + (shown > 9) + (shown > 99);
  u8* const bytes = heap.allocate<u8>(size);
  if (!bytes) return {};
  // Both numbers are padded with zeros, and the signs and the E then replace the padding.
  ROLLED for (int i = size; i-- > end; shown /= 10) bytes[i] = '0' + shown % 10;
  ROLLED for (int i = end; i--;) {
    if (i == point) bytes[i] = '.';
    else bytes[i] = '0' + digits % 10, digits /= 10;
  }
  if (negative) bytes[0] = '-';
  if (!plain) bytes[end] = 'E';
  if (exponent < -3) bytes[end + 1] = '-';
  return {bytes, (u64)size};
}

// Written digits, numbered without the decimal point. Zeros extend them at both ends.
struct Digits {
  Str whole, fraction;

  FN u32 at(u64 i) const {
    if (i < whole.size) return whole.bytes[i] - '0';
    return i - whole.size < fraction.size ? fraction.bytes[i - whole.size] - '0' : 0;
  }

  FN u64 number(i64 begin, int count) const {
    u64 sum = 0;
    ROLLED for (int i = 0; i < count; ++i) sum = 10 * sum + at(begin + i);
    return sum;
  }
};

// Compares digits with `odd` * 2^twos, which is close to them, by writing that out in decimal.
// They have their decimal point before `point`, and only zeros from `end` on.
static __attribute__((noinline)) int compare(Digits digits, i64 point, i64 end, u64 odd, int twos) {
  u32 limbs[86];  // The longest, 2^54 * 5^1075, has 768 digits.
  constexpr u32 BASE = 1000000000;
  int size = 0;
  ROLLED for (; odd; odd /= BASE) limbs[size++] = odd % BASE;
  // To halve is to multiply by five and move the point. Twelve at a time keep a carry in one limb.
  ROLLED for (int left = twos < 0 ? -twos : twos; left > 0; left -= 12) {
    u64 factor = 1, carry = 0;
    ROLLED for (int i = least(left, 12); i; --i) factor *= twos < 0 ? 5 : 2;
    ROLLED for (int i = 0; i < size; ++i, carry /= BASE) {
      limbs[i] = (carry += limbs[i] * factor) % BASE;
    }
    if (carry) limbs[size++] = carry;
  }
  const i64 last = point - least(twos, 0);
  if (digits.at(last - 9 * size - 1)) return 1;  // They are close, so one more digit at most.
  ROLLED for (int i = size; i--;) {
    if (const int sign = sign_of<u64>(digits.number(last - 9 * (i + 1), 9), limbs[i])) return sign;
  }
  return end > last;
}

// The bits of the float that is nearest to `digits` * 10^exponent.
FN u64 nearest(CancelCheck& cancel_check, Digits digits, i64 exponent) {
  i64 begin = 0, end = digits.whole.size + digits.fraction.size;
  const i64 point = (i64)digits.whole.size + exponent;
  ROLLED while (begin < end && !digits.at(begin) && cancel_check.ok()) ++begin;
  ROLLED while (begin < end && !digits.at(end - 1) && cancel_check.ok()) --end;
  if (!digits.at(begin) || point - begin < -323) return 0;
  if (point - begin > 309) return INFINITE;
  // Taking 19 digits, however many there are, gives a product of 123 to 128 bits.
  const int power = point - begin - 19, scale = floor_log2_of_ten_to(power) - 63;
  const u128 product = times_ten_to(power, digits.number(begin, 19)).high;
  int dropped = -least(-70, scale - SUBNORMAL);
  ROLLED while (product >> dropped >= 2 * HIDDEN_BIT) ++dropped;
  const u64 whole = product >> dropped;
  const u128 halfway = (u128)(2 * whole + 1) << (dropped - 1);
  int sign = product > halfway ? 1 : -1;
  // The product is off by less than one, and the digits that it left out add less than 2^64.
  if (sign < 0 && halfway - product <= (u128)(end - begin > 19) << 64) {
    sign = compare(digits, point, end, 2 * whole + 1, scale + dropped - 1);
    cancel_check.ok_now();  // Here, as passing it to `compare` would take it out of registers.
  }
  // The hidden bit adds one to the exponent, and so does a carry from rounding.
  const u64 below = ((u64)(scale + dropped - SUBNORMAL) << 52) + whole;
  return least(below + (sign ? sign > 0 : whole & 1), INFINITE);
}

FN Item<f64> parse(CancelCheck& cancel_check, Str text) {
  ROLLED while (text.size && text.bytes[0] <= ' ' && cancel_check.ok()) ++text.bytes, --text.size;
  ROLLED while (text.size && text.bytes[text.size - 1] <= ' ' && cancel_check.ok()) --text.size;
  conversions::Scanner scanner{cancel_check, text, 0};
  const u64 sign = scanner.take_minus() ? SIGN_BIT : 0;
  const Str word{text.bytes + scanner.at, text.size - scanner.at};
  const bool nan = equal(cancel_check, word, Str{(const u8*)"NaN", 3});
  if (nan || equal(cancel_check, word, Str{(const u8*)"Infinity", 8})) {
    return {float_of(sign | INFINITE | (u64)nan << 51), false};
  }
  Str whole, fraction;
  i64 exponent;
  if (!scanner.rest(whole, fraction, exponent, 400)) return absent<f64>();
  return {float_of(sign | nearest(cancel_check, {whole, fraction}, exponent)), false};
}

FN Str text(Heap heap, Any a) {
  if (a.tag == TAG_FLOAT) return text(heap, float_of(a.bits));
  if (a.tag == TAG_INTEGER) return conversions::integer_text(heap, a.bits);
  return is_text(a) ? text_of(a) : conversions::boolean_text(heap, a.bits);
}

template <class Fail> FN Item<f64> of_any(CancelCheck& cancel_check, Fail fail, Any a) {
  if (is_text(a)) return parse(cancel_check, text_of(a));
  if (!is_number(a)) fail(BOOLEAN_TO_FLOAT);
  return {to_float(a), !is_number(a)};
}

}  // namespace floats
