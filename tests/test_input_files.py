"""One small table, saved in every ordinary way."""

import gzip

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
import xlsxwriter
from conftest import told
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from test_input_graphs import links

import nodewave as nw
from nodewave.tables.output import write_table

CLEAN = "source,target,weight\n007,7,0.5\n7,Zoë,2\nZoë,NA,1.25\n"
LINKS = {("007", "7"): 0.5, ("7", "Zoë"): 2, ("NA", "Zoë"): 1.25}
BODY = CLEAN.partition("\n")[2]
FORMS = {
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "  " + CLEAN.replace(",", " \t  ").replace("\n", " \n "),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "padded": CLEAN.replace(",", ", "),
    "quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "comments": "# made by us, today\n% more\n" + CLEAN,
    "commented header": "# " + CLEAN,
    "title": "Our links\n\n" + CLEAN,
    "spreadsheet title": "Our links,,\n,,\n" + CLEAN,
    "wordy title": "Links, as of May, by Zoë, draft\n" + CLEAN,
    "upper case": "SOURCE,Target,WEIGHT\n" + BODY,
    "other names": "From,To,Weight\n" + BODY,
    "no header": BODY,
    "comments and no header": "#links\n" + BODY,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "row numbers": "".join(f"{n},{line}\n" for n, line in zip(["", 0, 1, 2], CLEAN.split())),
    "joined files": CLEAN + CLEAN,
}


@pytest.mark.parametrize("form", FORMS)
def test_text_forms_give_the_clean_result(write, form):
    assert links(nw.read_graph(write("e.csv", FORMS[form])).graph) == LINKS


@pytest.mark.parametrize("name", ["e.tsv.gz", "e.parquet", "e.xlsx", "e.graphml", "e.gexf"])
def test_other_formats_give_the_clean_result(write, name):
    frame = pl.read_csv(CLEAN.encode(), schema_overrides={"source": pl.String})
    write("e.tsv.gz", gzip.compress(FORMS["tabs"].encode()))
    frame.write_parquet("e.parquet")
    frame.write_excel("e.xlsx")
    graph = nx.Graph([(a, b, {"weight": weight}) for a, b, weight in frame.rows()])
    nx.write_graphml(graph, "e.graphml")
    nx.write_gexf(graph, "e.gexf")
    assert links(nw.read_graph(name).graph) == LINKS


@pytest.mark.parametrize("name", ["a.npy", "list.npy", "a.npz", "named.npz", "a.mtx"])
def test_array_files(write, name):
    matrix = np.eye(4, k=1) * 0.5
    np.save("a.npy", matrix)
    np.save("list.npy", [[0, 1, 0.5], [1, 2, 0.5], [2, 3, 0.5], [3, 2, 0.5]])
    sparse.save_npz("a.npz", sparse.csr_array(matrix))
    np.savez("named.npz", edge_index=[[0, 1, 2], [1, 2, 3]], edge_weight=[0.5] * 3)
    scipy.io.mmwrite("a.mtx", sparse.coo_array(matrix))
    first = name == "a.mtx"  # Matrix Market counts from 1
    assert links(nw.read_graph(name).graph) == {
        (str(i + first), str(i + 1 + first)): 0.5 for i in range(3)
    }


def test_a_workbook_with_titles_typed_ids_and_two_sheets(write):
    sheets = {
        "edges": [["Links"], [], ["From", "To"], [7.0, "a"]],
        "nodes": [["id", "label"], [7, 1], ["a", 2]],
    }
    with xlsxwriter.Workbook("b.xlsx") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    with pytest.raises(nw.InputError, match=r"b\.xlsx#edges"):
        nw.read_graph("b.xlsx")
    graph, nodes, labels = nw.read_graph("b.xlsx#edges", "b.xlsx#nodes")
    assert links(graph) == {("7", "a"): 1} and dict(zip(nodes, labels)) == {"7": "1", "a": "2"}
    assert told(graph.notes)["title_rows"] == 1


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_need_the_option(write, encoding):
    name = write("e.csv", CLEAN.encode(encoding))
    with pytest.raises(nw.InputError, match="encoding="):
        nw.read_graph(name)
    assert links(nw.read_graph(name, encoding=encoding).graph) == LINKS


def test_an_unclear_first_row_is_asked_about_or_settled_by_other_files(write):
    name = write("e.csv", "boss,report\nann,bob\nbob,cy\n")
    with pytest.raises(nw.InputError, match=r"header='e\.csv"):
        nw.read_graph(name)
    assert nw.read_graph(name, header=name).graph.n_edges == 2
    assert nw.read_graph(name, no_header=name).graph.n_edges == 3
    assert nw.read_graph(name, write("n.csv", "id,label\nann,a\ncy,b\n")).graph.n_edges == 2


@pytest.mark.parametrize("text", ["#py,#rust\n#rust,#go\n", "NA,a\na,b\n", '5" disk,a\na,b\n'])
def test_first_rows_that_only_look_special_are_kept(write, text):
    assert nw.read_graph(write("e.csv", text)).graph.n_edges == 2


@pytest.mark.parametrize("n_rows", [3, 3000])
@pytest.mark.parametrize("last", ["1,2,3", "1", '1,"2'])
def test_a_broken_row_is_named(write, n_rows, last):
    with pytest.raises(nw.InputError, match=f"row {n_rows + 2}"):
        nw.read_graph(write("e.csv", "source,target\n" + "1,2\n" * n_rows + last + "\n"))


@pytest.mark.parametrize(
    "suffix", ["csv.gz", "parquet", "xlsx", "npz", "npy", "mtx", "gml", "graphml", "gexf"]
)
@pytest.mark.parametrize("content", [b"", b"not this format", None])
def test_damaged_and_missing_files_are_named(write, suffix, content):
    name = f"e.{suffix}" if content is None else write(f"e.{suffix}", content)
    with pytest.raises(nw.InputError, match=name):
        nw.read_graph(name)


def test_too_many_columns_are_refused(write):
    with pytest.raises(nw.InputError, match="limit is 200,000"):
        nw.read_graph(nodes=write("n.csv", ("1," * 200_001 + "\n") * 2))


AWKWARD = st.text("07aΩ'\"=+-@(#%,;|\t \n.", min_size=1, max_size=6).filter(
    lambda t: t == t.strip()
)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv.gz", "t.parquet"])
@given(st.lists(AWKWARD, min_size=2, max_size=8, unique=True))
def test_written_ids_are_read_back(write, name, ids):
    labels = ["p", "q"] * 4
    write_table(pl.DataFrame({"id": ids, "label": labels[: len(ids)], "status": "given"}), name)
    assert nw.read_graph(labels=name).nodes.tolist() == ids


def test_spaces_inside_cells_are_no_separator(write):
    rows = "".join(f"<b>n {i}é,<b>n {i + 3}é\n" for i in range(30))
    assert nw.read_graph(write("e.csv", "source,target\n" + rows)).graph.n_edges == 30


def test_numbers_in_a_workbook_keep_their_digits_and_text_stays_text(write):
    weights = [3.2e-10, 0.1234567890123, 1e22, 7]
    ends = {"source": ["007", "1.10", "1e-12", "a"], "target": [1, 2, 3, 12345678901234]}
    pl.DataFrame(ends | {"weight": weights}, strict=False).write_excel("e.xlsx")
    pairs = (tuple(sorted(map(str, pair))) for pair in zip(*ends.values()))
    assert links(nw.read_graph("e.xlsx").graph) == dict(zip(pairs, weights))


@pytest.mark.parametrize("text", ["2e-05", "2E-5", "+2e-05", "0.2e-4", ".2e-4", "2.e-5", "2D-05"])
def test_every_way_to_write_an_exponent_is_read(write, text):
    nodes = 'node [ id 1 name "2e-05" ] node [ id 2 name "b" ]'
    gml = write("g.gml", f"graph [ {nodes} edge [ source 1 target 2 weight {text} ] ]")
    mtx = write("g.mtx", f"%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 {text}\n")
    for name in gml, mtx:
        assert links(nw.read_graph(name).graph) == {("1", "2"): 2e-5}
    assert nw.read_graph(gml, target="name").labels[0] == "2e-05"


@pytest.mark.parametrize(
    ("field", "text", "expected"),
    [("real", "1.5-003", 1.5e-3), ("integer", "1.5", 1.5), ("real", "1,5", 0), ("real", "2kg", 0)],
)
def test_matrix_market_never_drops_the_end_of_a_number(write, field, text, expected):
    head = f"%%MatrixMarket matrix coordinate {field} general\n% made in Köln, 3d\n"
    name = write("g.mtx", f"{head}2 2 1\n1 2 {text}\n")
    if expected:
        assert nw.read_graph(name).graph.adjacency[0, 1] == expected
    else:
        with pytest.raises(nw.InputError, match="g.mtx, row 4"):
            nw.read_graph(name)


@pytest.mark.parametrize("text", ["1.5.2", "3f", "1e-", "1e2.5", "0x1p3"])
def test_a_malformed_number_in_matrix_market_is_refused(write, text):
    head = "%%MatrixMarket matrix coordinate real general\n3 3 2\n1 2 1e-2 % a remark\n"
    assert nw.Graph(write("g.mtx", f"{head}2 3 4\n")).adjacency.max() == 4
    with pytest.raises(nw.InputError, match="row 4"):
        nw.Graph(write("g.mtx", f"{head}2 3 {text}\n"))


def test_cells_as_excel_and_pandas_leave_them(write):
    name = write("n.csv", "id,size,label\na,1.5,x\nb,#DIV/0!,#REF!\nc,4,y\nd,2,y\n")
    graph, nodes, _ = nw.read_graph(nodes=name, knn=1)
    assert (graph.feature_names, nodes.tolist()) == (["size"], ["a", "c", "d"])
    tags = [np.array(row, dtype=object) for row in (["a"], ["b", "a"], [], ["b"])]
    frame = pd.DataFrame({"id": list("abcd"), "tags": tags})
    assert nw.Graph(np.eye(4), frame, list("abcd")).features.sum() == 4
