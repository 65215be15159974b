// Runs the automaton of a regular expression. functions/automata.py builds and describes its table.

namespace regex {

constexpr u64 ASCII = 128, STARTS = 1 + ASCII;

FN bool accepts(CancelCheck& cancel_check, List<i64> table, Str text) {
  if (!table.size) return false;
  const Item<i64>* const cells = table.items;
  const u64 spans = cells[0].value;
  u64 row = STARTS + 2 * spans;
  ROLLED for (u64 at = 0; at < text.size && row && cancel_check.ok();) {
    u32 code = text.bytes[at++];
    u64 low = 1 + code;
    if (code >= ASCII) {
      code &= code < 0xe0 ? 31 : code < 0xf0 ? 15 : 7;
      ROLLED while (at < text.size && (text.bytes[at] & 0xc0) == 0x80) {
        code = code << 6 | (text.bytes[at++] & 63);
      }
      low = STARTS;
      ROLLED for (u64 high = STARTS + spans; high - low > 1;) {
        const u64 middle = (low + high) / 2;
        if (cells[middle].value <= code) low = middle;
        else high = middle;
      }
      low += spans;
    }
    row = cells[row + cells[low].value].value;
  }
  return row && cells[row].value;
}

FN Item<bool> accepts(CancelCheck& cancel_check, List<i64> table, Any a) {
  return {is_text(a) && accepts(cancel_check, table, text_of(a)), !is_text(a)};
}

}  // namespace regex
