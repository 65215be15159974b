"""Transparent mode against PyGraphistry alone. The modules here need PyGraphistry and pandas."""
