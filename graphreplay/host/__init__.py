"""Python evaluation of constants, and of the expressions that kernels cannot run."""
