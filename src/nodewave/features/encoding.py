"""Choose an encoder for each column, and join what they give into one matrix."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from nodewave.features.encoder import Encoder
from nodewave.features.items import Category, Items, Text, Vector
from nodewave.features.numeric import CODE, Clock, Date, Number, WholeMatrix
from nodewave.linalg.matrices import SPARSE_BELOW, Matrix, dense, entries, join, medians
from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.limits import check_memory
from nodewave.runtime.notes import Notes, note
from nodewave.storage.state import stored
from nodewave.tables import names
from nodewave.tables.cells import are_keys, as_text
from nodewave.tables.column import Column
from nodewave.tables.table import Reading, Table

KINDS: list[type[Encoder]] = [
    Vector,
    Items,
    Clock,
    Date,
    Number,
    Text,
    Category,
]  # asked in this order


class Nodes(NamedTuple):
    """Distinct ids from one source, and for each a row of ``table`` or ``matrix``, if any."""

    origin: str
    ids: pl.Series
    table: Table | None = None
    matrix: Matrix | None = None
    notes: Notes = ()
    rows: Any = None  # their positions in the graph, once it is assembled
    kind: str = ""  # of node, as far as names tell
    task: str = "class"  # of its labels, if it has any

    @property
    def has_features(self) -> bool:
        return self.table is not None or self.matrix is not None

    def without(self, *columns: str | None) -> "Nodes":
        table = self.table and self.table.without(*columns)
        return self._replace(table=table if table and table.frame.width else None)


@stored("features", "matrix described encoders fills gaps")
class Features(NamedTuple):
    """The encoded, unscaled matrix, with what is needed to encode more rows the same way."""

    matrix: Matrix
    described: np.ndarray  # the nodes about which anything was given
    encoders: tuple[Encoder, ...]
    fills: np.ndarray  # by column, for missing numbers
    gaps: Any = None  # a sparse mask of the numbers that described nodes lack, if any do

    def names(self) -> list[str]:
        return [name for encoder in self.encoders for name in encoder.feature_names()]

    def take(self, rows: np.ndarray) -> "Features":
        gaps = None if self.gaps is None else self.gaps[rows]
        return self._replace(matrix=self.matrix[rows], described=self.described[rows], gaps=gaps)

    def sources(self) -> np.ndarray:
        """Return the index of each column's encoder."""
        return np.repeat(range(len(self.encoders)), [encoder.width for encoder in self.encoders])


def build_features(parts: list[Nodes], n_nodes: int, reading: Reading) -> tuple[Any, Notes]:
    """Fit an encoder to every usable column, and return the `Features`, if there are any."""
    parts = parts if reading.kinds else list(map(_with_numbers, parts))
    chosen = _chosen_kinds([part.table for part in parts if part.table], reading)
    fitted = [encoder for part in parts for encoder in _fit_encoders(part, chosen)]
    encoders, dropped = [e for e in fitted if e.width], [e.name for e in fitted if not e.width]
    if clash := [name for name, n in Counter(e.name for e in encoders).items() if n > 1]:
        raise InputError(f"Two files have the feature {a_few(clash)}. Rename or drop it in one.")
    text = f"columns not used: ids, constant or all distinct ({a_few(dropped)})"
    notes = note("unused_columns", len(dropped), text)
    if not encoders:
        return None, notes
    for kind in dict.fromkeys(encoder.kind for encoder in encoders):
        same = [encoder for encoder in encoders if encoder.kind == kind]
        text = f"features from {kind} columns ({a_few(e.name for e in same)})".removesuffix(" ('')")
        notes += note(f"{kind}_features", sum(encoder.width for encoder in same), text)
    features, found = _encode(tuple(encoders), None, parts, n_nodes)
    return features, notes + found


def grow_features(known: Features, parts: list[Nodes], n_new: int, unused: Any = ()) -> Any:
    """Add rows for new nodes. Only columns that became ``unused`` features may be missing."""
    if not n_new:
        return known, ()
    if parts:
        coded = [e for e in known.encoders if not isinstance(e, Number) or e.decimal == ","]
        spared = {names.plain(encoder.name) for encoder in coded}
        parts = [_with_numbers(_in_form_of(known, part), spared) for part in parts]
        needed = set(np.delete(known.sources(), list(unused)))
        optional = [
            e.name for index, e in enumerate(known.encoders) if index not in needed and e.name
        ]
        absent = Table("", pl.DataFrame(schema=dict.fromkeys(optional, pl.String)))
        parts.append(Nodes("", parts[0].ids[:0], absent, rows=np.empty(0, dtype=int)))
        more, notes = _encode(known.encoders, known.fills, parts, n_new)
    else:
        blank = _spread_rows(known.matrix[:0], np.empty(0, dtype=int), n_new, known.fills)
        more = known._replace(matrix=blank, described=np.zeros(n_new, dtype=bool), gaps=None)
        notes = note("featureless", n_new, "nodes with no features")
    matrix, described = join([known.matrix, more.matrix], 0), np.r_[known.described, more.described]
    gaps = None
    if known.gaps is not None or more.gaps is not None:
        gaps = join([_gaps_of(known), _gaps_of(more)], 0)
    return known._replace(matrix=matrix, described=described, gaps=gaps), notes


def _gaps_of(features: Features) -> sparse.csr_array:
    none = sparse.csr_array(features.matrix.shape, dtype=bool)
    return none if features.gaps is None else features.gaps


def _chosen_kinds(tables: list[Table], reading: Reading) -> dict[str, str]:
    """Return the kinds that the options set, by column; an ignored column has the kind ""."""
    chosen, kinds = dict[str, str](), [kind.kind for kind in KINDS]
    for name, kind in [*reading.kinds.items(), *((name, "") for name in reading.ignore)]:
        if kind not in ("", *kinds) and "%" not in kind:
            raise InputError(f"--kind takes {', '.join(kinds)} or a date format, not {kind!r}.")
        found = [column for table in tables if (column := table.lookup(name)) is not None]
        if not found:
            choices = " ".join(table.choices() for table in tables)
            raise InputError(f"There is no feature column {name!r} to set or ignore. {choices}")
        chosen |= dict.fromkeys(found, kind)
    return chosen


def _fit_encoders(part: Nodes, chosen: dict[str, str]) -> Iterator[Encoder]:
    if part.matrix is not None:
        yield WholeMatrix("", part.matrix.shape[1])
    for cells in part.table.frame if part.table else ():
        column, name = Column(cells, part.table), chosen.get(cells.name)  # type: ignore[arg-type]
        inner = getattr(cells.dtype, "inner", None)
        if name != "" and (cells.dtype == pl.Binary or inner in (pl.List, pl.Array)):
            raise InputError(
                f"{part.origin}: the column {cells.name!r} is of type {cells.dtype}, which gives "
                f"no features. Leave it out (--ignore '{cells.name}')."
            )
        if name is None and _is_useless(cells, part.ids):
            yield Category(cells.name, ())
        elif name is None:
            yield next(kind for kind in KINDS if kind.claims(column)).fit(column)
        elif "%" in name:
            yield Date(cells.name, name)
        elif name:
            yield next(kind for kind in KINDS if kind.kind == name).fit(column)


def _is_useless(cells: pl.Series, ids: pl.Series) -> bool:
    """Spot a constant, a copy of the ids, a row number, or a key from another system."""
    if not cells.count():
        return True
    is_plain = len(cells) > 1 and not cells.has_nulls() and not cells.dtype.is_nested()
    if is_plain and (cells == cells[0]).all():  # it would count as evidence about every node
        return True
    if names.names_rows(cells.name) or cells.name in ("Label", "label"):  # or a name to display
        return are_keys(cells)
    starts_alike = len(ids) > 2 and str(cells[0]).removesuffix(".0") == str(ids[0])
    return starts_alike and cells[-1] != cells[0] and as_text(cells).equals(as_text(ids))


def _with_numbers(part: Nodes, spared: Collection[str] = ()) -> Nodes:
    """Convert all text columns of plain numbers in one call, which wide tables need."""
    if part.table is None or part.table.decimal == ",":
        return part
    columns = part.table.frame.to_dict()
    text = part.table.frame.select(pl.col(pl.String))
    are_codes = text.select(pl.all().str.contains(CODE).any())
    for values, is_code in zip(text.cast(pl.Float64, strict=False), are_codes):
        is_read = values.null_count() == columns[values.name].null_count() and not is_code[0]
        if is_read and names.plain(values.name) not in spared:
            columns[values.name] = values
    return part._replace(table=replace(part.table, frame=pl.DataFrame(list(columns.values()))))


def _in_form_of(known: Features, part: Nodes) -> Nodes:
    """Let a matrix stand for a table of numbers that is as wide, and the other way round."""
    kinds, width = set(map(type, known.encoders)), len(known.fills)
    if kinds == {Number} and part.matrix is not None and part.matrix.shape[1] == width:
        frame = pl.DataFrame(dense(part.matrix), schema=known.names(), orient="row")
        return part._replace(table=Table(part.origin, frame), matrix=None)
    if kinds == {WholeMatrix} and part.table and part.table.frame.width == width:
        matrix = part.table.frame.cast(pl.Float64, strict=False).to_numpy()
        return part._replace(matrix=matrix, table=None)
    return part


def _encode(encoders: Any, fills: Any, parts: list[Nodes], n_nodes: int) -> tuple[Features, Notes]:
    """Encode every column, and fill its gaps with the given ``fills`` or its own median."""
    described, blocks, medians_used = np.zeros(n_nodes, dtype=bool), [], np.empty(0)
    notes, n_missing, masks = Notes(), 0, []
    for block, part, encoder, column, told in _blocks(encoders, parts):
        notes += told
        if fills is not None and isinstance(encoder, Category):
            rows = encoder.entries(column.cells)["row"].unique()
            text = f"cells of {encoder.name!r} with nothing that training has seen"
            notes += note("unseen_values", (np.diff(block.indptr)[rows] == 0).sum(), text)
        gaps = np.isnan(entries(block))
        n_missing += int(gaps.sum())
        if sparse.issparse(block):
            block, fill = sparse.csr_array(block, copy=True), np.zeros(block.shape[1])
            block.data[gaps] = 0
            described[part.rows] |= abs(block).sum(axis=1) > 0
        else:
            described[part.rows] |= ~gaps.all(axis=1)
            fill = medians(block) if fills is None else fills[len(medians_used) :][: block.shape[1]]
            block = block if isinstance(encoder, Number) else np.array(block, order="C")
            np.copyto(block, fill.astype(block.dtype), where=gaps)
        blocks.append(_spread_rows(block, part.rows, n_nodes, fill))
        masks.append(sparse.csr_array(blocks[-1].shape, dtype=bool))
        if gaps.ndim == 2 and (gaps.any() or len(gaps) < n_nodes):
            masks[-1] = np.ones(blocks[-1].shape, dtype=bool)
            masks[-1][part.rows] = gaps
        medians_used = np.append(medians_used, fill)
    notes += note("imputed", n_missing, "empty feature cells, filled with the column's median")
    notes += note("featureless", n_nodes - int(described.sum()), "nodes with no features")
    masks = [m if sparse.issparse(m) else sparse.csr_array(m & described[:, None]) for m in masks]
    mask = join(masks, 1) if any(mask.nnz for mask in masks) else None
    return Features(join(blocks, 1), described, encoders, medians_used, mask), notes


def _blocks(encoders: Sequence[Encoder], parts: list[Nodes]) -> Iterator[Any]:
    """Yield blocks with their source, encoder, column and notes. A run of numbers is one."""
    homes = {name: part for part in parts[::-1] if part.table for name in part.table.frame.columns}
    found = [(*_find(encoder, homes, parts), encoder) for encoder in encoders]
    for _, group in groupby(found, lambda f: id(f[0] if isinstance(f[2], Number) else f[2])):
        part, column, encoder = (run := list(group))[0]
        blocks = [_checked(encoder.encode(column), encoder, part) for _, column, encoder in run]
        block = _side_by_side(blocks) if isinstance(encoder, Number) else blocks[0]
        yield block, part, encoder, column, tuple(n for _, c, e in run for n in e.notes(c))


def _side_by_side(columns: list[np.ndarray]) -> np.ndarray:
    """Join columns into rows, a block at a time so that turning them stays in the cache."""
    out = np.empty((len(columns[0]), len(columns)), np.result_type(*{c.dtype for c in columns}))
    for rows in (slice(start, start + 4000) for start in range(0, len(out), 4000)):
        out[rows] = np.stack([column[rows, 0] for column in columns]).T
    return out


def _find(encoder: Encoder, homes: dict[str, Nodes], parts: list[Nodes]) -> tuple[Nodes, Any]:
    """Return the source that has an encoder's column or matrix, and that."""
    is_matrix, name = isinstance(encoder, WholeMatrix), encoder.name
    for part in [homes[name]] if name in homes and not is_matrix else parts:
        if is_matrix and part.matrix is not None:
            return part, part.matrix
        if part.table and name in homes and not is_matrix:
            return part, Column(part.table.frame[name], part.table)
        if part.table and name and not name.isdigit() and (found := part.table.lookup(name)):
            return part, Column(part.table.frame[found], part.table)
    wanted = f"a matrix of {encoder.width} features" if is_matrix else f"the column {name!r}"
    raise InputError(f"The new nodes lack {wanted}, which the model was trained on.")


def _checked(block: Matrix, encoder: Encoder, part: Nodes) -> Matrix:
    if (width := block.shape[1]) != encoder.width:
        raise InputError(f"{part.origin} has {width} features, and the model {encoder.width}.")
    if (abs(entries(block)) > 1e30).any():
        node = part.ids[int((abs(block) > 1e30).nonzero()[0][0])]
        raise InputError(
            f"{part.origin}: the feature {encoder.name or 'matrix'!r} of node {node!r} is infinite "
            "or beyond 1e30. Use a finite number, or leave the cell empty."
        )
    return block


def _spread_rows(block: Matrix, rows: np.ndarray, n_nodes: int, fill: np.ndarray) -> Matrix:
    """Put the block's rows in their places, and ``fill`` in the others."""
    is_wide = not sparse.issparse(block) and block.shape[1] > 50
    if is_wide and np.count_nonzero(block) < SPARSE_BELOW * block.size:
        block = sparse.csr_array(block)
    if np.array_equal(rows, np.arange(n_nodes)):
        return block
    if not sparse.issparse(block):
        check_memory("The features", 8 * n_nodes * block.shape[1], "Drop columns with --ignore.")
    order = np.full(n_nodes, len(rows))
    order[rows] = np.arange(len(rows))
    if len(rows) < n_nodes:
        block = join([block, fill[None].astype(block.dtype)], 0)
    return block[order]
