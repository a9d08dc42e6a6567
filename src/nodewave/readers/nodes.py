"""Find the ids of a node table, and merge the rows that repeat one."""

from dataclasses import replace
from typing import Any

import polars as pl

from nodewave.features.encoding import Nodes
from nodewave.readers.edge_shapes import named_ends
from nodewave.readers.targets import merged_tags, target_column
from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.files import file_kind, stem_of
from nodewave.runtime.notes import note
from nodewave.tables import names
from nodewave.tables.cells import are_keys, as_text
from nodewave.tables.ids import given_ids, id_column, mostly_known, number_ids
from nodewave.tables.table import Reading, Table
from nodewave.tables.things import thing_of, words_of


def nodes_of_table(table: Table, reading: Reading, known: Any = None, target: Any = None) -> Nodes:
    """Split a table into ids and the rest, in which the labels of ``target`` are settled."""
    numbers = None if reading.id else row_numbers(table.without(target), known)
    id_name = None if numbers is not None else find_id(table.without(target), reading, known)
    if known is None and reading.id is None and id_name and _is_measurement(table, id_name):
        id_name, numbers = None, given_ids(None, table.frame.height)
    ids = id_column(table, id_name) if id_name else numbers
    assert ids is not None
    used = f"id {id_name!r}" if id_name else f"rows numbered from {ids[0]}"
    used += f", target {target!r}" if target is not None else ""
    notes, rest = (table.read_note(used), *table.notes), table.without(id_name)
    task = "class"
    if target is not None:
        labels, task, respelled = target_column(table, target, reading)
        labels = (
            merged_tags(ids, labels, reading)
            if task == "tags" and ids.is_duplicated().any()
            else labels
        )
        notes, rest = notes + respelled, replace(rest, frame=rest.frame.with_columns(labels))
    if n_repeats := len(ids) - ids.n_unique():
        for cells in rest.frame:
            _check_repeats(table, ids, cells)
        first, filled = ids.is_first_distinct(), pl.all().fill_null(strategy="backward")
        if rest.frame.width:
            rest = replace(rest, frame=rest.frame.select(filled.over(pl.lit(ids)))).take(first)
        notes += note("repeated_rows", n_repeats, "rows that repeat a node, merged")
        ids = ids.filter(first)
    sides = {"left", "right"}.intersection(words_of(id_name or ""))
    kind = (
        next(iter(table.kinds or sides), "")
        or thing_of(id_name or "")
        or thing_of(stem_of(table.origin) if file_kind(table.origin) else "")
    )
    return Nodes(
        table.origin, ids, rest if rest.frame.width else None, notes=notes, kind=kind, task=task
    )


def stacked(parts: list[Nodes], ends: list[str], target: str | None) -> Nodes | None:
    """Join tables that are pieces of one: alike in their columns, and with no id in common."""
    tables = [part.table for part in parts if part.table]
    columns = {frozenset(table.without(table.lookup(target)).frame.columns) for table in tables}
    is_named = any(thing_of(end) == part.kind != "" for end in ends for part in parts)
    if len(tables) < len(parts) or len(columns) > 1 or len(columns.pop()) < 2 or is_named:
        return None
    ids = number_ids([part.ids for part in parts])[0]
    if len(ids) < sum(len(part.ids) for part in parts):
        return None
    task = next((part.task for part in parts if part.task != "class"), "class")
    origin = " and ".join(part.origin for part in parts)
    frame = pl.concat([table.frame for table in tables], how="diagonal_relaxed")
    notes = tuple(found for part in parts for found in part.notes)
    notes += note("stacked_tables", len(parts), "node tables with the same columns, read as one")
    return Nodes(
        origin, ids, Table(origin, frame, decimal=tables[0].decimal), notes=notes, task=task
    )


def row_numbers(table: Table, known: pl.Series | None) -> pl.Series | None:
    """Return the ids of a table that has none, if the edges name their ends by its rows."""
    frame = table.frame
    usual = *names.ID, *names.FEATURE
    if known is None or any(names.is_key(c) or names.plain(c) in usual for c in frame.columns):
        return None
    if frame.width:
        first = None if frame.dtypes[0].is_nested() else as_text(frame.to_series())
        is_varied = first is not None and first.n_unique() > 0.9 * frame.height
        if first is None or (is_varied and are_keys(first.unique())):
            return None
    numbers = known.cast(pl.Int64, strict=False)
    n_rows = frame.height if frame.width or table.rows is None else len(table.rows)
    low, high = numbers.min() or 0, numbers.max() or 0
    start = int(high == n_rows)
    if numbers.has_nulls() or low < start or not 0.8 * n_rows <= high + 1 - start <= n_rows:  # type: ignore[operator]
        return None
    if table.rows is not None and table.rows[-1] - table.rows[0] >= n_rows:
        raise InputError(
            f"{table.origin} has no ids, and empty rows. Add an id column, or fill them in."
        )
    return given_ids(None, n_rows) + start


def find_id(table: Table, reading: Reading, known: pl.Series | None = None) -> str:
    """Return the id column: the one chosen, one with a usual name, or else one that fits.

    The first column, the first after an index, and those named like keys may fit: by holding ids
    that are ``known`` from the edges.
    """
    if reading.id is not None and (found := table.lookup(reading.id)) is not None:
        return found
    if (found := table.usual(names.ID, "--id")) is not None:
        return found
    if reading.id is not None and table.has_header and known is None:
        return table.column(reading.id, "--id")
    if not table.frame.width:
        raise InputError(f"{table.origin} has no id column.")
    first, *rest = table.frame.columns
    after_index = rest[:1] if names.plain(first) in names.INDEX else []
    others = [name for name in rest if names.is_key(name) or name in after_index]
    distinct = [name for name in others if table.frame[name].is_unique().all()]
    if known is not None and len(known):
        fitting = [name for name in (first, *distinct) if mostly_known(table.frame[name], known)]
    else:
        fitting = [name for name in distinct if names.is_key(name) and not names.is_key(first)]
    if len(fitting) > 1:
        raise InputError(f"{table.origin}: {a_few(fitting)} could each be the id. Add --id.")
    return fitting[0] if fitting else first


def _is_measurement(table: Table, name: str) -> bool:
    """Say whether the first column of a table with no edges is a feature rather than an id."""
    values = table.frame[name].cast(pl.Float64, strict=False)
    is_named_id = names.is_key(name) or names.plain(name) in names.ID
    if is_named_id or table.frame.width < 3 or not values.count():
        return False
    return (values % 1 != 0).any() or table.frame[name].n_unique() < 0.9 * len(values)


def _check_repeats(table: Table, ids: pl.Series, cells: pl.Series) -> None:
    rows = pl.DataFrame({"id": ids, "cell": cells}).with_row_index().drop_nulls()
    distinct = rows.unique(["id", "cell"], keep="first", maintain_order=True)
    if (clash := distinct.filter(pl.len().over("id") > 1)).height:
        (one, node, a), (other, _, b) = clash.filter(pl.col("id") == clash["id"][0]).head(2).rows()
        if named_ends(table) or (
            table.frame.width < 4
            and mostly_known(cells, as_text(ids).unique())
            and cells.n_unique() > 3
        ):
            raise InputError(
                f"{table.origin} looks like a list of edges, not of nodes. Are the files swapped? "
                "The edges come first, and the table of nodes after --nodes."
            )
        raise InputError(
            f"{table.origin}: the id {node!r} differs in {cells.name!r}, in row {table.row(one)} "
            f"({a!r}) and row {table.row(other)} ({b!r}). Keep one row a node, or choose the ids "
            "with --id. For several tags a node, add --task tags."
        )
