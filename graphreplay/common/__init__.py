"""What every other package may use: types, errors, limits, the deadline and progress."""
