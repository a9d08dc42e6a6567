"""Read a table with an edge a row: its ends, its type, and the column that is its weight."""

import re
from typing import Any

import numpy as np
import polars as pl

from nodewave.data.relations import UNTYPED
from nodewave.readers.edge_shapes import SAMPLE, find_ends
from nodewave.readers.edges import NO_WEIGHTS, Edges, checked_weights
from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.notes import note
from nodewave.tables import names
from nodewave.tables.cells import as_text
from nodewave.tables.column import DATE_LIKE, Column
from nodewave.tables.ids import id_column, normal_forms, number_ids
from nodewave.tables.table import Reading, Table

LIKE_A_TIMESTAMP = 1e7  # 20240131, or seconds since 1970
SCORES = re.compile(r".*score|strength|similarity|corr(elation)?|value|count|amount|freq(uency)?")
VERDICTS = re.compile(
    r"(is|has)?(edge|link(ed)?|connected|exists?|present|interacts?|match|significant|label|y)"
)


def edges_of_table(table: Table, reading: Reading, ids: pl.Series | None = None) -> Edges:
    """Read an edge list. ``ids`` are those of a node list that came with it."""
    one, other, between = find_ends(table, reading)
    _check_one_kind_an_id(table, (one, other))
    lists, listed = (
        [id_column(table, end) for end in (one, other)],
        table.listed if ids is None else ids,
    )
    distinct, (*_, sources, targets) = number_ids(lists if listed is None else [listed, *lists])
    edges = Edges(
        table.origin,
        distinct,
        sources,
        targets,
        complete=ids is not None,
        ends=(one, other),
        columns=table.all_columns,
        kinds=(table.kinds[0], table.kinds[1]) if table.kinds[1:] else None,
        directed=table.directed,
    )
    rest = table.without(one, other, table.lookup(names.UNNAMED))
    kind = _type_column(rest, reading, between)
    weight = _weight_column(rest := rest.without(kind), reading, edges)
    used = [f"ends {one!r} and {other!r}", *([f"type {kind!r}"] if kind else [])]
    if weight is not None:
        column = Column(table.frame[weight], table)
        weights = column.checked(column.numbers(), f"Correct it, or add {NO_WEIGHTS}.").to_numpy()
        edges = checked_weights(edges._replace(weights=weights), table)
        span = f" from {weights.min():g} to {weights.max():g}" if len(weights) else ""
        used.append(f"weight {weight!r}{span}")
    unused = rest.without(weight).frame.columns
    text = f"edge columns not used ({a_few(unused, 30)}; --weight names a weight)"
    notes = (
        table.read_note(", ".join(used)),
        *table.notes,
        *note("unused_edge_columns", len(unused), text),
    )
    return _with_types(edges._replace(notes=notes), table, kind)


def _type_column(table: Table, reading: Reading, between: str | None) -> str | None:
    if reading.edge_type is not None:
        return table.column(reading.edge_type, "--edge-type") if reading.edge_type != "" else None
    table = table.without(table.lookup(reading.weight or None))
    if (between := table.lookup(between)) and not _could_be_types(table.frame[between][:SAMPLE]):
        between = None
    if (
        found := table.usual(names.EDGE_TYPE, "--edge-type") or table.lookup(between)
    ) or table.has_header:
        return found
    for cells in table.frame[:SAMPLE, :1]:  # words in an unnamed third column
        are_words = (
            as_text(cells).str.contains(r"^\p{L}").all()
            and not as_text(cells).str.contains(DATE_LIKE).any()
        )
        if are_words and cells.count() and cells.n_unique() <= max(len(cells) / 2, 5):
            return cells.name
    return None


def _could_be_types(cells: pl.Series) -> bool:
    text = as_text(cells)
    if SCORES.fullmatch(names.plain(cells.name)) or text.str.contains(DATE_LIKE).any():
        return False
    return text.cast(pl.Float64, strict=False).has_nulls() or cells.n_unique() <= len(cells) / 5 + 3


def _check_one_kind_an_id(table: Table, ends: tuple[str, str]) -> None:
    """Refuse a list whose columns, such as ``x_type``, show that one id names several nodes."""
    stems = (re.sub("(id|index|name)$", "", names.plain(end)) for end in ends)
    kinds: Any = [
        table.usual([f"{stem}type", f"{stem}kind"], "another name") for stem in stems if stem
    ]
    if len(kinds) < 2 or not all(kinds):
        return
    nodes = (
        pl.concat(
            pl.DataFrame({"id": as_text(table.frame[end]), "kind": as_text(table.frame[kind])})
            for end, kind in zip(ends, kinds)
        )
        .unique(maintain_order=True)
        .drop_nulls()
    )
    if (twice := nodes.filter(pl.col("id").is_duplicated())).height:
        raise InputError(
            f"{table.origin}: by {a_few(kinds)}, the id {twice['id'][0]!r} names nodes of several "
            "kinds. Put its kind before each id, or give a file for each pair of kinds."
        )


def _with_types(edges: Edges, table: Table, column: str | None) -> Edges:
    if column is None or not len(edges.sources):
        return edges
    distinct, (codes,) = number_ids([as_text(table.frame[column]).fill_null(UNTYPED)])
    # As with categories, types that differ only by case or Unicode form are one.
    folded, (merged,) = number_ids([normal_forms(distinct).str.to_lowercase()])
    types = distinct.gather(np.unique(merged, return_index=True)[1]).to_list()
    codes = codes if len(folded) == len(distinct) else merged[codes]
    if len(ways := {name.lower() for name in types}) == 1 and ways < {"directed", "undirected"}:
        return edges._replace(directed="directed" in ways)  # as Gephi writes it
    return edges._replace(types=types, codes=codes)


def _weight_column(table: Table, reading: Reading, edges: Edges) -> str | None:
    """Take a column if it is named so or can hardly be anything else, and ask if one may decide
    which edges exist."""
    if reading.weight is not None:
        return table.column(reading.weight, "--weight") if reading.weight != "" else None
    if not table.frame.width or not table.frame.height:
        return None
    if not table.has_header:
        return _unnamed_weight(table, table.frame.columns[0])
    if found := table.usual(names.WEIGHT, "--weight"):
        return found
    numbers = {
        cells.name: values
        for cells in table.frame[:SAMPLE]
        if (values := _varying(cells, table)) is not None
    }
    scores = [name for name in numbers if SCORES.fullmatch(names.plain(name))]
    scores = [name for name in scores if "combined" in names.plain(name)] or scores
    flags = [name for name, values in numbers.items() if values.is_in([0.0, 1.0]).all()]
    verdicts = [name for name in flags if VERDICTS.fullmatch(names.plain(name))]
    if is_full := _lists_every_pair(edges):
        verdicts = flags
    if (len(scores) == 1 and not verdicts) or (is_full and len(numbers) == len(flags) == 1):
        return (scores or flags)[0]
    if doubtful := verdicts + scores or (list(numbers) if is_full else []):
        why = "lists every pair of nodes, and " * is_full
        raise InputError(
            f"{table.origin} {why}has {a_few(doubtful, 10)}, which may say which edges exist or "
            f"count most. Add --weight {doubtful[0]!r} if larger means closer, or {NO_WEIGHTS}."
        )
    return None


def _varying(cells: pl.Series, table: Table) -> pl.Series | None:
    if cells.dtype.is_nested() or cells.dtype.is_temporal() or names.is_key(cells.name):
        return None
    values = Column(cells, table).numbers(
        ",."[not as_text(cells).str.contains(r"^-?\d+,\d+$").any()]
    )
    return values if not values.has_nulls() and values.n_unique() > 1 else None


def _lists_every_pair(edges: Edges) -> bool:
    n_nodes = np.int64(len(edges.ids))
    if n_nodes < 4 or len(edges.sources) < (n_pairs := n_nodes * (n_nodes - 1) // 2):
        return False
    low, high = np.sort([edges.sources, edges.targets], axis=0)
    return bool(len(np.unique((low * n_nodes + high)[low != high])) == n_pairs)


def _unnamed_weight(table: Table, name: str) -> str | None:
    values = Column(table.frame[name], table).numbers().drop_nulls()
    if len(values) < table.frame.height / 2 or (values == 1).all():
        return None
    if (values != values.round()).any() and (values.abs() < LIKE_A_TIMESTAMP).any():
        return name
    raise InputError(
        f"{table.origin}: column {name} has no name, and numbers such as {table.frame[name][0]} "
        f"could be weights, types or times. Add --weight {name} to use them, or {NO_WEIGHTS}."
    )
