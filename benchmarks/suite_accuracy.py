"""The default beside the best of four strong peers, on the graphs of ``NODEWAVE_DATA/suite``.

Few labels are 5% of them, but at least 50; many are 50%. A score is the graph's own metric on the
other labels, in points, as a mean of three draws. The best peer is picked by that score, in
hindsight, which favours the peers.
"""

import argparse
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
from common import heading, row
from scipy import sparse
from sklearn.metrics import average_precision_score, roc_auc_score
from strong_peers import PEERS, Inputs

import nodewave as nw

SHARES = {"few": 0.05, "many": 0.5}
RANKINGS = {"roc_auc": roc_auc_score, "average_precision": average_precision_score}


class Dataset:
    def __init__(self, folder, meta):
        self.metric, self.directed = meta["metric"], meta["directed"]
        self.edges = pd.read_parquet(folder / "edges.parquet")
        self.table = pd.read_parquet(folder / "nodes.parquet")
        words = folder / "features.npz"
        self.words = sparse.csr_array(sparse.load_npz(words), dtype="f") if words.exists() else None
        self.codes, self.classes = self.table["label"].factorize(sort=True)
        self.labelled = np.flatnonzero(self.codes >= 0)

    def score(self, nodes, scores):
        codes, scores = self.codes[nodes], scores[nodes]
        if self.metric == "accuracy":
            return np.mean(scores.argmax(1) == codes)
        rarest = np.bincount(self.codes[self.labelled]).argmin()
        return RANKINGS[self.metric](codes == rarest, scores[:, rarest])

    def evaluate(self, classify):
        """Return the points of ``classify(known, seed)`` for few and for many labels."""
        points = dict.fromkeys(SHARES, 0)
        for regime, share in SHARES.items():
            for seed in range(3):
                order = np.random.default_rng(seed).permutation(self.labelled)
                known, rest = np.split(order, [max(50, round(share * len(order)))])
                points[regime] += 100 * self.score(rest, classify(known, seed)) / 3
        return points


def peers(data):
    inputs = Inputs(data.edges, data.table, data.words, data.directed, len(data.classes))

    def points(peer):
        return data.evaluate(lambda known, seed: peer(inputs, known, data.codes[known], seed))

    return {name: points(peer) for name, peer in PEERS.items()}


def nodewave(data):
    def classify(known, seed):
        table = data.table.assign(label=data.table["label"].iloc[known])
        graph, nodes, labels = nw.read_graph(
            data.edges, nodes=table, features=data.words, id="id", target="label"
        )
        model = nw.NodeClassifier(graph, random_state=seed).fit(nodes, labels)
        probabilities = model.predict_proba(table["id"].to_numpy())
        found = pd.DataFrame(probabilities, columns=model.classes_.astype(str))
        return found.reindex(columns=data.classes, fill_value=0).to_numpy()  # a draw may lack one

    return data.evaluate(classify)


def cached(side, data, name, folder):
    if folder is None:
        return side(data)
    path = folder / f"{name}.{side.__name__}.json"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(side(data)))
    return json.loads(path.read_text())


def main(names, cache, peers_only):
    columns = "Best peer, {} labels", "Its score", "nodewave", "Lead"
    heading("Graph", "Metric", *(title.format(regime) for regime in SHARES for title in columns))
    leads = []
    for path in sorted(Path(os.environ["NODEWAVE_DATA"]).glob("suite/*/meta.json")):
        name, meta = path.parent.name, json.loads(path.read_text())
        if meta["task"] != "class" or (names and name not in names):
            continue
        data, cells = Dataset(path.parent, meta), []
        theirs = pd.DataFrame(cached(peers, data, name, cache)).T
        ours = None if peers_only else pd.Series(cached(nodewave, data, name, cache))
        for regime, points in theirs.items():
            cells += points.idxmax(), f"{points.max():.1f}", "", ""
            if not peers_only:
                cells[-2:] = f"{ours[regime]:.1f}", f"{ours[regime] - points.max():+.1f}"
        row(name, meta["metric"].replace("_", " "), *cells)
        if not peers_only:
            leads.append((ours - theirs.max()).rename(meta["family"]))
    if leads:
        table = pd.DataFrame(leads)
        for family, part in [*table.groupby(level=0), ("all", table)]:
            cells = (cell for lead in part.mean() for cell in ("", "", "", f"{lead:+.1f}"))
            row(f"Mean, {family} ({len(part)})", "", *cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the graphs to run, or none for all")
    parser.add_argument("--cache", type=Path, metavar="FOLDER", help="keep and reuse results here")
    parser.add_argument("--peers-only", action="store_true")
    main(**vars(parser.parse_args()))
