"""The default for signals: its members, its estimate, and the tables that people bring."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
import scipy
from conftest import told
from sklearn.datasets import load_digits
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

import nodewave as nw
from nodewave.evaluation.evaluation import Evaluation
from nodewave.features.courses import TemporalFilters
from nodewave.features.signal_kinds import SignalKind, find_kind, find_placeholder
from nodewave.graph_ops.layout import spectral_layout
from nodewave.linalg.ridge import cross_validated, gram
from nodewave.targets.classes import Classes
from nodewave.targets.target import Labels


def bursts(n_signals=60, n_steps=64, seed=0, start=None):
    """Node 2 of 5 rings for 16 steps, fast or slowly by the class, at any time."""
    rng, labels = np.random.default_rng(seed), np.arange(n_signals) % 2
    x = 0.3 * rng.normal(size=(n_signals, 5, n_steps))
    for row, label in enumerate(labels):
        first = rng.integers(n_steps - 16) if start is None else start
        x[row, 2, first : first + 16] += 2 * np.sin(
            (0.6 + 1.2 * label) * np.arange(16) + 6 * rng.random()
        )
    return x.astype("f"), np.array(["slow", "fast"])[labels]


def subjects(name="subject", n_subjects=20, seed=0):
    """Each subject has a signature and one label, and there is nothing to learn."""
    rng, who = np.random.default_rng(seed), np.arange(n_subjects).repeat(12)
    x = rng.normal(size=(n_subjects, 8))[who] + 0.3 * rng.normal(size=(len(who), 8))
    frame = pl.DataFrame(x, [f"e{i}" for i in range(8)])
    return frame.with_columns(**{name: who + 101}, label=np.array(["ill", "well"])[who % 2])


def test_cross_validation_in_closed_form_is_refitting():
    rng = np.random.default_rng(0)
    x, y, folds = rng.normal(size=(30, 4)).astype("f"), rng.normal(size=(30, 2)), np.arange(30) % 4
    kernel = gram(x, x, 2.0, 4.0)
    np.testing.assert_allclose(kernel, 1 + rbf_kernel(x, gamma=1 / 8), atol=1e-5)
    found = cross_validated(kernel, y, folds[None], 0.3, discount=0.5)
    for held in (folds == fold for fold in range(4)):
        peer = KernelRidge(alpha=0.3, kernel="precomputed").fit(kernel[~held][:, ~held], y[~held])
        expected = peer.predict(kernel[held][:, ~held]) - 0.5 * y[~held].mean(axis=0)
        np.testing.assert_allclose(found[held], expected, atol=1e-4)


def test_temporal_filters_follow_their_formula_and_ignore_a_shift():
    x = bursts(6)[0]
    filters = TemporalFilters.of(x, None, 10**7)
    found = filters(x).reshape(6, -1, 4)
    for index in (0, 17, 99):
        mixed = filters.mixes[index] @ x[3]
        shifted = [np.roll(mixed, -tap * filters.dilations[index]) for tap in range(9)]
        response = filters.taps[index] @ shifted
        shares = (response[:, None] > filters.levels[index]).mean(axis=0)
        np.testing.assert_allclose(
            found[3, index], [*shares, np.log(abs(response).mean() + 1e-3)], atol=0.02
        )
    np.testing.assert_allclose(filters(np.roll(x, 5, axis=2)), filters(x), atol=0.02)


def test_kinds_of_signals_are_told_from_their_values():
    rng = np.random.default_rng(0)
    assert find_kind(load_digits().data, 64) == SignalKind(picture=(8, 8))
    assert find_kind(rng.poisson(0.05, (99, 80)), 80) == SignalKind(are_counts=True)
    assert find_kind(rng.normal(size=(99, 64)), 64) == SignalKind()
    assert find_kind(rng.normal(size=(99, 64)).cumsum(axis=1), 64).course == (1, 64)
    assert find_kind(bursts()[0].reshape(60, -1), 5).course == (5, 64)
    strengths = np.where(rng.random((99, 30)) < 0.9, 100, -100 + 60 * rng.random((99, 30)) ** 2)
    mark, edge = find_placeholder(strengths)
    assert mark == 100 and -101 < edge < strengths.min()
    assert find_placeholder(load_digits().data) is None


@pytest.fixture(scope="module")
def ringing():
    return nw.SignalClassifier(random_state=0).fit(*bursts())


def test_it_finds_what_may_happen_at_any_time_and_is_saved_whole(ringing, tmp_path):
    x, labels = bursts(seed=1)
    assert ringing.score(x, labels) > 0.95 and not ringing.notes_
    assert ringing.estimate()["beats_chance"] and ringing.estimate()["interval"][0] > 0.85
    ringing.save(tmp_path / "model.nw")
    again = nw.load(tmp_path / "model.nw")
    np.testing.assert_allclose(again.predict_proba(x), ringing.predict_proba(x), atol=1e-6)
    np.testing.assert_allclose(again.predict_proba(x[:1]), ringing.predict_proba(x)[:1], atol=1e-4)
    assert again.estimate() == ringing.estimate()


def test_an_explanation_finds_the_node_and_the_time(ringing):
    x, labels = bursts(seed=2, start=20)
    one = ringing.explain(x[1])
    assert (
        one.label == labels[1] and one.nodes["node"][0] == 2 == ringing.explain().nodes["node"][0]
    )
    start, stop, _ = one.times.sort("weight").row(-1)
    assert start < 36 and stop > 20
    assert ringing.explain(x[1], label="slow").nodes["weight"][0] < 0


def test_a_wrong_label_is_the_first_suspect():
    x, labels = bursts()
    labels[7] = "slow"
    row = nw.SignalClassifier(random_state=0).fit(x, labels).suspects(1).row(0, named=True)
    assert (row["id"], row["label"], row["suggested"]) == (7, "slow", "fast")


@pytest.mark.parametrize("name", ["subject", "USERID", "Patient no", "k"])
def test_subjects_are_found_and_nothing_to_learn_is_chance(cli, name):
    subjects(name).write_csv("table.csv")
    summary = cli("train", "table.csv", "--json").json()
    assert (summary["nodes"], summary["groups"]) == (8, 20)
    low, high = summary["interval"]
    assert high - low > 0.3 and not summary["beats_chance"] and len(summary["by_group"]) == 20


def test_with_nothing_to_learn_the_estimate_is_chance_on_average():
    frames = (subjects(seed=seed)[::3] for seed in range(12))
    models = (nw.SignalClassifier(random_state=0).fit(f.drop("label"), f["label"]) for f in frames)
    assert abs(np.mean([model.estimate()["accuracy"] for model in models]) - 0.5) < 0.08


def test_the_verdict_and_the_report_say_so(cli):
    subjects().with_columns(subject=pl.format("s{}", "subject")).write_csv("table.csv")
    run = cli("train", "table.csv", "--report", "report.html", "--save", "model.nw")
    for text in run.err, Path("report.html").read_text():
        assert "Nothing clearly beats always answering the most common class (50%)" in text
        assert "λ" not in text
    assert cli("predict", "model.nw", "table.csv").table().height == 240
    assert (
        cli("explain", "model.nw", "table.csv", "--signal", "3", "--json").json()["n_signals"] == 1
    )
    pl.read_csv("table.csv").sample(fraction=1, shuffle=True, seed=0).write_csv("table.csv")
    assert cli("train", "table.csv", "--group", "", "--json").json()["accuracy"] > 0.9


@pytest.mark.parametrize("kind", [nw.SignalClassifier, nw.ChebNet])
def test_a_frames_subject_is_no_node(kind):
    frame = subjects()
    model = kind(epochs=1, random_state=0).fit(frame.drop("label"), frame["label"])
    assert model.n_features_in_ == 8 and told(model.notes_)["groups"] == 20


def test_words_that_are_named_like_roles_stay_nodes():
    counts = pl.DataFrame(
        np.random.default_rng(0).poisson(0.2, (80, 4)), ["time", "user", "subject", "cat"]
    )
    assert nw.read_signals(counts.with_columns(label=np.arange(80) % 2))[0].n_nodes == 4


def test_time_alone_makes_blocks_and_crossed_units_are_asked_about():
    frame = subjects().drop("subject").with_row_index("TIMESTAMP", 1_700_000_000)
    signals, _ = nw.read_signals(frame)
    assert signals.n_nodes == 8 and signals.groups.rle().len() == 20
    crossed = subjects("a").with_columns(b=np.arange(240) // 12 % 2 * 10 + np.arange(240) % 6)
    with pytest.raises(nw.InputError, match="'a', 'b' could each say"):
        nw.read_signals(crossed)


def test_an_interval_counts_groups_as_far_as_their_signals_are_alike():
    rng, groups = np.random.default_rng(0), np.arange(30).repeat(40)
    found = Evaluation.in_groups(Labels(Classes(np.arange(2)), groups, groups % 2), groups)
    assert found.worth(rng.random(30)[groups]) == pytest.approx(30, rel=0.01)
    assert found.worth(rng.random(1200)) > 500


def long_tables(lengths):
    x, labels = bursts(len(lengths))
    instants = pl.concat(
        pl.DataFrame(x[trial, :, :length].T, [*"abcde"]).with_columns(
            subject=trial // 4,
            trial=trial % 4,
            time=np.arange(length) / 8,
            label=pl.lit(labels[trial]),
        )
        for trial, length in enumerate(lengths)
    )
    readings = instants.unpivot(
        index=["subject", "trial", "time", "label"], variable_name="channel"
    )
    return x, labels, {"instants": instants, "readings": readings}


@pytest.mark.parametrize("form", ["instants", "readings"])
def test_a_long_table_in_any_order_is_the_array(write, form):
    x, labels, tables = long_tables([64, 40, 55, 64] * 3)
    tables[form].sample(fraction=1, shuffle=True, seed=0).write_csv("long.csv")
    signals, found = nw.read_signals("long.csv")
    rows = [4 * int(name[0]) + int(name[2]) for name in signals.ids]
    values = signals.values.reshape(12, 5, 64)[:, np.argsort(signals.columns)]
    assert found.tolist() == labels[rows].tolist() and signals.groups.n_unique() == 3
    assert np.isnan(values).sum() == 3 * 5 * (24 + 9)
    np.testing.assert_allclose(np.where(np.isnan(values), x[rows], values), x[rows], atol=1e-6)


def test_a_model_of_long_tables_takes_other_lengths_and_names(cli):
    names = {"time": "tick", "channel": "wire"}
    long_tables([64, 60] * 20)[2]["readings"].rename(names).write_csv("long.csv")
    assert cli("train", "long.csv", "--time", "tick", "--node", "wire", "--save", "m.nw").code == 0
    _, labels, tables = long_tables([58] * 8)
    tables["readings"].rename(names).drop("label").write_csv("new.csv")
    assert cli("predict", "m.nw", "new.csv").table()["label"].to_list() == labels.tolist()
    assert "--time" in cli("train", "long.csv", "--node", "wire", "--ignore", "tick").err


def test_matlab_files_are_read(write):
    x, labels = bursts(12)
    scipy.io.savemat(
        "set.mat",
        {"data": {"X": x, "Y": (labels == "fast")[:, None] * 1, "subject": np.arange(12) // 3}},
    )
    signals, found = nw.read_signals("set.mat")
    np.testing.assert_array_equal(signals.values, x.reshape(12, -1))
    assert found.tolist() == [0, 1] * 6 and signals.groups.n_unique() == 4
    with pytest.raises(nw.InputError, match="cannot be read"):
        nw.read_signals(write("bad.mat", "not MATLAB's"))


def test_the_graph_helps_only_if_it_is_the_right_one():
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    graph, wave = nw.grid_graph(1, 400, k=8), np.sin(np.arange(400) / 20)
    x = rng.normal(size=(200, 400)) + 0.09 * np.outer(2 * labels - 1, wave)
    assert nw.SignalClassifier(graph, random_state=0).fit(x, labels).estimate()["graph_helps"]
    shuffled = x[:, rng.permutation(400)]
    assert (
        not nw.SignalClassifier(graph, random_state=0)
        .fit(shuffled, labels)
        .estimate()["graph_helps"]
    )


def test_a_large_set_holds_out_one_part_and_epochs_go_to_the_network(monkeypatch):
    monkeypatch.setattr("nodewave.estimators.signal_blend.MOST_FOLDED", 300)
    x, labels = load_digits(return_X_y=True)
    model = nw.SignalClassifier(epochs=2, random_state=0).fit(x[:600], labels[:600])
    assert model.estimate()["tested"] == 120 and len(model.history_["chebnet"]["loss"]) == 2
    assert model.score(x[600:], labels[600:]) > 0.93 and not model.notes_


def test_chebnet_alone_is_as_sure_as_it_is_right():
    x, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(x))
    model = nw.ChebNet(nw.grid_graph(8, 8), epochs=4, random_state=0).fit(
        x[order[:1200]], labels[order[:1200]]
    )
    confidence = model.predict_proba(x[order[1200:]]).max(axis=1).mean()
    assert abs(confidence - model.score(x[order[1200:]], labels[order[1200:]])) < 0.03


def test_isolated_nodes_leave_the_picture_of_the_rest_alone():
    points = np.r_[np.indices((6, 6)).reshape(2, -1).T, np.full((3, 2), np.nan)]
    placed = spectral_layout(nw.knn_graph(points, 4))
    assert scipy.spatial.distance.pdist(placed).min() > 0.01 * np.ptp(placed)
