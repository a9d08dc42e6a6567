"""Keep CSV cells from running as spreadsheet formulas, and undo that on reading."""

import polars as pl

# Apostrophes already in front count too, so that taking one off always gives the text back.
FORMULA = r"^'*\s*(=|[-+@](?s:.)*([(|!]|://))"


def guard(cells: pl.Expr) -> pl.Expr:
    return pl.when(cells.str.contains(FORMULA)).then("'" + cells).otherwise(cells).name.keep()


def unguard(cells: pl.Expr) -> pl.Expr:
    guarded = cells.str.starts_with("'") & cells.str.contains(FORMULA)
    return pl.when(guarded).then(cells.str.slice(1)).otherwise(cells).name.keep()
