"""The scalar functions. One entry gives a function's signatures, Python code and kernels."""
