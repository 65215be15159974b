"""Benchmarks: generated graphs, workloads on them, and timings whose answers are all checked.

`workloads` reads what to measure, and `inputs` makes its graphs and parameters. `runner` gives them
to each of the `engines`, in a process (`isolation`) where `measure` times the trials that `tuning`
chooses. Once their `answers` agree the times become `results`, which `report` and `plot` show.
"""
