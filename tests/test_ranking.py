import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

import nodewave as nw
from nodewave.targets.metrics import Ranking


@given(st.integers(0, 999))
def test_scores_of_a_ranking_with_ties_and_weights_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    scores, hits, weights = rng.integers(8, size=40) / 8, np.arange(40) < 9, rng.random(40)
    ranking = Ranking(scores, hits)
    for own, peer in (
        (ranking.auc, roc_auc_score),
        (ranking.average_precision, average_precision_score),
    ):
        assert own(weights) == pytest.approx(peer(hits, scores, sample_weight=weights))


def accounts(n_nodes):
    """One in twenty is a fraud. Frauds have a high score, and pay each other more often."""
    rng = np.random.default_rng(0)
    is_fraud = rng.random(n_nodes) < 0.05
    ends = np.c_[
        rng.integers(n_nodes, size=(2, 3 * n_nodes)),
        rng.choice(np.flatnonzero(is_fraud), (2, n_nodes // 20)),
    ]
    nodes = pl.DataFrame(
        {
            "id": [f"a{n}" for n in range(n_nodes)],
            "score": rng.normal(size=n_nodes) + 1.5 * is_fraud,
        }
    )
    edges = pl.DataFrame([nodes["id"].gather(end) for end in ends], ["source", "target"])
    return edges, nodes, np.where(is_fraud, "fraud", "fine")


@pytest.fixture(scope="module")
def fitted():
    edges, nodes, labels = accounts(5000)
    model = nw.NodeClassifier(nw.Graph(edges, nodes, directed=False), random_state=0)
    return model.fit(nodes["id"][:2000], labels[:2000]), dict(zip(nodes["id"], labels == "fraud"))


def test_the_ranking_is_as_good_as_estimated(fitted):
    model, truth = fitted
    ranked, estimate = model.rank("fraud"), model.estimate()["ranking"]
    hits = [truth[node] for node in ranked["id"]]
    assert ranked.height == 3000 and ranked["probability"].is_sorted(descending=True)
    assert estimate["leads"] and model.rank("fraud", 7).equals(ranked[:7])
    assert (
        estimate["auc_interval"][0]
        < roc_auc_score(hits, ranked["probability"])
        < estimate["auc_interval"][1]
    )
    assert estimate["precision_in_first"][100] == pytest.approx(np.mean(hits[:100]), abs=0.15)


def test_thresholds_deliver(fitted):
    model, truth = fitted
    ranked = model.rank("fraud")
    # About 100 frauds are labelled and 150 are not, so a share has a standard error of 0.08.
    hits, scores = np.array([truth[n] for n in ranked["id"]]), ranked["probability"].to_numpy()
    assert hits[scores >= model.threshold("fraud", precision=0.5)].mean() == pytest.approx(
        0.5, abs=0.18
    )
    assert (scores >= model.threshold("fraud", recall=0.7))[hits].mean() == pytest.approx(
        0.7, abs=0.12
    )
    with pytest.raises(nw.InputError, match="either"):
        model.threshold("fraud")


def test_the_report_leads_with_the_ranking(fitted, tmp_path):
    nw.write_report(fitted[0], tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert page.index("Of the first 100") < page.index("says little") and "Gains" in page


def test_known_bad_ids_alone_give_scores_and_no_probabilities(cli, write):
    edges, nodes, labels = accounts(1000)
    frauds = nodes["id"].filter(labels == "fraud")
    (
        edges.write_csv("edges.csv"),
        nodes.write_csv("nodes.csv"),
        frauds[:25].to_frame().write_csv("bad.csv"),
    )
    command = "label", "edges.csv", "--nodes", "nodes.csv", "--labels", "bad.csv", "--undirected"
    assert "--rank" in cli(*command).err
    run = cli(*command, "--rank", "fraud", "--save", "m.nw", "--report", "r.html")
    ranked = run.table()
    assert ranked.columns == ["id", "rank", "score"] and ranked.height == 975
    assert roc_auc_score(ranked["id"].is_in(frauds.implode()), -np.arange(975)) > 0.8
    assert "no probabilities" in run.err
    with pytest.raises(nw.InputError, match="only be ranked"):
        nw.load("m.nw").predict_proba()
