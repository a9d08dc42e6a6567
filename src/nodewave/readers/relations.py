"""Decide what the order of an edge's ends, its type and its sign mean."""

from typing import Any

import numpy as np
import polars as pl

from nodewave.data.relations import NEGATIVE, RARE, UNTYPED, Events
from nodewave.readers.edges import Edges
from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.notes import Notes, note

MOST_TYPES = 100


def events_of(edges: Edges, ids: pl.Series, directed: bool | None) -> tuple[Events, Notes]:
    """Return the edges, whose ends are positions in ``ids``, with a direction where it tells."""
    events, notes = _typed(edges)
    sizes, is_mutual = events.sizes(), _listed_both_ways(events)
    is_sorted = np.zeros(len(sizes), dtype=bool)
    may_be = ~is_mutual & ~np.isin(events.types, () if directed else edges.undirected_types)
    if (directed := edges.directed if directed is None else directed) is None:
        is_sorted = may_be & _follows_ids(events, ids)
    is_directed = may_be & ~is_sorted & (directed is not False)
    text = "edges whose direction is kept as evidence, which the papers' models do without"
    notes += note("directed_edges", sizes[is_directed].sum(), text)
    text = "edges taken both ways, as their order only follows the ids (--directed keeps it)"
    notes += note("undirected_edges", sizes[is_sorted].sum(), text)
    if directed is False and edges.directed is not False:
        notes += note("undirected_edges", sizes[~is_mutual].sum(), "edges taken both ways")
    return _once(events._replace(is_directed=is_directed.tolist()), is_mutual), notes


def says_more(events: Events, n_edges: int) -> bool:
    """Say whether events hold anything that an adjacency of so many edges lacks."""
    return any(events.is_directed) or len(events.types) > 1 or len(events.codes) != n_edges


def more_events(old: Events, edges: Edges) -> tuple[Events, Notes]:
    """Add edges, which get the direction of their type. A new type joins the rare ones."""
    if not len(edges.sources):
        return old, ()
    named = list(dict.fromkeys(name.removesuffix(NEGATIVE) for name in old.types))
    if len(named) == 1 and edges.codes is None:
        edges = edges._replace(types=named)
    elif edges.codes is None and (edges.types or [UNTYPED])[0] not in named:
        raise InputError(
            f"{edges.origin} does not say of which type its edges are. Add a column named type, "
            f"with {a_few(named, 20)}."
        )
    new = _typed(edges)[0]
    new_names = [RARE if n not in old.types and RARE in old.types else n for n in new.types]
    strange = [name for name in dict.fromkeys(new_names) if name not in old.types]
    types, is_directed = old.types + strange, old.is_directed + [False] * len(strange)
    codes = np.array([types.index(name) for name in new_names], dtype=np.int16)
    new = _once(new, _listed_both_ways(new) & ~np.array(is_directed)[codes])
    text = f"edges of types that training has not seen ({a_few(strange)}), used without their type"
    notes = note("unseen_types", (codes[new.codes] >= len(old.types)).sum(), text)
    weights = None
    if old.weights is not None or new.weights is not None:
        parts = (np.ones(len(e.codes)) if e.weights is None else e.weights for e in (old, new))
        weights = np.concatenate(list(parts))
    joined = map(np.concatenate, zip(old[2:5], (codes[new.codes], new.sources, new.targets)))
    return Events(types, is_directed, *joined, weights), notes  # type: ignore[call-arg]


def _typed(edges: Edges) -> tuple[Events, Notes]:
    """Give negative edges types of their own, and number the types, the commonest first."""
    types, weights = edges.types or [UNTYPED], edges.weights
    codes = np.zeros(len(edges.sources), np.int16) if edges.codes is None else edges.codes
    keep, notes = edges.sources != edges.targets, Notes()
    if weights is not None:
        keep &= weights != 0
        if (is_negative := weights < 0).any():
            codes = codes + len(types) * is_negative
            types = types + [name + NEGATIVE for name in types]
            text = "edges of negative weight, a type of their own that the papers' models leave out"
            notes = note("negative_edges", (keep & is_negative).sum(), text)
        weights = None if (abs(weights) == 1).all() else abs(weights).astype(float)
    events = Events(types, [], codes, edges.sources, edges.targets, weights)
    events = events if keep.all() else events.take(keep)
    if len(types) == 1:
        return events, notes
    sizes = events.sizes()
    order = np.argsort(-sizes, stable=True)[: max(np.count_nonzero(sizes), 1)]
    types = [types[code] for code in order[:MOST_TYPES]] + [RARE] * (len(order) > MOST_TYPES)
    ranks = np.full(len(sizes), MOST_TYPES, dtype=np.int16)
    ranks[order[:MOST_TYPES]] = range(len(order[:MOST_TYPES]))
    notes += note("edge_types", len(order) * (len(order) > 1), f"types of edge ({a_few(types)})")
    notes += note("rare_types", len(order[MOST_TYPES:]), f"rare types of edge, merged as {RARE!r}")
    return events._replace(types=types, codes=ranks[events.codes]), notes


def _all_by_type(events: Events, holds: np.ndarray) -> np.ndarray:
    if len(events.types) == 1:
        return np.array([holds.all()])
    return np.bincount(events.codes[~holds], minlength=len(events.types)) == 0


def _listed_both_ways(events: Events) -> np.ndarray:
    """Mark the types whose edges all come back, as often and with the same weights."""
    rises = events.sources < events.targets
    n_rising = events.take(rises).sizes() if events.types[1:] else np.array([rises.sum()])
    is_mutual = 2 * n_rising == events.sizes()
    for code in np.flatnonzero(is_mutual & (n_rising > 0)):
        own = events.of_type(events.types[code])
        totals = own.totals(1 + max(own.sources.max(), own.targets.max()))
        is_mutual[code] = abs(totals - totals.T).max() <= 1e-6 * totals.max()
    return is_mutual


def _follows_ids(events: Events, ids: pl.Series) -> np.ndarray:
    """Mark the types whose edges all go from the lower id to the higher, or all the other way."""
    found = np.zeros(len(events.types), dtype=bool)
    few = events.take(slice(None, None, len(events.codes) // 20_000 + 1))  # enough to rule it out
    ends = ids.gather(few.sources), ids.gather(few.targets)
    as_numbers = [end.cast(pl.Int64, strict=False) for end in ends]
    orders: Any = [ends[0] < ends[1], (as_numbers[0] < as_numbers[1]).fill_null(ends[0] < ends[1])]
    for rises in map(np.asarray, orders):
        found |= _all_by_type(few, rises) | _all_by_type(few, ~rises)
    # Among several types, one may run against the ids by its meaning, as "det" does in a sentence.
    return found & found.all()


def _once(events: Events, is_mutual: np.ndarray) -> Events:
    if not is_mutual.any():
        return events
    return events.take(~is_mutual[events.codes] | (events.sources < events.targets))
