"""Other libraries, each imported only when a user turns to it."""
