"""The labels that come with a graph: find their column, keep it out of the features, save it."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nodewave.data.graph import BaseGraph
from nodewave.features.encoding import Nodes
from nodewave.readers.nodes import find_id, nodes_of_table
from nodewave.readers.targets import TAGS, tag_columns, with_tags
from nodewave.runtime import launch
from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.files import GRAPH_FILES, PathLike, file_kind
from nodewave.runtime.notes import Notes, note
from nodewave.storage.archive import write_archive
from nodewave.storage.state import stored
from nodewave.tables import names
from nodewave.tables.cells import as_text
from nodewave.tables.ids import positions_in
from nodewave.tables.names import plain
from nodewave.tables.read import read_table
from nodewave.tables.table import Reading, Table
from nodewave.targets.labels import check_classes
from nodewave.targets.tags import find_separator, split_tags

SAVED_GRAPH = ".nwg"
LISTED = "listed"  # the class of the nodes in a list of ids alone


@stored("saved_labels", "target positions values task")
class LabelColumn(NamedTuple):
    name: str
    positions: np.ndarray
    values: pl.Series  # tags are joined as text
    task: str = "class"

    def for_fit(self, options: Any) -> np.ndarray:
        """Return the labels, with tags as lists, so that no separator is guessed again."""
        if self.task != "tags":
            return self.values.to_numpy(writable=True)
        separator = (options or {}).get("tag_separator") or ";"
        return np.fromiter((split_tags(cell, separator) for cell in self.values), dtype=object)


@stored("saved_graph", "graph labels")
class GraphWithLabels(NamedTuple):
    graph: BaseGraph
    labels: LabelColumn | None

    def check_apart(self, origin: PathLike) -> None:
        encoders = self.graph.encoded.encoders if self.graph.encoded else ()
        name = self.labels.name if self.labels else "0"  # a number is only a column's place
        if not name.isdigit() and plain(name) in (plain(encoder.name) for encoder in encoders):
            raise InputError(f"{origin} has the target {name!r} as a feature. Add --ignore.")

    def save(self, path: PathLike) -> None:
        check_graph_name(path)
        self.check_apart(path)
        if launch.is_lead():
            write_archive(path, "graph", self)


def labels_as_arrays(labels: LabelColumn | None) -> Any:
    return (labels.positions, labels.values.to_numpy()) if labels else np.empty((2, 0), dtype=int)


def check_graph_name(path: PathLike) -> None:
    if Path(path).suffix.lower() != SAVED_GRAPH:
        raise InputError(f"{path}: a saved graph is known by its suffix. End it in {SAVED_GRAPH}.")


def with_one_target(tables: list[Table], reading: Reading, is_label_file: bool) -> Any:
    """Join several target columns into one of tags, and give a bare list of ids its one class."""
    if is_label_file and reading.target is None and (last := tables[-1]).frame.width == 1:
        cells = last.frame.to_series()
        if cells.is_unique().all() and plain(cells.name) not in names.LABEL:
            listed = replace(last, frame=last.frame.with_columns(label=pl.lit(LISTED)))
            return [*tables[:-1], listed], reading
    found = [tag_columns(table, reading) for table in tables]
    if not any(found):
        if isinstance(reading.target, list | tuple):
            raise InputError(f"No table holds the targets {a_few(reading.target)}.")
        return tables, reading
    tables = [
        with_tags(table, columns) if columns else table for table, columns in zip(tables, found)
    ]
    return tables, replace(reading, target=TAGS, task="tags")


def find_target(
    tables: list[Table], reading: Reading, is_label_file: bool, saved: Any, by_kind: bool = False
) -> tuple[list[int], Any]:
    """Return the indices of the tables that have labels, and their column.

    That is the last such table or, if they list nodes ``by_kind``, all. If the last is a label
    file, only it is searched. They replace any ``saved`` ones.
    """
    if by_kind and not is_label_file:
        usual = (table.usual(names.LABEL, "--target") for table in tables)
        name = reading.target or next(filter(None, usual), None)
        if homes := [index for index, table in enumerate(tables) if table.lookup(name)]:
            return homes, tables[homes[0]].lookup(name)
        return ([], None) if name is None else ([0], tables[0].column(name, "--target"))
    wanted, last = reading.target, len(tables) - 1
    if wanted is not None and wanted == reading.name:
        raise InputError(f"The column {wanted!r} cannot be both the target and the display name.")
    tables = [table.without(table.lookup(reading.name)) for table in tables]
    if saved and not is_label_file and names.plain(wanted or saved.name) == names.plain(saved.name):
        if tables and (own := tables[-1].lookup(saved.name)):  # as a feature, it would be a leak
            return [last], own
        if wanted:
            return [], None
    for index, table in list(enumerate(tables))[::-1][: 1 if is_label_file else None]:
        found = usual_target(table, reading) if wanted is None else table.lookup(wanted)
        if found and wanted is None and not is_label_file and _is_feature(table, found, reading):
            continue
        if found is not None and (wanted is not None or not _are_names(table, found)):
            return [index], found
    if wanted is not None and not tables:
        known = f" The saved labels are {saved.name!r}." if saved else ""
        raise InputError(f"No table holds the target {wanted!r}. Add --nodes or --labels.{known}")
    if wanted is None and is_label_file:
        raise InputError(tables[-1].which_target())
    return ([], None) if wanted is None else ([last], tables[-1].column(wanted, "--target"))


def split_labels(parts: list[Nodes], homes: list[int], target: Any, is_label_file: bool) -> Any:
    """Return the labels, and the parts without the target; a label file gives no features."""
    kept, notes, origin, found = [], Notes(), parts[homes[0]].origin, []
    for index, part in enumerate(parts):
        name = part.table and part.table.lookup(target)
        if part.table and name and index in homes:
            cells = part.table.frame[name]
            found.append(pl.DataFrame({"row": part.rows.astype(int), "label": cells}).drop_nulls())
            part = part.without(name)
        elif name and not target.isdigit():
            text = f"columns of {part.origin} not used, since {origin} has the labels ({name!r})"
            part, notes = part.without(name), notes + note("target_copies", 1, text)
        if part.table and index in homes and is_label_file:
            text = f"columns of {origin} not used ({a_few(part.table.frame.columns)})"
            notes += note("unused_columns", part.table.frame.width, text)
            part = part._replace(table=None)
        kept.append(part)
    rows, values = pl.concat(found, how="vertical_relaxed")
    if not len(values):
        return None, kept, notes
    if (task := parts[homes[0]].task) == "class":
        classes = as_text(values).unique(maintain_order=True).to_list()
        check_classes(classes, len(values), f"{origin}, column {target!r}", fewest=1)
    return LabelColumn(target, rows.to_numpy(), values.alias(target), task), kept, notes


class TestLabels(NamedTuple):
    nodes: pl.Series
    labels: np.ndarray
    notes: Notes
    are_new: bool  # whether the graph has none of the table's ids


def read_labels(
    source: Any, options: Any, ids: pl.Series, is_strict: bool, may_be_bare: bool = False
) -> TestLabels:
    """Read a table's labels. Unless it is strict, their column may have another, usual name."""
    table = read_table(source, reading := Reading.of(options), "label", known := as_text(ids))
    if (status := table.lookup("status")) and "predicted" in as_text(table.frame[status]):
        raise InputError(
            f"{table.origin} holds a model's own answers (status 'predicted'), which are no "
            "labels. Keep only the rows that were checked, without that column."
        )
    (table,), reading = with_one_target([table], reading, may_be_bare)
    if not is_strict and table.lookup(reading.target) is None:
        reading = replace(reading, target=None)
    _, target = find_target([table], reading, True, None)
    part = nodes_of_table(table, reading, known, target)
    cells = part.table.frame[target]  # type: ignore[union-attr]
    if not cells.count():
        raise InputError(f"{table.origin}, column {target!r} has no label to score against.")
    nodes, are_new = part.ids.filter(cells.is_not_null()), (positions_in(ids, part.ids) < 0).all()
    labels = LabelColumn(target, np.empty(0), cells.drop_nulls(), part.task).for_fit(
        {"tag_separator": reading.tag_separator or (part.task == "tags" and find_separator(cells))}
    )
    return TestLabels(nodes, labels, part.notes, bool(are_new))


def usual_target(table: Table, reading: Reading) -> str | None:
    """Return the column of labels: one with a usual name, or the only choice."""
    if (found := table.usual(names.LABEL, "--target")) is not None:
        return found
    if (frame := table.frame).width == 1 and not table.has_header:
        return frame.columns[0]
    # Beside x, y is a coordinate. MATLAB's data sets call the labels gnd.
    if table.lookup("x") is None and (found := table.lookup("y") or table.lookup("gnd")):
        return found
    if frame.width == 2 or (frame.width == 3 and names.plain(frame.columns[0]) in names.INDEX):
        rest = table.without(find_id(table, reading)).frame.columns
        return rest[-1] if frame.width == 2 or rest[0] == frame.columns[0] else None
    if not table.has_header and frame.width > 2:
        # Numbers and then one column of words, as in the classic citation data.
        *others, last = frame[:100, 1:].cast(pl.Float64, strict=False).count().row(0)
        return frame.columns[-1] if all(others) and not last else None
    return None


def _is_feature(table: Table, name: str, reading: Reading) -> bool:
    """A node table's only column is no number to predict if every node has one."""
    cells = table.frame[name]
    if cells.dtype.is_nested() or reading.task == "number" or plain(name) in (*names.LABEL, "y"):
        return False
    values = cells.cast(pl.Float64, strict=False)
    return not values.has_nulls() and (values % 1 != 0).any()


def _are_names(table: Table, target: str) -> bool:
    """Graph files and Gephi's tables keep each node's display name under ``label``."""
    cells, is_graph = table.frame[target], file_kind(table.origin) in GRAPH_FILES
    may_be = len(cells) > 10 or is_graph or (table.frame.width > 2 and target == "Label")
    is_text = (
        cells.dtype == pl.String
        and not cells.has_nulls()
        and (is_graph or not cells.str.contains(r"^[-\d.,]+$|[;|]").any())
    )
    return may_be and is_text and cells.n_unique() > 0.9 * len(cells)
