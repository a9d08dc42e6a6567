"""GCN-64 on sampled neighbours, from Parquet to predictions: ``large_pyg.py EDGES NODES OUT``.

It samples and averages as GraphSAGE does. On the planted graphs, a weight for the node itself or a
third layer lowers the accuracy, and more epochs or neighbours add little. NumPy draws the samples,
since PyG's NeighborLoader needs pyg-lib or torch-sparse, which have no wheels on PyPI.
"""

import numpy as np
import polars as pl
import torch
import torch.nn.functional as F
from common import DEVICE, PARTS
from planted import read_planted
from pyg_nodes import Product, Sparse, aggregate
from scipy import sparse
from torch_geometric.nn import GCNConv

EPOCHS, BATCH_SIZE, FAN_OUT = 10, 64, 25


def sample(nodes):
    """Return the nodes' rows of the mean, over at most ``FAN_OUT`` distinct neighbours each."""
    starts = mean.indptr[nodes]
    degrees = mean.indptr[nodes + 1] - starts
    counts = degrees.clip(max=FAN_OUT)
    indptr, rows = np.append(0, counts.cumsum()), np.arange(len(nodes)).repeat(counts)
    # Even strides from a random start give each neighbour the same odds, and none twice.
    strides = (np.arange(len(rows)) - indptr[rows]) * degrees[rows] + rng.integers(degrees)[rows]
    neighbors = mean.indices[starts[rows] + strides // counts[rows]]
    return sparse.csr_array((1 / counts[rows], neighbors, indptr), (len(nodes), len(x)))


def embed(block):
    return first.lin(Product.apply(Sparse(block), x)).add_(first.bias).relu_()


edges, nodes, out = PARTS
mean, x, known, labels = read_planted(edges, nodes)
x, labels = torch.as_tensor(x, device=DEVICE), torch.tensor(labels, device=DEVICE)
torch.manual_seed(0)
rng, n_batches = np.random.default_rng(0), -(-len(known) // BATCH_SIZE)
first, second = GCNConv(x.shape[1], 64).to(DEVICE), GCNConv(64, int(labels.max()) + 1).to(DEVICE)
optimizer = torch.optim.Adam(
    [*first.parameters(), *second.parameters()], 0.02, weight_decay=5e-4, fused=True
)
schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, EPOCHS * n_batches)
for _ in range(EPOCHS):
    for batch in np.array_split(rng.permutation(len(known)), n_batches):
        upper = sample(known[batch])
        near, columns = np.unique(upper.indices, return_inverse=True)
        upper = Sparse(sparse.csr_array((upper.data, columns, upper.indptr)))
        logits = aggregate(second, upper, second.lin(embed(sample(near))))
        optimizer.zero_grad()
        F.cross_entropy(logits, labels[batch]).backward()
        optimizer.step()
        schedule.step()

# Layer by layer over all neighbours, in chunks of rows to spare memory.
chunks = [slice(start, start + 20_000) for start in range(0, len(x), 20_000)]
with torch.no_grad():
    projected = torch.cat([second.lin(embed(mean[rows])) for rows in chunks])
    found = [aggregate(second, Sparse(mean[rows]), projected).argmax(1) for rows in chunks]
pl.DataFrame({"label": torch.cat(found).cpu().numpy()}).write_parquet(out)
