"""Read NumPy, MATLAB and Matrix Market files, without pickles."""

import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from zipfile import ZIP_STORED

import numpy as np
import polars as pl
import scipy
from numpy.lib import format as npy
from scipy import sparse

from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.files import PathLike, file_kind, opening
from nodewave.runtime.limits import MAX_NODES, check_limit, check_memory
from nodewave.tables.delimited import read_text

MAPPED_FROM = 2**26  # bytes
# A character of no number, a second point, an unfinished exponent, or a letter outside nan and inf.
MALFORMED = r"[^0-9\s.e+naif-]|\.[0-9]*\.|e[-+]?(\s|[0-9]*[.enaif])|[0-9.][naif]"
CSR_PARTS = "data", "indices", "indptr", "shape"
ONLY = ""  # the name of the array in a file that holds just one
EDGE_ARRAYS = ("adj", "adjacency", "edges", "edge_index", "A", "network", "Network")
LABEL_ARRAYS = ("labels", "y", "node_labels", "label", "Label")
FEATURE_ARRAYS = ("attr", "features", "node_features", "X", "x", "Attributes")
NEEDED = (*EDGE_ARRAYS, *LABEL_ARRAYS, *FEATURE_ARRAYS, "ids", "nodes", "channels", "subject")


def read_arrays(path: PathLike) -> dict[str, Any]:
    """Return a file's arrays by name; ``adj_data``, ``adj_indices`` and so on become ``adj``."""
    with opening(path, KeyError, IndexError):
        if file_kind(path) == ".mtx":
            matrix = _matrix_market(Path(path))
            return {ONLY: matrix, "ids": np.arange(1, matrix.shape[0] + 1)}
        if file_kind(path) == ".mat":
            return _matlab(Path(path))
        if file_kind(path) == ".npy":
            return {ONLY: np.load(path, mmap_mode="r")}
        with Path(path).open("rb") as file, np.load(file) as members:
            arrays = {
                name: _member(path, members, name)
                for name in members
                if _is_plain(path, members, name)
            }
        if "format" in arrays:
            return {ONLY: sparse.load_npz(path)}
        for name in [key.removesuffix("_indptr") for key in arrays if key.endswith("_indptr")]:
            *parts, shape = (arrays.pop(f"{name}_{part}") for part in CSR_PARTS)
            arrays[name] = sparse.csr_array(tuple(parts), shape=tuple(shape))
    return {ONLY: arrays.popitem()[1]} if len(arrays) == 1 else arrays


def _matlab(path: Path) -> dict[str, Any]:
    """Return the variables, and the fields of any structs among them."""
    try:
        with opening(path, scipy.io.matlab.MatReadError, TypeError), path.open("rb") as file:
            found = scipy.io.loadmat(file, simplify_cells=True, spmatrix=False)
    except NotImplementedError as error:
        raise InputError(f"{path} is of MATLAB's version 7.3. Save it with -v7.") from error
    for struct in [value for value in found.values() if isinstance(value, dict)]:
        found = struct | found
    kept = {n: a for n, a in found.items() if hasattr(a, "shape") and not n.startswith("__")}
    return {ONLY: kept.popitem()[1]} if len(kept) == 1 else kept


def _matrix_market(path: Path) -> Any:
    """Give SciPy only plain numbers: it drops the rest of one at any character that it lacks."""
    head, body = re.split(r"(?m)^(?!\s*%)", read_text(path, "latin1") + "\n", maxsplit=1)
    if sizes := re.match(r"\s*(\d+)\s+(\d+)(?:[ \t]+(\d+))?", body):
        n_rows, n_columns, n_entries = (int(size or 0) for size in sizes.groups())
        check_limit(
            f"Nodes in {path}", max(n_rows, n_columns), MAX_NODES, "Use a part of the graph."
        )
        n_bytes = 40 * n_rows + 16 * (n_entries if sizes[3] else n_rows * n_columns)
        check_memory(f"The matrix of {path}", n_bytes, "Is its line of sizes right?")
    # Fortran writes exponents as 1.5D-03 and 1.5-103.
    numbers = re.sub(rb"([-+])(?<=[\d.][-+])", rb"e\1", body.encode().lower().replace(b"d", b"e"))
    if b"%" in numbers:
        numbers = re.sub(rb"%.*", b"", numbers)
    if (stray := pl.Series([numbers.decode()]).str.find(MALFORMED).item()) is not None:
        row = head.count("\n") + numbers.count(b"\n", 0, stray) + 1
        raise InputError(f"{path}, row {row} has a value that is no number. Write it as 1.5e-3.")
    if b"." in numbers or b"e" in numbers:
        head = re.sub("(?i)integer", "real", head)
    plain = io.BytesIO(head.encode() + numbers.replace(b"+", b""))
    return scipy.io.mmread(plain, spmatrix=False)


def _is_plain(path: PathLike, members: Any, name: str) -> bool:
    """Say whether a member is an array without pickles. Another is skipped, unless it is needed."""
    if f"{name}.npy" not in members.zip.namelist():
        return False
    with members.zip.open(f"{name}.npy") as member:
        is_plain = (
            npy.read_magic(member) != (1, 0) or not npy.read_array_header_1_0(member)[2].hasobject
        )
    if not is_plain and name in NEEDED:
        raise InputError(
            f"{path}: {name!r} holds pickled Python objects, which could run code. Save it as "
            "numbers or text, for instance with .astype(str)."
        )
    return is_plain


def _member(path: PathLike, members: Any, name: str) -> np.ndarray:
    """Read an array of an .npz file. A large one that is not compressed stays in the file."""
    entry = next((e for e in members.zip.infolist() if e.filename == f"{name}.npy"), None)
    if entry is None or entry.compress_type != ZIP_STORED or entry.file_size < MAPPED_FROM:
        return members[name]
    with members.zip.open(entry) as member:
        if npy.read_magic(member) != (1, 0):  # only records with many fields need another
            return members[name]
        (shape, by_column, kind), start = npy.read_array_header_1_0(member), member.tell()
        while member.read(2**24):  # which checks the file's checksum
            pass
    lengths = np.fromfile(path, "<u2", 2, offset=entry.header_offset + 26)  # of its zip header
    start += entry.header_offset + 30 + int(lengths.sum())
    return np.memmap(path, kind, "r", start, shape, "F" if by_column else "C")


def first_of(arrays: dict[str, Any], names: Iterable[str]) -> Any:
    return next((arrays[name] for name in names if name in arrays), None)


def one_of(arrays: dict[str, Any], names: tuple[str, ...], origin: PathLike) -> Any:
    if (found := first_of(arrays, (*names, ONLY))) is None:
        raise InputError(f"{origin} has none of {a_few(names, 9)}, only {a_few(arrays, 20)}.")
    return found
