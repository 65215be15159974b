"""A generated social network, and running a file of queries on it."""
