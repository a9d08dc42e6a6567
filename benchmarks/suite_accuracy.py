"""The default beside the best of four strong peers, on the graphs of ``NODEWAVE_DATA/suite``.

Few labels are 5% of them, but at least 50; many are 50%. A score is the graph's own metric on the
other labels, in points, as a mean of three draws. The best peer is picked by that score, in
hindsight, which favours the peers.
"""

import argparse
import json
import time
from functools import partial
from pathlib import Path

import graphs
import numpy as np
import pandas as pd
from common import heading, row
from scipy import sparse
from sklearn.metrics import average_precision_score, r2_score, roc_auc_score
from strong_peers import PEERS, Inputs

import nodewave as nw

SHARES = {"few": 0.05, "many": 0.5}
OTHERS = {"email": True, "facebook": False, "polblogs": True, "school": False}  # directed?
TASKS = {"class": "class", "regression": "number", "multilabel": "tags"}
MODELS = {"class": "NodeClassifier", "number": "NodeRegressor", "tags": "NodeTagger"}
RANKINGS = {"roc_auc": roc_auc_score, "average_precision": average_precision_score}


class Dataset:
    def __init__(self, edges, table, words, meta):
        self.edges, self.table, self.metric = edges, table, meta["metric"]
        self.words = None if words is None else sparse.csr_array(words, dtype="f")
        self.task, self.directed, labels = TASKS[meta["task"]], meta["directed"], table["label"]
        self.labelled = np.flatnonzero(labels.notna())
        if self.task == "number":
            self.truth = labels.to_frame()
        else:
            self.truth = (
                labels.str.get_dummies(";") if self.task == "tags" else pd.get_dummies(labels)
            )
        self.y = self.truth.to_numpy(float)

    def score(self, nodes, scores):
        y, scores = self.y[nodes], scores[nodes]
        if self.task == "number":
            return r2_score(y, scores)
        if self.metric == "accuracy":
            return np.mean(scores.argmax(1) == y.argmax(1))
        ranked = y.any(axis=0) if self.task == "tags" else self.y.sum(axis=0).argmin()
        return RANKINGS.get(self.metric, average_precision_score)(y[:, ranked], scores[:, ranked])

    def draws(self, regime):
        for seed in range(3):
            order = np.random.default_rng(seed).permutation(self.labelled)
            yield seed, *np.split(order, [max(50, round(SHARES[regime] * len(order)))])

    def evaluate(self, answer):
        """Return the points and the seconds of ``answer(known, seed)``, for few and many labels."""
        found = {}
        for regime in SHARES:
            start = time.perf_counter()
            scores = [
                self.score(rest, answer(known, seed)) for seed, known, rest in self.draws(regime)
            ]
            found[regime] = 100 * np.mean(scores), (time.perf_counter() - start) / 3
        return found

    def fit(self, known, seed):
        table = self.table.assign(label=self.table["label"].iloc[known])
        options = {
            "task": self.task,
            "directed": self.directed or None,
            "id": "id",
            "target": "label",
        }
        graph, *train = nw.read_graph(self.edges, nodes=table, features=self.words, **options)
        return getattr(nw, MODELS[self.task])(graph, random_state=seed).fit(*train)

    def outputs(self, model, ids):
        if self.task == "number":
            return model.predict(ids)[:, None]
        found = pd.DataFrame(model.predict_proba(ids), columns=model.classes_.astype(str))
        return found.reindex(
            columns=self.truth.columns, fill_value=0
        ).to_numpy()  # a draw may lack one


def load(name):
    if name in OTHERS:
        graph, nodes, labels = graphs.load(name)
        ends = graph.events[3:5] if OTHERS[name] else sparse.triu(graph.adjacency).coords
        edges = pd.DataFrame(dict(zip(("source", "target"), ends))).drop_duplicates()
        table = pd.DataFrame({"id": range(graph.n_nodes)})
        table["label"] = pd.Series(labels, graph.locate(nodes)).map("c{}".format)
        meta = {"task": "class", "metric": "accuracy", "directed": OTHERS[name]}
        return Dataset(edges, table, graph.features if name == "facebook" else None, meta)
    folder = graphs.path("suite") / name
    tables = (pd.read_parquet(folder / f"{part}.parquet") for part in ("edges", "nodes"))
    words = sparse.load_npz(path) if (path := folder / "features.npz").exists() else None
    return Dataset(*tables, words, json.loads((folder / "meta.json").read_text()))


def peers(data):
    inputs = Inputs(data.edges, data.table, data.words, data.directed, data.task)

    def answer(peer, known, seed):
        y = data.y[known]
        center, scale = (y.mean(), y.std()) if data.task == "number" else (0, 1)
        return peer(inputs, known, (y - center) / scale, seed) * scale + center

    return {name: data.evaluate(partial(answer, peer)) for name, peer in PEERS.items()}


def nodewave(data):
    ids = data.table["id"].to_numpy()
    return data.evaluate(lambda known, seed: data.outputs(data.fit(known, seed), ids))


def cached(side, data, name, folder):
    if folder is None:
        return side(data)
    path = folder / f"{name}.{side.__name__}.json"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(side(data)))
    return json.loads(path.read_text())


def main(names, cache):
    columns = "Best peer, {} labels", "nodewave", "Lead", "Seconds, and all four peers'"
    heading("Graph", *(title.format(regime) for regime in SHARES for title in columns))
    for name in names or [*sorted(p.name for p in graphs.path("suite").glob("*/")), *OTHERS]:
        data, cells = load(name), []
        theirs, ours = (cached(side, data, name, cache) for side in (peers, nodewave))
        for regime, (points, seconds) in ours.items():
            best, peer = max((found[regime][0], peer) for peer, found in theirs.items())
            total = sum(found[regime][1] for found in theirs.values())
            cells += f"{best:.1f}, {peer}", f"{points:.1f}", f"{points - best:+.1f}"
            cells.append(f"{seconds:.1f}, {total:.1f}")
        row(name, *cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the graphs to run, or none for all")
    parser.add_argument("--cache", type=Path, metavar="FOLDER", help="keep and reuse results here")
    main(**vars(parser.parse_args()))
