// Cypher's values: their forms, equality, order and hashes. storage/encodings builds the forms.
// Nulls travel beside values, as flags, and a null's value is always safe to compute on.

struct Str {
  const u8* bytes;  // UTF-8, whose byte order is the order of code points.
  u64 size;
};

// A value whose type is known only at run time.
struct Any {
  u64 bits;
  u32 size;
  u32 tag;
};

template <class T> struct Item {
  alignas(8) T value;
  alignas(8) bool null;
};

// An Item that the host has tried to work out from the parameters.
template <class T> struct Argument {
  alignas(8) T value;
  alignas(8) bool null;
  bool failed;
};

template <class T> FN Item<T> absent() { return {T{}, true}; }

template <class T> struct List {
  const Item<T>* items;
  u64 size;
};

FN Any tagged(bool value) { return {value, 0, TAG_BOOLEAN}; }
FN Any tagged(i64 value) { return {(u64)value, 0, TAG_INTEGER}; }
FN Any tagged(f64 value) { return {bits_of(value), 0, TAG_FLOAT}; }
FN Any tagged(Str value) { return {(u64)value.bytes, (u32)value.size, TAG_STRING}; }
FN Any tagged(Any value) { return value; }

FN bool is_number(Any a) { return a.tag >= TAG_INTEGER; }
FN bool is_nan(Any a) { return a.tag == TAG_FLOAT && float_of(a.bits) != float_of(a.bits); }
FN bool is_text(Any a) { return a.tag == TAG_STRING; }
FN bool is_text(Str) { return true; }
FN Str text_of(Any a) { return is_text(a) ? Str{(const u8*)a.bits, a.size} : Str{}; }
FN Str text_of(Str a) { return a; }
FN f64 to_float(Any a) { return a.tag == TAG_FLOAT ? float_of(a.bits) : (f64)(i64)a.bits; }
FN f64 to_float(i64 a) { return a; }
FN f64 to_float(f64 a) { return a; }

// The total order of ORDER BY, as a sign. Zero is the equivalence that DISTINCT and grouping use.

template <class T> FN int sign_of(T a, T b) { return (a > b) - (a < b); }
FN int sign_of(f64 a, f64 b) { return a != a || b != b ? (a != a) - (b != b) : (a > b) - (a < b); }

template <class T> FN int order(CancelCheck&, T a, T b) { return sign_of(a, b); }

FN int order(CancelCheck& cancel_check, Str a, Str b) {
  const u64 shared = a.bytes == b.bytes ? 0 : least(a.size, b.size);
  ROLLED for (u64 i : bytes_of(cancel_check, shared)) {
    if (a.bytes[i] != b.bytes[i]) return a.bytes[i] - b.bytes[i];
  }
  return sign_of(a.size, b.size);
}

// Exact, although a large integer has no float of its own.
FN int order_mixed(i64 a, f64 b) {
  if (const int rounded = sign_of((f64)a, b)) return rounded;
  return b >= 0x1p63 ? -1 : sign_of(a, (i64)b);
}

FN int order(CancelCheck& cancel_check, Any a, Any b) {
  if (a.tag == b.tag) {
    if (is_text(a)) return order(cancel_check, text_of(a), text_of(b));
    if (a.tag == TAG_FLOAT) return sign_of(float_of(a.bits), float_of(b.bits));
    return sign_of((i64)a.bits, (i64)b.bits);
  }
  if (!is_number(a) || !is_number(b)) return sign_of(a.tag, b.tag);
  const bool flip = a.tag == TAG_FLOAT;
  const int sign = order_mixed(flip ? b.bits : a.bits, float_of(flip ? a.bits : b.bits));
  return flip ? -sign : sign;
}

template <class T> FN int order(CancelCheck& cancel_check, List<T> a, List<T> b);

template <class T> FN int order(CancelCheck& cancel_check, T a, bool a_null, T b, bool b_null) {
  return a_null || b_null ? a_null - b_null : order(cancel_check, a, b);
}

template <class T> FN int order(CancelCheck& cancel_check, List<T> a, List<T> b) {
  ROLLED for (u64 i : items_of(cancel_check, least(a.size, b.size))) {
    const Item<T> x = a.items[i], y = b.items[i];
    if (const int sign = order(cancel_check, x.value, x.null, y.value, y.null)) return sign;
  }
  return sign_of(a.size, b.size);
}

// Comparisons. NaN fails them all.

template <class T> FN bool equal(CancelCheck&, T a, T b) { return a == b; }
template <class T> FN bool less(CancelCheck&, T a, T b) { return a < b; }
template <class T> FN bool at_most(CancelCheck&, T a, T b) { return a <= b; }
FN bool equal(CancelCheck& cancel_check, Str a, Str b) {
  return a.size == b.size && order(cancel_check, a, b) == 0;
}
FN bool less(CancelCheck& cancel_check, Str a, Str b) { return order(cancel_check, a, b) < 0; }
FN bool at_most(CancelCheck& cancel_check, Str a, Str b) { return order(cancel_check, a, b) <= 0; }
FN bool equal(CancelCheck& cancel_check, Any a, Any b) {
  return !is_nan(a) && order(cancel_check, a, b) == 0;
}
FN bool less(CancelCheck& cancel_check, Any a, Any b) {
  return !is_nan(b) && order(cancel_check, a, b) < 0;
}
FN bool at_most(CancelCheck& cancel_check, Any a, Any b) {
  return !is_nan(b) && order(cancel_check, a, b) <= 0;
}
FN bool comparable(Any a, Any b) { return a.tag == b.tag || (is_number(a) && is_number(b)); }

FN bool starts_with(CancelCheck& cancel_check, Str text, Str part) {
  return part.size <= text.size && equal(cancel_check, Str{text.bytes, part.size}, part);
}

FN bool ends_with(CancelCheck& cancel_check, Str text, Str part) {
  if (part.size > text.size) return false;
  return equal(cancel_check, Str{text.bytes + text.size - part.size, part.size}, part);
}

// The first place from `at` where `part` stands. NONE if there is none, or the run is cancelled.
FN u64 position_of(CancelCheck& cancel_check, Str text, Str part, u64 at) {
  ROLLED for (u64 matched = 0; matched < part.size;) {
    if (at + part.size > text.size || !cancel_check.ok()) return NONE;
    if (text.bytes[at + matched] == part.bytes[matched]) ++matched;
    else ++at, matched = 0;
  }
  return at;
}

FN bool contains(CancelCheck& cancel_check, Str text, Str part) {
  return position_of(cancel_check, text, part, 0) != NONE;
}

FN i64 size_of(CancelCheck& cancel_check, Str text) {
  i64 code_points = 0;
  ROLLED for (u64 i : bytes_of(cancel_check, text.size)) {
    code_points += (text.bytes[i] & 0xc0) != 0x80;
  }
  return code_points;
}

template <class T> FN i64 size_of(CancelCheck&, List<T> list) { return list.size; }

// IN: true if found, null if a null could have been it, and otherwise false.

template <class T>
FN Item<bool> in_set(CancelCheck& cancel_check, T value, bool null, List<T> set) {
  if (!set.size || null) return {false, set.size != 0};
  const bool has_null = set.items[set.size - 1].null;
  for (u64 low = 0, high = set.size - has_null; low < high;) {
    const u64 middle = (low + high) / 2;
    const int sign = order(cancel_check, set.items[middle].value, value);
    if (sign == 0 && equal(cancel_check, value, value)) return {true, false};
    if (sign < 0) low = middle + 1;
    else high = middle;
  }
  return {false, has_null};
}

// For a short list in any order.
template <class T> FN Item<bool> in_list(CancelCheck& cancel_check, Item<T> item, List<T> list) {
  bool found = false, has_null = false;
  ROLLED for (u64 i = 0; i < list.size; ++i) {
    const Item<T> member = list.items[i];
    if (member.null) has_null = true;
    else found |= equal(cancel_check, member.value, item.value);
  }
  return {found, item.null ? list.size != 0 : has_null && !found};
}

// Hashes agree wherever `order` gives zero. storage/keys.py hashes keys in the same way.

FN u64 mix_bits(u64 bits) {
  bits = (bits ^ bits >> 33) * 0xff51afd7ed558ccdull;
  bits = (bits ^ bits >> 33) * 0xc4ceb9fe1a85ec53ull;
  return bits ^ bits >> 33;
}

FN u64 hash(CancelCheck&, u64 value) { return mix_bits(value); }
FN u64 hash(CancelCheck&, i64 value) { return mix_bits(value); }
FN u64 hash(CancelCheck&, bool value) { return mix_bits(value); }

FN u64 hash(CancelCheck&, f64 value) {
  const bool whole = value >= -0x1p63 && value < 0x1p63 && value == (f64)(i64)value;
  return mix_bits(whole ? (u64)(i64)value : value != value ? NONE : bits_of(value));
}

FN u64 hash(CancelCheck& cancel_check, Str text) {
  u64 sum = 0, power = 1;
  ROLLED for (u64 i : bytes_of(cancel_check, text.size)) {
    sum += text.bytes[i] * (power *= 0x100000001b3ull);
  }
  return mix_bits(sum);
}

FN u64 hash(CancelCheck& cancel_check, Any a) {
  if (is_text(a)) return hash(cancel_check, text_of(a));
  return a.tag == TAG_FLOAT ? hash(cancel_check, float_of(a.bits)) : mix_bits(a.bits);
}

template <class T> FN u64 hash(CancelCheck& cancel_check, List<T> list);

template <class T> FN u64 hash(CancelCheck& cancel_check, u64 so_far, T value, bool null) {
  return (so_far ^ so_far >> 29) * 0x9e3779b97f4a7c15ull + (null ? 1 : hash(cancel_check, value));
}

template <class T> FN u64 hash(CancelCheck& cancel_check, List<T> list) {
  u64 sum = list.size;
  ROLLED for (u64 i : items_of(cancel_check, list.size)) {
    sum = hash(cancel_check, sum, list.items[i].value, list.items[i].null);
  }
  return sum;
}
