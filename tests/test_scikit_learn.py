"""scikit-learn's own checks of an estimator, and each exception with its reason."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

import nodewave as nw
from nodewave.ensemble.own_features import Linear
from nodewave.ensemble.propagation import Diffusion
from nodewave.estimators import node_blend


class OnRows:
    """The checks pass rows of features, where a node model takes ids. So each row is a node."""

    def fit(self, X, y):
        X = np.asarray(X)
        self.graph = nw.Graph(sparse.csr_array(X[:, 0].shape * 2), X)
        try:
            return super().fit(self.graph.ids, y)
        finally:
            self.graph = None

    def _outputs(self, X):
        grown = self.extend(np.asarray(X))
        return super(OnRows, grown)._outputs(None)[self.graph_.n_nodes :]

    def predict(self, X):
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]


class GCN(OnRows, nw.GCN):
    pass


class DGCN(OnRows, nw.DGCN):
    pass


class NodeClassifier(OnRows, nw.NodeClassifier):
    pass


OWN_WORDS = "It is refused, as an InputError in words of our own."
EXCEPTIONS = {
    "check_complex_data": OWN_WORDS,
    "check_dtype_object": OWN_WORDS,
    "check_estimators_empty_data_messages": OWN_WORDS,
    "check_fit2d_1sample": OWN_WORDS,
    "check_fit2d_predict1d": OWN_WORDS,
    "check_n_features_in_after_fitting": OWN_WORDS,
    "check_requires_y_none": OWN_WORDS,
    "check_supervised_y_2d": "A column of labels is taken as it is, with no warning.",
}
OF_ROWS = "It is about a matrix X, and a node model's X is a list of ids."
NODE_EXCEPTIONS = {
    "check_estimator_sparse_array": OF_ROWS,
    "check_estimator_sparse_matrix": OF_ROWS,
    "check_estimator_sparse_tag": OF_ROWS,
    "check_estimators_nan_inf": OF_ROWS,
    "check_fit1d": OF_ROWS,
    "check_n_features_in": OF_ROWS,
}
QUICK = {"epochs": 30, "learning_rate": 0.05, "random_state": 0, "device": "cpu"}
MODELS = [
    nw.ChebNet(filters=4, n_terms=2, pool=1, hidden=8, epochs=15, random_state=0, device="cpu"),
    GCN(None, **QUICK),
    DGCN(None, **QUICK),
    NodeClassifier(None, folds=2, random_state=0, device="cpu"),
]


def exceptions(model):
    return EXCEPTIONS | (NODE_EXCEPTIONS if isinstance(model, OnRows) else {})


@parametrize_with_checks(MODELS, expected_failed_checks=exceptions)
def test_estimator_checks(estimator, check, monkeypatch):
    monkeypatch.setattr(node_blend, "MEMBERS", [Linear(), Diffusion()])  # for speed
    check(estimator)


@pytest.mark.parametrize("kind", [nw.GCN, nw.DGCN, nw.NodeClassifier, nw.ChebNet])
@pytest.mark.usefixtures("no_gpu")
def test_data_go_by_scikit_learns_names_or_by_their_own(planted, kind):
    (X, y), name = planted.train, "signals" if kind is nw.ChebNet else "nodes"
    X = planted.graph.features[:18] if kind is nw.ChebNet else X
    model = kind(None if kind is nw.ChebNet else planted.graph, random_state=0)
    expected = model.fit(X=X, y=y).predict_proba(X=X)
    found = model.fit(**{name: X}, labels=y).predict_proba(**{name: X})
    np.testing.assert_array_equal(found, expected)
    assert model.score(X=X, y=y) == model.score(X, labels=y) > 0.8
