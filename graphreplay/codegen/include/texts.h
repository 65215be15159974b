// String functions, by code point. Parts of a string are views of it. host/text.py has the same.

namespace texts {

FN bool continues(u8 byte) { return (byte & 0xc0) == 0x80; }
FN Str between(Str text, u64 begin, u64 end) { return {text.bytes + begin, end - begin}; }

// The position `count` code points after or before `at`, or the string's end if that is nearer.

FN u64 after(Str text, u64 at, i64 count) {
  ROLLED for (; count > 0 && at < text.size; --count) {
    do ++at;
    while (at < text.size && continues(text.bytes[at]));
  }
  return at;
}

FN u64 before(Str text, u64 at, i64 count) {
  ROLLED for (; count > 0 && at; --count) {
    do --at;
    while (at && continues(text.bytes[at]));
  }
  return at;
}

FN i64 checked(Faults fail, i64 count) { return count < 0 ? fail(NEGATIVE_LENGTH) : count; }

FN Str substring(Faults fail, Str text, i64 start) {
  return between(text, after(text, 0, checked(fail, start)), text.size);
}

FN Str left(Faults fail, Str text, i64 length) {
  return between(text, 0, after(text, 0, checked(fail, length)));
}

FN Str right(Faults fail, Str text, i64 length) {
  return between(text, before(text, text.size, checked(fail, length)), text.size);
}

FN Str substring(Faults fail, Str text, i64 start, i64 length) {
  return left(fail, substring(fail, text, start), length);
}

// What to trim, as tests of one code point.

struct Spaces {
  FN bool operator()(BytePatience&, Str character) const {
    const u8* const b = character.bytes;
    if (character.size != 3) return (b[0] >= 9 && b[0] <= 13) || (b[0] >= 28 && b[0] <= 32);
    const u32 code = (b[0] & 15) << 12 | (b[1] & 63) << 6 | (b[2] & 63);
    if (code >= 0x2000 && code <= 0x200a) return code != 0x2007;
    return code == 0x1680 || code == 0x2028 || code == 0x2029 || code == 0x205f || code == 0x3000;
  }
};

struct Among {
  Run run;
  Str characters;

  FN bool operator()(BytePatience& patience, Str character) const {
    return place_of(run, patience, characters, character, 0) != NONE;
  }
};

template <class Test> FN Str trimmed(Run run, Str text, bool front, bool back, Test unwanted) {
  BytePatience patience;
  ROLLED while (front && text.size && patience.lasts(run)) {
    const u64 end = after(text, 0, 1);
    if (!unwanted(patience, between(text, 0, end))) break;
    text = between(text, end, text.size);
  }
  ROLLED while (back && text.size && patience.lasts(run)) {
    const u64 begin = before(text, text.size, 1);
    if (!unwanted(patience, between(text, begin, text.size))) break;
    text.size = begin;
  }
  return text;
}

FN Str reversed(Heap heap, Str text) {
  u8* const bytes = heap.allocate<u8>(text.size);
  if (!bytes) return {};
  BytePatience patience;
  ROLLED for (u64 at = 0, end; at < text.size; at = end) {
    end = after(text, at, 1);
    if (!copy_text(heap.run, patience, bytes + text.size - end, between(text, at, end))) return {};
  }
  return {bytes, text.size};
}

// Calls `f` with each stretch between delimiters, and returns how many there are, or zero in a
// cancelled run. An empty delimiter lies between any two code points.
template <class F> FN u64 each_part(Run run, Str text, Str delimiter, F f) {
  BytePatience patience;
  ROLLED for (u64 count = 0, begin = 0; patience.lasts(run);) {
    const u64 end =
        delimiter.size ? place_of(run, patience, text, delimiter, begin) : after(text, begin, 1);
    if (end == NONE && load(&run.control.status.halt) & CANCELLED) break;
    f(count++, between(text, begin, least(end, text.size)));
    if (end >= text.size) return count;
    begin = end + delimiter.size;
  }
  return 0;
}

FN List<Str> split(Heap heap, Str text, Str delimiter) {
  const u64 count = each_part(heap.run, text, delimiter, [](u64, Str) {});
  Item<Str>* const items = count ? heap.allocate<Item<Str>>(count) : nullptr;
  if (!items) return {};
  const auto keep = [&](u64 place, Str part) { items[place] = {part, false}; };
  return {items, each_part(heap.run, text, delimiter, keep)};
}

FN Str replaced(Heap heap, Str text, Str old, Str fresh) {
  if (!text.size) return old.size ? text : fresh;
  const Run run = heap.run;
  // An empty string is also found at both ends.
  const u64 parts = each_part(run, text, old, [](u64, Str) {}), ends = !old.size;
  const u64 found = parts - 1 + 2 * ends;
  if (!parts || !found) return text;
  const u64 size = text.size + found * fresh.size - found * old.size;
  u8* const bytes = heap.allocate<u8>(size);
  if (!bytes) return {};
  u8* to = bytes;
  BytePatience patience;
  const auto add = [&](Str part) { to += copy_text(run, patience, to, part) ? part.size : 0; };
  each_part(run, text, old, [&](u64 place, Str part) {
    if (place || ends) add(fresh);
    add(part);
  });
  if (ends) add(fresh);
  return {bytes, (u64)(to - bytes)};
}

}  // namespace texts
