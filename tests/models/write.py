"""Write a set of saved files in today's format, and what they answer.

Run it in a new folder, once for each format. The files of a released format never change.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl

import nodewave as nw
from nodewave.ensemble import node_inputs

TOPICS = np.array(["art", "law", "sport"])
WORDS = [f"{a}{b}" for a in ("paint", "court", "goal") for b in range(50)]


def table(first, n_nodes):
    """Return nodes with a column of each kind, whose words and tags hint at their topic."""
    rng, numbers = np.random.default_rng(first), np.arange(first, first + n_nodes)
    topics = numbers % 3
    words = (50 * topics[:, None] + rng.integers(-25, 75, (n_nodes, 12))) % 150
    sizes = (topics + rng.normal(size=n_nodes)).round(2)
    return {
        "id": [f"n{number}" for number in numbers],
        "size": [None if n % 11 == 0 else f"{size} kg" for n, size in zip(numbers, sizes)],
        "town": rng.choice(["Lima", "Oslo", "Rome"], n_nodes).tolist(),
        "joined": [f"{13 + n % 15}.0{1 + t}.2020" for n, t in zip(numbers, topics)],
        "tags": [f"t{t};t{rng.integers(3, 6)}" for t in topics],
        "vector": [f"[{rng.random():.2f}, {rng.random():.2f}]" for _ in numbers],
        "bio": [" ".join(WORDS[word] for word in row) for row in words],
    }


def edges(n_nodes, n_classes, n_edges):
    """Return weighted edges, most within a class. The last six nodes are a part of their own."""
    rng, n_joined = np.random.default_rng(0), n_nodes - 6
    sources, others = rng.integers(n_joined, size=(2, n_edges))
    alike = (others - others % n_classes + sources % n_classes) % n_joined
    targets = np.where(rng.random(n_edges) < 0.7, alike, others)
    ends = np.c_[[sources, targets], [range(n_joined, n_nodes - 1), range(n_joined + 1, n_nodes)]]
    frame = pl.DataFrame([[f"n{n}" for n in end] for end in ends], ["source", "target"])
    return frame.with_columns(weight=rng.integers(1, 5, frame.height))


def node_models():
    """Yield a name, a fitted model, and the columns of three new nodes."""
    nodes, links, new = pl.DataFrame(table(0, 60)), edges(60, 3, 150), table(60, 3)
    train = [f"n{n}" for n in range(24)], TOPICS[np.arange(24) % 3]
    validation = [f"n{n}" for n in range(24, 30)], TOPICS[np.arange(6) % 3]
    few = ["id", "size", "town", "joined"]
    rich, thin = nw.Graph(links, nodes), nw.Graph(links, nodes[few])
    near = nw.read_graph(nodes=nodes[few], knn=4).graph
    default = {"folds": 2, "random_state": 0}
    thin_new = {name: new[name] for name in few}
    yield "GCN", nw.GCN(thin, hidden=(8,), random_state=0).fit(*train), thin_new
    dual = nw.DGCN(rich, hidden=(8,), hops=3, epochs=40, class_weight={"art": 2}, random_state=0)
    yield "DGCN", dual.fit(*train, validation), new
    yield "NodeClassifier", nw.NodeClassifier(rich, **default).fit(*train, validation), new
    yield "positional", nw.NodeClassifier(thin, **default).fit(*train), thin_new
    yield "knn", nw.NodeClassifier(near, **default).fit(*train), thin_new
    named = nw.Graph(links, nodes[few].with_columns(who=pl.format("Dr {}", "size")), name="who")
    hubs = np.argsort(-np.diff(named.adjacency.indptr), stable=True)[:24]
    untypical = nw.NodeClassifier(named, **default).fit(named.ids[hubs], TOPICS[hubs % 3])
    yield "untypical", untypical, thin_new
    # Many classes and edges bring in the members that smooth predictions.
    crowd, ids = nw.Graph(edges(260, 26, 1500)), [f"n{n}" for n in range(250)]
    many = nw.NodeClassifier(crowd, **default).fit(ids, np.arange(250) % 26)
    yield "smoothing", many, {"id": [f"n{n}" for n in range(260, 263)]}
    rich.save("graph.nwg", *train, target="topic")
    near.save("knn.nwg", *train)


def other_models():
    """Yield a name, a fitted model of another task or with relations, and what it is asked."""
    rng, ids = np.random.default_rng(0), [f"n{n}" for n in range(300)]
    nodes = pl.DataFrame({"id": ids, "size": rng.normal(size=300).round(2)})
    # A class follows the size of the node before, which only direction shows.
    chain = pl.DataFrame({"source": ids[:-1], "target": ids[1:]})
    owned = pl.DataFrame({"firm_id": np.arange(300) % 7, "person_id": ids})
    links = {("person", "pays", "person"): chain, ("firm", "employs", "person"): owned}
    graph = nw.read_graph(links, nodes={"person": nodes}, directed=True).graph
    default, sizes = {"folds": 2, "random_state": 0}, np.roll(nodes["size"], 1)[:240]
    new = {"id": ["x"], "size": [0.5]}
    paid = {"pays": {"source": ["n5"], "target": ["x"]}}
    yield "relations", nw.NodeClassifier(graph, **default).fit(ids[:240], sizes > 0), [new, paid]
    path, asked = nw.Graph(chain, nodes), [new, [("n5", "x")]]
    values = np.exp(np.sin(np.arange(100) / 9) + nodes["size"][:100].to_numpy())
    yield "numbers", nw.NodeRegressor(path, **default).fit(ids[:100], values), asked
    tags = [["high"] * bool(value > 2) + ["early"] * (n < 40) for n, value in enumerate(values)]
    yield "tags", nw.NodeTagger(path, **default).fit(ids[:100], tags), asked
    waves = np.sin(np.arange(64) * (1 + np.arange(42) % 2)[:, None, None] / 4)
    signals = (waves + 3 * rng.normal(size=(42, 3, 64))).round(2)
    model = nw.SignalClassifier(random_state=0).fit(signals[:40], np.arange(40) % 2)
    yield "courses", model, signals[40:]
    model = nw.SignalRegressor(random_state=0).fit(x := rng.random((80, 4)), x @ [1, 2, 3, 4])
    yield "doses", model, np.eye(4)


def last_rows(model, asked):
    if hasattr(model, "extend"):
        return model.extend(*asked).predict_table(probabilities=hasattr(model, "rank"))[-70:]
    return model.predict_table(np.array(asked))


def answers(model, new):
    first, second, third = new["id"]
    links = [(first, "n1", 2), (first, "n4", 1), (second, "n2", 3), (third, second, 1)]
    grown, explanation = model.extend(new, links), model.explain("n40")
    found = {
        "new": [new, links],
        "before": model.predict_proba()[-63:, :5],
        "after": grown.predict_proba()[-63:, :5],
        "labels": grown.predict(),
        "pulls": explanation.labelled["weight"].to_list(),
        "effects": explanation.features["weight"].to_list(),
    }
    if hasattr(model, "estimate"):
        found |= {"estimate": model.estimate(), "weights": model.weights_}
        found["suspects"] = model.suspects(3).rows()
    return found


def plain(array):
    return (array.round(6) if array.dtype.kind == "f" else array).tolist()


if __name__ == "__main__":
    usual = node_inputs.LARGE_STEP
    expected, node_inputs.LARGE_STEP = {}, 3e7  # so that a small graph counts as large
    for name, model, new in node_models():
        model.save(f"{name}.nw")
        expected[name] = answers(model, new)
    signals = np.random.default_rng(0).normal(size=(60, 20)) + np.arange(60)[:, None] % 2
    shape = {"filters": (6, 8), "n_terms": 4, "pool": 2, "hidden": (8,), "random_state": 0}
    model = nw.ChebNet(nw.grid_graph(4, 5), epochs=5, **shape).fit(signals, np.arange(60) % 2)
    model.save("ChebNet.nw")
    expected["ChebNet"] = model.predict_proba(np.eye(20))
    Path("answers.json").write_text(json.dumps(expected, default=plain))
    node_inputs.LARGE_STEP = usual
    Path("others").mkdir(exist_ok=True)
    for name, model, asked in other_models():
        model.save(f"others/{name}.nw")
        found = [asked, last_rows(model, asked).to_dict(as_series=False)]
        Path(f"others/{name}.json").write_text(json.dumps(found, default=plain))
