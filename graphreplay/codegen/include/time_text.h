// Dates, times and durations as ISO 8601 text. common/iso8601.py writes the same.

namespace time_text {

using calendar::SECOND;
using conversions::written;
using conversions::Writer;

FN void put_date(Writer& out, i64 date) {
  const calendar::Civil parts = calendar::civil(date);
  out.number(parts.year, 4), out.put('-'), out.number(parts.month, 2);
  out.put('-'), out.number(parts.day, 2);
}

FN void put_fraction(Writer& out, u32 nanos) {
  if (!nanos) return;
  int digits = 9;
  ROLLED for (; nanos % 10 == 0; nanos /= 10) --digits;
  out.put('.'), out.number(nanos, digits);
}

FN void put_clock(Writer& out, u32 seconds, bool with_seconds) {
  out.number(seconds / 3600, 2), out.put(':'), out.number(seconds / 60 % 60, 2);
  if (with_seconds) out.put(':'), out.number(seconds % 60, 2);
}

FN void put_time(Writer& out, i64 time) {
  put_clock(out, time / SECOND, true), put_fraction(out, time % SECOND);
}

FN void put_offset(Writer& out, i64 offset) {
  out.put(offset > 0 ? '+' : offset ? '-' : 'Z');
  if (offset) put_clock(out, offset < 0 ? -offset : offset, offset % 60);
}

FN Str name_of(i64 zone) {
  const calendar::ZoneTable* const table = (const calendar::ZoneTable*)zone;
  return {(const u8*)(table->periods() + table->count), (u64)table->name_size};
}

FN Str date(Heap heap, Faults fail, i64 date) {
  return written(heap, [&](Writer& out) { put_date(out, calendar::checked(fail, date)); });
}

FN Str time(Heap heap, i64 time) {
  return written(heap, [&](Writer& out) { put_time(out, time); });
}

FN Str offset(Heap heap, DateTime t) {
  return written(heap, [&](Writer& out) { put_offset(out, calendar::offset_of(t)); });
}

FN Str zone(Heap heap, DateTime t) { return is_named(t.zone) ? name_of(t.zone) : offset(heap, t); }

FN Str zoned_time(Heap heap, DateTime t) {
  const i64 time = calendar::local(t).time;
  return written(heap, [&](Writer& out) { put_time(out, time), put_offset(out, t.zone); });
}

FN Str datetime(Heap heap, Faults fail, DateTime t, bool is_zoned) {
  const calendar::Local shown = calendar::local(t);
  const i64 date = calendar::checked(fail, shown.date), offset = calendar::offset_of(t);
  return written(heap, [&](Writer& out) {
    put_date(out, date), out.put('T'), put_time(out, shown.time);
    if (is_zoned) put_offset(out, offset);
    if (is_zoned && is_named(t.zone)) out.put('['), out.put(name_of(t.zone)), out.put(']');
  });
}

FN Str duration(Heap heap, Duration d) {
  const bool is_negative = d.micros < 0;
  const Duration size = is_negative ? durations::negated(d) : d;
  const i64 seconds = size.micros / 1000000, fraction = calendar::fraction(size);
  const bool has_clock = d.micros || d.nanos || !(d.months || d.days);
  return written(heap, [&](Writer& out) {
    const auto put = [&](i64 count, u8 unit) {
      if (count < 0) out.put('-');
      if (count) out.number(count < 0 ? -count : count, 1), out.put(unit);
    };
    out.put('P'), put(d.months / 12, 'Y'), put(d.months % 12, 'M'), put(d.days, 'D');
    if (!has_clock) return;
    const i64 sign = is_negative ? -1 : 1;
    out.put('T'), put(sign * (seconds / 3600), 'H'), put(sign * (seconds / 60 % 60), 'M');
    if (seconds && !(seconds % 60) && !fraction) return;
    if (is_negative) out.put('-');
    out.number(seconds % 60, 1), put_fraction(out, fraction), out.put('S');
  });
}

}  // namespace time_text
