// Dates, times and durations, in the Gregorian calendar.
// functions/temporal.py has the same in Python.

namespace calendar {

constexpr i64 DAY = 86400000000000, DAY_IN_MICROSECONDS = DAY / 1000;
constexpr i64 FIRST_DAY = -719162, LAST_DAY = 2932896;  // Of the years 1 and 9999, as in Python.

// Division that rounds down, and its remainder, so that times before 1970 need no special case.
FN i64 floored(i64 a, i64 b) { return a / b - (a % b < 0); }
FN i64 wrapped(i64 a, i64 b) { return a % b + (a % b < 0 ? b : 0); }

struct Local {
  i64 date, time;
};

// What the calendar and the clock show. `tick` and `offset` are in nanoseconds.
FN Local local(i64 ticks, i64 tick, i64 offset) {
  const i64 time = wrapped(ticks, DAY / tick) * tick + offset;
  return {floored(ticks, DAY / tick) + floored(time, DAY), wrapped(time, DAY)};
}

struct Civil {
  i64 year, month, day;
};

// Years are counted from March here, which puts the leap day last. Every five months from
// then have 153 days, and the last century of four, like the last year of four, has a day more.
constexpr i64 DAYS_BEFORE_1970 = 719468, DAYS_IN_400_YEARS = 146097, DAYS_IN_4_YEARS = 1461;

FN Civil civil(i64 date) {
  const i64 quarter_days = 4 * (date + DAYS_BEFORE_1970) + 3;
  const u32 in_century = wrapped(quarter_days, DAYS_IN_400_YEARS) | 3;
  const u32 in_year = in_century % DAYS_IN_4_YEARS / 4, month = (5 * in_year + 2) / 153;
  const i64 year = 100 * floored(quarter_days, DAYS_IN_400_YEARS) + in_century / DAYS_IN_4_YEARS;
  return {year + (month >= 10), (month + 2) % 12 + 1, in_year - (153 * month + 2) / 5 + 1};
}

FN i64 first_of(i64 year, i64 month) {
  year -= month < 3;
  const i64 leap_days = floored(year, 4) - floored(year, 100) + floored(year, 400);
  return 365 * year + leap_days + (153 * ((month + 9) % 12) + 2) / 5 - DAYS_BEFORE_1970;
}

FN i64 ordinal_day(i64 date) { return date - first_of(civil(date).year, 1) + 1; }
FN i64 day_of_week(i64 date) { return wrapped(date + 3, 7) + 1; }

FN i64 day_of_quarter(i64 date) {
  const Civil parts = civil(date);
  return date - first_of(parts.year, parts.month - (parts.month - 1) % 3) + 1;
}

// A week belongs to the year of its Thursday.
FN i64 thursday(i64 date) { return date + 4 - day_of_week(date); }
FN i64 week(i64 date) { return (ordinal_day(thursday(date)) + 6) / 7; }

// Arithmetic. Each shift adds a duration times `sign`, which is 1 or -1.

FN bool wraps(i64 a, i64 b, i64 sign, i64 result) {
  return ((a ^ result) & (sign > 0 ? b ^ result : a ^ b)) < 0;
}

FN i64 shift(Faults fail, Fault fault, i64 a, i64 b, i64 sign) {
  const i64 result = (u64)a + (u64)b * sign;
  return wraps(a, b, sign, result) || result == SMALLEST ? fail(fault) : result;
}

FN i64 shift_duration(Faults fail, i64 duration, i64 length, i64 sign) {
  return shift(fail, DURATION_RANGE, duration, length, sign);
}

FN i64 shift_nanoseconds(Faults fail, i64 ticks, i64 length, i64 sign) {
  return shift(fail, TIMESTAMP_RANGE, ticks, length, sign);
}

FN bool is_valid(i64 date) { return date >= FIRST_DAY && date <= LAST_DAY; }

FN i64 shift_microseconds(Faults fail, i64 ticks, i64 length, i64 sign) {
  if (length % 1000) return fail(TOO_FINE);
  const i64 result = shift(fail, YEAR_RANGE, ticks, length / 1000, sign);
  return is_valid(floored(result, DAY_IN_MICROSECONDS)) ? result : fail(YEAR_RANGE);
}

FN i64 shift_date(Faults fail, i64 date, i64 length, i64 sign) {
  const i64 result = date + length / DAY * sign;
  return is_valid(result) ? result : fail(YEAR_RANGE);
}

FN i64 shift_time(Faults, i64 time, i64 length, i64 sign) {
  return wrapped(time + length % DAY * sign, DAY);
}

// `unit` is in microseconds.
FN i64 from_epoch(Faults fail, i64 count, i64 unit) {
  return is_valid(floored(count, DAY_IN_MICROSECONDS / unit)) ? count * unit : fail(YEAR_RANGE);
}

FN i64 times(Faults fail, i64 length, i64 factor) {
  const i64 product = (u64)length * (u64)factor;
  const bool fits = multiply_high(length, factor) == product >> 63 && product != SMALLEST;
  return fits ? product : fail(DURATION_RANGE);
}

// In whole microseconds, which is all that Python's timedelta holds.
FN i64 share(Faults fail, i64 length, i64 parts) {
  return parts ? length / 1000 / parts * 1000 : fail(DIVISION_BY_ZERO);
}

// The time between two counts of `tick`, in whole `unit`s. Both are in nanoseconds.
FN i64 elapsed(Faults fail, i64 start, i64 end, i64 tick, i64 unit) {
  return times(fail, shift_duration(fail, end, start, -1), tick) / unit * unit;
}

}  // namespace calendar
