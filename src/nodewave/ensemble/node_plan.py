"""The members for nodes, in the order in which they are tried.

Each says whether it applies, by the size of the problem and by how those before it did. The two
costly networks come last, and suit opposite graphs, so seldom do both run.
"""

from nodewave.ensemble.convolutions import Convolution, Deep
from nodewave.ensemble.label_means import LabelMeans, ResidualPropagation
from nodewave.ensemble.member import Member
from nodewave.ensemble.nearest_label import NearestLabel
from nodewave.ensemble.neighborhood import Neighborhood
from nodewave.ensemble.own_features import FeatureTrees, Linear, Perceptron
from nodewave.ensemble.propagation import Diffusion, Prior, Smoothing
from nodewave.ensemble.residual import Residual
from nodewave.ensemble.structure import Degrees, Spectral
from nodewave.ensemble.trees import Trees

MEMBERS: list[Member] = [
    Convolution(),
    Neighborhood(),
    Smoothing("echo"),
    Smoothing("second_echo"),
    Linear(),
    ResidualPropagation(name="linear_corrected"),
    Perceptron(),
    FeatureTrees(),
    ResidualPropagation(name="feature_trees_corrected"),
    Degrees(),
    Spectral(),
    Diffusion(),
    LabelMeans(),
    NearestLabel(),
    Prior(),
    Trees(),
    Deep(),
    Residual(),
]
