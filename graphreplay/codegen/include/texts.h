// String functions, by code point. Parts of a string are views of it.
// functions/text.py has the same in Python.

namespace texts {

FN bool continues(u8 byte) { return (byte & 0xc0) == 0x80; }
FN Str between(Str text, u64 begin, u64 end) { return {text.bytes + begin, end - begin}; }

// The position one code point after or before `at`.

FN u64 after(Str text, u64 at) {
  do ++at;
  while (at < text.size && continues(text.bytes[at]));
  return at;
}

FN u64 before(Str text, u64 at) {
  do --at;
  while (at && continues(text.bytes[at]));
  return at;
}

FN i64 checked(Faults fail, i64 count) { return count < 0 ? fail(NEGATIVE_LENGTH) : count; }

FN Str left(CancelCheck& cancel_check, Faults fail, Str text, i64 length) {
  u64 end = 0;
  ROLLED for (i64 i = checked(fail, length); i && end < text.size && cancel_check.ok(); --i) {
    end = after(text, end);
  }
  return between(text, 0, end);
}

FN Str right(CancelCheck& cancel_check, Faults fail, Str text, i64 length) {
  u64 begin = text.size;
  ROLLED for (i64 i = checked(fail, length); i && begin && cancel_check.ok(); --i) {
    begin = before(text, begin);
  }
  return between(text, begin, text.size);
}

FN Str substring(CancelCheck& cancel_check, Faults fail, Str text, i64 start) {
  return between(text, left(cancel_check, fail, text, start).size, text.size);
}

FN Str substring(CancelCheck& cancel_check, Faults fail, Str text, i64 start, i64 length) {
  return left(cancel_check, fail, substring(cancel_check, fail, text, start), length);
}

// What to trim, as tests of one code point.

struct Spaces {
  FN bool operator()(CancelCheck&, Str character) const {
    const u8* const b = character.bytes;
    if (character.size != 3) return (b[0] >= 9 && b[0] <= 13) || (b[0] >= 28 && b[0] <= 32);
    const u32 code = (b[0] & 15) << 12 | (b[1] & 63) << 6 | (b[2] & 63);
    if (code >= 0x2000 && code <= 0x200a) return code != 0x2007;
    return code == 0x1680 || code == 0x2028 || code == 0x2029 || code == 0x205f || code == 0x3000;
  }
};

struct Among {
  Str characters;

  FN bool operator()(CancelCheck& cancel_check, Str character) const {
    return contains(cancel_check, characters, character);
  }
};

template <class Test>
FN Str trimmed(CancelCheck& cancel_check, Str text, bool front, bool back, Test unwanted) {
  ROLLED while (front && text.size && cancel_check.ok()) {
    const u64 end = after(text, 0);
    if (!unwanted(cancel_check, between(text, 0, end))) break;
    text = between(text, end, text.size);
  }
  ROLLED while (back && text.size && cancel_check.ok()) {
    const u64 begin = before(text, text.size);
    if (!unwanted(cancel_check, between(text, begin, text.size))) break;
    text.size = begin;
  }
  return text;
}

FN Str reversed(Heap heap, Str text) {
  u8* const bytes = heap.allocate<u8>(text.size);
  if (!bytes) return {};
  ROLLED for (u64 at = 0, end; at < text.size; at = end) {
    end = after(text, at);
    if (!copy_text(heap.cancel_check, bytes + text.size - end, between(text, at, end))) return {};
  }
  return {bytes, text.size};
}

// Calls `f` with each part between delimiters, and returns how many there are, or zero in a
// cancelled run. An empty delimiter lies between any two code points.
template <class F> FN u64 each_part(CancelCheck& cancel_check, Str text, Str delimiter, F f) {
  ROLLED for (u64 count = 0, begin = 0;;) {
    const u64 end =
        delimiter.size ? position_of(cancel_check, text, delimiter, begin) : after(text, begin);
    if (!cancel_check.ok()) return 0;
    f(count++, between(text, begin, least(end, text.size)));
    if (end >= text.size) return count;
    begin = end + delimiter.size;
  }
}

FN List<Str> split(Heap heap, Str text, Str delimiter) {
  const u64 count = each_part(heap.cancel_check, text, delimiter, [](u64, Str) {});
  Item<Str>* const items = count ? heap.allocate<Item<Str>>(count) : nullptr;
  if (!items) return {};
  const auto keep = [&](u64 place, Str part) { items[place] = {part, false}; };
  return {items, each_part(heap.cancel_check, text, delimiter, keep)};
}

FN Str replaced(Heap heap, Str text, Str old, Str fresh) {
  if (!text.size) return old.size ? text : fresh;
  CancelCheck& cancel_check = heap.cancel_check;
  // An empty string is also found at both ends.
  const u64 parts = each_part(cancel_check, text, old, [](u64, Str) {}), ends = !old.size;
  const u64 found = parts - 1 + 2 * ends;
  if (!parts || !found) return text;
  const u64 size = text.size + found * fresh.size - found * old.size;
  u8* const bytes = heap.allocate<u8>(size);
  if (!bytes) return {};
  u8* to = bytes;
  const auto add = [&](Str part) { to += copy_text(cancel_check, to, part) ? part.size : 0; };
  each_part(cancel_check, text, old, [&](u64 place, Str part) {
    if (place || ends) add(fresh);
    add(part);
  });
  if (ends) add(fresh);
  return {bytes, (u64)(to - bytes)};
}

// A null is written out, as APOC does.
FN Str joined(Heap heap, List<Str> parts, Str delimiter) {
  const auto part = [&](u64 i) {
    return parts.items[i].null ? Str{(const u8*)"null", 4} : parts.items[i].value;
  };
  u64 size = 0;
  ROLLED for (u64 i : items_of(heap.cancel_check, parts.size)) {
    size += part(i).size + (i ? delimiter.size : 0);
  }
  u8* const bytes = heap.allocate<u8>(size);
  if (!bytes || !heap.cancel_check.ok_now()) return {};
  ROLLED for (u64 i = 0, at = 0; i < 2 * parts.size; ++i) {
    const Str piece = i % 2 ? part(i / 2) : i ? delimiter : Str{nullptr, 0};
    if (!heap.cancel_check.ok() || !copy_text(heap.cancel_check, bytes + at, piece)) return {};
    at += piece.size;
  }
  return {bytes, size};
}

// The bytes of the code point at `at`, which is moved past it.
FN u32 next_bytes(Str text, u64& at) {
  u32 bytes = text.bytes[at++];
  ROLLED while (at < text.size && (text.bytes[at] & 0xc0) == 0x80) {
    bytes = bytes << 8 | text.bytes[at++];
  }
  return bytes;
}

// Levenshtein's, with one row of the table at a time. A short row takes nothing from the heap.
FN i64 edit_distance(Heap heap, Str a, Str b) {
  constexpr u32 SHORT = 64;
  if (a.size < b.size) {
    const Str longer = b;
    b = a, a = longer;
  }
  u32 own[SHORT], last = 0;
  u32* const row = b.size < SHORT ? own : heap.allocate<u32>(b.size + 1);
  if (!row) return 0;
  row[0] = 0;
  ROLLED for (u64 j = 0; j < b.size; row[last] = last) next_bytes(b, j), ++last;
  ROLLED for (u64 i = 0; i < a.size;) {
    const u32 letter = next_bytes(a, i);
    u32 diagonal = row[0]++;
    ROLLED for (u64 j = 0, column = 1; j < b.size; ++column) {
      if (!heap.cancel_check.ok()) return 0;
      const u32 changed = diagonal + (letter != next_bytes(b, j));
      diagonal = row[column];
      row[column] = least(changed, least(diagonal, row[column - 1]) + 1);
    }
  }
  return row[last];
}

FN f64 edit_similarity(Heap heap, Str a, Str b) {
  const i64 longer = -least(-size_of(heap.cancel_check, a), -size_of(heap.cancel_check, b));
  return longer ? (f64)(longer - edit_distance(heap, a, b)) / longer : 1;
}

}  // namespace texts
