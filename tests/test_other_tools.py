"""Files as other tools write them: each gives the right graph, or an error that names the cause."""

import gzip
import json
import subprocess
import sys
import unicodedata
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
from conftest import told

import nodewave as nw

PAIRS = ["ab", "ac", "bc", "cd", "de", "df", "ef"]
MATRIX = nx.to_numpy_array(nx.Graph(map(tuple, PAIRS)), nodelist=[*"abcdef"], dtype=int)


def pairs(graph, names=None):
    ids = [str(node) if names is None else names[str(node)] for node in graph.ids]
    return sorted({"".join(sorted(ids[i] + ids[j])) for i, j in zip(*graph.adjacency.nonzero())})


def rows(pattern, header=""):
    return header + "".join(
        pattern.format(*pair, ("binds", "blocks")[i % 2]) + "\n" for i, pair in enumerate(PAIRS)
    )


def grid(header="", names=None, separator=","):
    cells = (
        [*names[i : i + 1], *map(str, row)] if names else map(str, row)
        for i, row in enumerate(MATRIX)
    )
    return header + "".join(separator.join(row) + "\n" for row in cells)


NODES = [{"id": name} for name in "abcdef"]
LINKS = [{"source": a, "target": b} for a, b in PAIRS]
FILES = {
    "triples.tsv": rows("{0}\t{2}\t{1}"),
    "named_triples.csv": rows("{0},{2},{1}", "head,relation,tail\n"),
    "odd_triples.csv": rows("{0},{2},{1}", "source,how,target\n"),
    "types_last.txt": rows("{0} {1} {2}"),
    "net.sif": "a binds b c\nb blocks c\nc binds d\nd binds e f\ne blocks f\nf\n",
    "lists.txt": "a b c\nb c\nc d\nd e f\ne f\nf\n",
    "colons.txt": "a: b c\nb: c\nc: d\nd: e f\ne: f\n",
    "lists.csv": "node,neighbours\nb,c\na,b,c\nc,d\nd,e,f\ne,f\n",
    "padded.csv": "b,c,\na,b,c\nc,d,\nd,e,f\ne,f,\n",
    "cells.csv": 'id,friends\na,"b,c"\nb,c\nc,d\nd,"e,f"\ne,f\nf,\n',
    "lists.adjlist": "#made by NetworkX\n".replace("#", "# ") + "a b c\nb c\nc d\nd e f\ne f\nf\n",
    "both_names.csv": grid(",a,b,c,d,e,f\n", "abcdef"),
    "column_names.csv": grid("a,b,c,d,e,f\n"),
    "row_names.csv": grid("", "abcdef"),
    "r_matrix.txt": grid("a b c d e f\n", "abcdef", " "),
    "r_table.txt": '"from" "to"\n'
    + "".join(f'"{i}" "{a}" "{b}"\n' for i, (a, b) in enumerate(PAIRS, 1)),
    "neo4j.csv": rows("{0},{1},{2}", ":START_ID,:END_ID,:TYPE\n"),
    "cytoscape.csv": rows("{0} ({2}) {1},{2}", "name,interaction\n"),
    "arrows.txt": rows("{0}->{1}", "edge\n"),
    "d3.json": json.dumps({"nodes": NODES, "links": LINKS}),
    "js.cyjs": json.dumps(
        {"elements": {"nodes": [{"data": n} for n in NODES], "edges": [{"data": e} for e in LINKS]}}
    ),
    "year_first.csv": rows("2001,{0},{1}", "year,citing,cited\n"),
}


@pytest.mark.parametrize("name", FILES)
def test_each_way_to_list_edges_gives_the_same_graph(write, name):
    labels = write("labels.csv", "id,label\na,x\nb,x\ne,y\nf,y\n")
    graph = nw.read_graph(write(name, FILES[name]), labels=labels).graph
    assert pairs(graph) == PAIRS and graph.n_nodes == 6 and set(graph.adjacency.data) == {1}
    has_types = "binds" in FILES[name]
    assert has_types == any(relation.startswith("blocks") for relation in graph.relations)


@pytest.mark.parametrize("header", ["", "V1,V2,V3,V4,V5,V6\n"])
@pytest.mark.parametrize("ids", ["123456", "012345", "abcdef"])
def test_a_matrix_without_names_follows_the_node_table(write, header, ids):
    if header and ids[0] == "0":
        header = (
            header.replace("V", "X").replace("X6", "X0")[-3:-1]
            + ","
            + header.replace("V", "X")[:-4]
            + "\n"
        )
    graph = nw.read_graph(write("m.csv", grid(header)), {"id": [*ids], "size": range(6)}).graph
    assert pairs(graph, dict(zip(ids, "abcdef"))) == PAIRS


def test_pajek_goes_by_numbers_or_by_names(write):
    vertices = "".join(f' {i} "{name}" 0.1 0.2\n' for i, name in enumerate("abcdef", 1))
    write(
        "g.net",
        f"% a\n*Vertices 7\n{vertices} 7 g\n*Arcs\n1 2 2.5 c Blue\n1 3\n"
        "*Edgeslist\n3 2 4\n4 5 6\n5 6\n",
    )
    graph = nw.read_graph("g.net", labels={1: "x", 2: "x", 5: "y"}).graph
    assert pairs(graph, dict(zip("1234567", "abcdefg"))) == PAIRS and graph.adjacency.max() == 2.5
    assert pairs(nw.read_graph("g.net", labels={"a": "x", "b": "x", "e": "y"}).graph) == PAIRS
    assert pairs(nw.Graph(write("plain.net", rows("{0} {1}")))) == PAIRS


def test_sides_that_a_comment_or_a_header_numbers_apart_stay_apart(write):
    konect = nw.Graph(write("out.x", "% bip positive\n% 3 2 2\n1 1 5 99\n1 2 3 99\n2 2 4 99\n"))
    assert (konect.n_nodes, sorted(set(konect.adjacency.data))) == (4, [3, 4, 5])
    write("acts.csv", ":START_ID(Actor),role,:END_ID(Film),:TYPE\n1,x,1,IN\n2,y,1,IN\n3,z,2,IN\n")
    write(
        "actors.csv",
        "actorId:ID(Actor),born:int,fame,:LABEL\n1,1950,hi,Actor\n2,1960,lo,Actor\n3,1955,,Actor\n",
    )
    write("films.csv", "filmId:ID(Film),year:int,:LABEL\n1,1999,Film\n2,2003,Film\n")
    graph, nodes, _ = nw.read_graph("acts.csv", ["actors.csv", "films.csv"], target="fame")
    assert (graph.n_nodes, graph.n_edges, nodes.tolist()) == (5, 3, ["1", "2"])
    assert graph.feature_names == ["born", "Film:year"]


def test_an_ogb_folder_is_read_by_row(write):
    Path("set/raw").mkdir(parents=True)
    files = {
        "edge": "0,1\n3,1\n2,3\n",
        "node-feat": "1,0\n1,5\n0,2\n1,3\n",
        "node-label": "7\n7\nnan\n9\n",
    }
    for name, text in files.items():
        write(f"set/raw/{name}.csv.gz", gzip.compress(text.encode()))
    graph, nodes, labels = nw.read_graph("set")
    assert dict(zip(nodes, labels)) == {"0": "7", "1": "7", "3": "9"}
    assert graph.features[graph.locate([1, 2])].tolist() == [[1, 5], [0, 2]]


EVERY = [(a, b, "".join((a, b)) in PAIRS) for a in "abcdef" for b in "abcdef" if a < b]


def test_where_every_pair_is_listed_a_column_decides():
    frame = pl.DataFrame(EVERY, ["p", "q", "tie"], orient="row")
    assert pairs(nw.Graph(frame, ends=("p", "q"))) == PAIRS
    with pytest.raises(nw.InputError, match="every pair.*weight='km'"):
        nw.Graph(frame.select(source="p", target="q", km=np.arange(15) / 2))


def test_a_score_among_many_columns_is_the_weight_and_all_others_are_named(write):
    frame = pl.DataFrame({"source": [*"abc"], "target": [*"bcd"]})
    frame = frame.with_columns(
        **{f"c{i}": np.arange(3) for i in range(8)}, combined_score=np.array([0.4, 0.5, 0.9])
    )
    read, unused, *_ = nw.Graph(frame).notes
    assert "'combined_score' from 0.4 to 0.9" in read.text and "'c7'" in unused.text
    with pytest.raises(nw.InputError, match="'exists'"):
        nw.Graph(frame.with_columns(exists=np.array([1, 0, 1])))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("g.dot", "digraph { a -> b }", "Graphviz"),
        ("g.txt", "digraph G {\n a -> b\n}", "Graphviz"),
        ("g.csv", "nodedef>name VARCHAR\na\n", "GDF"),
        ("g.txt", "*Vertices 2\n*Edges\n1 2\n", "Pajek"),
        ("g.pkl", "x", "pickle"),
        ("g.json", '{"a": [1]}', "no node-link JSON"),
        ("all.csv", "_id,mass,_start,_end\n1,5,,\n2,6,,\n,,1,2\n", "both nodes .* and edges"),
        ("nodes.csv", "id,label\na,x\nb,y\nc,x\n", "swapped"),
    ],
)
def test_what_is_not_read_is_named(write, name, text, cause):
    with pytest.raises(nw.InputError, match=cause):
        nw.Graph(write(name, text))


def test_edges_given_as_nodes_are_not_blamed_on_their_rows(files):
    with pytest.raises(nw.InputError, match="swapped"):
        nw.read_graph("edges.csv", nodes="edges.csv", target="target")


def test_defaults_and_nested_graphs_of_xml_files_are_kept(write):
    write(
        "g.graphml",
        """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
        <key id="c" for="node" attr.name="colour" attr.type="string"><default>red</default></key>
        <key id="w" for="edge" attr.name="weight" attr.type="double"><default>2</default></key>
        <graph edgedefault="undirected"><node id="a"><data key="c">blue</data></node>
        <node id="b"><graph edgedefault="undirected"><node id="c"/><node id="d"/>
        <edge source="c" target="d"><data key="w">5</data></edge></graph></node>
        <edge source="a" target="b"/></graph></graphml>""",
    )
    graph, _, labels = nw.read_graph("g.graphml", target="colour")
    assert labels.tolist() == ["blue", "red", "red", "red"] and set(graph.adjacency.data) == {2, 5}
    write(
        "g.gexf",
        """<gexf xmlns="http://gexf.net/1.2" version="1.2"><graph><attributes class="node">
        <attribute id="0" title="colour" type="string"><default>red</default></attribute>
        </attributes>
        <nodes><node id="a"><attvalues><attvalue for="0" value="blue"/></attvalues></node>
        <node id="b"><nodes><node id="c"/></nodes></node></nodes>
        <edges><edge id="0" source="a" target="c"/></edges></graph></gexf>""",
    )
    _, nodes, labels = nw.read_graph("g.gexf", target="colour")
    assert dict(zip(nodes, labels)) == {"a": "blue", "b": "red", "c": "red"}


def test_a_pickled_member_is_skipped_unless_it_is_needed(write):
    np.savez("g.npz", adj=MATRIX, notes=np.array({"by": "me"}), y=np.arange(6) % 2)
    assert nw.read_graph("g.npz").graph.n_edges == 7
    np.savez("g.npz", adj=MATRIX, ids=np.array([*"abcdef"], dtype=object))
    with pytest.raises(nw.InputError, match="'ids' holds pickled"):
        nw.read_graph("g.npz")


def test_a_huge_matrix_market_header_is_refused_in_little_memory(write):
    write(
        "g.mtx", "%%MatrixMarket matrix coordinate pattern general\n3000000000 3000000000 1\n1 2\n"
    )
    code = "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2**31,) * 2)\n"
    code += "import nodewave.cli; nodewave.cli.main()"
    run = subprocess.run(
        [sys.executable, "-c", code, "inspect", "g.mtx"], capture_output=True, text=True
    )
    assert run.returncode == 2 and "the limit is 2,147,483,647" in run.stderr


def test_units_and_totals_are_dropped_but_a_node_named_total_is_not(write):
    body = "a,2,10\nb,3,20\nc,4,30\n"
    graph = nw.read_graph(nodes=write("n.csv", f"id,mass,size\n,kg,cm\n{body}Total,9,60\n")).graph
    assert graph.features.tolist() == [[2, 10], [3, 20], [4, 30]]
    assert told(graph.notes)["units_rows"] == told(graph.notes)["totals_rows"] == 1
    assert (
        nw.read_graph(nodes=write("n.csv", f"id,mass,size\n{body}Total,5,7\n")).graph.n_nodes == 4
    )


def test_display_names_under_label_are_neither_target_nor_feature(write):
    write("n.csv", "Id,Label,zone\n0,Pump,1\n1,Valve,\n2,Tank,2\n")
    assert not len(nw.read_graph(nodes="n.csv").labels)
    assert nw.read_graph(nodes="n.csv", target="zone").graph.features is None


@pytest.mark.parametrize(
    ("name", "cells", "expected", "kind"),
    [
        ("LIPID", ["0.5", "1.25", "3.5"], [[0.5], [1.25], [3.5]], "number_features"),
        ("Index", ["0.5", "1.25", "3.5"], [[0.5], [1.25], [3.5]], "number_features"),
        ("colour", ["Red", "RED", "blue"], [[1, 0], [1, 0], [0, 1]], "respelled_values"),
        ("at", ["20:30", "13:15:00", "2:00 AM"], [[20.5], [13.25], [2]], "time_features"),
        (
            "place",
            ["40.5, -73.25", "41.0, -72.5", "9.5, 3.0"],
            [[40.5, -73.25], [41, -72.5], [9.5, 3]],
            "vector_features",
        ),
        ("zip", ["02139", "10001", "02139"], [[1, 0], [0, 1], [1, 0]], "category_features"),
        ("dose", ["<0.1", "missing", "465k", *map(str, range(1, 42))], [[21]] * 3, "stray_cells"),
    ],
)
def test_cells_are_read_as_what_they_are(name, cells, expected, kind):
    graph = nw.read_graph(
        nodes={"id": [f"n{i}" for i in range(len(cells))], name: cells, "z": [None] * len(cells)}
    ).graph
    features = graph.features.toarray() if hasattr(graph.features, "toarray") else graph.features
    order = np.argsort(-features[0], stable=True) if kind == "respelled_values" else slice(None)
    assert features[:3, order].tolist() == expected and kind in told(graph.notes)


def test_ids_in_two_unicode_forms_are_one_node():
    names = ["Zoë A", "René", "José"]
    others = [unicodedata.normalize("NFD", name).replace(" ", "\xa0") for name in names]
    graph, nodes, _ = nw.read_graph(
        {"source": others[:2], "target": others[1:]}, labels=dict(zip(names, "xyx"))
    )
    assert (
        graph.n_nodes == 3 and nodes.tolist() == names and told(graph.notes)["respelled_ids"] == 3
    )
    assert graph.locate(others).tolist() == [0, 1, 2]


def test_a_placeholder_on_most_rows_is_asked_about_in_the_words_of_the_caller(cli, write):
    write("n.csv", "id,label\na,x\nb,y\nc,TBD\nd,TBD\ne,TBD\n")
    with pytest.raises(nw.InputError, match="Add unlabelled='TBD' if so"):
        nw.read_graph(nodes="n.csv")
    assert "Add --unlabelled 'TBD' if so" in cli("inspect", "--nodes", "n.csv").err
    assert len(nw.read_graph(nodes="n.csv", unlabelled="TBD").labels) == 2


@pytest.mark.parametrize(
    "command", ["label", "train", "predict", "inspect", "pack", "explain", "demo"]
)
def test_help_has_an_example(cli, command):
    text = cli(command, "--help").out
    assert f"nodewave {command} " in text.partition("Example:")[2]
    assert ("Reading, where" in text) == (command not in ("explain", "demo"))


def test_a_newcomer_is_led_to_the_right_command(cli, files, write):
    assert cli("inspect", "--edges", "edges.csv", "--json").json()["nodes"] == 150
    for words in ["edges.csv"], ["nodes.csv", "--graph", "edges.csv"], files:
        assert "nodewave label" in cli("train", *words).err
    assert "1 edge, 0 features" in cli("inspect", write("one.csv", "source,target\na,b\n")).err
