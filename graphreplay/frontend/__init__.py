"""Queries, as text or as objects, become a logical plan."""
