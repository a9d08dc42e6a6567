"""One safetensors file with a kind, a format number and a checksum. No pickle is involved."""

import json
import os
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from nodewave.runtime.errors import InputError
from nodewave.runtime.files import PathLike, opening, whole_file
from nodewave.runtime.kernels import n_threads
from nodewave.storage.state import pack, unpack
from nodewave.storage.upgrade import from_format_1

FORMAT = 2
LARGE = 2**28  # bytes
PIECE = 2**22  # bytes; part of the format
NUMBERS = {"B": "b", "U": "u", "I": "i", "F": "f"}  # by the first letter of safetensors' names
DAMAGE = SafetensorError, ValueError, LookupError, TypeError, AttributeError, RuntimeError


def write_archive(path: PathLike, kind: str, value: Any) -> None:
    arrays: dict[str, np.ndarray] = {}
    description = json.dumps(pack(value, arrays)).encode()
    # The description is an array too, since the header has a size limit.
    arrays[f"{kind}.json"] = np.frombuffer(description, dtype=np.uint8)
    # One key, because safetensors writes several in random order.
    header = json.dumps({"format": FORMAT, "crc32": _checksum(arrays)})
    with whole_file(path) as draft:
        try:
            save_file(arrays, draft, {"nodewave": header})
        except SafetensorError as error:
            raise OSError(f"{path} cannot be written: {error}") from error


def read_archive(path: PathLike, kind: str, mapped: bool = False) -> Any:
    """Return the saved value. The arrays of a large or ``mapped`` file stay in it until used."""
    with opening(path):
        Path(path).open("rb").close()
    try:
        with safe_open(path, framework="numpy") as file:  # which checks the layout
            header, names = json.loads((file.metadata() or {})["nodewave"]), file.keys()
        if header["format"] > FORMAT:
            raise InputError(
                f"{path} has {kind} format {header['format']}, and this nodewave reads up to "
                f"{FORMAT}. Upgrade nodewave."
            )
        if f"{kind}.json" not in names:
            found = next(name for name in names if name.endswith(".json")).removesuffix(".json")
            raise InputError(f"{path} holds a {found}, not a {kind}.")
        # Windows replaces no file that is mapped, so small ones are read.
        arrays = _arrays(path, Path(path).stat().st_size > LARGE or (mapped and os.name != "nt"))
        if header["crc32"] != _checksum(arrays):
            raise InputError(f"{path} was altered after it was saved: its checksum differs.")
        tree = json.loads(arrays[f"{kind}.json"].tobytes())
        return unpack(from_format_1(tree) if header["format"] == 1 else tree, arrays)
    except InputError:
        raise
    except (*DAMAGE, StopIteration) as error:
        raise InputError(f"{path} is not a nodewave {kind}, or is cut short or damaged.") from error


def _arrays(path: PathLike, mapped: bool) -> dict[str, np.ndarray]:
    """Return views of the file's bytes, where safetensors would make copies."""
    content = np.asarray(np.memmap(path, mode="r")) if mapped else np.fromfile(path, np.uint8)
    start = 8 + int(content[:8].view("<u8")[0])
    places, arrays = json.loads(content[8:start].tobytes()), {}
    del places["__metadata__"]
    for name, place in places.items():
        (first, last), kind = place["data_offsets"], place["dtype"]
        size = 1 if kind == "BOOL" else int(kind[1:]) // 8
        # Each gets a buffer of its own: SciPy copies an array that is a small part of a large one.
        buffer = content.data[start + first : start + last]
        arrays[name] = np.frombuffer(buffer, f"<{NUMBERS[kind[0]]}{size}").reshape(place["shape"])
    return arrays


def _checksum(arrays: dict[str, np.ndarray]) -> int:
    """Return the CRC of the arrays' descriptions and of the CRCs of their pieces."""
    pieces: list[Any] = []
    for name, array in sorted(arrays.items()):
        content = array.reshape(-1).view(np.uint8)
        pieces.append(f"{name} {array.dtype.name} {array.shape}".encode())
        pieces += np.split(content, range(PIECE, len(content), PIECE))
    with ThreadPoolExecutor(n_threads()) as pool:
        sums = (pool.map if sum(map(len, pieces)) > PIECE else map)(zlib.crc32, pieces)
        return zlib.crc32(np.fromiter(sums, dtype="<u4").tobytes())
