"""A Program becomes something to launch: a CUDA Graph, stepped launches, or a CPU function."""
