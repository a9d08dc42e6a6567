"""Find a public file, check that it is the expected one, and say what loaders return."""

import gzip
import hashlib
import os
import tarfile
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import pooch

from nodewave.readers.api import Graph
from nodewave.runtime.errors import InputError
from nodewave.runtime.files import opening


class NodeData(NamedTuple):
    """A graph, every node's label (-1 if unknown), and the splits as (nodes, labels).

    >>> graph, labels, train, validation, test = nw.datasets.load_cora()
    """

    graph: Graph
    labels: Any
    train: tuple[Any, Any]
    validation: tuple[Any, Any]
    test: tuple[Any, Any]


class SignalData(NamedTuple):
    """A graph, and the splits as (signals, labels).

    >>> graph, (images, digits), test = nw.datasets.load_mnist()
    """

    graph: Graph
    train: tuple[Any, Any]
    test: tuple[Any, Any]


def fetch(name: str, url: str, essence: Callable[[bytes], bytes] = bytes) -> bytes:
    """Return the content of ``$NODEWAVE_DATA/name`` if that exists, or else of a cached download.

    Gzipped files are unpacked before the check, so mirrors may pack them differently; ``essence``
    picks what else is checked.
    """
    folder = os.environ.get("NODEWAVE_DATA")
    path = Path(folder or "", name)
    if not (folder and path.exists()):
        path = _download(name, url)
    with opening(path, tarfile.TarError):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        checksum = hashlib.sha256(essence(content)).hexdigest()
    if f"{path.name} {checksum}" not in files(__package__).joinpath("checksums.txt").read_text():
        raise InputError(f"{path} is not the published file: its checksum differs. Delete it.")
    return content


def _download(name: str, url: str) -> Path:
    path = pooch.os_cache("nodewave") / name
    try:
        return Path(pooch.retrieve(url, known_hash=None, fname=path.name, path=path.parent))
    except OSError as error:
        raise InputError(
            f"{url} could not be downloaded ({type(error).__name__}). Save it as {name} in a "
            "folder, and set NODEWAVE_DATA to that folder."
        ) from error
