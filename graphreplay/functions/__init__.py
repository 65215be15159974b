"""The scalar functions: their signatures, their Python code and their kernels."""
