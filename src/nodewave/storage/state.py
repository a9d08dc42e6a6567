"""Turn a value into a tree of JSON beside plain arrays, and back.

A tree is a scalar, a list, or ``{tag: content}``. Only what has a tag can be built from a file.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import polars as pl
from scipy import sparse

from nodewave.linalg.matrices import checked_csr
from nodewave.runtime.notes import Note

Class = TypeVar("Class", bound=type)
Arrays = dict[str, np.ndarray]
AT_ONCE = 200_000  # ids held as Python strings, which take four times the memory

CLASSES: dict[str, Any] = {}  # by tag
FIELDS: dict[str, dict[str, str]] = {}  # by tag, and by their key in the file


def stored(tag: str, keys: str = "") -> Callable[[Class], Class]:
    """Let a class be saved under a ``tag`` that outlasts its name.

    The ``keys`` name a record's fields in the file, in order. Any other class has the methods
    ``to_state`` and ``from_state``.
    """

    def register(kind: Any) -> Any:
        if not hasattr(kind, "to_state"):
            names = getattr(kind, "_fields", None) or [field.name for field in fields(kind)]
            FIELDS[tag] = dict(zip(keys.split(), names, strict=True))
        CLASSES[tag] = kind
        return kind

    return register


stored("note", "kind count text")(Note)


def pack(value: Any, arrays: Arrays) -> Any:
    """Return the tree of a value, and add its arrays to ``arrays``."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        arrays[name := str(len(arrays))] = np.require(value, requirements="C")
        return {"array": name}
    if isinstance(value, np.ndarray):
        items = pl.Series(list(map(str, value.tolist())), dtype=pl.String)
        return _pack_text(items, value.dtype == object, arrays)
    if isinstance(value, pl.Series) and value.dtype == pl.String:
        return {"ids": _pack_text(value, True, arrays)}
    if isinstance(value, pl.Series):
        return {"ids": pack(value.to_numpy(), arrays)}
    if sparse.issparse(value):
        return {"csr": pack([value.data, value.indices, value.indptr, value.shape], arrays)}
    if type(value) is list:
        return [pack(item, arrays) for item in value]
    if isinstance(value, Mapping):
        return {"dict": [pack(list(pair), arrays) for pair in value.items()]}
    for tag in (t for kind in type(value).__mro__ for t in CLASSES if CLASSES[t] is kind):
        state = {key: getattr(value, name) for key, name in FIELDS.get(tag, {}).items()}
        state = state if tag in FIELDS else value.to_state()
        return {tag: {key: pack(part, arrays) for key, part in state.items()}}
    return {"tuple": pack(list(value), arrays)}


def unpack(tree: Any, arrays: Arrays) -> Any:
    if isinstance(tree, list):
        return [unpack(item, arrays) for item in tree]
    if not isinstance(tree, dict):
        return tree
    ((tag, content),) = tree.items()
    if tag in FIELDS:
        return CLASSES[tag](*(unpack(content[key], arrays) for key in FIELDS[tag]))
    if tag in CLASSES:
        return CLASSES[tag].from_state({key: unpack(part, arrays) for key, part in content.items()})
    if tag == "ids" and "text" in content:
        text, lengths, _ = unpack(content["text"], arrays)
        parts = [pl.Series("id", part, pl.String) for part in _strings(text, lengths)]
        series = pl.concat(parts, rechunk=True)
        return series.scatter(np.flatnonzero(lengths < 0), None) if (lengths < 0).any() else series
    content = unpack(content, arrays)
    if tag == "csr":
        return checked_csr(sparse.csr_array(tuple(content[:3]), content[3]), "A matrix")
    if tag == "text":
        items = [item for part in _strings(*content[:2]) for item in part]
        return np.array(items, dtype=object if content[2] else str)
    if tag == "ids":
        return pl.Series("id", content)
    return arrays[content] if tag == "array" else {"dict": dict, "tuple": tuple}[tag](content)


def _pack_text(items: pl.Series, as_objects: bool, arrays: Arrays) -> Any:
    """Write text as its bytes and lengths, which take far less time than millions of strings.

    A null has the length -1.
    """
    text = np.frombuffer(items.str.join("").item().encode(), dtype=np.uint8)
    lengths = items.str.len_chars().cast(pl.Int64).fill_null(-1).to_numpy()
    return {"text": pack([text, lengths, as_objects], arrays)}


def _strings(encoded: np.ndarray, lengths: np.ndarray) -> Iterator[list[str]]:
    text, ends = encoded.tobytes().decode(), np.append(0, lengths.clip(0).cumsum())
    for first in range(0, len(ends), AT_ONCE):
        yield [text[a:b] for a, b in pairwise(ends[first : first + AT_ONCE + 1].tolist())]
