"""Benchmarks: generated graphs, workloads on them, and timings whose answers are all checked."""
