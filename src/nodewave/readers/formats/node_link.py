"""Node-link JSON, as D3, NetworkX, Cytoscape.js and graphology write it."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from nodewave.readers.formats.networkx_graphs import attributes
from nodewave.readers.network import Network, among
from nodewave.runtime.errors import InputError
from nodewave.runtime.files import opening
from nodewave.tables.cells import as_text, series_of
from nodewave.tables.delimited import read_text
from nodewave.tables.ids import given_ids, positions_in
from nodewave.tables.table import Reading, Table


def read_node_link(path: Path, reading: Reading) -> Network:
    with opening(path, RecursionError):
        tree = json.loads(read_text(path, reading.encoding))
    tree = tree.get("elements", tree) if isinstance(tree, dict) else {}
    nodes, links = (_records(tree, path, keys) for keys in (["nodes"], ["links", "edges"]))
    key = next((k for k in ("id", "key", "name") if all(k in node for node in nodes)), None)
    ids = given_ids(key and series_of([node[key] for node in nodes]), len(nodes))
    frame = pl.DataFrame(
        attributes(links, ("id", "key", "index"), {"weight": 1.0}) or {"source": [], "target": []}
    )
    ends = [end for end in frame if end.name in ("source", "target") and end.dtype.is_integer()]
    if any((positions_in(ids, as_text(end)) < 0).any() for end in ends) and key != "id":
        # D3 names an end by its place in the list.
        frame = frame.with_columns(
            e.replace_strict(range(len(ids)), ids, default=None) for e in ends
        )
    edges = among(ids, Table(str(path), frame), reading)._replace(has_rows=False)
    if isinstance(directed := tree.get("directed"), bool):
        edges = edges._replace(directed=directed)
    columns = attributes(nodes, ("id", key, "index"), {})
    return Network(edges, Table(str(path), pl.DataFrame([ids, *columns])))


def _records(tree: Any, path: Path, keys: list[str]) -> list[dict[str, Any]]:
    found = next((tree[key] for key in keys if key in tree), None)
    if not isinstance(found, list) or not all(isinstance(item, dict) for item in found):
        raise InputError(
            f'{path} is no node-link JSON, which is {{"nodes": [{{"id": …}}], "links": '
            '[{"source": …, "target": …}]}. Write it so, or as a table with an edge a row.'
        )
    inner = ((item.pop("data", None) or item.pop("attributes", {}), item) for item in found)
    return [item | own if isinstance(own, dict) else item for own, item in inner]
