"""Columns that only the labelled rows fill."""

import numpy as np
import polars as pl
import pytest
from conftest import plant, told

import nodewave as nw

N_NODES, N_LABELS = 300, 60
CODES, IS_LABELLED = np.arange(N_NODES) % 3, np.arange(N_NODES) < N_LABELS
NOISE = np.random.default_rng(0).random(N_NODES)


def labelled_only(cells, otherwise=None, n_strays=0):
    return [cell if n < N_LABELS + n_strays else otherwise for n, cell in enumerate(cells)]


LEAKS = {
    "a number": labelled_only((CODES + NOISE).tolist()),
    "a number, 0 elsewhere": labelled_only((CODES + NOISE + 1).tolist(), 0.0),
    "a number, also in a few other rows": labelled_only((CODES + NOISE).tolist(), n_strays=4),
    "a sub-class": labelled_only([f"kind{n % 9}" for n in range(N_NODES)]),
    "a near copy": labelled_only(["x", *np.array(list("rgb"))[CODES[1:]].tolist()]),
    "a near copy, 'todo' elsewhere": labelled_only(
        ["g", *np.array(list("rgb"))[CODES[1:]].tolist()], "todo"
    ),
    "a sub-class, two placeholders": [
        f"kind{n % 9}" if n < 60 else "ts"[n % 2] for n in range(300)
    ],
    "a number on most labelled rows": [
        x if n < 42 or n > 295 else None for n, x in enumerate(NOISE + CODES)
    ],
    "remarks": labelled_only([f"checked and looks like sort{n % 3} to me {n}" for n in range(300)]),
}


def graph_with(**columns):
    graph, labels, *_ = plant(N_NODES)
    ends = dict(zip(("source", "target"), graph.ids[np.array(graph.adjacency.nonzero())]))
    table = pl.DataFrame(dict(zip("abcdef", graph.features.T), id=graph.ids, **columns))
    return nw.Graph(ends, table), graph.ids[:N_LABELS], labels[:N_LABELS]


def unused(**columns):
    graph, nodes, labels = graph_with(**columns)
    found, notes = graph.leaks(graph.locate(nodes), labels)
    return [graph.feature_names[column] for column in found], graph.feature_names, notes


@pytest.mark.parametrize("leak", LEAKS)
def test_a_column_of_the_labelled_rows_is_switched_off_and_named(leak):
    found, names, notes = unused(note=LEAKS[leak])
    assert found == [name for name in names if name not in "abcdef"] != []
    assert "'note'" in str(notes[0])


@pytest.mark.parametrize(
    "cells",
    [
        [x if x < 0.3 else None for x in NOISE],  # empty on both sides
        [
            x if known or x < 0.4 else None for x, known in zip(NOISE, IS_LABELLED)
        ],  # filled more often
        (np.where(IS_LABELLED, CODES == 0, NOISE < 0.03) * 1.0),  # the mark of a rare class
        [f"region{n // 60}" for n in range(N_NODES)],  # all labels from one region
        [f"family{int(x * 150)}" for x in NOISE],  # of which few have a label
        NOISE + IS_LABELLED,  # larger, but there for all
    ],
)
def test_honest_columns_stay(cells):
    assert unused(note=cells)[0] == []


@pytest.mark.parametrize("kind", [nw.GCN, nw.DGCN, nw.NodeClassifier])
def test_models_do_as_without_the_column(kind):
    settings = {"folds": 2} if kind is nw.NodeClassifier else {"epochs": 30}
    cases = graph_with(), graph_with(note=LEAKS["a number"])
    clean, leaky = (kind(g, random_state=0, **settings).fit(*train) for g, *train in cases)
    assert told(leaky.notes_) == {"one_sided_columns": 1}
    assert (clean.predict() == leaky.predict()).mean() > 0.97
    if kind is nw.NodeClassifier:
        assert leaky.estimate()["interval"] == pytest.approx(clean.estimate()["interval"], abs=0.05)


def test_edges_from_features_are_made_again_without_the_column():
    table = dict(zip("abcdef", plant(N_NODES).graph.features.T))
    clean = nw.read_graph(nodes=table, knn=5).graph
    leaky = nw.read_graph(nodes=table | {"note": LEAKS["a sub-class"]}, knn=5).graph
    model = nw.GCN(leaky, epochs=1).fit(range(N_LABELS), CODES[:N_LABELS])
    assert abs(model.graph_.adjacency - clean.adjacency).max() < 1e-3
    assert abs(leaky.adjacency - clean.adjacency).max() > 0.1


def test_chebnet_switches_it_off_too():
    signals = np.random.default_rng(0).normal(size=(N_NODES, 9)) + CODES[:, None] / 2
    signals[:, 4] = np.where(IS_LABELLED, CODES + NOISE, np.nan)
    model = nw.ChebNet(nw.grid_graph(3, 3), epochs=2, random_state=0, device="cpu")
    model.fit(signals, labelled_only(CODES.tolist()))
    assert told(model.notes_)["one_sided_columns"] == 1
    changed = np.where(np.arange(9) == 4, 7, signals)
    np.testing.assert_array_equal(model.predict_proba(signals), model.predict_proba(changed))
