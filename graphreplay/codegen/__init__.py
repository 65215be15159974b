"""A plan becomes a Program: kernel source, buffers and control flow, for any backend."""
