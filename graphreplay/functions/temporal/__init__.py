"""Dates, times and durations.

Only the few operations in `calendar` and `durations` have code of their own. The functions of
queries are expressions over those, so they mean the same on the host and in kernels.
"""
