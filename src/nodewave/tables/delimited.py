"""Cut CSV, TSV and whitespace-separated text into cells."""

import csv
import gzip
import io
import re
from itertools import islice
from pathlib import Path
from typing import Any

import clevercsv
import polars as pl

from nodewave.runtime.errors import InputError
from nodewave.runtime.limits import MAX_COLUMNS, check_limit
from nodewave.runtime.notes import Notes, note
from nodewave.tables.dialects import check_start, check_suffix, with_konect_names
from nodewave.tables.names import HEADER_WORDS, plain
from nodewave.tables.output import unguard
from nodewave.tables.table import Reading, Table

SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
# A mark that runs into a word may be an id, such as a hashtag.
COMMENTS = re.compile(r"(?:[ \t]*(?:[#%](?:[\s#%=*-].*)?|sep=.)?\n)*")
NETWORKX = re.compile(r"\S+ \S+ \{('.*)?\}\n")  # as write_edgelist puts an edge's attributes
SAMPLE = 8_000  # characters that show the dialect


class UnevenRows(InputError):
    """Some row has more cells than the others."""


def read_text(path: Path, encoding: str) -> str:
    """Return the file's text with plain line ends."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as file:
            text = file.read().decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text. Name its encoding with --encoding (Excel on Windows "
            "writes cp1252 or utf-16), or save it as UTF-8."
        ) from error
    except LookupError as error:
        raise InputError(f"--encoding {encoding!r} is not a known encoding.") from error
    if "\0" in text[:SAMPLE]:
        raise InputError(f"{path} is not {encoding} text. If it is UTF-16, add --encoding utf-16.")
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    # NetworkX opens its lists with the command that wrote them, right after the mark.
    return f"# {text[1:]}" if re.match(r"#.*\n# GMT ", text) else text


def read_cells(path: Path, reading: Reading) -> Table:
    """Return every row below the comment lines as text, with null for an empty cell."""
    check_suffix(path)
    text = read_text(path, reading.encoding)
    check_start(path, text[:SAMPLE])
    comments = COMMENTS.match(text).group().splitlines()  # type: ignore[union-attr]
    text = text[sum(map(len, comments)) + len(comments) :]
    if NETWORKX.match(text):
        text = "source target weight\n" + re.sub(r"(?m) \{.*\}$", _weight_in, text)
    separator = _separator(text, str(path), reading)
    if comments and _names_columns(comments[-1], text, separator):
        text = comments.pop().lstrip("#% \t") + "\n" + text
    n_comments = sum(map(bool, comments))
    if "#" in text and "\n#" in text:  # a later comment is one only if it cannot be a row
        rest = ".*" if separator == " " else f'[^"\n{separator}]*'
        text, n_later = re.subn(rf"\n#(?: {rest})?(?=\n|$)", "\n", text)
        n_comments += n_later
    if separator == " " and any(gap in text for gap in ("\t", "  ", "\n ", " \n")):
        single = pl.Series([text]).str.replace_all(r"[ \t]+", " ")
        text = single.str.replace_all(r"(?m)^ | $", "").item()
    # Quotes that open no cell, as in 5" disk, are ordinary characters.
    quoted = '"' in text and (text[0] == '"' or '\n"' in text or f'{separator}"' in text)
    padded = separator != " " and any(space in text for space in " \t\xa0" if space != separator)
    guarded = "'" in text
    width = _width(_head(text), separator, quoted, str(path))
    data = text.encode()
    del text
    schema = {str(number + 1): pl.String for number in range(width)}
    dialect: Any = {"separator": separator, "quote_char": '"' if quoted else None}
    try:
        frame = pl.read_csv(
            data, has_header=False, schema=schema, missing_columns="insert", **dialect
        )
    except pl.exceptions.PolarsError as error:
        problem = _first_problem(data.decode(), separator, quoted, width, len(comments))
        raise UnevenRows(f"{path}, {problem}") from error
    notes = note("comments", n_comments, f"comment lines in {path.name}")
    if padded:
        frame, trimmed = trim(frame, path.name)
        notes += trimmed
    elif quoted:
        frame = frame.select(pl.all().replace("", None))
    if guarded:
        frame = frame.select(unguard(pl.all()))
    first = len(comments) + 1
    table = Table(str(path), frame, False, range(first, first + frame.height), notes)
    return with_konect_names(table, next(iter(comments), ""))


def read_rows(path: Path, reading: Reading, separators: str = "\t,;| ") -> pl.Series:
    """Return a list of cells for each row, cut at the first of the ``separators`` that occurs."""
    text = re.sub(r"(?m)^\s*[#%](\s.*)?$", "", read_text(path, reading.encoding))
    usual = next((mark for mark in separators if mark in text), " ")
    separator = SEPARATORS.get(chosen := reading.separator or usual, chosen)
    cells = pl.Series(text.split("\n")).str.extract_all(f'"[^"]*"|[^{pl.escape_regex(separator)}]+')
    bare = pl.element().str.strip_chars(' \t"')
    rows = cells.list.eval(bare.filter(bare != ""))
    return rows.filter(rows.list.len() > 0)


def trim(frame: pl.DataFrame, origin: str) -> tuple[pl.DataFrame, Notes]:
    trimmed = frame.select(pl.all().str.strip_chars())
    count = sum((before != after).sum() for before, after in zip(frame, trimmed))
    notes = note("trimmed", int(count), f"cells of {origin} with outer spaces, trimmed")
    return trimmed.select(pl.all().replace("", None)), notes


def _weight_in(attributes: re.Match[str]) -> str:
    weight = re.search(r"'weight': (?:np\.\w+\()?([^,)}]+)", attributes[0])
    return f" {weight[1] if weight else 1}"


def _head(text: str) -> str:
    """Return whole lines from the top: about `SAMPLE` characters, and at least four lines."""
    end = -1
    for _ in range(4):
        end = text.find("\n", end + 1) % (len(text) + 1)
    return text[: text.find("\n", max(end, SAMPLE)) % (len(text) + 1)]


def _separator(text: str, origin: str, reading: Reading) -> str:
    if not text or text.isspace():
        raise InputError(f"{origin} has no rows.")
    if reading.separator is not None:
        separator = SEPARATORS.get(reading.separator, reading.separator)
        if len(separator.encode()) != 1 or separator in '"\n':
            raise InputError(f"--separator takes one character, tab or space, not {separator!r}.")
        return separator
    # Quoted text and padding say nothing about the separator, and the far end of a line no more
    # than its start.
    sample = re.sub(r'"[^"]*"', "x", _head(text))
    sample = re.sub(r" *([,;|\t]) *|( ) +", r"\1\2", sample)
    lines = [line.strip(" ")[: SAMPLE // 4] for line in sample.split("\n") if line.strip()]
    # Spaces are inside the cells if some line has none, and another mark is on all.
    has_mark = any(all(mark in line for line in lines) for mark in ",;\t|")
    marks = ",;\t|" if has_mark and any(" " not in line for line in lines) else ",;\t| "
    dialect = clevercsv.Detector().detect("\n".join(lines[:40]), delimiters=list(marks))
    if dialect is None:
        raise InputError(f"{origin}: its separator is unclear. Name it with --separator.")
    return dialect.delimiter or ","


def _names_columns(comment: str, text: str, separator: str) -> bool:
    """Say whether the last comment is a header, as NumPy and SNAP write it."""
    lines = comment.lstrip("#% \t"), text[: text.find("\n") % (len(text) + 1)]
    names, cells = (line.split(separator.strip(" ") or None) for line in lines)
    known = [bool(HEADER_WORDS.intersection(map(plain, row))) for row in (names[:1], cells)]
    return len(names) == len(cells) and known == [True, False]


def _width(head: str, separator: str, quoted: bool, origin: str) -> int:
    bare = re.sub(r'"[^"]*(?:"|$)', "", head) if quoted else head
    width = 1 + max(line.count(separator) for line in islice(bare.split("\n"), 30))
    check_limit(f"Columns in {origin}", width, MAX_COLUMNS, "Give sparse features as an .npz file.")
    return width


def _first_problem(text: str, separator: str, quoted: bool, width: int, skipped: int) -> str:
    advice = 'Put a cell that holds a separator or a quote in quotes, and write its quotes as "".'
    number, quoting = skipped, csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    rows = csv.reader(io.StringIO(text), delimiter=separator, quoting=quoting, strict=True)  # type: ignore[arg-type]
    try:
        for number, row in enumerate(rows, skipped + 1):
            if len(row) > width:
                return f"row {number}: {len(row)} cells, where the others have {width}. {advice}"
            if text.count('"') % 2 and sum(cell.count('"') for cell in row) % 2:
                return f"row {number}: a stray quote. {advice}"
    except csv.Error:
        return f"row {number + 1}: a quote does not close its cell. {advice}"
    return f"has a stray quote. {advice}"
