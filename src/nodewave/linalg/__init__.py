"""Checked matrices, and the kernels that multiply them."""
