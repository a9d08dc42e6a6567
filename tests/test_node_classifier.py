import html.parser
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from conftest import dense_norm, plant
from scipy import sparse
from scipy.linalg import subspace_angles
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from test_chebnet import SMALL, waves

import nodewave as nw
from nodewave.ensemble.convolutions import Deep
from nodewave.ensemble.member import Folds, Problem
from nodewave.ensemble.neighborhood import Neighborhood
from nodewave.ensemble.own_features import Perceptron
from nodewave.ensemble.propagation import Diffusion, Prior, Smoothing
from nodewave.ensemble.weighing import cross_fit, fit_weights
from nodewave.evaluation.evaluation import Evaluation
from nodewave.graph_ops.embedding import spectral_embedding
from nodewave.graph_ops.views import View
from nodewave.nn import Operator
from nodewave.targets.classes import Classes
from nodewave.targets.metrics import wilson
from nodewave.targets.target import Labels
from nodewave.training.loop import Job
from nodewave.training.losses import SharpenedLoss


@pytest.fixture(scope="module")
def model(planted):
    return nw.NodeClassifier(planted.graph, device="cpu", random_state=0).fit(*planted.train)


def synthetic(edge_odds, signal, n_labels=90, n_nodes=450):
    """Three classes, with odds for edges within and between them, and features of some strength."""
    rng, codes = np.random.default_rng(0), np.arange(n_nodes) % 3
    odds = np.asarray(edge_odds)[codes][:, codes] / n_nodes
    x = rng.normal(size=(n_nodes, 40)) + signal * np.eye(3, 40)[codes]
    graph = nw.Graph(rng.random(odds.shape) < odds, x if signal else None)
    model = nw.NodeClassifier(graph, random_state=0).fit(range(n_labels), codes[:n_labels])
    return model, model.score(range(n_labels, n_nodes), codes[n_labels:])


@pytest.mark.usefixtures("no_gpu")  # whose dropout draws differ, and the margin is narrow
def test_useless_edges_are_ignored_and_said_to_be():
    model, accuracy = synthetic(np.full((3, 3), 4), signal=2.5)
    low, high = model.estimate()["interval"]
    x, codes = model.graph.features, np.arange(450) % 3
    assert accuracy > LogisticRegression().fit(x[:90], codes[:90]).score(x[90:], codes[90:]) - 0.015
    assert low < accuracy < high and model.estimate()["graph_helps"] is False


def test_neighbours_that_differ_are_put_to_use():
    model, accuracy = synthetic(20 * (1 - np.eye(3)), signal=1.5)
    assert accuracy > 0.88 and model.estimate()["graph_helps"]


def test_neighbours_that_differ_need_no_features_and_new_nodes_follow():
    model, accuracy = synthetic(10 * (1 - np.eye(3)) + 0.5, signal=0, n_labels=30)
    assert accuracy > 0.9 and max(model.weights_, key=model.weights_.get) == "modes"
    others = [node for node in range(100, 130) if node % 3 != 1]
    grown = model.extend(edges=[(450, node) for node in others])
    assert grown.predict([450]) == [1] and grown.explain(450).labelled.height


def sides(n_nodes=400, seed=0):
    """Return a bipartite graph; the even nodes are one side."""
    is_odd = np.arange(n_nodes) % 2
    odds = (is_odd[:, None] != is_odd) * 12 / n_nodes
    return sparse.csr_array(np.triu(np.random.default_rng(seed).random(odds.shape) < odds) * 1.0)


def test_a_chain_of_new_nodes_alternates_and_a_heavy_edge_changes_nothing():
    links = sides()
    links.data[-1] = 1e9
    model = nw.NodeClassifier(nw.Graph(links), random_state=0).fit(range(30), np.arange(30) % 2)
    grown = model.extend(edges=[(1, 400), *((node, node + 1) for node in range(400, 405))])
    assert (grown.predict() == np.arange(406) % 2)[30:400].mean() > 0.97
    assert grown.predict(range(400, 406)).tolist() == [0, 1] * 3


def test_the_spectral_embedding_has_no_say_where_no_label_reaches():
    codes = np.arange(800) % 2
    x = np.random.default_rng(0).normal(size=(800, 40)) + 0.3 * codes[:, None]
    graph = nw.Graph(sparse.block_diag([sides(), sides(seed=1)]), x)
    model = nw.NodeClassifier(graph, random_state=0).fit(range(60), codes[:60])
    before = model.predict_proba()
    next(member for member in model.blend_.members if member.name == "modes").vectors *= -1
    change = abs(model.extend().predict_proba() - before)
    assert change[400:].max() < 1e-3 and change[:400].mean() > 0.1


def test_the_spectral_embedding_spans_the_strongest_eigenvectors_of_either_sign():
    rng, sides = np.random.default_rng(0), np.arange(400) % 4
    odds = np.kron(np.eye(2), 1 - np.eye(2))[sides][:, sides] / 4 + 0.005
    links = nw.Graph(rng.random(odds.shape) < odds).adjacency
    scale = (links.sum(axis=1) + links.sum() / 400)[:, None] ** -0.5
    spectrum, vectors = np.linalg.eigh(scale * links.toarray() * scale.T)
    strongest = np.argsort(-abs(spectrum))[:4]
    found = spectral_embedding(View(links, 1.0))[:, :4] / scale
    assert (spectrum[strongest] < 0).sum() == 2
    np.testing.assert_allclose(subspace_angles(found, vectors[:, strongest]), 0, atol=1e-3)


def test_classes_by_degree_are_found_without_features():
    model, accuracy = synthetic(np.outer([1, 4, 12], [1, 4, 12]) / 2, signal=0)
    assert accuracy > 0.9 and "features" not in model.estimate()["baselines"]


def test_one_label_a_class_works_and_claims_no_accuracy(device):
    graph, _, (nodes, labels), rest = plant(features=False)
    model = nw.NodeClassifier(graph, device=device, random_state=0).fit(nodes[:3], labels[:3])
    assert model.score(*rest) > 0.85 and model.estimate()["accuracy"] is None


@pytest.mark.parametrize("kind", ["GCN", "NodeClassifier"])
def test_a_useless_column_does_not_hide_the_communities(kind):
    graph, _, train, rest = plant(features=False)
    noisy = nw.Graph(graph.adjacency, np.random.default_rng(0).normal(size=(150, 1)), graph.ids)
    assert getattr(nw, kind)(noisy, random_state=0).fit(*train).score(*rest) > 0.9


@pytest.mark.parametrize("adjacency", [np.zeros((4, 4)), np.eye(4, k=1), np.ones((2, 2))])
@pytest.mark.parametrize("width", [0, 1])
def test_tiny_graphs_give_probabilities(adjacency, width):
    graph = nw.Graph(adjacency, np.arange(len(adjacency))[:, None] if width else None)
    model = nw.NodeClassifier(graph, random_state=0).fit([0, 1], ["a", "b"])
    np.testing.assert_allclose(model.predict_proba().sum(axis=1), 1)
    assert model.explain(0).node == 0


def test_the_estimate_is_not_flattered_by_random_labels():
    graph, rng, found = plant(400).graph, np.random.default_rng(0), []
    for seed in range(3):
        labels = rng.permutation(300) % 5
        model = nw.NodeClassifier(graph, random_state=seed).fit(graph.ids[:300], labels)
        found.append(model.estimate()["accuracy"])
        assert model.predict_proba(graph.ids[300:]).max(axis=1).mean() < 0.3
    # By chance it is 0.2, with a standard error of 0.013 over these 900 labels.
    assert np.mean(found) == pytest.approx(0.2, abs=0.035)


@pytest.mark.parametrize(
    "members", [[Deep()], [Diffusion()], [Prior()], [Neighborhood(), *[Smoothing("echo")] * 2]]
)
def test_a_copy_never_sees_the_labels_of_its_fold(model, members):
    folds, labels, results = Folds.of(np.arange(18) // 6, 3), model.labels_, []
    # The deep member knows the classes' sizes, so only the others meet a change in those.
    other = np.roll(labels.values[:6], 1) if isinstance(members[0], Deep) else [0] * 6
    for values in labels.values, np.append(other, labels.values[6:]):
        problem, scores = Problem(model._inputs(), labels._replace(values=values), folds), None
        for member in members:
            _, scores = member.fit_predict(problem._replace(previous=scores), Job(0, "cpu"))
        results.append(folds.by_copy(scores[:]))
    np.testing.assert_allclose(results[0][:, 0], results[1][:, 0], atol=1e-5)
    assert abs(results[0][:, 1] - results[1][:, 1]).max() > 0.1


def test_a_wrong_label_is_the_first_suspect(planted):
    nodes, labels = planted.graph.ids[:45], planted.labels[:45].copy()
    labels[7] = "red"
    found = nw.NodeClassifier(planted.graph, random_state=0).fit(nodes, labels).suspects(1)
    assert found.row(0)[:3] == ("n7", "red", "green")


def test_validation_labels_weigh_members_and_train_none(model, planted):
    other = clone(model).fit(*planted.train, planted.rest)
    shared = other.history_.keys() & model.history_.keys()  # they also decide who is worth running
    assert len(shared) > 4 and all(other.history_[name] == model.history_[name] for name in shared)
    assert other.weights_ != model.weights_
    assert other.estimate()["tested"] == 150


def test_it_is_saved_whole_and_cross_validated(model, planted, tmp_path):
    model.save(tmp_path / "m.nw")
    loaded = nw.load(tmp_path / "m.nw")
    assert loaded.estimate() == model.estimate() and str(loaded.explain("n40")) == str(
        model.explain("n40")
    )
    np.testing.assert_allclose(loaded.extend().predict_proba(), model.predict_proba(), atol=1e-6)
    assert (cross_val_predict(model, *planted.rest, cv=2) == planted.rest[1]).mean() > 0.95


def test_hops_match_the_dense_formula(adjacency, device):
    view, x = (
        dense_norm(adjacency.toarray()),
        torch.rand(adjacency.shape[0], 3, dtype=torch.float64),
    )
    expected = np.mean([np.linalg.matrix_power(view, k) for k in range(5)], axis=0) @ x.numpy()
    np.testing.assert_allclose(Operator(view).hop_mean(x.to(device), 4).cpu(), expected)
    assert torch.autograd.gradcheck(
        lambda x: Operator(np.triu(view)).hop_mean(x, 3), x.to(device).requires_grad_()
    )


@pytest.mark.parametrize("pull", [0, 0.5])
def test_the_sharpened_loss_matches_its_formula(pull):
    views = [(2 * torch.randn(30, 4, dtype=torch.float64)).requires_grad_() for _ in range(2)]
    prior = torch.tensor([0.1, 0.2, 0.3, 0.4], dtype=torch.float64)
    mean = sum(view.softmax(1) for view in views).detach() / 2
    mean = torch.nn.functional.normalize(mean * (prior / mean.mean(0)) ** pull, p=1)
    target = torch.nn.functional.normalize(mean**5, p=1) * (mean.amax(1, keepdim=True) > 0.5)
    expected = sum(-(target * view.log_softmax(1)).sum() for view in views) / 60
    found = SharpenedLoss.apply(0.2, prior[:, None], pull, *views)
    torch.testing.assert_close(
        *([loss, *torch.autograd.grad(loss, views)] for loss in (found, expected))
    )


def test_dgcn_takes_the_further_options(planted):
    model = nw.DGCN(
        planted.graph, hops=4, node_dropout=0.3, temperature=0.2, epochs=60, random_state=0
    )
    assert model.fit(*planted.train).score(*planted.rest) > 0.93


def test_the_blend_recovers_the_true_weights_and_scale():
    rng = np.random.default_rng(0)
    votes, truth = rng.normal(size=(4000, 3, 3)), np.array([2.0, 0.5, 0])
    codes = (votes @ truth + rng.gumbel(size=(4000, 3))).argmax(axis=1)
    labels = Labels(Classes(np.arange(3)), np.arange(4000), codes)
    np.testing.assert_allclose(
        fit_weights(votes, labels, np.ones(4000), np.ones(3)), truth, atol=0.12
    )
    assert labels.target.calibrate(votes @ truth * 2, codes) == pytest.approx(0.5, abs=0.06)


def test_the_blend_is_scored_by_weights_that_did_not_see_the_label():
    """Weights for forty useless members can be fitted to sixty labels, but foretell none."""
    rng, fitted, unseen = np.random.default_rng(0), [], []
    for seed in range(10):
        votes = 3 * rng.normal(size=(60, 2, 40))
        labels = Labels(Classes(np.arange(2)), np.arange(60), np.arange(60) % 2)
        weights, scores = cross_fit(votes, Evaluation.of(labels), np.ones(40), seed)
        fitted.append(labels.target.merits(votes @ weights, labels.values))
        unseen.append(labels.target.merits(scores, labels.values))
    assert np.mean(fitted) > 0.7 and np.mean(unseen) == pytest.approx(0.5, abs=0.06)


def test_wilsons_interval_has_its_textbook_value():
    assert wilson(0.8, 100, 1.96) == pytest.approx((0.7112, 0.8666), abs=1e-4)


@pytest.mark.parametrize("kind", ["GCN", "NodeClassifier"])
def test_explain_names_the_telling_column_and_labels_of_the_class(cli, files, kind):
    method = {"GCN": "gcn", "NodeClassifier": "auto"}[kind]
    cli("label", *files, "--method", method, "--save", "m.nw")
    found = cli("explain", "m.nw", "n40", "--json").json()
    assert found["label"] == "green" and found["features"][0]["feature"] in "ab"
    assert {row["label"] for row in found["labelled"][:3]} == {"green"}
    assert "n40 is green" in cli("explain", "m.nw", "n40").out
    assert "no node 'zz'" in cli("explain", "m.nw", "zz").err


@pytest.mark.parametrize("member", [Perceptron(), Neighborhood()])
def test_feature_effects_are_what_deleting_the_feature_changes(planted, member):
    words = sparse.random_array((150, 200), density=0.1, rng=0)
    graph = nw.Graph(planted.graph.adjacency, words, planted.graph.ids)
    model = nw.NodeClassifier(graph, random_state=0).fit(*planted.train)
    whole, without = model._inputs(), model._inputs()
    column = whole.features[[5]].indices[0]
    without.features = whole.features @ sparse.diags_array(np.arange(200) != column, dtype="f")
    for inputs in whole, without:  # the centring and the gain stay as they are
        inputs.standard = lambda x, scale=1: (0.0, 1.0)
    x = member.features(whole)
    slopes = np.random.default_rng(0).normal(size=x.shape[1])
    change = (x[5] - member.features(without)[5]) @ slopes
    assert member.effects(whole, x, 5, [slopes * x[5]]).sum(axis=0)[column] == pytest.approx(
        change, rel=1e-3
    )


class Tags(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_report_leads_with_the_verdict_and_keeps_text_as_text(cli, files):
    name = '<script>$\\x{$"</script>'
    pl.read_csv("nodes.csv").with_columns(pl.col("label").replace("red", name)).write_csv(
        "nodes.csv"
    )
    run = cli("label", *files, "--report", "r.html", "--json")
    page, accuracy = Tags("r.html"), run.json()["estimate"]["accuracy"]
    assert re.search(f"<h1>About {accuracy:.0%}", Path("r.html").read_text(encoding="utf-8"))
    assert name in page.text and "script" not in dict(page.tags)
    assert [attributes["src"][:5] for tag, attributes in page.tags if tag == "img"] == ["data:"] * 3


def test_reports_of_the_other_models(write, planted):
    nw.write_report(nw.DGCN(planted.graph, epochs=5).fit(*planted.train), "a.html")
    assert "accuracy is unknown" in Tags("a.html").text
    model = nw.ChebNet(**SMALL).fit(*waves())
    nw.write_report(model, "b.html", test=waves(seed=1))
    assert f"{model.score(*waves(seed=1)):.1%} of the 160" in Tags("b.html").text
    assert "filters of layer 2" in Tags("b.html").text and "20 nodes" in Tags("b.html").text


def test_nodes_that_get_no_answer_are_not_in_the_estimate():
    graph, labels, *_ = plant(features=False)
    both = nw.Graph(sparse.block_diag([graph.adjacency, sparse.csr_array((150, 150))]))
    model = nw.NodeClassifier(both, random_state=0).fit(
        [*range(30), *range(150, 180)], [*labels[:30]] * 2
    )
    assert model.estimate()["tested"] == 30 and model.estimate()["baselines"][
        "nothing"
    ] == pytest.approx(1 / 3)


def test_a_part_with_no_label_and_only_noise_gets_no_confidence():
    graph, labels, *_ = plant(features=False)
    twice = nw.Graph(
        sparse.block_diag([graph.adjacency] * 2), np.random.default_rng(0).normal(size=(300, 3))
    )
    confidence = (
        nw.NodeClassifier(twice, random_state=0)
        .fit(range(60), labels[:60])
        .predict_proba()
        .max(axis=1)
    )
    assert confidence[60:150].mean() > 0.85 and confidence[150:].mean() < 0.5


def test_the_unit_of_the_weights_changes_nothing(model, planted):
    graph = nw.Graph(planted.graph.adjacency / 1024, planted.graph.features, planted.graph.ids)
    other = nw.NodeClassifier(graph, random_state=0).fit(*planted.train)
    np.testing.assert_allclose(other.predict_proba(), model.predict_proba(), atol=0.02)


def test_a_model_that_knows_nothing_accuses_no_rare_label(planted):
    labels = np.random.default_rng(0).random(150) < 0.08
    model = nw.NodeClassifier(planted.graph, random_state=0).fit(planted.graph.ids, labels)
    assert model.suspects()["doubt"].max() < 0.5


def test_a_validation_class_that_is_not_trained_on_is_refused(planted):
    with pytest.raises(nw.InputError, match="'pink'"):
        nw.NodeClassifier(planted.graph).fit(*planted.train, (["n20", "n21"], ["red", "pink"]))


def test_cora_keeps_its_accuracy(cora):
    """Seeds give 80.6 to 82.4% on these nodes."""
    model = nw.NodeClassifier(cora.graph, random_state=0).fit(*cora.train)
    assert model.score(*cora.validation) > 0.805
