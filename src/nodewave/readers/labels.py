"""Find the column that holds the labels."""

import polars as pl

from nodewave.readers.networks import GRAPH_FILES
from nodewave.readers.nodes import find_id
from nodewave.runtime.errors import InputError
from nodewave.runtime.files import file_kind
from nodewave.tables import names
from nodewave.tables.table import Reading, Table


def find_target(tables: list[Table], reading: Reading, saved: str | None) -> tuple[int, str] | None:
    """Return the first table that has labels, and their column. They replace any ``saved`` ones."""
    wanted = reading.target
    if saved is not None and names.plain(wanted or saved) == names.plain(saved):
        if tables and (own := tables[0].lookup(saved)):  # as a feature, it would give them away
            return 0, own
        if wanted:
            return None
    for index, table in enumerate(tables):
        found = usual_target(table, reading) if wanted is None else table.lookup(wanted)
        if found is not None and (wanted is not None or not _are_names(table, found)):
            return index, found
    if wanted is not None and not tables:
        raise InputError(f"No table holds the target {wanted!r}. Add --nodes or --labels.")
    return None if wanted is None else (0, tables[0].column(wanted, "--target"))


def usual_target(table: Table, reading: Reading) -> str | None:
    """Return the column of labels: one with a usual name, or the only choice."""
    if (found := table.usual(names.LABEL, "--target")) is not None:
        return found
    frame = table.frame
    if table.lookup("x") is None and (found := table.lookup("y")):  # beside x, it is a coordinate
        return found
    if frame.width == 2 or (frame.width == 3 and names.plain(frame.columns[0]) in names.INDEX):
        rest = table.without(find_id(table, reading)).frame.columns
        return rest[-1] if frame.width == 2 or rest[0] == frame.columns[0] else None
    if not table.has_header and frame.width > 2:
        # Numbers and then one column of words, as in the classic citation data.
        *others, last = frame[:100, 1:].cast(pl.Float64, strict=False).count().row(0)
        return frame.columns[-1] if all(others) and not last else None
    return None


def _are_names(table: Table, target: str) -> bool:
    """Graph files and Gephi's tables keep each node's display name under ``label``."""
    cells = table.frame[target]
    may_be = (len(cells) > 20 and table.frame.width > 2) or file_kind(table.origin) in GRAPH_FILES
    is_text = cells.dtype == pl.String and not cells.has_nulls()
    return may_be and is_text and cells.n_unique() > 0.9 * len(cells)
