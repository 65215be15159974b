// Dates, times and zones, in the Gregorian calendar.
// functions/temporal/calendar.py has the same in Python.

namespace calendar {

constexpr i64 SECOND = 1000000000, DAY = 86400 * SECOND, DAY_IN_MICROSECONDS = DAY / 1000;
constexpr i64 FIRST_DAY = -719162, LAST_DAY = 2932896;  // Of the years 1 and 9999, as in Python.

// Division that rounds down, and its remainder, so that times before 1970 need no special case.
FN i64 floored(i64 a, u64 b) { return (u64)(a ^ a >> 63) / b ^ a >> 63; }
FN i64 wrapped(i64 a, u64 b) { return a - floored(a, b) * b; }

// Dates

struct Civil {
  i64 year, month, day;
};

// Years are counted from March here, which puts the leap day last. Every five months from
// then have 153 days, and the last century of four, like the last year of four, has a day more.
constexpr u32 DAYS_IN_400_YEARS = 146097, DAYS_IN_4_YEARS = 1461;

// They are also counted from long enough ago that none is negative, as that makes division quick.
constexpr i64 YEARS_BEFORE_0 = 6000000;
constexpr i64 DAYS_BEFORE_1970 = YEARS_BEFORE_0 / 400 * DAYS_IN_400_YEARS + 719468;

// Neri and Schneider's fixed-point constants, with 32 bits of a year and 16 of a month. One product
// gives a quotient and its remainder, which shortens the chain of dependent multiplications.
constexpr u32 QUARTER_DAY_IN_YEARS = 2939745, DAY_IN_MONTHS = 2141, MARCH = 197913;

FN Civil civil(i64 date) {
  const u64 quarter_days = 4 * (date + DAYS_BEFORE_1970) + 3;
  const u32 century = quarter_days / DAYS_IN_400_YEARS;
  const u32 in_century = ((u32)quarter_days - century * DAYS_IN_400_YEARS) | 3;
  const u64 years = (u64)in_century * QUARTER_DAY_IN_YEARS;
  const u32 in_year = (u32)years / (4 * QUARTER_DAY_IN_YEARS), is_next_year = in_year >= 306;
  const u32 months = DAY_IN_MONTHS * in_year + MARCH;
  const u32 year = 100 * century + (years >> 32) + is_next_year;
  const u32 day = (months & 0xffff) / DAY_IN_MONTHS + 1;
  return {year - YEARS_BEFORE_0, (months >> 16) - 12 * is_next_year, day};
}

// The month may be 13.
FN i64 first_of(i64 year, u32 month) {
  const u32 years = year + YEARS_BEFORE_0 - (month < 3);
  const u32 leap_days = years / 4 - years / 100 + years / 400;
  const u32 from_march = (153 * (month < 3 ? month + 9 : month - 3) + 2) / 5;
  return 365ll * years + leap_days + from_march - DAYS_BEFORE_1970;
}

FN i64 ordinal_day(i64 date) { return date - first_of(civil(date).year, 1) + 1; }
FN i64 day_of_week(i64 date) { return wrapped(date + 3, 7) + 1; }
FN i64 monday(i64 date) { return date + 1 - day_of_week(date); }

FN i64 day_of_quarter(i64 date) {
  const Civil parts = civil(date);
  return date - first_of(parts.year, parts.month - (parts.month - 1) % 3) + 1;
}

// A week belongs to the year of its Thursday.
FN i64 week_year(i64 date) { return civil(monday(date) + 3).year; }
FN i64 week(i64 date) { return (ordinal_day(monday(date) + 3) + 6) / 7; }
FN i64 first_week(i64 year) { return monday(first_of(year, 1) + 3); }

FN bool is_valid(i64 date) { return date >= FIRST_DAY && date <= LAST_DAY; }
FN i64 checked(Faults fail, i64 date) { return is_valid(date) ? date : fail(YEAR_RANGE); }

FN i64 below(Faults fail, i64 count, i64 limit) {
  return (u64)count < limit ? count : fail(NO_SUCH_TIME);
}

// From 1 up to `most`. These two give 1 after a fault, on which it is safe to go on.
FN i64 counted(Faults fail, i64 count, i64 most) { return below(fail, (u64)count - 1, most) + 1; }
FN i64 checked_year(Faults fail, i64 year) {
  return year >= 1 && year <= 9999 ? year : fail(YEAR_RANGE) + 1;
}

// Day `day` of the period of `months` that starts with the month `first`.
FN i64 nth_day(Faults fail, i64 year, i64 first, i64 months, i64 day) {
  const i64 start = first_of(year = checked_year(fail, year), first);
  if ((u64)day - 1 < 28) return start + day - 1;
  return start + counted(fail, day, first_of(year, first + months) - start) - 1;
}

FN i64 month_date(Faults fail, i64 year, i64 month, i64 day) {
  return nth_day(fail, year, counted(fail, month, 12), 1, day);
}

FN i64 quarter_date(Faults fail, i64 year, i64 quarter, i64 day) {
  return nth_day(fail, year, 3 * counted(fail, quarter, 4) - 2, 3, day);
}

FN i64 ordinal_date(Faults fail, i64 year, i64 day) { return nth_day(fail, year, 1, 12, day); }

FN i64 week_date(Faults fail, i64 year, i64 week, i64 day) {
  const i64 start = first_week(year = checked_year(fail, year));
  week = counted(fail, week, (first_week(year + 1) - start) / 7);
  return checked(fail, start + 7 * (week - 1) + counted(fail, day, 7) - 1);
}

// The last of the month, if that has no such day.
FN i64 clamped_date(Faults fail, i64 year, i64 month, i64 day) {
  year = checked_year(fail, year), month = counted(fail, month, 12);
  return least(first_of(year, month) + day, first_of(year, month + 1)) - 1;
}

FN i64 in_quarter(Faults fail, i64 year, i64 quarter, i64 like) {
  const Civil parts = civil(like);
  const i64 month = 3 * counted(fail, quarter, 4) - 2 + (parts.month - 1) % 3;
  return clamped_date(fail, year, month, parts.day);
}

FN i64 clock(Faults fail, i64 hour, i64 minute, i64 second, i64 fraction) {
  const i64 minutes = 60 * below(fail, hour, 24) + below(fail, minute, 60);
  return (60 * minutes + below(fail, second, 60)) * SECOND + below(fail, fraction, SECOND);
}

// Zones. common/zones.py makes the tables.

constexpr i64 MEAN_YEAR = 31556952, CYCLE_START = 130 * MEAN_YEAR, CYCLE = 400 * MEAN_YEAR;

struct ZoneTable {
  i64 code, count, name_size;

  // Each has the second at which it starts, above its offset. The name follows them.
  FN const i64* periods() const { return (const i64*)(this + 1); }
};

// By how many seconds a zone is ahead of UTC at an instant.
FN i64 offset_at(i64 zone, i64 second) {
  if (!is_named(zone)) return zone;
  if (second >= CYCLE_START + CYCLE) second = CYCLE_START + (second - CYCLE_START) % CYCLE;
  const i64* period = ((const ZoneTable*)zone)->periods();
  ROLLED for (u32 count = ((const ZoneTable*)zone)->count; count > 1; count -= count / 2) {
    period += period[count / 2] >> OFFSET_BITS <= second ? count / 2 : 0;
  }
  return (i64)((u64)*period << (64 - OFFSET_BITS)) >> (64 - OFFSET_BITS);
}

FN i64 offset_of(DateTime t) { return offset_at(t.zone, floored(t.micros, 1000000)); }

// Where clocks were put back, a time has two offsets: the first, unless the second is `preferred`.
// One that they skipped takes the offset from before that.
FN i64 offset_for(i64 local, i64 zone, i64 preferred) {
  const i64 before = offset_at(zone, local - 86400), after = offset_at(zone, local + 86400);
  if (before == after || offset_at(zone, local - after) != after) return before;
  return preferred == after || offset_at(zone, local - before) != before ? after : before;
}

// Datetimes

// What the calendar and the clock show.
struct Local {
  i64 date, time;
};

FN Local local(DateTime t) {
  const i64 micros = (u64)t.micros + offset_of(t) * 1000000;
  const i64 date = floored(micros, DAY_IN_MICROSECONDS);
  return {date, wrapped(micros, DAY_IN_MICROSECONDS) * 1000 + t.nanos};
}

FN DateTime checked(Faults fail, DateTime t) {
  const i64 date = floored(t.micros, DAY_IN_MICROSECONDS);
  if ((date > FIRST_DAY && date < LAST_DAY) || is_valid(local(t).date)) return t;
  return {fail(YEAR_RANGE), 0, 0};
}

// `tick` is in nanoseconds.
FN DateTime widened(i64 ticks, i64 tick, i64 zone) {
  return {floored(ticks, 1000 / tick), wrapped(ticks, 1000 / tick), zone};
}

FN i64 in_nanoseconds(Faults fail, DateTime t) {
  const i128 count = (i128)t.micros * 1000 + t.nanos;
  return count > SMALLEST && count <= LARGEST ? (i64)count : fail(TIMESTAMP_RANGE);
}

FN DateTime at_zone(Faults fail, Local shown, i64 zone, i64 preferred) {
  const i64 micros = checked(fail, shown.date) * DAY_IN_MICROSECONDS + shown.time / 1000;
  const i64 offset = offset_for(floored(micros, 1000000), zone, preferred);
  return {micros - offset * 1000000, shown.time % 1000, zone};
}

FN DateTime in_zone(Faults fail, DateTime t, i64 zone) {
  return checked(fail, DateTime{t.micros, t.nanos, zone});
}

FN DateTime zoned_time(i64 time, i64 offset) {
  return {time / 1000 - offset * 1000000, time % 1000, offset};
}

FN DateTime zoned_time(DateTime t) { return zoned_time(local(t).time, offset_of(t)); }

// `unit` is in nanoseconds.
FN DateTime from_epoch(Faults fail, i64 count, i64 unit, i64 fraction) {
  if (!is_valid(floored(count, DAY / unit))) count = fail(YEAR_RANGE);
  fraction = below(fail, fraction, unit);
  return {count * (unit / 1000) + fraction / 1000, fraction % 1000, 0};
}

// Truncation

enum class Unit {
  MILLENNIUM, CENTURY, DECADE, YEAR, WEEK_YEAR, QUARTER, MONTH, WEEK, DAY,
  HOUR, MINUTE, SECOND, MILLISECOND, MICROSECOND
};

FN i64 truncated_date(Faults fail, i64 date, i64 unit) {
  if ((Unit)unit >= Unit::DAY) return date;
  Civil parts = civil(date);
  switch ((Unit)unit) {
    case Unit::WEEK: return monday(date);
    case Unit::MONTH: return date + 1 - parts.day;
    case Unit::QUARTER: return date + 1 - day_of_quarter(date);
    case Unit::WEEK_YEAR: return first_week(week_year(date));
    case Unit::DECADE: parts.year -= parts.year % 10; break;
    case Unit::CENTURY: parts.year -= parts.year % 100; break;
    case Unit::MILLENNIUM: parts.year -= parts.year % 1000; break;
  }
  return first_of(checked_year(fail, parts.year), 1);
}

FN i64 truncated_time(i64 time, i64 unit) {
  switch ((Unit)unit) {
    case Unit::HOUR: return time - time % (3600 * SECOND);
    case Unit::MINUTE: return time - time % (60 * SECOND);
    case Unit::SECOND: return time - time % SECOND;
    case Unit::MILLISECOND: return time - time % 1000000;
    case Unit::MICROSECOND: return time - time % 1000;
  }
  return 0;
}

// Adding durations

FN i64 fraction(Duration d) { return wrapped(d.micros, 1000000) * 1000 + d.nanos; }

FN i64 later(Faults fail, i64 date, i64 months, i64 days) {
  if (months) {
    const Civil parts = civil(date);
    months += 12 * parts.year + parts.month - 1;
    date = clamped_date(fail, floored(months, 12), wrapped(months, 12) + 1, parts.day);
  }
  return checked(fail, date + days);
}

FN i64 shifted_date(Faults fail, i64 date, Duration d) {
  const i64 whole_days = (d.micros + (d.micros < 0 && d.nanos)) / DAY_IN_MICROSECONDS;
  return later(fail, date, d.months, d.days + whole_days);
}

FN i64 shifted_time(i64 time, Duration d) {
  return wrapped(time + d.micros % DAY_IN_MICROSECONDS * 1000 + d.nanos, DAY);
}

FN DateTime shifted_time(DateTime t, Duration d) {
  return zoned_time(shifted_time(local(t).time, d), t.zone);
}

// Months and then days keep the time that the clock shows, and the rest is time that elapses.
FN DateTime shifted(Faults fail, DateTime t, Duration d) {
  ROLLED for (int months = d.months, days = d.days; months | days; months = 0) {
    Local shown = local(t);
    shown.date = later(fail, shown.date, months, months ? 0 : days);
    t = at_zone(fail, shown, t.zone, offset_of(t));
    if (!months) break;
  }
  const i64 nanos = t.nanos + d.nanos, micros = (u64)t.micros + d.micros + nanos / 1000;
  return checked(fail, DateTime{micros, nanos % 1000, t.zone});
}

}  // namespace calendar
