"""Label the nodes of a graph, and classify signals on one."""

import random
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from nodewave.runtime import forks as forks  # imported first, so that it sees every fork

if TYPE_CHECKING:
    from nodewave import datasets as datasets
    from nodewave import nn as nn
    from nodewave.estimators import *  # noqa: F403
    from nodewave.readers.api import *  # noqa: F403
    from nodewave.report.page import report_figures as report_figures
    from nodewave.report.page import write_report as write_report
    from nodewave.runtime.errors import InputError as InputError

__version__ = "0.1.0"

# Names load on first use: torch and scikit-learn each take a second to import.
_HOMES = {
    **dict.fromkeys(
        ["Graph", "read_graph", "read_signals", "knn_graph", "grid_graph"], "readers.api"
    ),
    **dict.fromkeys(["coarsen", "local_view", "ppmi", "scaled_laplacian"], "readers.api"),
    **dict.fromkeys(["NodeClassifier", "GCN", "DGCN", "ChebNet", "load"], "estimators"),
    **dict.fromkeys(["NodeRegressor", "NodeTagger"], "estimators"),
    **dict.fromkeys(["SignalClassifier", "SignalRegressor"], "estimators"),
    **dict.fromkeys(["write_report", "report_figures"], "report.page"),
    "InputError": "runtime.errors",
}
__all__ = [*_HOMES, "datasets", "nn"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'nodewave' has no attribute {name!r}")
    if "rich.style" not in sys.modules:
        # Importing it, as scikit-learn does, would move the caller's global random state.
        state = random.getstate()
        import_module("rich.style")
        random.setstate(state)
    module = import_module(f"nodewave.{_HOMES.get(name, name)}")
    return globals().setdefault(name, getattr(module, name) if name in _HOMES else module)


def __dir__() -> list[str]:
    return sorted(__all__)
