"""What each kind of label and feature gets."""

import datetime
import unicodedata

import numpy as np
import polars as pl
import pytest
from conftest import told
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

import nodewave as nw
from nodewave.features.words import WORD, learn_words, weigh_words
from nodewave.linalg.matrices import dense


@pytest.fixture
def labels_of(write):
    def read(cells, **options):
        rows = "".join(f'{number},"{cell}"\n' for number, cell in enumerate(cells))
        return nw.read_graph(labels=write("l.csv", "id,label\n" + rows), **options)

    return read


@pytest.fixture
def features_of(write):
    def read(cells, **options):
        rows = "".join(f'n{number},,"{cell}"\n' for number, cell in enumerate(cells))
        graph = nw.read_graph(nodes=write("n.csv", "id,label,x\n" + rows), **options).graph
        return dict(zip(graph.feature_names, dense(graph.features).T.tolist()))

    return read


def test_marks_for_no_label(labels_of):
    assert labels_of(["a", "", "?", "NaN", "null", "N/A", "b"]).nodes.tolist() == ["0", "6"]


@pytest.mark.parametrize("mark", ["NA", "None", "unknown", "-1"])
def test_a_doubtful_label_is_asked_about(labels_of, mark):
    cells = ["a", "b", mark]
    with pytest.raises(nw.InputError, match=f"unlabelled=.?{mark}"):
        labels_of(cells)
    assert labels_of(cells, unlabelled=mark).labels.tolist() == ["a", "b"]
    assert labels_of(cells, unlabelled="").labels.tolist() == cells


def test_minus_one_and_one_are_two_classes(labels_of):
    assert labels_of(["-1", "1"]).labels.tolist() == ["-1", "1"]


def test_spaces_and_unicode_forms_make_one_class(labels_of):
    graph, _, labels = labels_of(["café", " café ", "cafe\u0301", "tea"])
    assert labels.tolist() == ["café"] * 3 + ["tea"]
    assert told(graph.notes)["trimmed"] == told(graph.notes)["respelled_labels"] == 1


def test_labels_that_differ_by_case_are_asked_about(labels_of):
    cells = ["Spam", "spam", "ham"]
    with pytest.raises(nw.InputError, match="'Spam', 'spam'.*label_case="):
        labels_of(cells)
    assert labels_of(cells, label_case="merge").labels.tolist() == ["Spam", "Spam", "ham"]
    assert labels_of(cells, label_case="keep").labels.tolist() == cells


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["0.3", "1.7", "2.2"], "continuous"),
        (["a", "b", "a|b"], "several"),
    ],
)
def test_targets_that_are_no_classes_are_refused(labels_of, cells, cause):
    with pytest.raises(nw.InputError, match=f"l.csv.*{cause}"):
        labels_of(cells, task="class")


def test_a_full_column_of_fractions_is_a_feature_unless_it_is_named(write):
    files = write("e.csv", "a,b\nb,c\n"), write("n.csv", "id,size\na,0.5\nb,1.5\nc,0.7\n")
    assert nw.read_graph(*files).graph.feature_names == ["size"]
    assert nw.read_graph(*files, target="size").labels.tolist() == [0.5, 1.5, 0.7]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.5", "", "2.5", "n/a"], {"x": [1.5, 2, 2.5, 2]}),
        (["1,5", "1.200,25"], {"x": [1.5, 1200.25]}),
        (["$1,200.50", "-$3"], {"x": [1200.5, -3]}),
        (["red", "blue", "red", ""], {"x=blue": [0, 1, 0, 0], "x=red": [1, 0, 1, 0]}),
        (["1970-01-03", "1970-01-02T12:00:00Z"], {"x": [2, 1.5]}),
        (["13/01/1970", "01/02/1970"], {"x": [12, 31]}),
        (["1,2,3", "2", "3,1"], {"x: 1": [1, 0, 1], "x: 2": [1, 1, 0], "x: 3": [1, 0, 1]}),
        (["['a', 'b c']", "['b c', 'a']", "[]"], {"x: a": [1, 1, 0], "x: b c": [1, 1, 0]}),
        (["[0.5, 1]", "[2, 3]"], {"x[0]": [0.5, 2], "x[1]": [1, 3]}),
        (["Graphs are one of many things", "We like to draw our GRAPHS"], {"x: graphs": [1, 1]}),
    ],
)
def test_each_kind_of_column_is_encoded(features_of, cells, expected):
    assert features_of(cells) == expected


@pytest.mark.parametrize(
    ("cells", "message", "options", "expected"),
    [
        (["1,234", "2,500"], "decimal=", {"decimal": ","}, [1.234, 2.5]),
        (["01/02/1970", "01/03/1970"], "kinds=", {"kinds": {"x": "%m/%d/%Y"}}, [1, 2]),
    ],
)
def test_cells_with_two_readings_are_asked_about(features_of, cells, message, options, expected):
    with pytest.raises(nw.InputError, match=message):
        features_of(cells)
    assert features_of(cells, **options) == {"x": expected}


def test_a_stray_word_among_numbers_is_empty_but_another_unit_is_refused(features_of):
    assert features_of([*range(21), "tall"])["x"][-1] == 10
    with pytest.raises(nw.InputError, match="row 32: '3 lb'"):
        features_of([*(f"{n} kg" for n in range(30)), "3 lb"])


def test_typed_columns_side_by_side_are_told():
    frame = pl.DataFrame(
        {
            "id": [5, 6, 7],
            "user_id": [901, 17, 33],
            "twin": ["5", "6", "7"],
            "age": [30, None, 50],
            "seen": [datetime.date(2020, 1, day) for day in (1, 2, 3)],
            "tags": [["a"], ["a", "b"], None],
            "label": ["p", "q", None],
        }
    )
    graph = nw.read_graph(nodes=frame).graph
    assert graph.feature_names == ["age", "seen", "tags: a", "tags: b"]
    counts = {
        "number_features": 1,
        "date_features": 1,
        "list_features": 2,
        "imputed": 1,
        "unused_columns": 2,
    }
    assert told(graph.notes).items() >= counts.items()


def test_the_target_is_no_feature_and_its_copy_is_told(cli, files, planted):
    nodes = pl.read_csv("nodes.csv").with_columns(answer=pl.Series(planted.labels))
    nodes.write_csv("nodes.csv")
    nodes.select("id", "label").write_csv("labels.csv")
    graph = nw.read_graph("edges.csv", "nodes.csv", "labels.csv").graph
    assert not any(name.startswith("label") for name in graph.feature_names)
    notes = cli("label", *files, "--method", "gcn", "--json").json()["notes"]
    assert "'answer'" in next(note["text"] for note in notes if note["kind"] == "target_copies")


def test_scale_and_offset_of_a_column_change_nothing(planted):
    graph, _, train, _ = planted
    odd = nw.Graph(
        graph.adjacency, graph.features * [1e6, 1e-6, 1, 1, 1, 1] + [0, 0, 1e9, 0, 0, 0], graph.ids
    )
    odds = [nw.GCN(g, epochs=30, random_state=0).fit(*train).predict_proba() for g in (graph, odd)]
    np.testing.assert_allclose(*odds, atol=1e-3)


@pytest.mark.parametrize("name", ["long.csv", "pairs.txt", "f.json", "f.npz"])
def test_sparse_features_stay_sparse(write, name):
    write("long.csv", "id,feature,value\n0,0,1\n0,1,1\n2,1,1\n")
    write("pairs.txt", "0 0\n0 1\n2 1\n")
    write("f.json", '{"2": [1], "0": [0, 1], "1": []}')
    sparse.save_npz("f.npz", sparse.csr_array([[1, 1], [0, 0], [0, 1]]))
    graph = nw.read_graph(write("e.csv", "0,1\n1,2\n"), features=name).graph
    assert sparse.issparse(graph.features)
    assert graph.features[graph.locate([0, 1, 2])].toarray().tolist() == [[1, 1], [0, 0], [0, 1]]


@given(st.lists(st.text("ab ßS,²é\u0301ﬁ語\n_", max_size=20), min_size=1, max_size=12))
def test_words_are_weighed_as_by_scikit_learn(texts):
    texts = [*texts, "ab ba", "ba ab ab"]
    peer = TfidfVectorizer(
        token_pattern=WORD,
        preprocessor=lambda text: unicodedata.normalize("NFKC", text).casefold(),
        sublinear_tf=True,
        norm=None,
        min_df=2,
    )
    expected = peer.fit_transform(texts).toarray() / peer.idf_.mean()
    vocabulary, idf = learn_words(pl.Series(texts))
    assert list(vocabulary) == list(peer.get_feature_names_out())
    found = weigh_words(pl.Series(texts), vocabulary, idf, WORD)
    np.testing.assert_allclose(found.toarray(), expected, rtol=1e-5)


def test_a_node_table_with_only_a_header_adds_nothing(write):
    edges, nodes = write("e.csv", "source,target\na,b\n"), write("n.csv", "id,size,town,label\n")
    graph, labelled, _ = nw.read_graph(edges, nodes)
    assert (graph.n_nodes, graph.features, len(labelled)) == (2, None, 0)


@pytest.mark.parametrize("cells", [[b"a", b"b", b"\xff"], [[[1]], [[2]], [[1, 2]]]])
def test_a_column_of_no_usable_type_is_named(cells):
    table = pl.DataFrame({"id": [0, 1, 2], "size": [0.5, 2, 1], "blob": cells})
    with pytest.raises(nw.InputError, match="ignore='blob'"):
        nw.Graph(np.eye(3), table)
    assert nw.Graph(np.eye(3), table, ignore=["blob"]).feature_names == ["size"]
