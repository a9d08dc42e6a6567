"""Tables that other tools write in ways of their own, and the formats that are not read."""

import re
from dataclasses import replace
from pathlib import Path

from nodewave.runtime.errors import InputError
from nodewave.runtime.files import file_kind
from nodewave.tables.table import Table

NEO4J = re.compile(r"(.*):(ID|START_ID|END_ID|LABEL|TYPE|IGNORE)(?:\((.+)\))?")
NEO4J_TYPE = r":(int|long|short|byte|float|double|boolean|string|char|date|datetime)(\[\])?$"
KONECT = re.compile(r"% (bip|sym|asym) \w+")
AS_CSV = "Open it with the tool that wrote it, and save its tables as CSV or Parquet."
AS_GRAPHML = "Open it in Gephi or igraph, and save it as GraphML."
# By name: the suffixes, how such a text begins, and the way out.
UNREAD = {
    "Graphviz DOT": (".dot .gv", r"(strict )?(di)?graph\b[^,;\t\n]*\n?\{", AS_GRAPHML),
    "GUESS GDF": (".gdf", r"nodedef>", AS_GRAPHML),
    "UCINET DL": (".dl", r"dl\s+n\s*=", AS_GRAPHML),
    "Netdraw VNA": (".vna", r"\*(node|tie) data", AS_GRAPHML),
    "DIMACS": (".dimacs .clq .col .gr", r"(c\b.*\n)*p (edge|col|sp|max) \d", AS_GRAPHML),
    "NetworkX's multiline list": (
        "",
        r"#.*\n# GMT .*\n#.*\n(\S+ \d+\n)+\S+ \{",
        "Write it with networkx.write_edgelist.",
    ),
    "LEDA": (".gw .leda", r"LEDA\.GRAPH", "Convert it with networkx.read_leda."),
    "graph6": (".g6 .s6", "", "Convert it with networkx.read_graph6."),
    "METIS": (".metis", "", "Put each node's number at the start of its row."),
    "TGF": (".tgf", "", "Split it at the line # into a node table and an edge list."),
    "a Gephi or Cytoscape session": (".gephi .cys .xgmml .cx", "", "Export it as GraphML."),
    "RDF": (
        ".nt .ttl .rdf .owl .n3",
        r"@prefix|<http\S+> <",
        "Write its triples as CSV with rdflib.",
    ),
    "R data": (".rds .rdata .rda", "", "Save its tables with write.csv."),
    "a pickle, which could run code": (
        ".pkl .pickle .gpickle .pt .pth",
        "",
        "Load it yourself, and pass the object in Python.",
    ),
    "HDF5": (".h5 .hdf5 .h5ad", "", "Save its arrays with numpy.savez."),
    "an EEG recording": (
        ".edf .bdf .fif .set",
        "",
        "Cut it into epochs with MNE, and save those as .npz.",
    ),
    "a database": (".db .sqlite .sqlite3 .duckdb", "", AS_CSV),
    "a statistics file": (".dta .sav .sas7bdat .arff", r"(%.*\n)*@relation", AS_CSV),
    "an archive": (".zip .tar .tgz .7z .rar .bz2 .xz", "", "Unpack it, and name the file in it."),
    "Pajek": ("", r"\*(network|vertices)\b", "End its name in .net, and give it as the edges."),
    "XML": (
        ".xml",
        r"<\?xml|<graphml|<gexf",
        "If it is GraphML or GEXF, end its name so, and give it as the edges.",
    ),
    "JSON": (
        ".json .jsonl .ndjson",
        r'\[?\s*\{\s*"',
        "Node-link JSON named .json is read as the edges. Save a table as CSV.",
    ),
}


def check_suffix(path: Path) -> None:
    _refuse(
        path,
        [name for name, (suffixes, *_) in UNREAD.items() if file_kind(path) in suffixes.split()],
    )


def check_start(path: Path, head: str) -> None:
    starts = ((name, start) for name, (_, start, _) in UNREAD.items() if start)
    _refuse(path, [name for name, start in starts if re.match(start, head.lstrip(), re.IGNORECASE)])


def _refuse(path: Path, found: list[str]) -> None:
    if found:
        raise InputError(
            f"{path} is {found[0]}, which is not read as a table. {UNREAD[found[0]][2]}"
        )


def with_konect_names(table: Table, first_comment: str) -> Table:
    """KONECT's first line says whether the two sides are numbered apart, or are without order."""
    if not (found := KONECT.match(first_comment)):
        return table
    kinds = ("left", "right") if found[1] == "bip" else ()
    frame = table.frame.rename(
        dict(zip(table.frame.columns, ("source", "target", "weight", "time")))
    )
    return replace(
        table,
        frame=frame,
        has_header=True,
        all_columns=(),
        kinds=kinds,
        directed=found[1] == "asym",
    )


def without_neo4j_names(table: Table) -> Table:
    """Give the columns of Neo4j's import files plain names, and keep their id spaces."""
    found = {m[2]: m for name in table.frame.columns if (m := NEO4J.fullmatch(name))}
    if found.keys().isdisjoint(("ID", "START_ID")):
        return table
    plain = {"ID": "id", "START_ID": "source", "END_ID": "target", "TYPE": "type"}
    unused = [name for name in table.frame.columns if name.endswith(":IGNORE")]
    if (label := found.get("LABEL")) and table.frame[label[0]].n_unique() == 1:  # the table's kind
        unused.append(label[0])
    names = {name: re.sub(NEO4J_TYPE, "", name) for name in table.frame.columns}
    frame = table.frame.drop(unused).rename(
        names | {m[0]: plain[r] for r, m in found.items() if r in plain}, strict=False
    )
    spaces = [found[role][3] for role in ("ID", "START_ID", "END_ID") if role in found]
    return replace(table, frame=frame, all_columns=(), kinds=tuple(spaces) if all(spaces) else ())
