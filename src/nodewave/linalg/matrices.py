"""Dense and sparse matrices. They are checked once, where they enter: kernels check no bounds."""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from nodewave.runtime.errors import InputError

Matrix: TypeAlias = Any  # a NumPy array or a SciPy CSR array
SPARSE_BELOW = 0.25  # the share of stored values up to which the sparse form is the faster


def from_torch(data: Any) -> Any:
    """Return a tensor as a NumPy or SciPy array, and anything else as it is."""
    if not hasattr(data, "dense_dim"):
        return data
    tensor = data.detach().cpu()
    tensor = tensor.float() if "bfloat" in str(tensor.dtype) else tensor
    if tensor.dense_dim() or tensor.ndim != 2:
        return tensor.to_dense().numpy()
    entries = tensor.to_sparse_coo().coalesce()
    return sparse.coo_array((entries.values().numpy(), entries.indices().numpy()), tensor.shape)


def as_numbers(data: Any, what: str) -> np.ndarray:
    """Return a float array: float32 unless that would lose digits."""
    try:
        array = np.asarray(dense(from_torch(data)))
        if array.dtype.kind not in "biuf":
            array = array.astype(np.float64, casting="unsafe" if array.dtype == object else "safe")
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be an array of real numbers ({error}).") from error
    return array.astype(np.result_type(array.dtype, np.float32), copy=False)


def as_matrix(data: Any, what: str) -> Matrix:
    """Return a checked two-dimensional matrix of floats, sparse if ``data`` is."""
    data = from_torch(data)
    if sparse.issparse(data):
        return checked_csr(data, what)
    array = as_numbers(data, what)
    if array.ndim != 2:
        raise InputError(f"{what} must have two axes, not the shape {array.shape}.")
    return array


def checked_csr(data: Any, what: str) -> sparse.csr_array:
    """Return a CSR array of floats whose indices are all in range."""
    if not sparse.issparse(data):
        return sparse.csr_array(as_matrix(data, what))
    try:
        if hasattr(data, "check_format"):
            data.check_format(full_check=True)
        matrix = sparse.csr_array(data)
    except ValueError as error:
        raise InputError(f"{what} is not a valid sparse matrix: {error}.") from error
    matrix.data = as_numbers(matrix.data, what)
    return matrix


def compact(matrix: Matrix) -> Matrix:
    """Return the matrix in float32, sparse or dense by how full it is."""
    is_sparse = sparse.issparse(matrix)
    sample = matrix if is_sparse else matrix[:: len(matrix) // 5000 + 1]
    n_stored = sample.count_nonzero() if is_sparse else np.count_nonzero(sample)
    if n_stored >= SPARSE_BELOW * np.prod(sample.shape):
        return np.ascontiguousarray(dense(matrix), dtype=np.float32)
    matrix = sparse.csr_array(matrix, dtype=np.float32, copy=True)
    matrix.eliminate_zeros()
    return matrix


def dense(matrix: Matrix) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def entries(matrix: Matrix) -> np.ndarray:
    """Return the array that holds the matrix's values."""
    return matrix.data if sparse.issparse(matrix) else matrix


def medians(matrix: Matrix) -> np.ndarray:
    """Return each column's median, without NaN, from at most 20,000 evenly spaced rows."""
    sample = matrix[:: matrix.shape[0] // 20_000 + 1]
    n_gaps = (sample != sample).sum(axis=0)
    n_values, n_nonzero = sample.shape[0] - n_gaps, (sample != 0).sum(axis=0) - n_gaps
    # A column that is mostly zeros needs no sorting.
    full = np.flatnonzero((2 * n_nonzero >= n_values) & (n_values > 0))
    found, ranked = np.zeros(matrix.shape[1]), np.sort(dense(sample[:, full]).T)  # NaN goes last
    for middle in (n_values[full] - 1) // 2, n_values[full] // 2:
        found[full] += ranked[range(len(full)), middle] / 2
    return found


def join(blocks: list[Matrix], axis: int) -> Matrix:
    """Concatenate matrices; the result is sparse if any of them is."""
    if len(blocks) == 1:
        return blocks[0]
    if not any(map(sparse.issparse, blocks)):
        return np.concatenate(blocks, axis)
    stack = sparse.hstack if axis else sparse.vstack
    return stack(list(map(sparse.csr_array, blocks)), format="csr")


def freeze(matrix: Matrix) -> Matrix:
    """Make a matrix that nothing else refers to read-only."""
    parts = [matrix]
    if sparse.issparse(matrix):
        matrix.sum_duplicates()
        parts = [matrix.data, matrix.indices, matrix.indptr]
    for part in parts:
        part.flags.writeable = False
    return matrix


def centred(matrix: Matrix, center: np.ndarray) -> Matrix:
    """Subtract a value from each column. A sparse matrix fills in only where that is not 0."""
    if not sparse.issparse(matrix):
        return matrix - center.astype(np.result_type(matrix.dtype, np.float32))
    if not center.any():
        return matrix
    return matrix - sparse.csr_array(np.ones((matrix.shape[0], 1))) @ sparse.csr_array(center[None])


def scale_rows(matrix: Matrix, factors: np.ndarray) -> Matrix:
    if not sparse.issparse(matrix):
        return matrix * factors[:, None]
    return with_entries(matrix, matrix.data * np.repeat(factors, np.diff(matrix.indptr)))


def with_entries(matrix: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    """Return a sparse matrix with other values in the same places."""
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def reciprocal(values: np.ndarray) -> np.ndarray:
    """Return ``1 / values``, and 0 where a value is 0."""
    return np.divide(1, values, out=np.zeros_like(values), where=values != 0)
