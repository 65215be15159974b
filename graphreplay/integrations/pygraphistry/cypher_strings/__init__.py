"""Cypher strings: our own front end answers them, in PyGraphistry's dialect and layout."""
