"""Open files with errors that name them, and write them whole or not at all."""

import os
import secrets
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
import psutil

from nodewave.runtime.errors import InputError

PathLike = str | os.PathLike[str]
DAMAGE = OSError, ValueError, EOFError, zlib.error, zipfile.BadZipFile, pl.exceptions.PolarsError
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
GRAPH_FILES = (".graphml", ".gml", ".gexf")
ARRAY_FILES = (".npz", ".npy", ".mtx", ".mat")


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def file_of(path: PathLike) -> Path:
    """Return the file that a path names: ``book.xlsx#nodes`` is a sheet of ``book.xlsx``."""
    book = Path(str(path).rpartition("#")[0])
    return book if book.suffix.lower() in WORKBOOKS else Path(path)


def stem_of(source: Any) -> str:
    """Return the name of a sheet, or of a file without its suffixes; "" for anything else."""
    if not is_path(source):
        return ""
    is_sheet = file_of(source) != Path(source)
    return str(source).rpartition("#")[2] if is_sheet else Path(source).name.partition(".")[0]


def file_kind(source: Any) -> str:
    """Return the suffix that says what a file holds, or "" for anything but a path."""
    return Path(file_of(source).name.lower().removesuffix(".gz")).suffix if is_path(source) else ""


@contextmanager
def opening(path: PathLike, *errors: type[Exception]) -> Iterator[None]:
    """Turn the errors of a missing or damaged file into one that names it."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{path}: there is no such file.") from error
    except DAMAGE + errors as error:
        reason = (str(error) or type(error).__name__).splitlines()[0]
        raise InputError(f"{path} cannot be read: {reason}") from error


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    """Refuse paths that cannot be written, or that would overwrite an input or each other."""
    taken = [file_of(path).resolve() for path in inputs if path is not None]
    for given in filter(None, outputs):
        path = Path(given).resolve()
        if path in taken or (path.exists() and any(map(path.samefile, filter(Path.exists, taken)))):
            raise InputError(f"{given} is also an input or another output. Choose another name.")
        if path.exists() and not path.is_file():
            raise InputError(f"{given} is a folder or a device. Give the name of a file.")
        if not path.parent.is_dir():
            raise InputError(f"{given}: the folder {path.parent} does not exist. Create it first.")
        if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise InputError(f"{given} may not be written. Choose another place.")
        taken.append(path)


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Yield a draft to write to, which takes the place of ``path`` only if all goes well."""
    check_outputs([path], [])
    final = Path(path).resolve()
    stem = f".nodewave-{zlib.crc32(os.fsencode(final.name)):x}"
    for left in final.parent.glob(f"{stem}-*-*.part"):  # by a process that was killed
        if not psutil.pid_exists(int(left.name.split("-")[2])):
            left.unlink(missing_ok=True)
    draft = final.with_name(f"{stem}-{os.getpid()}-{secrets.token_hex(4)}.part")
    try:
        draft.touch()
        mode = (final if final.exists() else draft).stat().st_mode
        draft.chmod(mode)
        yield draft
        draft.chmod(mode)  # a writer may have replaced the draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        try:
            draft.replace(final)
        except PermissionError as error:  # Windows replaces no file that is open or mapped
            draft.replace(beside := final.with_stem(f"{final.stem}-{secrets.token_hex(2)}"))
            raise InputError(f"{path} is in use, so the new file is {beside}.") from error
    finally:
        draft.unlink(missing_ok=True)
