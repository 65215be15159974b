// toLower and toUpper by Unicode's full mappings. codegen/tables.py fills in the tables.

namespace casing {

// Tables

enum Role { UNCASED, CASED, IGNORED };
constexpr u32 SIGMA = 0x3a3, FINAL_SIGMA = 0x3c2;

// The last place that holds at most `key`, or the first if none does.
template <u32 SIZE> FN u32 find(const u32 (&table)[SIZE], u32 key) {
  u32 low = 0, high = SIZE;
  ROLLED while (high - low > 1) {
    const u32 middle = (low + high) / 2;
    if (table[middle] <= key) low = middle;
    else high = middle;
  }
  return low;
}

FN bool continues(u8 byte) { return (byte & 0xc0) == 0x80; }

// Reads the code point at `at`, and moves past it.
FN u32 decode(Str text, u64& at) {
  u32 code = text.bytes[at++];
  if (code < 0x80) return code;
  code &= code < 0xe0 ? 31 : code < 0xf0 ? 15 : 7;
  while (at < text.size && continues(text.bytes[at])) code = code << 6 | (text.bytes[at++] & 63);
  return code;
}

// Gives the size of a code point, and writes it unless `to` is null.
FN u32 encode(u8* to, u32 code) {
  const u32 size = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  if (!to) return size;
  for (u32 i = size - 1; i; --i, code >>= 6) to[i] = 0x80 | (code & 63);
  to[0] = size == 1 ? code : 0xf00 >> size | code;
  return size;
}

FN u32 role_of(u32 code) { return ROLES[find(ROLES, code << 2 | 3)] & 3; }

// Whether the letter from `begin` up to `end` comes after a cased letter and before none.
FN bool ends_word(CancelCheck& cancel_check, Str text, u64 begin, u64 end) {
  u32 role = IGNORED;
  ROLLED while (role == IGNORED && begin && cancel_check.ok()) {
    u64 at = --begin;
    if (!continues(text.bytes[at])) role = role_of(decode(text, at));
  }
  if (role != CASED) return false;
  role = IGNORED;
  ROLLED while (role == IGNORED && end < text.size && cancel_check.ok()) {
    role = role_of(decode(text, end));
  }
  return role != CASED;
}

template <bool UP> FN u32 ascii(u32 code) {
  return code - (UP ? 'a' : 'A') < 26 ? code ^ 32 : code;
}

template <bool UP> FN u64 mapped(u32 code) {
  if (code < 0x80) return ascii<UP>(code);
  const u32 place = UP ? find(UPPER_FROM, code) : find(LOWER_FROM, code);
  if ((UP ? UPPER_FROM[place] : LOWER_FROM[place]) != code) return code;
  return UP ? UPPER_TO[place] : LOWER_TO[place];
}

template <bool UP> FN Str convert(Heap heap, Str text) {
  u32 all = 0, changes = 0;
  ROLLED for (u64 i = 0; i < text.size; ++i) {
    if (!heap.cancel_check.ok()) return {};
    all |= text.bytes[i];
    changes |= text.bytes[i] ^ ascii<UP>(text.bytes[i]);
  }
  if (all < 0x80) {
    if (!changes) return text;
    u8* const bytes = heap.allocate<u8>(text.size);
    if (!bytes) return {};
    ROLLED for (u64 i = 0; i < text.size; ++i) {
      if (!heap.cancel_check.ok()) return {};
      bytes[i] = ascii<UP>(text.bytes[i]);
    }
    return {bytes, text.size};
  }
  // The first pass measures and the second writes.
  ROLLED for (u8* bytes = nullptr;;) {
    u64 size = 0;
    ROLLED for (u64 at = 0; at < text.size;) {
      if (!heap.cancel_check.ok()) return {};
      const u64 begin = at;
      const u32 code = decode(text, at);
      const bool is_final = !UP && code == SIGMA && ends_word(heap.cancel_check, text, begin, at);
      u64 codes = is_final ? FINAL_SIGMA : mapped<UP>(code);
      do size += encode(bytes ? bytes + size : nullptr, codes & 0x1fffff);
      while (codes >>= 21);
    }
    if (bytes) return {bytes, size};
    if (!(bytes = heap.allocate<u8>(size))) return {};
  }
}

FN Str lower(Heap heap, Str text) { return convert<false>(heap, text); }
FN Str upper(Heap heap, Str text) { return convert<true>(heap, text); }

}  // namespace casing
