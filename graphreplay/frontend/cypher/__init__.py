"""Cypher text becomes a syntax tree, and then a typed logical plan."""
