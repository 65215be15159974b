"""The rows that kernels wrote, as Arrow's tables, frames and Python values."""
