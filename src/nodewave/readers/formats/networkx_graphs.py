"""NetworkX graphs, and the files that NetworkX reads: GraphML, GEXF and GML."""

import gzip
import io
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import polars as pl

from nodewave.readers.edge_tables import edges_of_table
from nodewave.readers.network import Network
from nodewave.runtime.errors import InputError
from nodewave.runtime.files import file_kind, opening
from nodewave.tables import names
from nodewave.tables.cells import series_of, text_of
from nodewave.tables.delimited import read_text
from nodewave.tables.ids import given_ids
from nodewave.tables.table import Reading, Table

DRAWING = ("viz", "graphics")  # attributes that say how to draw a node
GML_EXPONENT = r'"[^"]*"|#.*|(?<![\w.])(\d+)\.?(\d*)[eEdD]([-+]?\d+)\b'
GEXF = rb"https?://(?:www\.)?gexf\.net/1\.[123](?:draft)?"


def of_networkx(graph: Any, reading: Reading, origin: str) -> Network:
    name = (lambda node: node) if all(type(node) is int for node in graph) else text_of
    ids = given_ids([name(node) for node in graph], len(graph))
    links, sides = list(graph.edges(data=True)), enumerate(names.ENDS[0])
    ends = [series_of([name(link[i]) for link in links], end).cast(ids.dtype) for i, end in sides]
    usual = graph.graph.get("edge_default", {})
    details = attributes(
        [usual | link[2] for link in links], ("id", *names.ENDS[0]), {"weight": 1.0}
    )
    table = Table(origin, pl.DataFrame(ends + details), decimal=reading.decimal)
    edges = edges_of_table(table, reading, ids)._replace(
        has_rows=False, directed=graph.is_directed()
    )
    records = [graph.graph.get("node_default", {}) | data for _, data in graph.nodes(data=True)]
    details = attributes(records, ("id", *DRAWING), {})
    return Network(edges, Table(origin, pl.DataFrame([ids, *details]), decimal=reading.decimal))


def attributes(records: list[Any], skipped: Any, defaults: dict[str, Any]) -> list[pl.Series]:
    keys = dict.fromkeys(key for record in records for key in record if key not in skipped)
    return [series_of([r.get(key, defaults.get(key)) for r in records], str(key)) for key in keys]


def read_graph_file(path: Path, reading: Reading) -> Network:
    try:
        import networkx as nx
    except ImportError as error:
        raise InputError(f"Reading {path} needs NetworkX: pip install networkx") from error
    with opening(path, nx.NetworkXException, SyntaxError, LookupError, TypeError):
        if file_kind(path) == ".gml":
            graph = nx.parse_gml(_plain_gml(read_text(path, reading.encoding)), label=None)
        else:
            data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            if file_kind(path) == ".graphml":
                graph = nx.read_graphml(io.BytesIO(_flattened(data)))
            else:  # each release of NetworkX knows only some spellings of the namespace
                graph = nx.read_gexf(
                    io.BytesIO(re.sub(GEXF, b"http://www.gexf.net/1.2draft", data))
                )
    return of_networkx(graph, reading, str(path))


def _plain_gml(text: str) -> str:
    # NetworkX refuses repeated edges unless the file declares them.
    if not re.search(r"\bmultigraph\s+1", text):
        text = re.sub(r"(?m)^\s*graph\s*\[", "graph [ multigraph 1 ", text, count=1)
    # It also takes 2e-05 for the number 2 and an attribute named e-05.
    return re.sub(GML_EXPONENT, lambda m: f"{m[1]}.{m[2] or 0}e{m[3]}" if m[1] else m[0], text)


def _flattened(data: bytes) -> bytes:
    """Move the nodes and edges of all graphs into the first, which is all that NetworkX reads."""
    if len(re.findall(rb"<(?:\w+:)?graph[\s>]", data)) < 2:
        return data
    root = ElementTree.fromstring(data)
    first, *others = root.findall(".//{*}graph")
    for parent in [root, *root.findall(".//{*}node")]:
        parent[:] = [child for child in parent if child not in others]
        parent.attrib.pop("yfiles.foldertype", None)
    for graph in others:
        first.extend([*graph.findall("{*}node"), *graph.findall("{*}edge")])
    return ElementTree.tostring(root)
