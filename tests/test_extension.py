"""A new member or kind of column is one small class, and a member that fails harms nothing."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from conftest import plant, told
from scipy.sparse.csgraph import dijkstra

import nodewave as nw
from nodewave.ensemble.member import Member
from nodewave.estimators import node_blend
from nodewave.features import encoding
from nodewave.features.encoder import Encoder, is_text
from nodewave.storage.state import stored


@stored("closest_member", "steepness")
@dataclass
class ClosestLabel(Member):
    name, title, sees, start = "closest", "The nearest label", "graph", 0.3
    steepness: float = 0.1

    def predict(self, problem):
        steps = dijkstra(problem.inputs.graph.adjacency, indices=problem.labels.positions).T
        known = problem.known().reshape(steps.shape[1], -1)
        return -self.steepness * np.where(known, steps[:, :, None], 1e3).min(axis=1)


@stored("colour_column", "name")
class Colour(Encoder):
    kind = "colour"

    @classmethod
    def claims(cls, column):
        return is_text(column) and column.filled.str.contains("^#[0-9a-f]{6}$").all()

    def encode(self, column):
        return np.array([list(bytes.fromhex(cell[1:])) for cell in column.cells], dtype=float)

    def feature_names(self):
        return [f"{self.name} {part}" for part in ("red", "green", "blue")]


@pytest.fixture
def join(monkeypatch):
    def join(member, place=0):
        members = node_blend.MEMBERS.copy()
        members.insert(place, member)
        monkeypatch.setattr(node_blend, "MEMBERS", members)

    return join


def test_a_new_member_is_weighed_saved_extended_and_reported(join, write):
    join(ClosestLabel())
    graph, segments = nw.Graph(np.eye(600, k=1)), np.arange(600) // 150
    model = nw.NodeClassifier(graph, random_state=0).fit(range(0, 600, 25), segments[::25])
    assert model.weights_["closest"] > 0.1 and model.score(range(600), segments) > 0.9
    model.save("m.nw")
    grown = nw.load("m.nw").extend(edges=[(599, 600)])
    assert grown.predict([600]) == [3] and grown.explain(600).labelled.height
    nw.write_report(grown, "r.html")
    assert "The nearest label" in Path("r.html").read_text("utf-8")


def test_a_new_kind_of_column_is_found_saved_and_extended(monkeypatch, write):
    monkeypatch.setattr(encoding, "KINDS", [Colour, *encoding.KINDS])
    table = {"id": ["a", "b"], "coat": ["#ff0000", "#0010ff"], "label": ["warm", "cold"]}
    graph, *train = nw.read_graph(nodes=table)
    assert graph.feature_names[0] == "coat red" and told(graph.notes)["colour_features"] == 3
    nw.GCN(graph, epochs=2).fit(*train).save("m.nw")
    grown = nw.load("m.nw").extend({"id": ["c"], "coat": ["#010203"]})
    assert grown.graph.features.tolist() == [[255, 0, 0], [0, 16, 255], [1, 2, 3]]


def broken(answer):
    class Broken(Member):
        name, title, sees, start = "broken", "Broken", "both", 1.0

        def predict(self, problem):
            known = problem.known()
            return answer(np.zeros((problem.inputs.graph.n_nodes, known[0].size), "f"))

    return Broken()


@pytest.mark.usefixtures("no_gpu")
@pytest.mark.parametrize(
    "answer", [lambda x: x + np.nan, lambda x: x + np.inf, lambda x: 1 // 0, lambda x: x.reshape(7)]
)
def test_a_member_that_fails_is_left_out_and_named(planted, join, answer):
    expected = nw.NodeClassifier(planted.graph, random_state=0).fit(*planted.train)
    join(broken(answer))
    model = nw.NodeClassifier(planted.graph, random_state=0).fit(*planted.train)
    assert "broken" in model.notes_[0].text and model.weights_ == expected.weights_
    np.testing.assert_array_equal(model.predict_proba(), expected.predict_proba())


def test_a_member_abstains_where_it_has_no_number(planted, join):
    join(broken(lambda x: np.where(np.arange(len(x))[:, None] > 100, np.nan, x)))
    model = nw.NodeClassifier(planted.graph, random_state=0).fit(*planted.train)
    assert model.score(*planted.rest) > 0.95 and not model.notes_


def test_an_error_of_the_callers_is_not_taken_for_a_members(planted):
    def stop(share):
        raise RuntimeError("enough")

    with pytest.raises(RuntimeError, match="enough"):
        nw.NodeClassifier(planted.graph).fit(*planted.train, progress=stop)


def test_a_network_that_answers_no_number_gives_no_prediction():
    graph, _, train, _ = plant()
    model = nw.GCN(graph, epochs=2).fit(*train)
    model.network_.layers[0].weight.data[0] = np.nan
    with pytest.raises(nw.InputError, match="not numbers"):
        model.extend()


@pytest.mark.parametrize("n_nodes", [40, 700])
def test_a_dense_graph_of_similarities_keeps_what_the_features_say(n_nodes):
    rng, codes = np.random.default_rng(0), np.arange(n_nodes) % 3
    x = 30 + rng.normal(size=(n_nodes, 40)) + rng.normal(size=(3, 40))[codes]
    unit = x / np.linalg.norm(x, axis=1, keepdims=True)
    model = nw.NodeClassifier(nw.Graph(unit @ unit.T, x), random_state=0).fit(range(30), codes[:30])
    table = model.predict_table().filter(pl.col("status") == "predicted")
    assert table["confidence"].is_finite().all() and not model.notes_
    assert (table["label"].to_numpy() == codes[30:]).mean() > 0.97
