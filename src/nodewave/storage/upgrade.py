"""Bring the tree of an older file up to date.

Format 1 named records after classes, and left out the numbers that its release had as constants.
Those are written out here, and must never follow the code.
"""

import re
from typing import Any

Tree = Any
RENAMED = {
    "Architecture": "node_architecture",
    "Note": "note",
    "SignalArchitecture": "signal_architecture",
    "Stage": "stage",
}
ESTIMATORS = {"GCN": "gcn", "DGCN": "dgcn", "NodeClassifier": "node_blend", "ChebNet": "chebnet"}
WORD = r"[\u3040-\u9fff]|(?:[^\W\u3040-\u9fff]|[\u0300-\u036f\u0900-\u0963\u0970-\u0eff]){2,}"
SCALER = "method", "center", "factor", "words", "bag_length", "gain"
MEMBERS: dict[str, tuple[str, dict[str, Any]]] = {
    "neighborhood": ("neighborhood", {"hop_scale": 1.5, "degree_scale": 3}),
    "roles": ("degrees", {}),
    "modes": ("spectral", {}),
    "echo": ("smoothing", {"name": "echo", "power": 4.0, "floor": 0.4}),
    "second_echo": ("smoothing", {"name": "second_echo", "power": 4.0, "floor": 0.4}),
    "diffusion": ("diffusion", {"damping": 0.9, "steps": 10, "floor": 0.02}),
}


def from_format_1(tree: Tree) -> Tree:
    """Return the tree in format 2. Its arrays stay as they are."""
    if isinstance(tree, list):
        return [from_format_1(item) for item in tree]
    if not isinstance(tree, dict):
        return tree
    ((tag, content),) = tree.items()
    if tag.islower():
        return from_format_1(content) if tag == "graph" else {tag: from_format_1(content)}
    old = {key: from_format_1(value) for key, value in content.items()}
    match tag:
        case "Contents":
            return _graph(old)
        case "SavedGraph":
            return {"saved_graph": {"graph": _graph(old), "labels": old["labels"]}}
        case "Encoder":
            return {f"{old['kind']}_column": old | {"word": WORD}}
        case "NodeNetwork" | "SignalNetwork":
            weights = [array for _, array in old.pop("state")["dict"]]
            return {f"{tag[:-7].lower()}_network": old | {"weights": weights}}
        case "SavedLabels":
            return {"saved_labels": old | {"task": "class"}}
        case "Features":
            return {"features": old | {"gaps": None}}
        case "Scaler":
            return {"scaler": old | {"knee": 3}}
        case "Similarity":
            return {"similarity": old | {"reach": 8}}
    if tag in ESTIMATORS:
        return {ESTIMATORS[tag]: _estimator(old)}
    return {RENAMED[tag]: old} if tag in RENAMED else old  # the rest are parts of an estimator


def _graph(old: Tree) -> Tree:
    if "tuple" in (old["similarity"] or {}):  # saved graphs held it without its names
        k, sigma, scaler = old["similarity"]["tuple"]
        fields = {"k": k, "sigma": sigma, "scaler": {"Scaler": dict(zip(SCALER, scaler["tuple"]))}}
        old = old | {"similarity": from_format_1({"Similarity": fields})}
    return {"graph": old | {"names": None, "events": None, "kinds": None}}


def _estimator(old: Tree) -> Tree:
    new = {key[:-1]: value for key, value in old.items() if key.endswith("_")}
    settings = [[key, value] for key, value in old.items() if not re.search("_$|^graph$", key)]
    target = {"classes": {"values": new["classes"]}}
    new |= {"settings": {"dict": settings}, "target": target, "given_graph": bool(old["graph"])}
    new["graph"] = old["graph"] or old["graph_"]
    if "preparation" not in new:
        return new | {"examples": None, "sharpness": 1.0}
    prepared = new["preparation"]
    has_both = prepared["places"] and prepared["scaler"]
    more = {"positional": prepared["places"], "share": 0.5**0.5 if has_both else 1.0}
    more |= {"relations": [], "counted": None}
    new["preparation"] = {"preparation": prepared | more}
    new["labels"] = _labels(target, new["labelled"])
    new["validation"] = new["validation"] and _labels(target, new["validation"])
    if "assessment" in new:
        new |= {"blend": _blend(new, target, prepared), "shift": None, "forecast": None}
        new["in_sample"] = True
        new["relations_help"] = {"dict": [["direction_helps", None], ["types_help", {"dict": []}]]}
    moved = "labelled", "folds", "networks", "assessment", "weights", "feature_weights"
    return {"batch_size": None} | {key: value for key, value in new.items() if key not in moved}


def _labels(target: Tree, old: Tree) -> Tree:
    return {"labels": {"target": target, "positions": old["positions"], "values": old["codes"]}}


def _blend(old: Tree, target: Tree, prepared: Tree) -> Tree:
    networks, histories = dict(old["networks"]["dict"]), dict(old["history"]["dict"])
    members, modes = [], prepared.get("modes")
    for name, _ in old["weights"]["dict"]:
        tag, constants = MEMBERS.get(name, (name, {}))
        learned = {"network": networks.get(name), "history": histories.get(name), "vectors": modes}
        members.append({f"{tag}_member": learned | constants})
    n_folds, found = old["folds"]["n_folds"], old["assessment"]
    evaluation = {
        "labels": _labels(target, found),
        "weights": None,
        "scores": found["logs"],
        "groups": None,
    }
    blend = {
        "members": members,
        "folds": {"folds": old["folds"] | {"shares": [0.5 / n_folds] * n_folds + [0.5]}},
        "weights": old["weights"],
        "weights_unreached": old["feature_weights"] if prepared["places"] or modes else None,
        "floor": -6.0,
        "spread": None,
        "evaluation": {"evaluation": found | evaluation},
    }
    return {"blend": blend}
