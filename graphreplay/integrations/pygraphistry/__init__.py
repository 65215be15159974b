"""Transparent mode: the calls of PyGraphistry, answered here where the answer is the same."""
