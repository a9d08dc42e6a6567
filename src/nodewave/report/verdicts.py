"""How far a result can be trusted, in sentences."""

from collections.abc import Iterator
from typing import Any

from nodewave.runtime.notes import listed, percent

Summary = dict[str, Any]  # plain data, ready for JSON
HELPS = {
    True: "the graph helps",
    False: "the graph does not help",
    None: "the labels are too few to tell whether the graph helps",
}
DIFFERENCES = {  # how the labelled nodes differ from the rest, and which nodes to label
    "degree-": ("are much better connected", "nodes with few edges"),
    "degree+": ("have far fewer edges", "well-connected nodes"),
    "distance-": ("lie much closer to each other", "nodes far from the present labels"),
    "distance+": ("lie further from each other", "nodes next to the present labels"),
    "empty_cells+": ("have fewer empty cells", "nodes with empty cells"),
    "empty_cells-": ("have more empty cells", "nodes with all cells filled"),
    "features": ("have other features", "nodes with features like those of the rest"),
    "path": ("are cut off", "nodes in the parts of the graph that have no label"),
}
METRICS = {"accuracy": "accuracy", "r2": "R²", "average_precision": "average precision"}


def verdict(facts: Summary) -> list[str]:
    """Return how far the result can be trusted, the main sentence first."""
    if "winner" in facts:
        return _contest(facts)
    if "tested_on" in facts:
        return [f"{facts['accuracy']:.1%} of the {facts['tested']:,} test signals are right."]
    if "estimate" not in facts and "test" not in facts:
        way_out = (
            "Give test labels, or use the default method."
            if "status" in facts
            else "Give a test set."
        )
        return ["The accuracy is unknown.", way_out]
    lines = list(_test(facts["test"])) if "test" in facts else []
    return lines + list(_estimate(facts["estimate"], bool(lines)) if "estimate" in facts else ())


def metric_of(scores: Summary) -> str:
    return next(name for name in METRICS if name in scores)


def by_ranking(scores: Summary) -> bool:
    return bool(scores.get("ranking") and scores["ranking"]["leads"])


def compared(scores: Summary) -> tuple[str, dict[str, float]]:
    """Return the name of the measure by which the baselines are compared, and their scores."""
    if by_ranking(scores):
        return "average precision", scores["ranking"].get("baselines", {})
    return METRICS[metric_of(scores)], scores["baselines"]


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.3g}"


def _span(interval: Any, write: Any = percent) -> str:
    return " to ".join(map(write, interval))


def _decimal(value: float) -> str:
    return f"{value:.2f}"


def _test(test: Summary) -> Iterator[str]:
    count = f"{test['tested']:,} test labels"
    if by_ranking(test):
        yield from _ranking(test["ranking"], f"On the {count}, ")
    if "accuracy" in test:
        right = f"{percent(test['accuracy'])} of the {count} are predicted right"
        yield f"{right} (90% interval: {_span(test['interval'])})."
    else:
        yield f"On the {count}, {_score(test)} (90% interval: {_span(test['interval'], _decimal)})."


def _score(scores: Summary) -> str:
    """Of numbers or tags."""
    if "r2" in scores:
        return f"the mean error is {number(scores['mean_error'])}, and R² is {scores['r2']:.2f}"
    return f"F1 is {scores['f1']:.2f}, and average precision {scores['average_precision']:.2f}"


def _ranking(ranking: Summary, opening: str = "") -> Iterator[str]:
    label, auc = (
        ranking["label"],
        f"AUC is {ranking['auc']:.2f} ({_span(ranking['auc_interval'], _decimal)})",
    )
    if "share" not in ranking:
        yield f"Nodes are ranked by how much they resemble those given as {label}."
        yield f"The scores are no probabilities. Against unlabelled nodes, the {auc}."
        if ranking["auc_interval"][0] <= 0.5:
            yield "That is not clearly better than chance."
        return
    if ranking["auc_interval"][0] <= 0.5:
        yield f"The ranking of {label} is not clearly better than chance."
    elif firsts := ranking.get("precision_in_first"):
        count, chance = 100 if 100 in firsts else max(firsts), percent(ranking["share"])
        yield (
            f"Of the first {count:,} in the ranking, about {percent(firsts[count])} should "
            f"be {label}, against {chance} by chance."
        )
    precision = f"{ranking['average_precision']:.2f} ({_span(ranking['interval'], _decimal)})"
    yield (
        f"{opening}{'the' if opening else 'The'} {auc}, and the average precision for "
        f"{label} is {precision}."
    )


def _estimate(estimate: Summary, is_tested: bool) -> Iterator[str]:
    """Beside a test, the model's own estimate is only a second opinion."""
    unknown = "The model has no estimate of its own." if is_tested else "The accuracy is unknown."
    differs, wanted = DIFFERENCES.get(estimate.get("differs_in", ""), ("", ""))
    if not estimate["tested"]:
        yield unknown
        second = "group" if estimate.get("groups") else "label"
        yield (
            f"Too few classes have a second {second} to test on."
            if "accuracy" in estimate
            else "The labels are too few."
        )
        return
    if by_ranking(estimate) and "share" not in estimate["ranking"]:
        yield from _ranking(estimate["ranking"])
        return
    if estimate[metric_of(estimate)] is None:
        unlike, examples = percent(estimate["unlike"]), ", ".join(map(str, estimate["label_next"]))
        why = f"The labelled nodes {differs}: {unlike} of the others are unlike them"
        if estimate["differs_in"] == "path":
            why = f"{unlike} of the unlabelled nodes have no path to a label"
        yield unknown
        yield f"{why}, so the labels cannot tell how those fare."
        yield f"For an estimate, label some {wanted}{examples and f', such as {examples}'}."
    else:
        yield from _claim(estimate, is_tested)
        if differs:
            is_allowed_for = "accuracy" in estimate and not by_ranking(estimate)
            opening = "It allows for this: the" if is_allowed_for else "The"
            yield f"{opening} labelled nodes are untypical, as they {differs}."
    if estimate.get("beats_chance") is not False:
        graph = _graph(estimate)
        yield (
            f"Among nodes like the labelled ones, {graph}"
            if differs
            else graph[0].upper() + graph[1:]
        )
    yield from _relations(estimate)


def _claim(estimate: Summary, is_tested: bool) -> Iterator[str]:
    is_of_signals, scores = "by_group" in estimate, estimate["baselines"]
    source = f"{estimate['tested']:,} held-out {'signals' if is_of_signals else 'labels'}"
    source += f" of {estimate['groups']:,} groups" if estimate.get("groups") else ""
    if "accuracy" not in estimate:
        if estimate.get("beats_chance") is False:
            yield "Nothing clearly beats always answering the mean."
        yield f"By its own estimate, {_score(estimate)}."
        yield (
            f"The 90% interval of {METRICS[metric_of(estimate)]} is "
            f"{_span(estimate['interval'], _decimal)}, from {source}."
        )
        return
    accuracy, common = percent(estimate["accuracy"]), percent(scores["nothing"])
    if by_ranking(estimate):
        yield from _ranking(estimate["ranking"])
        yield (
            f"That is from {source}. Accuracy ({accuracy}) says little: the most common "
            f"class gets {common}."
        )
        return
    if estimate.get("beats_chance") is False:
        yield f"Nothing clearly beats always answering the most common class ({common})."
    new = "signals from new groups" if estimate.get("groups") else "new signals"
    about = "By its own estimate, about" if is_tested else "About"
    yield (
        f"{about} {accuracy} of {new if is_of_signals else 'the predicted labels'} should be right."
    )
    yield f"The 90% interval is {_span(estimate['interval'])}, from {source}."
    if is_of_signals and estimate["beats_chance"] is not False:
        yield f"The most common class gets {common}."
    elif not is_of_signals and "features" in scores and scores["both"] <= scores["nothing"] + 0.01:
        yield f"Always answering the most common class does as well ({common})."


def _graph(estimate: Summary) -> str:
    name, found = compared(estimate)
    scores = {sees: (percent if name == "accuracy" else _decimal)(s) for sees, s in found.items()}
    text = HELPS[estimate["graph_helps"]] + ("" if name == "accuracy" else f", by {name}")
    if "by_group" in estimate:
        shuffled = f", {scores['shuffled']} on a shuffled one" if "shuffled" in scores else ""
        return f"{text}: {scores['both']} with it{shuffled}, {scores['features']} without."
    if "features" in scores:
        alone = f"{scores['features']} from the features alone, {scores['graph']} from the graph"
        return f"{text}: {alone} alone, {scores['both']} from both."
    blind = "the most common class" if name == "accuracy" else "a blind guess"
    return f"{text}: it gets {scores['both']}, and {blind} {scores['nothing']}."


def _relations(estimate: Summary) -> Iterator[str]:
    if (helps := estimate.get("direction_helps")) is not None:
        yield f"The direction of the edges {'helped' if helps else 'did not help'}."
    for answer, text in {True: "helped", False: "did not help", None: "was not tested"}.items():
        if types := [
            name for name, helps in estimate.get("types_help", {}).items() if helps is answer
        ]:
            yield f"Knowing the type of an edge {text} for {listed(types)}."


def _contest(facts: Summary) -> list[str]:
    outcome = {"chebnet": "ChebNet won", "linear": "The linear model won", "tie": "It is a tie"}
    scores = f"ChebNet {facts['accuracy']:.1%}, linear model {facts['linear_accuracy']:.1%}"
    is_close = not facts["is_clear"] and facts["winner"] != "tie"
    doubt = ", where chance could explain the gap" * is_close
    return [
        f"{outcome[facts['winner']]}: {scores}.",
        f"Both were scored on the {facts['tested']:,} signals of the {facts['tested_on']}{doubt}.",
    ]
