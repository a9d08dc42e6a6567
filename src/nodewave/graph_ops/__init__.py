"""Graph algebra in NumPy, SciPy and Numba."""
