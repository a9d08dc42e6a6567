"""``predict_new`` beside ``extend``. Name the parts to run, or none for all."""

import time

import numpy as np
import polars as pl
from common import PARTS, heading, row, step_time
from suite_accuracy import load

import nodewave as nw

ENDS = ["source", "target"]


def generated(n_nodes):
    """Ten edges a node, most within one of eight classes, and 20 noisy columns."""
    rng, classes = np.random.default_rng(0), np.arange(n_nodes) % 8
    sources, others = rng.integers(n_nodes, size=(2, 10 * n_nodes))
    targets = np.where(rng.random(len(others)) < 0.4, others - others % 8 + sources % 8, others)
    ids = pl.select(id=pl.format("n{}", pl.int_range(n_nodes))).to_series()
    features = pl.DataFrame(rng.normal(size=(n_nodes, 20)) + np.eye(8, 20)[classes])
    edges = {"source": ids.gather(sources), "target": ids.gather(targets)}
    return nw.Graph(edges, features.with_columns(ids)), classes, features.row(0, named=True)


def speed():
    heading("Nodes", "`extend`, ms", "The first `predict_new`", "Later ones")
    for n_nodes in 30_000, 300_000:
        graph, classes, record = generated(n_nodes)
        model = nw.NodeClassifier(graph, random_state=0).fit(graph.ids[:1500], classes[:1500])
        new = record | {"id": "new"}, [("new", node) for node in graph.ids[-10:]]
        slow, start = step_time(lambda m=model, n=new: m.extend(*n)), time.perf_counter()
        model.predict_new(*new)
        first, fast = (
            time.perf_counter() - start,
            step_time(lambda m=model, n=new: m.predict_new(*n)),
        )
        row(
            f"{n_nodes:,}",
            *(f"{1000 * s:,.0f}" for s in (slow, first)),
            f"{1000 * fast:.1f} ({slow / fast:.0f}×)",
        )


def accuracy():
    """Withhold 300 nodes with their edges, in each of three draws."""
    heading("Graph", "Labels", "`extend`", "`predict_new`")
    graphs = {"cora": "few", "lastfm_asia": "few", "county_election": "many", "minesweeper": "many"}
    for name, regime in graphs.items():
        data, scores = load(name), []
        for seed, known, rest in data.draws(regime):
            # A matrix of words goes by row, so the ids are numbered anew, with the withheld last.
            kept, old = np.setdiff1d(range(len(data.table)), rest[:300]), load(name)
            order, words = np.r_[kept, rest[:300]], data.words
            table = data.table.iloc[order].reset_index(drop=True)
            numbers = dict(zip(table["id"], table.index))
            edges = data.edges.assign(**{end: data.edges[end].map(numbers) for end in ENDS})
            table["id"], is_new = table.index, edges[ENDS].max(axis=1) >= len(kept)
            old.table, old.edges = table[:-300], edges[~is_new]
            old.words, new = (
                None if words is None else words[kept],
                table[-300:].drop(columns="label"),
            )
            model = old.fit(np.searchsorted(kept, known), seed)
            more = {} if words is None else {"features": words[rest[:300]]}
            wanted = {"probabilities": data.task != "number"}
            given = new.reset_index(drop=True), edges[is_new]
            grown = model.extend(*given, **more).predict_table(new["id"], **wanted)
            for found in grown, model.predict_new(*given, **more, **wanted):
                columns = ["value"] if data.task == "number" else "p_" + data.truth.columns
                outputs = np.zeros_like(data.y)
                outputs[rest[:300]] = found.to_pandas().reindex(columns=columns).fillna(0)
                scores.append(100 * data.score(rest[:300], outputs))
        row(name, regime, *(f"{np.mean(scores[i::2]):.1f}" for i in range(2)))


if __name__ == "__main__":
    for part in PARTS or ("speed", "accuracy"):
        globals()[part]()
