"""One safetensors file for any model: arrays, a JSON description, a version and a checksum."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialize

from nodewave.errors import InputError
from nodewave.estimators.packing import Packer, Unpacker
from nodewave.files import PathLike, whole_file
from nodewave.tables.read import opening
from nodewave.training.devices import find_device

FORMAT = 1
DESCRIPTION = "model.json"  # an array of bytes, since the header has a size limit


def save(model: Any, path: PathLike) -> None:
    packer = Packer()
    description = json.dumps(packer.pack(model)).encode()
    arrays = {**packer.arrays, DESCRIPTION: np.frombuffer(description, dtype=np.uint8)}
    # One key, because safetensors writes several in random order.
    header = json.dumps({"format": FORMAT, "sha256": _checksum(arrays)})
    with whole_file(path) as draft:
        draft.write_bytes(serialize(arrays, {"nodewave": header}))


def load(path: PathLike, device: str = "auto") -> Any:
    """Open a saved model. No code from the file is run."""
    place = find_device(device)
    with opening(path):
        Path(path).open("rb").close()
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {})["nodewave"])
            if header["format"] > FORMAT:
                raise InputError(
                    f"{path} has model format {header['format']}, and this nodewave reads up to "
                    f"{FORMAT}. Upgrade nodewave."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["sha256"] != _checksum(arrays):
            raise InputError(f"{path} was altered after it was saved: its checksum differs.")
        return Unpacker(arrays, place).unpack(json.loads(arrays[DESCRIPTION].tobytes()))
    except InputError:
        raise
    except (
        SafetensorError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RuntimeError,
    ) as error:
        raise InputError(
            f"{path} is not a nodewave model, or it is cut short or damaged."
        ) from error


def _checksum(arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
