"""The generated social network, and parameters for queries on it."""
