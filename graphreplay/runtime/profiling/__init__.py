"""Running a query a step at a time, to count its rows and time."""
