"""Recording the calls that a program makes, and running them again."""
