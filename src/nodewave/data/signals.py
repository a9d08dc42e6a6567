"""Many signals on the same nodes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from nodewave.features.leaks import filled_on_one_side, leak_notes, matching_columns
from nodewave.linalg.matrices import Matrix, entries, medians
from nodewave.linalg.rows import BLOCK, LazyRows, row_blocks
from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.notes import Notes, note
from nodewave.tables.cells import as_text


class Signals(NamedTuple):
    """``values`` is (n_signals, n_nodes * n_channels); ``columns`` name the nodes, if known."""

    values: Matrix
    n_nodes: int
    n_channels: int = 1
    columns: tuple[str, ...] | None = None
    ids: pl.Series | None = None  # of the signals
    groups: pl.Series | None = None  # such as subjects, which no split may cut
    notes: Notes = ()

    def take(self, rows: np.ndarray) -> "Signals":
        """Return the signals at these rising positions. Those of a large array are not copied."""
        if len(rows) == (values := self.values).shape[0]:
            return self
        if sparse.issparse(values) or np.prod(values.shape) < 8 * BLOCK:
            return self._replace(values=values[rows], ids=None, groups=None)
        return self._replace(
            values=LazyRows(len(rows), lambda part: values[rows[part]]), ids=None, groups=None
        )

    def named(self, name: str) -> "Signals":
        """Return the signal with that id or, if they have none, that row from 0."""
        ids = as_text(
            pl.int_range(self.values.shape[0], eager=True) if self.ids is None else self.ids
        )
        if (row := ids.index_of(name)) is None:
            raise InputError(f"There is no signal {name!r}. Their ids look like {a_few(ids, 3)}.")
        return self.take(np.array([row]))

    def gap_note(self) -> Notes:
        blocks = row_blocks(self.values) if self.values.dtype.kind == "f" else []
        gaps = sum(np.isnan(entries(self.values[rows])).sum() for rows in blocks)
        return note("imputed", gaps, "empty cells, filled with the node's usual value")

    def like(
        self, columns: Sequence[str] | None, shape: tuple[int, int], optional: Sequence[str] = ()
    ) -> "Signals":
        """Return the signals laid out as others are, with these columns, nodes and channels."""
        signals = self
        if columns and self.columns and self.columns != tuple(columns):
            nodes = self.positions(columns, optional).clip(0)  # any value serves for an unused node
            flat = (nodes[:, None] * self.n_channels + np.arange(self.n_channels)).ravel()
            values = LazyRows(self.values.shape[0], lambda rows: self.values[rows][:, flat])
            signals = self._replace(values=values, n_nodes=len(nodes), columns=tuple(columns))
        if signals.is_long and signals.n_nodes == shape[0] and signals.n_channels != shape[1]:
            signals = signals._of_length(shape[1])
        if (signals.n_nodes, signals.n_channels) != shape:
            raise InputError(
                f"The model takes signals with {shape[0]} nodes and {shape[1]} channels, not "
                f"{signals.n_nodes} and {signals.n_channels}. Leave out columns that are no nodes."
            )
        return signals

    @property
    def is_long(self) -> bool:
        """Whether they were gathered from a long table, whose recordings may have any length."""
        return any(found.kind == "long_table" for found in self.notes)

    def _of_length(self, n_steps: int) -> "Signals":
        x = self.values[:].reshape(-1, self.n_nodes, self.n_channels)
        if self.n_channels > 2 * n_steps:
            raise InputError(
                f"Recordings have up to {self.n_channels:,} steps, and those of training "
                f"{n_steps:,}. Cut them alike, and name the column of the pieces with --id."
            )
        text = f"recordings longer than any in training, cut to {n_steps:,} steps"
        notes = self.notes + note(
            "cut_recordings", (~np.isnan(x[..., n_steps:])).any(axis=(1, 2)).sum(), text
        )
        x = np.pad(
            x[..., :n_steps],
            [(0, 0), (0, 0), (0, max(n_steps - self.n_channels, 0))],
            constant_values=np.nan,
        )
        return self._replace(values=x.reshape(len(x), -1), n_channels=n_steps, notes=notes)

    def positions(self, names: Sequence[str], optional: Sequence[str] = ()) -> np.ndarray:
        """Return the column of each name, in any case, and refuse a name that is missing."""
        own = self.columns or ()
        positions = {name.casefold(): place for place, name in enumerate(own)}
        positions |= {name: place for place, name in enumerate(own)}
        found = np.array(
            [positions.get(name, positions.get(name.casefold(), -1)) for name in names]
        )
        if missing := [n for n, place in zip(names, found) if place < 0 and n not in optional]:
            raise InputError(
                f"The signals lack the column {a_few(missing)} (missing: {len(missing):,}). "
                f"Their columns are {a_few(own)}."
            )
        return found

    def leaks(self, rows: np.ndarray, labels: np.ndarray, others: np.ndarray) -> Any:
        """Return the columns that give away the labels of ``rows``, their nodes, and notes.

        The ``others`` have no label.
        """
        step, values = len(rows) // 2000 + 1, self.values
        copies = matching_columns(values[rows[::step]], labels[::step])
        copies &= not copies.all()  # noise-free signals, not a leak beside them
        one_sided = np.zeros_like(copies)
        if len(others) and not sparse.issparse(values):
            sides = np.stack([np.isin(np.arange(values.shape[0]), side) for side in (rows, others)])
            usual, blocks = medians(values[others[:2000]]), row_blocks(values)
            one_sided = filled_on_one_side(lambda part: ~np.isnan(values[part]), blocks, sides)
            one_sided |= filled_on_one_side(
                lambda part: abs(values[part] - usual) > 0, blocks, sides
            )
            one_sided &= ~copies & (not one_sided.all())
        nodes = np.array(self.columns or range(self.n_nodes), dtype=str).repeat(self.n_channels)
        names = [dict.fromkeys(nodes[found].tolist()) for found in (copies, one_sided)]
        return np.flatnonzero(copies | one_sided), (*names[0], *names[1]), leak_notes(*names)
