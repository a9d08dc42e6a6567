"""The defaults for signals beside classic models. Name the parts to run, or none for all."""

import os
import time
from pathlib import Path

import graphs
import numpy as np
import polars as pl
from common import PARTS, heading, row
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    GroupShuffleSplit,
    StratifiedShuffleSplit,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import nodewave as nw


def peers(x):
    """Yield a name, features and a model."""
    flat = x.reshape(len(x), -1)
    yield "logistic regression", flat, LogisticRegression(max_iter=500)
    yield "SVM", flat, SVC(C=10)
    yield "extra trees", flat, ExtraTreesClassifier(200, random_state=0)
    if x.ndim == 3:
        ridge = 1e-3 * x.var() * np.eye(x.shape[1])
        values, vectors = np.linalg.eigh([np.cov(signal, bias=True) + ridge for signal in x])
        logs = np.einsum("nij,nj,nkj->nik", vectors, np.log(values), vectors).reshape(len(x), -1)
        yield "covariance", logs, LogisticRegression(max_iter=500)


def splits(x, y, groups):
    kind = StratifiedShuffleSplit if groups is None else GroupShuffleSplit
    return list(kind(5, test_size=0.3, random_state=0).split(x, y, groups))


def timed(call, *arguments):
    start = time.perf_counter()
    return call(*arguments), time.perf_counter() - start


def small():
    heading("Signals", "Best peer", "nodewave", "Lead", "Confidence", "Seconds, and ChebNet's")
    sets = sorted(Path(os.environ["NODEWAVE_DATA"]).glob("signals/*.npz"))
    for path in [*sets, Path(graphs.path("npz/eeg_alcohol.npz"))]:
        x, y, groups = map(np.load(path).get, ("X", "y", "subject"))
        found, theirs = [], {}
        for seed, (train, test) in enumerate(parts := splits(x, y, groups)):
            given = x[train], y[train], None if groups is None else groups[train]
            model, seconds = timed(nw.SignalClassifier(random_state=seed).fit, *given)
            table = model.predict_table(x[test])
            found.append([model.score(x[test], y[test]), table["confidence"].mean(), seconds])
        alone = timed(nw.ChebNet(random_state=0).fit, *given)[1]
        for name, own, peer in peers(x):
            scaled = ((StandardScaler().fit(own[a]).transform(own), a, b) for a, b in parts)
            theirs[name] = np.mean([peer.fit(z[a], y[a]).score(z[b], y[b]) for z, a, b in scaled])
        (ours, sure, seconds), best = np.mean(found, axis=0), max(theirs, key=theirs.get)
        cells = (
            f"{100 * theirs[best]:.1f}, {best}",
            f"{100 * ours:.1f}",
            f"{100 * (ours - theirs[best]):+.1f}",
        )
        row(f"`{path.stem}`", *cells, f"{100 * sure:.1f}", f"{seconds:.1f}, {alone:.1f}")


def shifted():
    x, y = map(np.load(graphs.path("signals/basic_motions.npz")).get, "Xy")
    heading("`basic_motions`, shifted by", *(steps := (0, 3, 20)))
    models = [
        (nw.SignalClassifier(random_state=0).fit(x[a], y[a]), b) for a, b in splits(x, y, None)
    ]
    scores = (np.mean([m.score(np.roll(x[b], n, 2), y[b]) for m, b in models]) for n in steps)
    row("%", *(f"{100 * score:.1f}" for score in scores))


def wifi():
    """The peers get "not heard" as −105 dBm, and nodewave the file's 100."""
    paths = (
        graphs.path(f"uji_indoor_wifi/{name}Data.csv.gz") for name in ("training", "validation")
    )
    tables = [pl.read_csv(path, infer_schema_length=None) for path in paths]
    raw = [table[:, :520].to_numpy() for table in tables]
    clean = [np.where(x == 100, -105, x).astype("f") for x in raw]
    heading("UJI", "nodewave", "Extra trees", "Tuned nearest neighbours")
    train, test = ((10 * table["BUILDINGID"] + table["FLOOR"]).to_numpy() for table in tables)
    ours = nw.SignalClassifier(random_state=0).fit(raw[0], train).score(raw[1], test)
    theirs = ExtraTreesClassifier(200, random_state=0).fit(clean[0], train).score(clean[1], test)
    row("Building × floor, %", f"{100 * ours:.1f}", f"{100 * theirs:.1f}", "")
    train, test = (table["LONGITUDE"].to_numpy() for table in tables)
    users = tables[0]["USERID"].to_numpy()
    grid = {"n_neighbors": [1, 3, 5, 10, 20]}
    nearest = GridSearchCV(
        KNeighborsRegressor(weights="distance"),
        grid,
        scoring="neg_mean_absolute_error",
        cv=GroupKFold(3),
    )
    answers = (
        nw.SignalRegressor(random_state=0).fit(raw[0], train).predict(raw[1]),
        ExtraTreesRegressor(200, max_features=0.3, random_state=0)
        .fit(clean[0], train)
        .predict(clean[1]),
        nearest.fit(clean[0], train, groups=users).predict(clean[1]),
    )
    row("Longitude, mean error in metres", *(f"{abs(own - test).mean():.2f}" for own in answers))


def large():
    heading("Signals", "%", "Seconds")
    for name in "20news", "mnist":
        graph, train, test = getattr(nw.datasets, f"load_{name}")()
        model, seconds = timed(nw.SignalClassifier(graph, random_state=0).fit, *train)
        row(name, f"{100 * model.score(*test):.2f}", f"{seconds:.0f}")


if __name__ == "__main__":
    for part in PARTS or ("small", "shifted", "wifi", "large"):
        globals()[part]()
