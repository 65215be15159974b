"""Users' own functions over arrays, which queries CALL."""
