"""Models that follow scikit-learn. Importing them all makes every saved one known to `load`."""

from nodewave.estimators.base import load
from nodewave.estimators.chebnet import ChebNet
from nodewave.estimators.dgcn import DGCN
from nodewave.estimators.gcn import GCN
from nodewave.estimators.node_defaults import NodeClassifier, NodeRegressor, NodeTagger
from nodewave.estimators.signal_blend import SignalClassifier, SignalRegressor

__all__ = [
    "DGCN",
    "GCN",
    "ChebNet",
    "NodeClassifier",
    "NodeRegressor",
    "NodeTagger",
    "SignalClassifier",
    "SignalRegressor",
    "load",
]
