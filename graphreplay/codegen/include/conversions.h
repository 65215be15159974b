// Conversions between types. functions/conversions.py has the same in Python.

namespace conversions {

// Stands in for `fail` in the OrNull forms.
struct Quiet {
  FN void operator()(Fault) const {}
};

template <class Fail> FN Item<i64> overflow(Fail fail) {
  fail(INTEGER_OVERFLOW);
  return {0, true};
}

template <class Fail> FN Item<i64> to_integer(CancelCheck&, Fail fail, f64 x) {
  if (x != x) return {0, true};
  return x >= -0x1p63 && x < 0x1p63 ? Item<i64>{(i64)x, false} : overflow(fail);
}

struct Scanner {
  CancelCheck& cancel_check;
  Str text;
  u64 at;

  FN bool take(u8 byte) { return at < text.size && text.bytes[at] == byte && ++at; }
  FN bool take_minus() { return !take('+') && take('-'); }

  FN Str digits() {
    const u64 begin = at;
    ROLLED while (at < text.size && (u32)(text.bytes[at] - '0') < 10 && cancel_check.ok()) ++at;
    return {text.bytes + begin, at - begin};
  }

  // All that is left, as a number with no sign. Past the written digits and `range` more, a larger
  // exponent changes nothing.
  FN bool rest(Str& whole, Str& fraction, i64& exponent, i64 range) {
    whole = digits(), fraction = take('.') ? digits() : Str{}, exponent = 0;
    const i64 written = whole.size + fraction.size;
    if (take('e') || take('E')) {
      const bool shrinks = take_minus();
      const Str power = digits();
      if (!power.size) return false;
      ROLLED for (u64 i : bytes_of(cancel_check, power.size)) {
        exponent = least(10 * exponent + (power.bytes[i] - '0'), written + range);
      }
      if (shrinks) exponent = -exponent;
    }
    return written && at == text.size;
  }
};

// The whole part of a decimal number, exactly: a float would lose digits past 2^53.
template <class Fail> FN Item<i64> to_integer(CancelCheck& cancel_check, Fail fail, Str text) {
  Scanner scanner{cancel_check, text, 0};
  const bool negative = scanner.take_minus();
  Str whole, fraction;
  i64 exponent;
  if (!scanner.rest(whole, fraction, exponent, 20)) return {0, true};
  const i64 written = whole.size + fraction.size;
  u64 size = 0;
  ROLLED for (i64 i = 0; i < (i64)whole.size + exponent && cancel_check.ok(); ++i) {
    const u8 digit = i < whole.size ? whole.bytes[i]
                     : i < written  ? fraction.bytes[i - whole.size] : '0';
    if (size > LARGEST / 10) return overflow(fail);
    size = 10 * size + (digit - '0');
  }
  if (size > (u64)LARGEST + negative) return overflow(fail);
  return {(i64)(negative ? -size : size), false};
}

template <class Fail> FN Item<i64> to_integer(CancelCheck& cancel_check, Fail fail, Any a) {
  if (is_text(a)) return to_integer(cancel_check, fail, text_of(a));
  if (a.tag == TAG_FLOAT) return to_integer(cancel_check, fail, float_of(a.bits));
  return {(i64)a.bits, false};
}

// The letters of "true" and "false", the first in the lowest byte.
constexpr u64 TRUE_LETTERS = 0x65757274, FALSE_LETTERS = 0x65736c6166;

template <class Fail> FN Item<bool> to_boolean(CancelCheck& cancel_check, Fail, Str text) {
  ROLLED while (text.size && text.bytes[0] <= ' ' && cancel_check.ok()) ++text.bytes, --text.size;
  ROLLED while (text.size && text.bytes[text.size - 1] <= ' ' && cancel_check.ok()) --text.size;
  u64 letters = 0;
  ROLLED for (u64 i = least<u64>(text.size, 6); i--;) letters = letters << 8 | text.bytes[i] | 32;
  return {letters == TRUE_LETTERS, letters != TRUE_LETTERS && letters != FALSE_LETTERS};
}

template <class Fail> FN Item<bool> to_boolean(CancelCheck& cancel_check, Fail fail, Any a) {
  if (is_text(a)) return to_boolean(cancel_check, fail, text_of(a));
  if (a.tag != TAG_FLOAT) return {a.bits != 0, false};
  fail(FLOAT_TO_BOOLEAN);
  return {false, true};
}

FN Str boolean_text(Heap heap, bool value) {
  u64* const word = heap.allocate<u64>(1);
  if (!word) return {};
  *word = value ? TRUE_LETTERS : FALSE_LETTERS;
  return {(const u8*)word, value ? 4u : 5u};
}

// Takes text piece by piece, and only counts it while it has no room.
struct Writer {
  u8* bytes;
  u64 size;

  FN void put(u8 byte) {
    if (bytes) bytes[size] = byte;
    ++size;
  }

  FN void put(Str text) {
    ROLLED for (u64 i = 0; i < text.size; ++i) put(text.bytes[i]);
  }

  // With zeros before it, up to so many digits.
  FN void number(u64 value, int digits) {
    int own = 1;
    ROLLED for (u64 more = value; more /= 10;) ++own;
    if (own > digits) digits = own;
    ROLLED for (int i = digits; bytes && i--; value /= 10) bytes[size + i] = '0' + value % 10;
    size += digits;
  }
};

// Calls `write(writer)` twice: to measure a short text, and to make it.
template <class Write> FN Str written(Heap heap, Write write) {
  Writer out{nullptr, 0};
  ROLLED while (true) {
    write(out);
    if (out.bytes) return {out.bytes, out.size};
    if (!(out = {heap.allocate<u8>(out.size), 0}).bytes) return {};
  }
}

FN Str integer_text(Heap heap, i64 value) {
  return written(heap, [&](Writer& out) {
    if (value < 0) out.put('-');
    out.number(value < 0 ? -(u64)value : value, 1);
  });
}

}  // namespace conversions
