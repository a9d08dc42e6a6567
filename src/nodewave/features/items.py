"""Columns of things that a node has or lacks: categories, lists and words. Also vectors."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import polars as pl
from scipy import sparse

from nodewave.features.encoder import Encoder, is_text
from nodewave.features.words import WORD, learn_words, weigh_words
from nodewave.linalg.matrices import Matrix
from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.notes import Notes, note
from nodewave.storage.state import stored
from nodewave.tables.cells import UNLABELLED, as_text, present
from nodewave.tables.column import Column
from nodewave.tables.ids import positions_in

FEW_ITEMS = 50  # beyond this many, an item that only one node has is dropped: it teaches nothing
POINT = r"^(POINT ?)?\(?-?\d+\.\d+([,;] ?| )-?\d+\.\d+\)?$"
BAG_TYPE = pl.List(pl.Struct({"feature": pl.String, "value": pl.Float64}))


@stored("category_column", "name vocabulary")
@dataclass
class Category(Encoder):
    kind = "category"
    joint: ClassVar[str] = "="
    vocabulary: tuple[str, ...]

    @classmethod
    def claims(cls, column: Column) -> bool:
        return True

    @classmethod
    def entries(cls, cells: pl.Series) -> pl.DataFrame:
        """Return the ``row``, the ``feature`` and the ``value`` of every item."""
        items = as_text(cells).str.normalize("NFC").to_frame("feature").with_row_index("row")
        is_blank = pl.col("feature").str.to_lowercase().is_in(UNLABELLED)  # "None" is a category
        return items.drop_nulls().filter(~is_blank).with_columns(value=1.0)

    @classmethod
    def fit(cls, column: Column) -> Self:
        spellings = cls.entries(column.cells)["feature"].value_counts(name="count")
        by_use = spellings.sort("count", "feature", descending=[True, False])
        merged = by_use.group_by(_folded(by_use["feature"]).alias("key"))
        counts = merged.agg(pl.first("feature"), pl.sum("count")).sort("feature")
        kept = counts.filter(pl.col("count") > int(counts.height > FEW_ITEMS))
        return cls(column.cells.name, tuple(kept["feature"]))

    def encode(self, column: Column) -> Matrix:
        rows, items, values = self.entries(column.cells).select("row", "feature", "value")
        columns = positions_in(vocabulary := pl.Series(self.vocabulary, dtype=pl.String), items)
        if (columns < 0).any() and (folded := _folded(vocabulary)).is_unique().all():
            columns = positions_in(folded, _folded(items))
        places = rows.cast(pl.Int32).to_numpy()[known := columns >= 0], columns[known]
        shape = len(column.cells), len(self.vocabulary)
        return sparse.csr_array((values.to_numpy()[known], places), shape, np.float32)

    def notes(self, column: Column) -> Notes:
        if self.kind == "text":
            return ()
        vocabulary, items = (
            pl.Series(self.vocabulary, dtype=pl.String),
            self.entries(column.cells)["feature"],
        )
        others = items.filter(~items.is_in(vocabulary.implode()))
        others = others.filter(_folded(others).is_in(_folded(vocabulary).implode()))
        examples = a_few(others.unique(maintain_order=True))
        text = f"values of {self.name!r} that differ from others only by case ({examples}), merged"
        return note("respelled_values", len(others), text)

    def feature_names(self) -> list[str]:
        return [f"{self.name}{self.joint}{item}" for item in self.vocabulary]


@stored("list_column", "name vocabulary")
class Items(Category):
    kind, joint = "list", ": "

    @classmethod
    def claims(cls, column: Column) -> bool:
        if not is_text(column) or (filled := column.filled).is_empty():
            return column.cells.dtype.is_nested()
        if filled.str.contains(r"^(\[[^\]]*\]|\(.*,.*\))$").all():
            return True
        # "1,5" and "1,234,567" are numbers, and "Paris, France" is text.
        tags = filled.str.split(", ")
        vary = (tags.list.len() > 1).sum() > 0.05 * len(tags) and tags.list.len().n_unique() > 1
        if vary and tags.explode().n_unique() < filled.n_unique():
            return True
        is_number = filled.str.contains(r"^\W*\d[\d.\s]*(,\d+|(,\d{3})+)\.?\d*\W*$")
        several = filled.str.contains(r"[;|]|,\S") & ~is_number
        short_items = ~filled.str.contains(r"[^,;|\s]+( [^,;|\s]+){3}")
        return several.sum() >= 0.05 * len(filled) and short_items.sum() >= 0.9 * len(filled)

    @classmethod
    def entries(cls, cells: pl.Series) -> pl.DataFrame:
        is_bag = cells.dtype == BAG_TYPE
        lists = (cells if is_bag else _lists(cells)).to_frame("feature").with_row_index("row")
        items = lists.explode("feature")
        items = items.unnest("feature") if is_bag else items.with_columns(value=1.0)
        known = items.drop_nulls().filter(pl.col("feature") != "")
        return known.group_by("row", "feature", maintain_order=True).agg(pl.col("value").max())


@stored("text_column", "name vocabulary idf word")
@dataclass
class Text(Category):
    kind, joint = "text", ": "
    idf: np.ndarray | None
    word: str = WORD

    @classmethod
    def claims(cls, column: Column) -> bool:
        if not is_text(column):
            return False
        filled = column.filled
        n_words = (filled.str.count_matches(r"\s+|[\u3040-\u9fff]{2}") + 1).sum()
        mostly_distinct = filled.n_unique() > max(len(filled) / 2, 10)
        return n_words > len(filled) * (1.2 if mostly_distinct else 5)

    @classmethod
    def fit(cls, column: Column) -> Self:
        return cls(column.cells.name, *learn_words(as_text(column.cells).drop_nulls()))

    def encode(self, column: Column) -> Matrix:
        return weigh_words(as_text(column.cells), self.vocabulary, self.idf, self.word)


@stored("vector_column", "name width")
@dataclass
class Vector(Encoder):
    kind = "vector"
    length: int

    @classmethod
    def claims(cls, column: Column) -> bool:
        """Take lists of numbers, equally many in every cell, that are no set of ids."""
        if _is_matrix(column.cells):
            return True
        if is_text(column) and len(column.filled) and column.filled.str.contains(POINT).all():
            return True
        first = column.filled.head(1).str.contains(r"\d").all() if is_text(column) else True
        if not first or column.cells.dtype == BAG_TYPE or not Items.claims(column):
            return False
        lists = _lists(column.cells).drop_nulls()
        lists = lists.filter(lists.list.len() > 0)
        values = lists.explode().cast(pl.Float64, strict=False)
        if values.has_nulls() or lists.list.len().n_unique() != 1:
            return False
        n_repeating = (lists.list.n_unique() < lists.list.len()).sum()
        return ((values % 1 != 0) | (values < 0)).any() or 2 * n_repeating > len(lists)

    @classmethod
    def fit(cls, column: Column) -> Self:
        if _is_matrix(column.cells):
            return cls(column.cells.name, column.cells.dtype.size)  # type: ignore[attr-defined]
        return cls(column.cells.name, max(_lists(column.cells).list.len().drop_nulls(), default=0))

    def encode(self, column: Column) -> Matrix:
        if _is_matrix(column.cells):
            return column.cells.to_numpy()
        filled = pl.when(pl.first().list.len() > 0).then(pl.first())
        lists = _lists(column.cells).to_frame().select(filled).to_series()
        values = lists.cast(pl.List(pl.Float64), strict=False)
        if (bad := values.list.drop_nulls().list.len() != self.length).any():
            raise InputError(f"{column.cell(bad.arg_max() or 0)} must be {self.length} numbers.")
        return values.fill_null([np.nan] * self.length).list.to_array(self.length).to_numpy()

    def feature_names(self) -> list[str]:
        return [f"{self.name}[{index}]" for index in range(self.length)]


def _folded(items: pl.Series) -> pl.Series:
    """Drop the case, but for short codes in which it may matter, such as the genotype Aa."""
    return items.str.to_lowercase().zip_with(items.str.len_chars() > 2, items)


def _is_matrix(cells: pl.Series) -> bool:
    return cells.dtype == pl.Array and cells.dtype.inner.is_float() and not cells.has_nulls()  # type: ignore[attr-defined]


def _lists(cells: pl.Series) -> pl.Series:
    """Return each cell as a list of text, from ``[a, b]``, ``a;b``, ``a|b`` or a typed list."""
    if cells.dtype in (pl.List, pl.Array):
        lists = (cells.arr.to_list() if cells.dtype == pl.Array else cells).cast(pl.List(pl.String))
        return lists.list.eval(pl.element().str.replace(r"^(\d+)\.0$", "${1}"))
    text = present(as_text(cells))
    text = (
        text.str.replace(r"^POINT ?\(", "")
        .str.strip_chars("[]{}()")
        .str.replace_all(r"(['\"])\s+(['\"])", "${1},${2}")
    )
    is_spaced = text.str.contains(r"^[-+.e\d\s]+$").fill_null(False)  # as NumPy prints arrays
    items = text.str.extract_all(r"\S+").zip_with(is_spaced, text.str.extract_all(r"[^,;|]+"))
    bare = pl.element().str.strip_chars(" '\"")
    return items.list.eval(bare.filter(bare != ""))
