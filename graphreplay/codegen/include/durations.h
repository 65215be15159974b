// Durations. functions/temporal/durations.py has the same in Python.

namespace durations {

using calendar::DAY;
using calendar::floored;
using calendar::wrapped;

FN Duration checked(Faults fail, i128 months, i128 days, i128 micros, i64 nanos) {
  const i64 most = 1ll << 62;
  const bool fits = size_of(months) >> 31 == 0 && size_of(days) >> 31 == 0 && micros < most &&
                    (micros > -most || (micros == -most && nanos));
  if (!fits) return {fail(DURATION_RANGE), 0, 0, 0};
  return {(i64)micros, nanos, (int)months, (int)days};
}

FN i128 floor_microseconds(i128 nanos) { return truncated(nanos - 999 * (nanos < 0), 1000); }

FN Duration of_parts(Faults fail, i128 months, i128 days, i128 nanos) {
  const i128 micros = floor_microseconds(nanos);
  return checked(fail, months, days, micros, nanos - 1000 * micros);
}

// From the length of each part. What is left of a month or a day goes to the next part.
FN Duration carried(Faults fail, i128 months, i128 days, i128 rest) {
  const i128 whole_months = truncated(months, MEAN_MONTH);
  const i128 whole_days = truncated(days += months - whole_months * MEAN_MONTH, DAY);
  return of_parts(fail, whole_months, whole_days, rest + days - whole_days * DAY);
}

FN Duration sum(Faults fail, Duration a, Duration b) {
  const i64 nanos = a.nanos + b.nanos, months = (i64)a.months + b.months;
  const i128 micros = (i128)a.micros + b.micros + nanos / 1000;
  return checked(fail, months, (i64)a.days + b.days, micros, nanos % 1000);
}

FN Duration negated(Duration d) {
  return {-d.micros - (d.nanos > 0), d.nanos ? 1000 - d.nanos : 0, -d.months, -d.days};
}

// Elapsed time in days of 24 hours, and the rest.
FN Duration in_days(Duration d) {
  const i64 days = (d.micros + (d.micros < 0 && d.nanos)) / (DAY / 1000);
  return {d.micros - days * (DAY / 1000), d.nanos, 0, (int)days};
}

FN i128 scaled(Faults fail, i128 length, i64 factor) {
  const bool fits = roughly(size_of(length)) * roughly(size_of(factor)) < 1e28;
  return fits ? length * factor : fail(DURATION_RANGE);
}

// The factor's fraction is only as exact as a float, so its share is rounded to the digits that
// this leaves: 1.1 years is then as written. Half a nanosecond is dropped, as in Neo4j.
FN i128 scaled(Faults fail, i128 length, f64 factor) {
  if (factor - factor != 0) return fail(BAD_FACTOR);
  const f64 size = nearest_float(size_of(length), 1), reach = absolute(fail, factor);
  if (size * reach >= 1e28 || reach >= 0x1p63) return fail(DURATION_RANGE);
  f64 step = 1;
  ROLLED while (step < size * reach * 0x1p-51) step *= 10;
  const f64 steps = size * (reach - (i64)reach) / step;
  const i64 nearest = (i64)steps + (steps - (i64)steps > 0.5);
  const u128 product = size_of(length) * (i64)reach + (u128)nearest * (i64)step;
  return with_sign(product, (length < 0) != (factor < 0));
}

template <class F> FN Duration each_part(Faults fail, Duration d, F f) {
  const i128 months = (i128)d.months * MEAN_MONTH, days = (i128)d.days * DAY;
  return carried(fail, f(months), f(days), f(elapsed_of(d)));
}

template <class Number> FN Duration times(Faults fail, Duration d, Number factor) {
  return each_part(fail, d, [&](i128 length) { return scaled(fail, length, factor); });
}

FN Duration divided(Faults fail, Duration d, f64 divisor) { return times(fail, d, 1 / divisor); }

FN Duration divided(Faults fail, Duration d, i64 divisor) {
  if (!divisor) return {fail(BAD_FACTOR), 0, 0, 0};
  return each_part(fail, d, [&](i128 length) { return truncated(length, divisor); });
}

// The time between two datetimes. Days are counted on the calendar of the first.

FN Duration elapsed(DateTime a, DateTime b) {
  const i64 nanos = b.nanos - a.nanos;
  return {(i64)((u64)b.micros - a.micros - (nanos < 0)), wrapped(nanos, 1000), 0, 0};
}

FN Duration days_between(DateTime a, DateTime b) {
  const calendar::Local from = calendar::local(a);
  const calendar::Local to = calendar::local({b.micros, b.nanos, a.zone});
  const int days = to.date - from.date;
  return {0, 0, 0, days - (days > 0 && to.time < from.time) + (days < 0 && to.time > from.time)};
}

FN Duration months_between(DateTime a, DateTime b) {
  const auto place = [](i64 date) {
    const calendar::Civil parts = calendar::civil(date);
    return (12 * parts.year + parts.month) * 32 + parts.day;
  };
  const i64 first = calendar::local(a).date;
  return {0, 0, (int)((place(first + days_between(a, b).days) - place(first)) / 32), 0};
}

FN Duration between(Faults fail, DateTime a, DateTime b) {
  const Duration months = months_between(a, b);
  const Duration days = days_between(a = calendar::shifted(fail, a, months), b);
  const Duration rest = elapsed(calendar::shifted(fail, a, days), b);
  return {rest.micros, rest.nanos, months.months, days.days};
}

}  // namespace durations

// An accumulator, as those of accumulators.h are.
struct DurationSum {
  IntegerSum months, days, nanos;

  FN static DurationSum of(Duration d) {
    return {IntegerSum::of(d.months), IntegerSum::of(d.days), IntegerSum::of(elapsed_of(d))};
  }

  FN Duration checked(Faults fail) const {
    return durations::of_parts(fail, months.total(), days.total(), nanos.total());
  }

  FN void merge(DurationSum other) {
    months.merge(other.months), days.merge(other.days), nanos.merge(other.nanos);
  }

  FN void commit(DurationSum* to) const {
    months.commit(&to->months), days.commit(&to->days), nanos.commit(&to->nanos);
  }
};
