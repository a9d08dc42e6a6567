"""Pajek's ``.net``. NetworkX's reader loses lists of neighbours, and nodes that share a name."""

import re
from pathlib import Path

import polars as pl

from nodewave.readers.network import Network, among
from nodewave.runtime.errors import InputError
from nodewave.runtime.files import opening
from nodewave.tables.cells import NUMBER
from nodewave.tables.delimited import read_text
from nodewave.tables.ids import given_ids
from nodewave.tables.table import Reading, Table


def read_pajek(path: Path, reading: Reading) -> Network | None:
    """Return None for another kind of file with this suffix. Nodes go by their numbers, from 1."""
    names, blocks, n_nodes, n_first = dict[int, str](), [], 0, 0
    with opening(path, IndexError):
        text = re.sub(r"(?m)^\s*%.*", "", read_text(path, reading.encoding))
        _, *sections = re.split(r"(?m)^\s*\*", text)
        for section in sections:
            words = (re.findall(r'"[^"]*"|\S+', line) for line in section.split("\n"))
            (title, *details), *lines = filter(None, words)
            title, kind = title.lower(), details[-1].strip('":') if details else "edge"
            if title == "vertices" and not n_nodes:
                n_nodes, n_first = map(int, [*details, 0][:2])  # a second mode follows the first
                names = {int(line[0]): line[1].strip('"') for line in lines if line[1:]}
            elif title in ("arcs", "edges", "arcslist", "edgeslist", "matrix"):
                is_one_way = title.startswith("arcs") or (title == "matrix" and not n_first)
                blocks.append((is_one_way, kind, _edges(title, lines, n_first)))
            elif title != "network":
                raise InputError(f"{path} has a section *{title}. Save the network alone, as .net.")
    has_arcs, rows = any(is_one_way and own for is_one_way, _, own in blocks), []
    for is_one_way, kind, own in blocks:
        back = [(b, a, weight) for a, b, weight in own] if has_arcs and not is_one_way else []
        rows += [(*edge, kind) for edge in own + back]
    if not sections:
        return None
    schema = {"source": pl.Int64, "target": pl.Int64, "weight": pl.Float64, "type": pl.String}
    frame = pl.DataFrame(rows, schema, orient="row")
    frame = frame.drop(
        c.name for c in frame[:, 2:] if (c == (1 if c.name == "weight" else "edge")).all()
    )
    edges = among(given_ids(None, n_nodes) + 1, Table(str(path), frame), reading)
    aliases = pl.Series([names.get(node) for node in range(1, n_nodes + 1)], dtype=pl.String)
    return Network(edges._replace(directed=has_arcs), aliases=aliases)


def _edges(title: str, lines: list[list[str]], offset: int) -> list[tuple[int, int, float]]:
    if title == "matrix":
        cells = (
            (i, j + offset, float(w))
            for i, line in enumerate(lines, 1)
            for j, w in enumerate(line, 1)
        )
        return [cell for cell in cells if cell[2]]
    if title.endswith("list"):
        return [(int(node), abs(int(other)), 1.0) for node, *others in lines for other in others]
    return [
        (int(a), int(b), float(w[0]) if w and NUMBER.fullmatch(w[0]) else 1.0) for a, b, *w in lines
    ]
