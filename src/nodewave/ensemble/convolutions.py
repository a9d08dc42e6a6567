"""Networks that propagate over the whole graph."""

from nodewave.ensemble.member import Problem
from nodewave.ensemble.network import NetworkMember, Recipe
from nodewave.ensemble.node_inputs import NodeInputs
from nodewave.linalg.matrices import Matrix
from nodewave.storage.state import stored

MANY_LABELS = 1000
# The members that take neighbours to be alike.
AGREEING = "gcn", "deep", "linear", "diffusion", "nearest", "prior"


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

    def applies(self, problem: Problem) -> bool:
        """It smooths still more than the GCN, so it is useless where that has been outdone."""
        margin = 0.02 if len(problem.labels.values) > MANY_LABELS else 0.12
        if not super().applies(problem) or problem.standing.beats(None, AGREEING, margin):
            return False
        return not problem.standing.beats(("linear", "prior"), ("gcn", "prior"), 0)

    def recipe_for(self, problem: Problem) -> Recipe:
        """Most of its epochs go to the unlabelled nodes, which matter less beside many labels."""
        has_many = len(problem.labels.values) > max(MANY_LABELS, problem.inputs.graph.n_nodes / 5)
        return self.recipe._replace(epochs=50) if has_many else self.recipe
