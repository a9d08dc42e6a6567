"""One GCN on Cora's tables, as a PyG user would write it: ``python plain_pyg.py FOLDER``."""

import sys

import pandas as pd
import torch
import torch.nn.functional as F
from torch_geometric.nn import GCNConv
from torch_geometric.utils import to_undirected

nodes, edges = (pd.read_csv(f"{sys.argv[1]}/{name}.csv") for name in ("nodes", "edges"))
x = F.normalize(torch.tensor(nodes.iloc[:, 2:].to_numpy(), dtype=torch.float32), p=1)
index, y = (
    to_undirected(torch.tensor(edges.to_numpy().T)),
    torch.tensor(nodes["label"].fillna(-1)).long(),
)
first, second = GCNConv(x.shape[1], 16), GCNConv(16, int(y.max()) + 1)
optimizer = torch.optim.Adam([*first.parameters(), *second.parameters()], 0.01, weight_decay=5e-4)


def forward(training):
    hidden = first(F.dropout(x, 0.5, training), index).relu()
    return second(F.dropout(hidden, 0.5, training), index)


for _ in range(200):
    optimizer.zero_grad()
    F.cross_entropy(forward(True), y, ignore_index=-1).backward()
    optimizer.step()
nodes[["id"]].assign(label=forward(False).argmax(1)).to_csv(f"{sys.argv[1]}/out.csv", index=False)
