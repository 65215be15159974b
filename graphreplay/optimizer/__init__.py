"""A logical plan becomes a physical one: rewrites, join order, access paths and placement."""
