"""Decide which values are labels, and refuse those that are no classes."""

import re
import unicodedata
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import polars as pl

from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.limits import MAX_CLASSES, check_limit
from nodewave.runtime.notes import Notes, note
from nodewave.tables import cells
from nodewave.tables.table import Reading, Table

DOUBTFUL = ("na", "none", "unknown", "unlabelled", "unlabeled", "-")
# These are asked about only if most rows have them.
PLACEHOLDERS = {"tbd", "tba", "todo", "to do", "pending", "missing", "unassigned", "unclassified"}
PLACEHOLDERS |= {"undefined", "not labelled", "not labeled", "no label", "n.a.", "--", "??", "???"}
MINUS_ONE = ("-1", "-1.0")


def label_column(table: Table, name: str, reading: Reading) -> tuple[pl.Series, Notes]:
    """Return a file's labels with one spelling for each class, and null where there is none."""
    given, place = cells.whole_numbers(table.frame[name]), f"{table.origin}, column {name!r}"
    if given.dtype.is_nested():
        raise InputError(f"{place} holds several labels a row. For tags, use --task tags.")
    text = cells.as_text(given)
    seen = text.drop_nulls().unique(maintain_order=True).to_list()
    spelling = {label: unicodedata.normalize("NFC", label).strip() for label in seen}
    common = [
        w for w in seen if w.casefold() in PLACEHOLDERS and 2 * (text == w).sum() > text.count()
    ]
    doubtful = *DOUBTFUL, *map(str.casefold, common)
    blank = _blank(set(spelling.values()), reading.unlabelled, doubtful, place)
    spelling = {label: clean for label, clean in spelling.items() if clean not in blank}
    classes, first_forms = set(spelling.values()), dict[str, str]()
    were_floats = cells.are_floats(pl.Series(list(classes), dtype=pl.String))
    for label, clean in spelling.items():
        if clean.endswith(".0") and (were_floats or clean[:-2] in classes):
            clean = clean[:-2]
        elif were_floats:
            clean = cells.text_of(float(clean))
        first = first_forms.setdefault(clean.casefold(), clean)
        if first != clean and reading.label_case is None:
            raise InputError(
                f"{place}: the labels {a_few([first, clean])} differ only by case. Add "
                "--label-case merge if they are one class, or --label-case keep if they are not."
            )
        spelling[label] = clean if reading.label_case == "keep" else first
    labels = text.replace_strict(spelling, default=None, return_dtype=pl.String)
    notes = note("respelled_labels", (labels != text).sum(), "labels respelled as their class")
    if given.dtype.is_numeric() or given.dtype == pl.Boolean:
        labels = cells.whole_numbers(cells.blanked(given, labels.is_null()))
    return labels, notes


def spelled_as(names: Collection[str]) -> Callable[[str], str]:
    """Return a function that tidies a later label, and refuses a known one in another case."""
    folded = {name.casefold(): name for name in names}

    def spelled(label: str) -> str:
        clean = label if label in names else unicodedata.normalize("NFC", label).strip()
        if clean not in names and clean.casefold() in folded:
            raise InputError(
                f"The label {label!r} differs only by case from the model's "
                f"{folded[clean.casefold()]!r}. Write it so."
            )
        return clean

    return spelled


def label_array(labels: Any, n_rows: int | None = None, what: str = "") -> np.ndarray:
    """Return labels as a flat array, of which there must be one for each of ``n_rows``."""
    values = cells.flat_array(labels)
    items = values.flat if values.dtype == object else ()
    if values.ndim != 1 or any(isinstance(v, list | tuple | set | np.ndarray) for v in items):
        raise InputError(
            "The labels must be a flat sequence with one class each, not several labels a row "
            f"or a one-hot matrix (their shape is {values.shape}). For tags, use NodeTagger."
        )
    if n_rows not in (None, len(values)):
        raise InputError(f"There are {n_rows:,} {what} and {len(values):,} labels.")
    return values


def labelled_rows(labels: np.ndarray, unlabelled: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the values that are labels, and those values."""
    items = labels.tolist()
    text = {label: "" if cells.is_absent(label) else cells.text_of(label) for label in set(items)}
    blank = _blank({"", *text.values()}, unlabelled, (), "The labels")
    rows = np.flatnonzero([text.get(label, "") not in blank for label in items])  # NaN is no key
    return rows, labels[rows]


def check_classes(classes: Collection[str], n_labels: int, place: str, fewest: int = 2) -> None:
    """Refuse too few classes, a continuous target, and several labels a row."""
    if len(classes) < fewest:
        found = f"only the class {a_few(classes)}" if classes else "no label"
        raise InputError(f"{place}: there is {found}. Give examples of at least two classes.")
    are_numbers = all(cells.NUMBER.fullmatch(c) and len(re.findall("[.,]", c)) < 2 for c in classes)
    if are_numbers and is_continuous(
        np.array([float(c.replace(",", ".")) for c in classes]), n_labels
    ):
        raise InputError(
            f"{place}: {len(classes):,} different numbers such as {a_few(classes, 3)} look like a "
            "continuous target, not classes. Use NodeRegressor or SignalRegressor, with --task "
            "number."
        )
    check_limit(f"{place}, classes", len(classes), MAX_CLASSES, "Is it the right column?")
    if label := several_in_one(classes):
        raise InputError(
            f"{place}: {label!r} holds several labels. Use NodeTagger, with --task tags."
        )


def several_in_one(labels: Collection[str]) -> str | None:
    """Return a label that is a list of others, if there is one."""
    known, found = set(labels), []
    for label in labels:
        parts = {part.strip(" '\"") for part in re.split(r"[;,|]", label.strip("[]"))}
        is_list = label.startswith(("['", '["')) or (parts & known and re.search("[;|]", label))
        if len(parts) > 1 and (parts <= known or is_list):
            return label
        found += [(label, parts)] * bool(re.search("[;|]", label))
    # Or the same parts come in several mixes and numbers.
    is_mixed = len({len(parts) for _, parts in found}) > 1 or 0 < len(found) < len(known)
    n_parts = sum(len(parts) for _, parts in found)
    return (
        found[0][0]
        if is_mixed and len(set().union(*(p for _, p in found))) < 0.6 * n_parts
        else None
    )


def is_continuous(values: np.ndarray, n_labels: int) -> bool:
    """Judge the distinct ``values`` of so many labels."""
    mostly_distinct, values = 2 * len(values) > n_labels, values[np.isfinite(values)]
    if (values % 1).any():
        return mostly_distinct or len(values) > 20
    return bool(mostly_distinct and len(values) > 50 and np.ptp(values) > 3 * len(values))


def _blank(labels: set[str], unlabelled: Any, doubtful: Collection[str], place: str) -> set[str]:
    """Return the labels that stand for no label, and ask about those that may."""
    blank = {label for label in labels if label.casefold() in cells.UNLABELLED}
    if unlabelled is not None:
        marks = unlabelled if isinstance(unlabelled, list | tuple) else [unlabelled]
        blank |= {cells.text_of(mark) + end for mark in marks for end in ("", ".0")}
        if "" in marks:
            return blank
    for label in sorted(rest := labels - blank):
        if label.casefold() in doubtful or (label in MINUS_ONE and len(rest) > 2):
            literal = label if label in MINUS_ONE else repr(label)
            raise InputError(
                f"{place}: {label!r} could mean that there is no label. Add "
                f"--unlabelled {literal} if so, or --unlabelled '' to keep it as a class."
            )
    return blank
