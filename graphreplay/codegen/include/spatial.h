// Points. functions/spatial.py has the same in Python.

namespace spatial {

constexpr f64 EARTH_RADIUS = 6378140;

FN f64 latitude(Faults fail, f64 y) { return y >= -90 && y <= 90 ? y : fail(BAD_LATITUDE); }

FN f64 longitude(f64 x) {
  return MATH(fabs)(x) > 180 && x - x == 0 ? x - 360 * MATH(floor)((x + 180) / 360) : x;
}

// On the earth it is the haversine formula, at the mean of the two heights.
FN f64 distance(bool is_geographic, f64 x, f64 y, f64 z, f64 other_x, f64 other_y, f64 other_z) {
  f64 across = (other_x - x) * (other_x - x) + (other_y - y) * (other_y - y);
  if (is_geographic && across - across == 0) {
    using numbers::radians;
    y = radians(y), other_y = radians(other_y);
    const f64 along = MATH(sin)((radians(other_x) - radians(x)) / 2);
    const f64 up = MATH(sin)((other_y - y) / 2);
    const f64 part = least(1.0, up * up + MATH(cos)(y) * MATH(cos)(other_y) * along * along);
    const f64 angle = 2 * MATH(atan2)(float_root(part), float_root(1 - part));
    const f64 arc = (EARTH_RADIUS + (z + other_z) / 2) * angle;
    across = arc * arc;
  }
  return float_root(across + (other_z - z) * (other_z - z));
}

}  // namespace spatial
