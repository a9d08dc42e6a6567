"""Logistic regression on ``[X, AX, …, A⁴X]``: ``large_sign.py EDGES NODES OUT``.

These are the features of SIGN (Frasca et al. 2020). Further hops add little on the planted graphs.
"""

import sys

import numpy as np
import polars as pl
from planted import read_planted
from sklearn.linear_model import LogisticRegression

edges, nodes, out = sys.argv[1:]
mean, x, known, labels = read_planted(edges, nodes)
hops, propagated = [x[known]], x
for _ in range(3):
    hops.append(mean[known] @ propagated)
    propagated = mean @ propagated
hops.append(mean[known] @ propagated)
del propagated
spreads = [hop.std() for hop in hops]  # averaging shrinks a hop, and the penalty would then mute it
model = LogisticRegression(C=0.003, max_iter=300)
model.fit(np.hstack([hop / spread for hop, spread in zip(hops, spreads)]), labels)

# Horner's rule propagates the scores, so the hops of the whole graph need not be kept.
*nearer, farthest = (w.T / s for w, s in zip(np.hsplit(model.coef_.astype("f"), 5), spreads))
scores = x @ farthest
for weight in reversed(nearer):
    scores = mean @ scores + x @ weight
pl.DataFrame({"label": model.classes_[(scores + model.intercept_).argmax(1)]}).write_parquet(out)
