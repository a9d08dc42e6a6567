"""Read NumPy and Matrix Market files, without pickles."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from nodewave.errors import InputError, a_few
from nodewave.files import PathLike
from nodewave.tables.read import file_kind, opening

ARRAY_FILES = (".npz", ".npy", ".mtx")
ONLY = ""  # the name of the array in a file that holds just one
FEATURE_ARRAYS = ("attr", "features", "node_features", "X", "x")


def read_arrays(path: PathLike) -> dict[str, Any]:
    """Return a file's arrays by name; ``adj_data``, ``adj_indices`` and so on become ``adj``."""
    with opening(path, KeyError, IndexError):
        if file_kind(path) == ".mtx":
            from scipy.io import mmread

            Path(path).stat()
            matrix = mmread(path, spmatrix=False)
            return {ONLY: matrix, "ids": np.arange(1, matrix.shape[0] + 1)}
        if file_kind(path) == ".npy":
            return {ONLY: np.load(path, mmap_mode="r")}
        with Path(path).open("rb") as file:
            arrays = dict(np.load(file))
        if "format" in arrays:
            return {ONLY: sparse.load_npz(path)}
        for name in [key.removesuffix("_indptr") for key in arrays if key.endswith("_indptr")]:
            *parts, shape = (
                arrays.pop(f"{name}_{p}") for p in ("data", "indices", "indptr", "shape")
            )
            arrays[name] = sparse.csr_array(tuple(parts), shape=tuple(shape))
    return {ONLY: arrays.popitem()[1]} if len(arrays) == 1 else arrays


def first_of(arrays: dict[str, Any], names: Iterable[str]) -> Any:
    return next((arrays[name] for name in names if name in arrays), None)


def one_of(arrays: dict[str, Any], names: tuple[str, ...], origin: PathLike) -> Any:
    if (found := first_of(arrays, (*names, ONLY))) is None:
        raise InputError(f"{origin} has none of {a_few(names, 9)}, only {a_few(arrays, 20)}.")
    return found
