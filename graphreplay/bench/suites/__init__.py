"""Three suites of queries on the social network, timed beside other engines."""
