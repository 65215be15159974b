"""GFQL: wire JSON or PyGraphistry's objects, to the plan that Cypher has too."""
