"""Take several edge lists or node tables where one may stand."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nodewave.data.relations import UNTYPED
from nodewave.readers.edges import NO_EDGES, Edges
from nodewave.runtime.errors import InputError
from nodewave.runtime.files import file_kind, file_of, is_path, stem_of
from nodewave.tables.ids import number_ids
from nodewave.tables.read import is_frame


def several(source: Any) -> dict[Any, Any]:
    """Return a list or a dict of tables by name, and any other source under the name None."""
    if isinstance(source, Mapping) and source and all(map(_is_table, source.values())):
        return dict(source)
    is_list = isinstance(source, list | tuple) and source and _is_table(source[0])
    is_list = is_list and all(_is_table(item) or file_kind(item) for item in source)
    if not is_list or len(source) == 1:
        return {} if source is None else {None: source[0] if is_list else source}
    found = {stem_of(item) or f"table {i}": item for i, item in enumerate(source, 1)}
    return found if len(found) == len(source) else {str(item): item for item in source}


def _is_table(item: Any) -> bool:
    """Text is a path only if it is one: it may also be an id or a label."""
    if isinstance(item, str):
        return file_kind(item) != "" and file_of(item).exists()
    has_columns = isinstance(item, Mapping) and not any(map(np.isscalar, item.values()))
    return is_frame(item) or has_columns or is_path(item)


def named_edges(edges: Edges, name: Any) -> Edges:
    """Make a list's name the type of its edges. A triple also names the kinds of their ends."""
    if isinstance(name, tuple):
        if len(name) != 3:
            raise InputError(f"Edges are named by a type, or by (kind, type, kind), not {name!r}.")
        edges, name = edges._replace(kinds=(str(name[0]), str(name[2]))), name[1]
    return edges if name is None or edges.codes is not None else edges._replace(types=[str(name)])


def in_one(lists: Sequence[Edges]) -> Edges:
    """Join edge lists whose ids mean the same."""
    if len(lists) < 2:
        return lists[0] if lists else NO_EDGES
    ids, moves = number_ids([edges.ids for edges in lists])
    types = list(dict.fromkeys(name for edges in lists for name in edges.types or [UNTYPED]))
    columns = []
    for edges, moved in zip(lists, moves):
        own = np.array([types.index(name) for name in edges.types or [UNTYPED]], dtype=np.int32)
        codes = own.repeat(len(edges.sources)) if edges.codes is None else own[edges.codes]
        weights = np.ones(len(codes)) if edges.weights is None else edges.weights
        columns.append((moved[edges.sources], moved[edges.targets], weights, codes))
    sources, targets, weights, codes = map(np.concatenate, zip(*columns))
    directed, *others = {edges.directed for edges in lists}
    plain = [n for edges in lists if edges.directed is False for n in edges.types or [UNTYPED]]
    return Edges(
        " and ".join(edges.origin for edges in lists),
        ids,
        sources,
        targets,
        weights if any(edges.weights is not None for edges in lists) else None,
        notes=tuple(found for edges in lists for found in edges.notes),
        types=types,
        codes=codes,
        directed=None if others else directed,
        undirected_types=plain,
    )
