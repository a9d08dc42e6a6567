import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mean_absolute_error, r2_score

import nodewave as nw
from nodewave.targets.numbers import Numbers


def town(n_nodes=900, seed=0):
    """Houses whose log price follows their size and their place, with more noise in the east."""
    rng = np.random.default_rng(seed)
    places, size = rng.random((n_nodes, 2)), rng.normal(size=n_nodes)
    is_east = places[:, 0] > 0.5
    noise = rng.normal(size=n_nodes) * np.where(is_east, 0.4, 0.1)
    logs = 12 + 0.5 * size + 0.7 * np.sin(7 * places[:, 1]) + noise
    nodes = pl.DataFrame({"id": [f"h{n}" for n in range(n_nodes)], "size": size, "east": is_east})
    ends = nw.knn_graph(places).adjacency.tocoo().coords
    edges = pl.DataFrame([nodes["id"].gather(end) for end in ends], ["source", "target"])
    return edges, nodes, np.exp(logs)


def coverage(table, values):
    return pl.Series(values).is_between(table["low"], table["high"]).mean()


@pytest.fixture(scope="module")
def fitted():
    edges, nodes, prices = town()
    graph = nw.Graph(edges, nodes)
    model = nw.NodeRegressor(graph, random_state=0).fit(nodes["id"][:450], prices[:450])
    return model, nodes[450:], prices[450:]


def test_the_estimate_is_near_the_truth(fitted):
    model, rest, prices = fitted
    estimate, found = model.estimate(), model.predict(rest["id"])
    assert model.score(rest["id"], prices) == pytest.approx(r2_score(prices, found), abs=1e-4)
    assert estimate["interval"][0] < r2_score(prices, found) < estimate["interval"][1]
    assert estimate["mean_error"] == pytest.approx(mean_absolute_error(prices, found), rel=0.2)
    assert estimate["graph_helps"] and r2_score(np.log(prices), np.log(found)) > 0.75


def test_intervals_hold_and_are_wider_where_the_noise_is(fitted):
    model, rest, prices = fitted
    table = model.predict_table(rest["id"])
    assert 0.85 < coverage(table, prices) < 0.95
    widths = (table["high"] / table["low"]).log()
    assert widths.filter(rest["east"]).mean() > 1.5 * widths.filter(~rest["east"]).mean()


def test_a_regressor_is_saved_extended_explained_and_reported(fitted, tmp_path):
    model, rest, prices = fitted
    model.save(tmp_path / "m.nw")
    loaded = nw.load(tmp_path / "m.nw")
    assert loaded.predict_table().equals(model.predict_table())
    new = {"id": ["big", "small"], "size": [1.5, -1.5], "east": [False, False]}
    big, small = loaded.extend(new, [("big", "h1"), ("small", "h1")]).predict(new["id"])
    assert big > 2 * small
    largest = rest.sort("size")["id"][-20]
    assert model.explain(largest).features["feature"][0] == "size"
    nw.write_report(model, tmp_path / "r.html", test=(rest["id"], prices))
    assert "mean error" in (tmp_path / "r.html").read_text()


def test_a_wrong_number_is_the_first_suspect():
    edges, nodes, prices = town(300)
    prices[7] *= 30
    model = nw.NodeRegressor(nw.Graph(edges, nodes), random_state=0)
    assert model.fit(nodes["id"][:150], prices[:150]).suspects(1)["id"].to_list() == ["h7"]


@given(st.integers(0, 99), st.sampled_from([1e-9, 1.0, 1e12]), st.booleans())
def test_encoding_is_undone_by_the_link(seed, unit, is_skewed):
    values = np.random.default_rng(seed).normal(size=50)
    values = unit * (np.exp(2 * values) if is_skewed else values)
    target = Numbers.of(values, "")
    assert (target.offset is not None) == is_skewed
    assert target.link(target.matrix(values))[:, 0] == pytest.approx(values, rel=1e-6, abs=0)


def test_the_networks_loss_is_the_sum_of_the_rows():
    values, scores = np.random.default_rng(0).normal(size=(2, 9))
    target = Numbers.of(values, "")
    truth = torch.from_numpy(target.truth(target.matrix(values), np.ones((1, 9))))
    loss = target.loss(torch.tensor(scores)[None, None], truth)
    assert float(loss) == pytest.approx(
        ((scores - (values - values.mean()) / values.std()) ** 2).sum() / 2
    )


def labelled(write, cells):
    write(
        "edges.csv", "source,target\n" + "".join(f"n{n},n{n + 1}\n" for n in range(len(cells) + 5))
    )
    write("nodes.csv", "id,price\n" + "".join(f"n{n},{cell}\n" for n, cell in enumerate(cells)))
    return "label", "edges.csv", "--nodes", "nodes.csv", "--target", "price"


def test_fractions_are_a_number_on_the_command_line(cli, write):
    run = cli(*labelled(write, [n + 0.5 if n % 2 else "" for n in range(60)]))
    table = run.table()
    assert table.columns == ["id", "value", "low", "high", "status"] and "a number" in run.err
    assert float(table.filter(id="n30")["value"][0]) == pytest.approx(30.5, abs=3)


def test_many_whole_numbers_are_asked_about(cli, write):
    command = labelled(write, [-7690 + 10 * (n // 2) for n in range(74)])
    assert "--task number" in cli(*command).err
    assert "value" in cli(*command, "--task", "number").table().columns


@pytest.mark.parametrize(
    ("cell", "others", "words"),
    [("sold", 1.5, "row 5"), ("inf", 1.5, "row 5"), (2.5, 0, "nothing to learn")],
)
def test_bad_numbers_are_refused(cli, write, cell, others, words):
    cells = [2.5 + others * n for n in range(30)]
    cells[3] = cell
    run = cli(*labelled(write, cells), "--task", "number")
    assert run.code == 2 and words in run.err


def test_signals_get_numbers_with_intervals(cli, write):
    rng = np.random.default_rng(0)
    signals = rng.normal(size=(500, 6))
    values = signals[:, 0] * signals[:, 1] + signals[:, 2] + 0.1 * rng.normal(size=500)
    table = pl.DataFrame(signals, schema=list("abcdef")).with_columns(dose=values)
    table[:250].write_csv("train.csv"), table[250:].write_csv("new.csv")
    summary = cli(
        "train", "train.csv", "--target", "dose", "--save", "m.nw", "--report", "r.html", "--json"
    ).json()
    found = cli("predict", "m.nw", "new.csv").table().cast(pl.Float64)
    assert r2_score(values[250:], found["value"]) > 0.8 and summary["estimate"]["r2"] > 0.8
    assert 0.83 < coverage(found, values[250:]) < 0.97


def test_equal_labels_are_no_perfect_score(fitted):
    assert fitted[0].score(fitted[1]["id"][:5], [500.0] * 5) == 0


def test_repeated_measurements_of_a_sample_are_held_out_together():
    rng = np.random.default_rng(0)
    samples = np.arange(240) % 60
    signals = rng.normal(size=(60, 8))[samples] + 0.05 * rng.normal(size=(240, 8))
    model = nw.SignalRegressor(random_state=0).fit(signals, rng.normal(size=60)[samples])
    assert model.estimate()["r2"] < 0.2
