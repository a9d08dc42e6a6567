"""Rows that people add to a table: units under the header, and totals at the end."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from nodewave.runtime.errors import a_few
from nodewave.runtime.notes import note
from nodewave.tables.cells import MISSING, NUMBER
from nodewave.tables.column import Column
from nodewave.tables.table import Table

TOTALS = re.compile(r"(grand |sub)?totals?:?|sum:?|summe|gesamt|all|average|mean", re.IGNORECASE)
COLUMNS_ASKED = 50


def without_margins(table: Table) -> Table:
    for row, is_margin, kind in (0, _has_units, "units"), (-1, _has_totals, "totals"):
        while table.frame.height > 2 and is_margin(table):
            cells = a_few(filter(None, table.frame.row(row)))
            text = f"rows of {kind} in {table.origin} ({cells}), dropped"
            keep = pl.int_range(table.frame.height, eager=True) != row % table.frame.height
            table = replace(table.take(keep), notes=table.notes + note(f"{kind}_rows", 1, text))
    return table


def _has_units(table: Table) -> bool:
    """Spot words where the columns go on in numbers. A word for a gap or an id is none."""
    head = table.frame[:20, :COLUMNS_ASKED]
    numeric = [cells for cells in head if _are_numbers(cells[1:])]
    firsts = [cell for cells in numeric if (cell := cells[0]) and cell.casefold() not in MISSING]
    if not firsts or any(re.match(r"[-+<>$€£(]?[\d.]", cell) for cell in firsts):
        return False
    has_id = head[0, 0] is not None and not re.fullmatch(r"(?i)units?|-|[(\[].*", head[0, 0])
    return table.has_header and (
        not has_id or (len(firsts) > 1 and 2 * len(firsts) >= len(numeric))
    )


def _has_totals(table: Table) -> bool:
    """The word is not enough, since it may be an id: the numbers must be sums or means."""
    words = [cell for cell in table.frame.row(-1) if cell and not NUMBER.fullmatch(cell)]
    is_named = bool(words) and TOTALS.fullmatch(words[0]) is not None
    if not is_named and (words or table.frame[-1, 0] is not None):
        return False
    fits = []
    for cells in table.frame[:, :COLUMNS_ASKED]:
        if cells[-1] and NUMBER.search(cells[-1]):
            values = (
                Column(cells, table)
                .numbers(".,"[cells.str.contains(r",\d{1,2}$").any()])
                .to_numpy()
            )
            summaries = np.nansum(values[:-1]), np.nansum(values[:-1]) / max(cells[:-1].count(), 1)
            fits.append(np.isclose(summaries, values[-1], rtol=0.005).any())
    return bool(2 * sum(fits) > len(fits))


def _are_numbers(cells: pl.Series) -> bool:
    filled = cells.drop_nulls().to_list()
    return len(filled) > 1 and all(map(NUMBER.fullmatch, filled))
