"""The typed logical plan that every query language lowers to, and the passes over it."""
