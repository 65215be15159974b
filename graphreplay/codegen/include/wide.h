// Division of 128-bit integers. The compilers' own needs a library that not all of them link.

struct Division {
  u128 quotient, remainder;
};

FN u128 size_of(i128 x) { return x < 0 ? -(u128)x : x; }
FN i128 with_sign(u128 size, bool is_negative) { return is_negative ? -size : size; }
FN f64 roughly(u128 x) { return (u64)(x >> 64) * 0x1p64 + (u64)x; }

FN int bit_length(u128 x) {
  return x >> 64 ? 128 - leading_zeros(x >> 64) : x ? 64 - leading_zeros(x) : 0;
}

// `b` is not zero.
FN Division divide(u128 a, u128 b) {
  if (!((a | b) >> 64)) return {(u64)a / (u64)b, (u64)a % (u64)b};
  u128 quotient = 0;
  ROLLED for (int shift = bit_length(a) - bit_length(b); shift >= 0; --shift) {
    const bool fits = a >= b << shift;
    if (fits) a -= b << shift;
    quotient = 2 * quotient + fits;
  }
  return {quotient, a};
}

// Rounded toward zero.
FN i128 truncated(i128 a, i128 b) {
  return with_sign(divide(size_of(a), size_of(b)).quotient, (a < 0) != (b < 0));
}

// The float nearest to a / b. Both are below 2^127.
FN f64 nearest_float(u128 a, u128 b) {
  if (!((a | b) >> 53) || !a || !b) return roughly(a) / roughly(b);
  const int exponent = bit_length(a) - bit_length(b);
  a <<= 127 - bit_length(a), b <<= 127 - bit_length(b);
  u64 bits = 0;
  ROLLED for (int i = 0; i < 57; ++i, a *= 2) {
    const bool fits = a >= b;
    if (fits) a -= b;
    bits = 2 * bits + fits;
  }
  // The last bit lies past the one that rounds, and says whether anything follows.
  return (f64)(bits | (a != 0)) * float_of((u64)(1023 + exponent - 56) << 52);
}
