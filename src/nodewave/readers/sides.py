"""Find the kind of node at each end of an edge list: paper 7 is not author 7."""

from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from nodewave.readers.edges import Edges
from nodewave.runtime.errors import InputError, a_few
from nodewave.tables.ids import positions_in
from nodewave.tables.names import is_key
from nodewave.tables.things import THINGS, are_unlike, thing_of, words_of

Sides = tuple[str, str]  # "" is a kind that the names leave open
NEARLY_ALL = 0.95


def sides_of(edges: Edges, tables: Collection[str], chosen: str | None) -> Sides:
    """Go by the option ``sides`` if it is ``chosen``, or else by the ends' names."""
    if edges.kinds and chosen != "same":
        return edges.kinds
    one, other = (named_kind(end, tables) for end in edges.ends)
    same = other if other in tables or not one else one
    if not one or not other or one == other:
        return ("left", "right") if chosen == "separate" and len(tables) < 2 else (same, same)
    if chosen is None and not are_unlike(one, other) and not {one, other} <= set(tables):
        return (one, other) if _differ(edges, (one, other), tables) else (same, same)
    return (same, same) if chosen == "same" else (one, other)


def named_kind(name: str, kinds: Collection[str]) -> str:
    """Return the one of the ``kinds`` that a name mentions, or else what it stands for."""
    words = set(words_of(name))
    fitting = (kind for kind in kinds if kind == name or set(words_of(kind) or [kind]) <= words)
    return next(fitting, thing_of(name))


def end_ids(edges: Edges) -> list[pl.Series]:
    ends = edges.sources, edges.targets
    return [edges.ids.filter(np.bincount(end, minlength=len(edges.ids)) > 0) for end in ends]


def kind_by_ids(ids: pl.Series, kinds: Mapping[str, pl.Series], column: str) -> str:
    """Return the one kind that has nearly all of the ids, or that has just those."""
    shared = {kind: (positions_in(own, ids) >= 0).sum() for kind, own in kinds.items()}
    fitting = [kind for kind in kinds if shared[kind] >= NEARLY_ALL * max(shared.values())]
    exact = [kind for kind in fitting if shared[kind] == len(kinds[kind]) == len(ids)]
    if len(found := exact or fitting) > 1:
        raise InputError(
            f"{column} could hold the ids of {a_few(found)}. Name that column after its kind, "
            f"such as '{found[0]}_id'."
        )
    return found[0]


def _differ(edges: Edges, sides: Sides, tables: Collection[str]) -> bool:
    """Judge ends of unfamiliar names by their ids, and ask if they share mere numbers."""
    if not (all(map(is_key, edges.ends)) or any(s in THINGS or s in tables for s in sides)):
        return False
    sources, targets = end_ids(edges)
    if len(sources) + len(targets) == len(edges.ids):
        return len(tables) > 1
    if edges.ids.cast(pl.Int64, strict=False).has_nulls():  # names do not meet by accident
        return False
    size = np.int64(len(edges.ids))
    forward, back = edges.sources * size + edges.targets, edges.targets * size + edges.sources
    chance = len(forward) / len(sources) / len(targets)
    if np.isin(back[:: len(back) // 20_000 + 1], forward).mean() > min(0.05 + 3 * chance, 0.99):
        return False  # so many edges come back only among nodes of one kind
    raise InputError(
        f"{edges.origin}: is 7 in {edges.ends[0]!r} the same node as 7 in {edges.ends[1]!r}? Add "
        "--sides same if so, or --sides separate if the two columns number different things."
    )
