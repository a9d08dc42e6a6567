"""Networks that propagate over the whole graph."""

from nodewave.ensemble.member import Problem
from nodewave.ensemble.network import NetworkMember, Recipe
from nodewave.ensemble.node_inputs import NodeInputs
from nodewave.linalg.matrices import Matrix
from nodewave.storage.state import stored


@stored("gcn_member", "network history")
class Convolution(NetworkMember):
    name, title, sees, start = "gcn", "Graph convolutional network", "both", 0.2
    about = "mixes the features of nodes up to two steps away"
    recipe = Recipe(hops=None, input_dropout=0.5)

    def applies(self, problem: Problem) -> bool:
        return problem.inputs.can_train_whole(problem.labels.target.n_outputs, self.recipe.is_dual)

    def features(self, inputs: NodeInputs) -> Matrix:
        return inputs.full


@stored("deep_member", "network history")
class Deep(Convolution):
    name, title, start, cost = "deep", "Deep network over eight hops", 0.5, 10
    about = "mixes features from far around, and also learns from unlabelled nodes"
    recipe = Recipe(hops=8, input_dropout=0.5, epochs=120, rate=0.04, decay=1.2, is_dual=True)
