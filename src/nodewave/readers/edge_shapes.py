"""Check how a table lists its edges, before any reading of it is used.

It may be a matrix, a node with all its neighbours in each row, or a pair in each row. Where one
reading clearly fits it is taken and told; otherwise the error names the option that settles it.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from nodewave.readers.edges import Edges, checked_weights, edges_of_matrix
from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.notes import note
from nodewave.tables import names
from nodewave.tables.cells import NUMBER, as_text
from nodewave.tables.ids import given_ids, mostly_known, number_ids
from nodewave.tables.table import Reading, Table
from nodewave.tables.things import THINGS, thing_of

Listed = Callable[[], pl.Series | None]  # the ids of the node table, which is read only if asked
SAMPLE = 50_000  # rows that show what a column holds
PAIRS = (
    r"^(?<source>.+?) \((?<type>[^()]+)\) (?<target>.+)$",
    r"^[(\[]?'?(?<source>[^,']+?)'?\s*(?:-+>|--|→|,)\s*'?(?<target>[^,']+?)'?[)\]]?$",
)


def as_matrix(table: Table, listed: Listed) -> Edges | None:
    """Read a square table of numbers, with names for its rows, its columns, both or neither."""
    frame, n_nodes = table.frame, table.frame.height
    if not 0 <= frame.width - n_nodes <= 1 or n_nodes < 2:
        return None
    if named_ends(table) and (n_nodes < 4 or _counted(pl.Series(frame.columns[-n_nodes:])) is None):
        return None
    rows = as_text(frame.to_series()) if frame.width > n_nodes else None
    if (body := _numbers(frame[:, -n_nodes:])) is None:
        return None
    columns = pl.Series(body.columns) if table.has_header else None
    is_named_alike = rows is not None and columns is not None and set(rows) == set(columns)
    x = (
        (body[rows.to_list()] if rows is not None and is_named_alike else body)
        .fill_null(0)
        .to_numpy()
    )
    is_plain = np.ptp(np.diag(x)) == 0 or np.array_equal(x, x.T)
    is_small = n_nodes < 4 and not (
        n_nodes == 3 and np.array_equal(x, x.T) and np.ptp(np.diag(x)) == 0
    )
    if not is_named_alike and (
        is_small or (rows is not None and (rows.has_nulls() or not rows.is_unique().all()))
    ):
        return None
    if not (is_named_alike or is_plain or (x == 0).mean() > 0.3):
        if table.has_header and columns is not None and _counted(columns) is None:
            return None
        raise InputError(
            f"{table.origin} could be a square matrix or a list of edges. For a list, add "
            "--ends 1 2. For a matrix, name its rows and columns alike."
        )
    if rows is not None and columns is not None and not _are_same(rows, columns):
        return _of_crosstab(table, rows, columns, x)
    ids = _matrix_ids(columns if rows is None else rows, n_nodes, listed)
    edges = edges_of_matrix(x, ids, table.origin)
    return edges._replace(
        notes=(table.read_note(f"a matrix of the nodes {a_few(ids, 3)}"), *table.notes)
    )


def _numbers(cells: pl.DataFrame) -> pl.DataFrame | None:
    """Read cells as numbers, also as R writes them. Return None if any is something else."""
    words = {"true": "1", "false": "0", "na": "0", "nan": "0"}
    plain = pl.col(pl.String).str.to_lowercase().replace(words).str.replace(",", ".")
    for form in (cells, cells.with_columns(plain)):
        found = form.select(pl.all().cast(pl.Float64, strict=False).fill_nan(0))
        if found.null_count().equals(cells.null_count()):
            return found
    return None


def _are_same(rows: pl.Series, columns: pl.Series) -> bool:
    """Say whether the columns are the rows' nodes: by name, as R mangles those, or by number."""
    if set(rows) == set(columns):
        return True
    if all(names.plain(c).endswith(names.plain(r)) for r, c in zip(rows, columns)):
        return True
    return _counted(columns) is not None and not mostly_known(rows, columns)


def _of_crosstab(table: Table, rows: pl.Series, columns: pl.Series, x: np.ndarray) -> Edges:
    ids, (sources, targets) = number_ids([rows, columns])
    ends, text = x.nonzero(), "a matrix whose rows and columns have names of their own"
    edges = Edges(table.origin, ids, sources[ends[0]], targets[ends[1]], x[ends])
    return checked_weights(edges._replace(notes=(table.read_note(text), *table.notes)))


def _matrix_ids(given: pl.Series | None, n_nodes: int, listed: Listed) -> pl.Series:
    """Names such as V1, V2, … stand for numbers, or for the rows of the node table."""
    numbers = given_ids(None, n_nodes) if given is None else _counted(given)
    if numbers is None or (known := listed()) is None:
        return numbers if given is None else given  # type: ignore[return-value]
    options = [own for own in (given, numbers, numbers - numbers[0] + 1) if own is not None]
    best = max(options, key=lambda own: as_text(own).is_in(known.implode()).sum())
    return best if mostly_known(best, known) or len(known) != n_nodes else known


def _counted(given: pl.Series) -> pl.Series | None:
    stem, first = re.fullmatch(r"(?s)(.*?)([01]?)", given[0]).groups()  # type: ignore[union-attr]
    numbers = given_ids(None, len(given)) + int(first or 0)
    return numbers if first and (stem + as_text(numbers)).equals(given) else None


def as_neighbor_lists(
    origin: str, rows: pl.Series, listed: Listed, is_sure: bool = False
) -> Table | None:
    """Read rows of cells as a node and its neighbours, if each node has one row and the other
    cells are nodes too."""
    if len(rows) and not names.HEADER_WORDS.isdisjoint(map(names.plain, rows[0])):
        rows = rows[1:]
    nodes, others, lengths = (
        rows.list.first().str.strip_suffix(":"),
        rows.list.slice(1),
        rows.list.len(),
    )
    if not is_sure:
        if len(rows) < 2 or lengths.max() < 3 or not nodes.is_unique().all():  # type: ignore[operator]
            return None
        if (others.list.n_unique() < others.list.len()).mean() > 0.2:  # type: ignore[operator]
            return None  # no list names a neighbour twice, but a row of values may repeat one
        later = rows.list.slice(2).explode().drop_nulls()
        known = pl.concat([nodes, rows.list.get(1, null_on_oob=True).drop_nulls()])
        if (is_even := lengths.n_unique() == 1) and lengths[0] == 3 and NUMBER.fullmatch(later[0]):
            return None  # as likely a weight
        if not mostly_known(later.unique(), known.unique()) and (ids := listed()) is not None:
            known = pl.concat([known, ids])
        is_varied = not is_even or all(
            rows.list.get(i).n_unique() > 0.1 * len(rows) + 1 for i in range(lengths[0])
        )
        if not is_varied or later.is_in(known.implode()).mean() < (0.9 if is_even else 0.5):  # type: ignore[operator]
            return None
    frame = pl.DataFrame({"source": nodes, "target": others}).explode("target")
    notes = note(
        "neighbour_lists", len(rows), f"rows of {origin} read as a node and its neighbours"
    )
    return Table(origin, frame.drop_nulls(), notes=notes, listed=nodes.unique(maintain_order=True))


def as_pairs(table: Table, reading: Reading, listed: Listed) -> Table:
    """Return a table with an edge a row, from one with lists of neighbours or pairs in cells."""
    frame = table.frame
    if frame.is_empty():
        return table
    if (split := _with_lists_split(table, reading, listed)) is not None:
        return split
    if reading.ends or (named_ends(table) and frame.width > 2):
        return table
    head = [as_text(cells) for cells in frame.head(200)]
    stems = {names.plain(name).rstrip("0123456789") for name in frame.columns[1:]} - {""}
    if not named_ends(table) and head[0].is_unique().all() and frame.width > 2 and len(stems) < 2:
        rows = frame.select(
            pl.concat_list(pl.lit(as_text(cells)) for cells in frame).list.drop_nulls()
        )
        if found := as_neighbor_lists(table.origin, rows.to_series(), listed):
            return replace(found, notes=table.notes + found.notes)
    if frame.width == 2 and head[0].is_unique().all() and head[1].str.contains(r"[,;|\[ ]").any():
        items = (
            frame.to_series(1)
            if frame.dtypes[1] == pl.List
            else as_text(frame.to_series(1)).str.extract_all(r"[^,;|\[\]' \"]+")
        )
        nodes, items = as_text(frame.to_series()), items.cast(pl.List(pl.String)).fill_null([])
        if items.explode().drop_nulls().is_in(nodes.implode()).mean() > 0.7:  # type: ignore[operator]
            rows = pl.select(pl.concat_list(pl.lit(nodes), pl.lit(items)))
            return as_neighbor_lists(table.origin, rows.to_series(), listed, is_sure=True) or table
    for cells, pattern in ((c, p) for c in head for p in PAIRS if not named_ends(table)):
        is_alone = (
            pattern == PAIRS[0] or frame.width == 1 or names.plain(cells.name) in ("edge", "pair")
        )
        if is_alone and cells.count() and cells.str.contains(pattern).all():
            ends = as_text(frame[cells.name]).str.extract_groups(pattern).struct.unnest()
            rest = frame.drop(
                cells.name,
                *(c for c in frame.columns if names.plain(c) in names.EDGE_TYPE and "type" in ends),
            )
            notes = note("split_ends", frame.height, f"cells of {cells.name!r} split into two ends")
            return replace(
                table, frame=ends.hstack(rest), has_header=True, notes=table.notes + notes
            )
    return table


def _with_lists_split(table: Table, reading: Reading, listed: Listed) -> Table | None:
    """Give each item a row where an end holds several, as the recipients of a mail."""
    ends: Any = [table.lookup(name) for name in reading.ends or named_ends(table) or ()]
    for one, other in (ends, ends[::-1]) if ends and all(ends) else ():
        cells = table.frame[other]
        if cells.dtype != pl.String or not cells.head(SAMPLE).str.contains("[;|,]").any():
            continue
        lists = cells.str.extract_all(r"[^;|,\[\]'\"\s][^;|,\[\]'\"]*").list.eval(
            pl.element().str.strip_chars()
        )
        is_list, nodes = lists.list.len() > 1, listed()
        known = pl.concat([as_text(table.frame[one]), cells.filter(~is_list)])
        known = (known if nodes is None else pl.concat([known, nodes])).implode()
        items, whole = lists.filter(is_list).explode(), cells.filter(is_list)
        if len(whole) and np.mean(items.is_in(known).to_numpy()) > 0.7 > np.mean(
            whole.is_in(known).to_numpy()
        ):
            notes = note("split_ends", len(whole), f"cells of {other!r} split into several ends")
            frame = table.frame.with_columns(lists).explode(other)
            return replace(table, frame=frame, rows=None, notes=table.notes + notes)
    return None


def named_ends(table: Table) -> tuple[str, str] | None:
    columns = {names.plain(column): column for column in table.frame.columns}
    for pairs in names.ENDS, names.RARER_ENDS:
        if found := [(columns[a], columns[b]) for a, b in pairs if a in columns and b in columns]:
            return found[0] if len(found) == 1 else None
    return None


def find_ends(table: Table, reading: Reading) -> tuple[str, str, str | None]:
    """Return the columns of the two ends, and one of types if it stands between them."""
    if reading.ends is not None:
        one, other = (table.column(name, "--ends") for name in reading.ends)
        return *_checked_rows(table, one, other), _between(table, one, other)
    known_ends: Any = [table.lookup(name) for name in reading.end_names or ()]
    ends: Any
    if ends := (known_ends if known_ends and all(known_ends) else named_ends(table)):
        return *_checked_rows(table, ends[0], ends[1]), _between(table, ends[0], ends[1])
    chosen = (
        (table.column(reading.weight, "--weight") if reading.weight else None),
        table.lookup(reading.edge_type or None),
    )
    known = *names.INDEX, *names.WEIGHT, *names.EDGE_TYPE
    rest = [c for c in table.frame.columns if names.plain(c) not in known and c not in chosen]
    if len(rest) < 2:
        raise InputError(
            f"{table.origin}: an edge list needs a column for each end of an edge. "
            f"{table.choices()} If the separator was missed, name it with --separator."
        )
    _check_not_nodes(table, rest)
    one, other = rest if len(rest) == 2 else _likeliest_pair(table, rest)
    return *_checked_rows(table, one, other), _between(table, one, other)


def _likeliest_pair(table: Table, columns: list[str]) -> tuple[str, str]:
    """Ends share their ids, and neither is a handful of values."""
    keys = [c for c in columns if names.is_key(c) and names.plain(c) not in (*names.ID, "edgeid")]
    if len(keys) == 2:
        return keys[0], keys[1]
    values = {c: set(as_text(table.frame[c].head(SAMPLE)).drop_nulls()) for c in columns[:12]}

    def is_pair(one: str, other: str) -> bool:
        fewer, more = sorted((len(values[one]), len(values[other])))
        return len(values[one] & values[other]) > 0.2 * fewer and (fewer > 20 or 3 * fewer > more)

    first, middle, last = columns[:3]
    is_number = any(NUMBER.fullmatch(cell) for cell in list(values[last])[:5])
    is_handful = len(values[middle]) <= max(min(len(values[first]), len(values[last])) / 3, 1)
    is_apart = values[middle].isdisjoint(values[first] | values[last])
    if is_apart and (is_pair(first, last) or (is_handful and not is_number)):
        return first, last
    pairs = [pair for pair in combinations(values, 2) if is_pair(*pair)]
    if table.has_header and len(pairs) == 1:
        return pairs[0]
    if not table.has_header and not (
        is_handful and is_pair(first, last) and len(values[last]) > 20
    ):
        return first, middle
    raise InputError(
        f"{table.origin}: which columns are the two ends of an edge? {table.choices()} "
        "Name them with --ends A B."
    )


def _between(table: Table, one: str, other: str) -> str | None:
    first, last = sorted(map(table.frame.columns.index, (one, other)))
    if (
        last - first != 2
        or names.plain((cells := table.frame[:SAMPLE, first + 1]).name) in names.WEIGHT
    ):
        return None
    is_triple = table.frame.width == 3 or not table.has_header
    has_fractions = (as_text(cells).cast(pl.Float64, strict=False) % 1 != 0).any()
    return cells.name if is_triple and not has_fractions else None


def _check_not_nodes(table: Table, columns: list[str]) -> None:
    """Refuse a table with a row a node, unless its names say that it links two kinds of thing."""
    ids, others = (as_text(table.frame[name].head(SAMPLE)) for name in columns[:2])
    has_id = names.plain(ids.name) in names.ID
    has_labels = any(names.plain(name) in names.LABEL for name in columns[1:])
    is_handful = (
        others.n_unique() <= len(others) / 10
        and len(others) >= 30
        and thing_of(others.name) not in THINGS
    )
    if not ids.is_unique().all() or not (
        (has_labels and has_id) or is_handful or (has_id and others.has_nulls())
    ):
        return
    if (has_labels and has_id) or not others.is_in(ids.implode()).any() or others.has_nulls():
        examples = a_few(others.drop_nulls().unique(maintain_order=True), 3)
        raise InputError(
            f"{table.origin} looks like a table of nodes, not of edges: {ids.name!r} never "
            f"repeats, and {others.name!r} holds {examples}. Are the files swapped? Give it with "
            "--nodes or, if it does list edges, add --ends 1 2."
        )


def _checked_rows(table: Table, one: str, other: str) -> tuple[str, str]:
    frame = table.frame
    if frame[one].has_nulls() and (is_node := frame[one].is_null() & frame[other].is_null()).any():
        for cells in frame:
            if not is_node.all() and (cells.is_not_null() == is_node).all():
                raise InputError(
                    f"{table.origin} holds both nodes (the rows with {cells.name!r}) and edges "
                    f"(those with {one!r}). Split it in two, and give the first with --nodes."
                )
    return one, other
