"""GFQL: wire JSON or PyGraphistry's objects are read into `syntax`, and then lowered to a plan."""
