"""The typed logical plan that both languages lower to, its builder and its verifier."""
