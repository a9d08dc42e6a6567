"""Networks that propagate over the whole graph."""

from nodewave.ensemble.member import Problem
from nodewave.ensemble.network import NetworkMember, Recipe
from nodewave.ensemble.node_inputs import NodeInputs
from nodewave.linalg.matrices import Matrix
from nodewave.storage.state import stored

ENOUGH_LABELS, MANY_LABELS = 300, 1000
# The members that take neighbours to be alike.
AGREEING = "gcn", "deep", "echo", "second_echo", "linear", "diffusion", "nearest", "prior"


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
        """It smooths still more than the GCN, so it is useless where that adds nothing."""
        standing, n_labels = problem.standing, len(problem.labels.values)
        margin = 0.12 if n_labels < ENOUGH_LABELS else 0.02 if n_labels > MANY_LABELS else 0.06
        if not problem.labels.target.competes:  # whose guesses cannot be sharpened
            return False
        if not super().applies(problem) or standing.beats(None, AGREEING, margin):
            return False
        if n_labels < ENOUGH_LABELS:
            return not standing.beats(("linear", "prior"), ("gcn", "prior"), 0)
        has_features = problem.inputs.features.shape[1] > 0  # or diffusion does as well
        return has_features and standing.beats(("gcn", "linear", "prior"), ("linear", "prior"), 0)

    def recipe_for(self, problem: Problem) -> Recipe:
        """Most of its epochs go to the unlabelled nodes, which matter less as labels add up."""
        n_labels = len(problem.labels.values)
        epochs = 120 if n_labels < ENOUGH_LABELS else 80 if n_labels < MANY_LABELS else 50
        return self.recipe._replace(epochs=epochs)
