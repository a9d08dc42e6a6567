import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from conftest import told
from scipy import sparse
from sklearn.model_selection import cross_val_score

import nodewave as nw
from nodewave.evaluation.splits import hold_out

SMALL = {
    "filters": (6, 8),
    "n_terms": 4,
    "pool": 2,
    "hidden": (24,),
    "epochs": 15,
    "random_state": 0,
}
NAMES = [f"s{node}" for node in range(20)]
LINE = nw.Graph(np.eye(20, k=1))


def waves(n_signals=160, seed=0):
    """Slow and fast waves of random phase on a line, which no linear model tells apart."""
    rng = np.random.default_rng(seed)
    is_fast = np.arange(n_signals) % 2
    phases = np.arange(20) * (0.3 + 2 * is_fast[:, None]) + rng.uniform(0, 7, (n_signals, 1))
    return np.sin(phases) + rng.normal(0, 0.2, phases.shape), np.array(["slow", "fast"])[is_fast]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"pooling": "mean", "lambda_max": "auto"},
        {"filters": 8, "pool": 1, "hidden": ()},
        {"pool": (4, 64), "n_terms": (3, 2)},
        {
            "optimizer": "sgd",
            "learning_rate": 0.05,
            "batch_norm": False,
            "init": "paper",
            "scaling": "max",
            "weight_decay": 0,
        },
    ],
)
def test_waves_are_told_apart(device, settings):
    assert (
        nw.ChebNet(LINE, device=device, **SMALL | settings).fit(*waves()).score(*waves(seed=1))
        > 0.93
    )


def test_channels_a_batch_as_large_as_the_graph_and_mixed_units():
    def noisy(signals, labels):
        noise = np.random.default_rng(0).normal(1e7, 1e4, signals.shape)
        return np.stack([noise, signals * 1e-5], axis=2), labels

    model = nw.ChebNet(LINE, batch_size=20, **SMALL).fit(*noisy(*waves()))
    assert model.score(*noisy(*waves(20, seed=1))) > 0.9


def test_sparse_signals_give_the_dense_result():
    signals, labels = waves()
    signals = signals.clip(0.5) - 0.5
    odds = [
        nw.ChebNet(LINE, **SMALL).fit(x, labels).predict_proba(x)
        for x in (signals, sparse.csr_array(signals), torch.tensor(signals).to_sparse())
    ]
    np.testing.assert_allclose(odds[1:], [odds[0]] * 2, atol=0.02)


def test_without_a_graph_the_columns_make_one_despite_constants_and_gaps():
    signals, labels = waves()
    signals[:, 3], signals[5, 7] = 1, np.nan
    model = nw.ChebNet(**SMALL).fit(signals, labels)
    assert model.graph_.adjacency[[3]].nnz == 0 and told(model.notes_) == {"imputed": 1}
    assert model.score(signals, labels) > 0.9


@pytest.mark.usefixtures("no_gpu")
def test_columns_are_matched_by_name():
    signals, labels = waves()
    frame, graph = pd.DataFrame(signals, columns=NAMES), nw.Graph(LINE.adjacency, ids=NAMES)
    shuffled = frame[sorted(NAMES)]
    model = nw.ChebNet(graph, **SMALL).fit(shuffled, labels)
    expected = model.predict_proba(shuffled.to_numpy())
    assert model.graph_.adjacency[tuple(model.graph_.locate(["s9", "s10"]))] == 1
    np.testing.assert_array_equal(model.predict_proba(frame.assign(remark="x")), expected)
    with pytest.raises(nw.InputError, match="lack the column 's7'"):
        model.predict(frame.drop(columns="s7"))


@pytest.mark.usefixtures("no_gpu")
def test_a_copy_of_the_target_is_switched_off():
    signals, labels = waves()
    signals[:, 0] = labels == "fast"
    model = nw.ChebNet(LINE, **SMALL).fit(signals, labels)
    odds, signals[:, 0] = model.predict_proba(signals), 0
    assert told(model.notes_) == {"target_copies": 1} and np.array_equal(
        odds, model.predict_proba(signals)
    )


def test_inspect_names_a_copy_of_the_target(cli):
    signals, labels = waves()
    table = pd.DataFrame(signals, columns=NAMES).assign(code=1 * (labels == "fast"), label=labels)
    table.assign(label=table["label"].mask(table.index < 5)).to_csv("s.csv", index=False)
    assert "copy the target, not used ('code')" in cli("inspect", "--signals", "s.csv").err


def test_progress_must_be_a_function():
    with pytest.raises(nw.InputError, match="progress is a function"):
        nw.ChebNet(LINE, **SMALL).fit(*waves(), progress=True)


@pytest.mark.parametrize("seed", range(5))
def test_a_split_cuts_no_group_and_leaves_every_class(seed):
    groups = np.random.default_rng(seed).integers(0, 12, 200)
    codes = np.where(groups == 0, 2, groups % 2)
    held = hold_out(codes, groups, 0.25, seed)
    assert set(groups[held]).isdisjoint(groups[~held]) and set(codes[~held]) == {0, 1, 2}
    assert 0.08 < held.mean() < 0.4


def test_groups_give_a_validation_split_and_cross_validation_works():
    model = nw.ChebNet(LINE, **SMALL)
    assert (
        len(model.fit(*waves(), groups=np.arange(160) // 9).history_["validation_accuracy"]) == 15
    )
    assert "validation_accuracy" not in model.fit(*waves()).history_
    assert cross_val_score(model, *waves(), cv=2).min() > 0.85


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"pool": 3}, "pool"), ({"n_terms": (1, 2, 3)}, "n_terms"), ({"hidden": 10**10}, "GB")],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(nw.InputError, match=message):
        nw.ChebNet(LINE, **SMALL | settings).fit(*waves())


@pytest.fixture
def tables(write):
    for name, seed in ("train", 0), ("test", 1):
        signals, labels = waves(seed=seed)
        subjects = np.arange(160) // 9 + 100 * seed
        table = pl.DataFrame(signals.round(3), schema=NAMES).with_columns(
            speed=labels, subject=subjects
        )
        table.with_row_index("id", 500).write_csv(f"{name}.csv")
    write("edges.csv", "from,to\n" + "".join(f"s{i},s{i - 1}\n" for i in range(19, 0, -1)))
    write("places.csv", "sensor,x\n" + "".join(f"s{i},{i}\n" for i in range(19, 0, -1)))
    return "train", "train.csv", "--target", "speed", "--group", "subject", "--epochs", 5, "--json"


@pytest.mark.parametrize(
    ("graph", "n_edges"),
    [
        (("--graph", "edges.csv"), 19),
        (("--coordinates", "places.csv"), 86),
        (("--grid", "1x20"), 90),
    ],
)
def test_train_then_predict(cli, tables, graph, n_edges):
    run = cli(*tables, *graph, "--save", "m.nw", "--method", "chebnet")
    assert (
        run.json()["winner"] == "chebnet"
        and "ChebNet won" in run.err
        and run.json()["edges"] == n_edges
    )
    test = pl.read_csv("test.csv")
    test.select(sorted(test.columns)).write_csv("other.csv")
    table = cli("predict", "m.nw", "other.csv").table()
    assert table["id"][0] == "500" and (table["label"] == test["speed"]).mean() > 0.95
    test.drop("s4").write_csv("other.csv")
    assert "'s4'" in cli("predict", "m.nw", "other.csv").err


def test_a_test_file_is_scored_unless_it_shares_groups(cli, tables):
    assert cli(*tables, "--test", "test.csv").json()["tested"] == 160
    assert "in both" in cli(*tables, "--test", "train.csv").err


def test_arrays_with_channels_and_a_missing_coordinate(cli, write):
    signals, labels = waves()
    places = np.where(np.arange(20) == 4, np.nan, np.arange(20))[:, None]
    np.savez("s.npz", X=np.stack([signals] * 2, axis=2), y=labels, xyz=places)
    summary = cli("train", "s.npz", "--coordinates", "xyz", "--epochs", 3, "--json").json()
    assert summary["channels"] == 2 and told(summary["notes"])["no_coordinates"] == 1


def test_public_signals_have_their_published_sizes(data):
    graph, train, test = nw.datasets.load_mnist()
    assert (graph.n_nodes, train[0].shape, test[1][:3].tolist()) == (784, (60_000, 784), [7, 2, 1])
    graph, train, test = nw.datasets.load_20news(500)
    assert (train[0].shape, test[0].shape, len(set(test[1]))) == ((11_314, 500), (7532, 500), 20)


@pytest.mark.parametrize("first", [0, 1])
def test_arrays_follow_the_numbers_of_an_edge_list_in_any_order(first):
    edges = pd.DataFrame({"source": range(19), "target": range(1, 20)}).sample(
        frac=1, random_state=0
    )
    signals, labels = waves()
    found, expected = (
        nw.ChebNet(g, **SMALL).fit(signals, labels) for g in (nw.Graph(edges + first), LINE)
    )
    np.testing.assert_allclose(
        found.predict_proba(signals), expected.predict_proba(signals), atol=1e-3
    )


def test_an_id_column_names_the_signals():
    signals, labels = waves()
    frame = pd.DataFrame(signals, columns=NAMES).assign(sample_id=np.arange(160) + 7)
    model = nw.ChebNet(**SMALL).fit(frame, labels)
    assert model.columns_ == tuple(NAMES) and model.predict_table(frame)["id"][0] == 7


def test_only_the_axes_of_a_coordinate_table_count(cli, tables, write):
    rows = "".join(f"{(i * 7) % 20},s{i},{i},0,front\n" for i in range(20))
    name = write("c.csv", ",name,x,y,lobe\n" + rows)
    summary = cli("inspect", "--signals", *tables[1:6], "--coordinates", name, "--json").json()
    assert summary["edges"] == nw.grid_graph(1, 20).n_edges


def test_test_labels_that_match_no_class_are_refused(cli, tables):
    pl.read_csv("test.csv").with_columns(pl.col("speed").str.to_uppercase()).write_csv("test.csv")
    assert "No held-out label" in cli(*tables, "--test", "test.csv").err
