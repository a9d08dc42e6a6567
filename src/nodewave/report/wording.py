"""A summary in words, for the terminal and the report."""

from collections.abc import Iterator
from typing import Any

from nodewave.runtime.notes import Note, counted, named, percent

Summary = dict[str, Any]  # plain data, ready for JSON
Line = tuple[str, str]  # a heading, which may be empty, and its text
MOST_LISTED = 12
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


def summary_lines(summary: Summary) -> Iterator[str]:
    notes = _under("Read", [Note(**found).line for found in summary["notes"]])
    for heading, text in [*input_facts(summary), *notes, *_results(summary), *_files(summary)]:
        yield f"{heading:9}{text}"


def input_facts(facts: Summary) -> list[Line]:
    lines = []
    if "signals" in facts:
        edges = "" if facts["edges"] is None else f", {counted(facts['edges'], 'edge')}"
        groups = "" if facts["groups"] is None else f", from {counted(facts['groups'], 'group')}"
        channels = f" with {facts['channels']:,} channels" * (facts["channels"] > 1)
        nodes = counted(facts["nodes"], "node") + channels
        lines.append(("Signals", f"{facts['signals']:,} on {nodes}{edges}{groups}"))
    elif "edges" in facts:
        nodes, *sizes = (counted(facts[f"{noun}s"], noun) for noun in ("node", "edge", "feature"))
        lines.append(
            ("Graph", f"{nodes} ({facts['isolated_nodes']:,} isolated), {', '.join(sizes)}")
        )
    return lines + _under("Labels", list(_label_facts(facts)))


def verdict(facts: Summary) -> list[str]:
    """Return how far the result can be trusted, the main sentence first."""
    if "winner" in facts:
        return _signal_verdict(facts)
    if "tested_on" in facts:
        return [f"{facts['accuracy']:.1%} of the {facts['tested']:,} test signals are right."]
    if "estimate" in facts or "test" in facts:
        test = [_test_verdict(facts["test"])] if "test" in facts else []
        if "by_group" in facts.get("estimate", {}):
            return test + list(_blend_verdict(facts["estimate"], bool(test)))
        return test + (_node_verdict(facts["estimate"], bool(test)) if "estimate" in facts else [])
    way_out = (
        "Give test labels, or use the default method." if "status" in facts else "Give a test set."
    )
    return ["The accuracy is unknown.", way_out]


def baselines(facts: Summary) -> list[tuple[str, float]]:
    scores = (facts.get("estimate") or facts.get("test") or facts)["baselines"]
    titles = {"both": "Features and graph" if "features" in scores else "The graph"}
    titles |= {"features": "Features alone", "graph": "Graph alone"}
    titles |= {"both": "The model"} if "test" in facts and "estimate" not in facts else {}
    titles |= {"both": "ChebNet", "features": "Linear model"} if "tested_on" in facts else {}
    if "by_group" in facts.get("estimate", {}):
        titles = {
            "both": "The blend",
            "features": "Without the graph",
            "shuffled": "On a shuffled graph",
        }
    titles["nothing"] = "The most common class"
    return [(title, scores[sees]) for sees, title in titles.items() if sees in scores]


def _label_facts(facts: Summary) -> Iterator[str]:
    if not (classes := facts.get("classes")):
        return
    sizes = _listed([f"{name} ({size:,})" for name, size in classes.items()])
    yield f"{facts['labelled']:,} in {counted(len(classes), 'class')}: {sizes}"
    if (n_pairs := facts.get("labelled_neighbour_pairs", 0)) > 1:
        share, chance = facts["neighbour_agreement"], f"by chance, {facts['chance_agreement']:.0%}"
        yield f"labelled neighbours agree in {percent(share)} of {n_pairs:,} pairs ({chance})"
    if n_parts := facts.get("parts_without_label"):
        n_nodes = facts["nodes_without_path_to_label"]
        yield f"parts of the graph with no label: {n_parts:,}, with {counted(n_nodes, 'node')}"


def _results(facts: Summary) -> Iterator[Line]:
    if size := facts.get("batch_size"):
        yield (
            "Trained",
            f"{counted(facts['epochs'], 'epoch')}, in sampled batches of {size:,} labels",
        )
    if counts := facts.get("status"):
        text = "{predicted:,} predicted, {given:,} given, {no_evidence:,} without evidence"
        yield "Result", text.format(**counts)
    if "predicted" in facts:
        score = f", {facts['accuracy']:.1%} of the labelled right" if "accuracy" in facts else ""
        yield "Result", f"{facts['predicted']:,} predicted{score}"
    if facts.keys() & {"winner", "estimate", "test"}:
        yield from _under("Verdict", verdict(facts))
    if recall := (facts.get("test") or facts.get("estimate") or facts).get("recall"):
        worst_first = sorted(recall, key=recall.get)
        yield "Recall", _listed([f"{name} {percent(recall[name])}" for name in worst_first])
    if by_group := facts.get("estimate", {}).get("by_group"):
        yield (
            "Groups",
            _listed(
                [f"{name} {percent(by_group[name])}" for name in sorted(by_group, key=by_group.get)]
            ),
        )
    doubts = [
        f"{named(row['id'], row.get('name'))} is given as {row['label']}, but looks like "
        f"{row['suggested']}"
        for row in facts.get("suspects", [])[:3]
    ]
    yield from _under("Check", doubts)


def _files(facts: Summary) -> Iterator[Line]:
    if written := [facts[name] for name in ("out", "report") if name in facts]:
        yield "Wrote", " and ".join(written)
    if "model" in facts and "signals" in facts:
        yield "Saved", f"{facts['model']}, trained on all labelled signals"
    elif "model" in facts:
        yield "Saved", f"{facts['model']}, which holds the graph with its ids, features and labels"


def _test_verdict(test: Summary) -> str:
    low, high = map(percent, test["interval"])
    right = f"{percent(test['accuracy'])} of the {test['tested']:,} test labels are predicted right"
    return f"{right} (90% interval: {low} to {high})."


def _node_verdict(estimate: Summary, is_tested: bool) -> list[str]:
    """Beside a test, the model's own estimate is only a second opinion."""
    unknown = "The model has no estimate of its own." if is_tested else "The accuracy is unknown."
    if not estimate["tested"]:
        return [unknown, "Too few classes have a second label to test on."]
    differs, wanted = DIFFERENCES.get(estimate["differs_in"], ("", ""))
    examples = ", ".join(map(str, estimate["label_next"]))
    such_as = examples and f", such as {examples}"
    if estimate["accuracy"] is None:
        unlike = percent(estimate["unlike"])
        why = f"The labelled nodes {differs}: {unlike} of the others are unlike them"
        if estimate["differs_in"] == "path":
            why = f"{unlike} of the unlabelled nodes have no path to a label"
        return [
            unknown,
            f"{why}, so the labels cannot tell how those fare.",
            f"For an estimate, label some {wanted}{such_as}.",
            f"Among nodes like the labelled ones, {_graph_verdict(estimate)}",
            *_relations_verdict(estimate),
        ]
    accuracy, low, high = map(percent, (estimate["accuracy"], *estimate["interval"]))
    lines = [
        f"{'By its own estimate, about' if is_tested else 'About'} {accuracy} of the predicted "
        "labels should be right.",
        f"The 90% interval is {low} to {high}, from {estimate['tested']:,} held-out labels.",
    ]
    if differs:
        lines.append(f"It allows for the labelled nodes being untypical: they {differs}.")
    scores = estimate["baselines"]
    graph = _graph_verdict(estimate)
    lines.append(f"Among nodes like the labelled ones, {graph}" if differs else graph.capitalize())
    lines += _relations_verdict(estimate)
    if "features" in scores and scores["both"] <= scores["nothing"] + 0.01:
        lines.append(
            f"Always answering the most common class does as well ({percent(scores['nothing'])})."
        )
    return lines


def _graph_verdict(estimate: Summary) -> str:
    text = HELPS[estimate["graph_helps"]]
    scores = {sees: percent(score) for sees, score in estimate["baselines"].items()}
    if "features" in scores:
        alone = f"{scores['features']} from the features alone, {scores['graph']} from the graph"
        return f"{text}: {alone} alone, {scores['both']} from both."
    return f"{text}: it gets {scores['both']}, and the most common class {scores['nothing']}."


def _relations_verdict(estimate: Summary) -> Iterator[str]:
    if (helps := estimate["direction_helps"]) is not None:
        yield f"The direction of the edges {'helped' if helps else 'did not help'}."
    answers = {True: "helped", False: "did not help", None: "was not tested"}
    for answer, text in answers.items():
        if types := [name for name, helps in estimate["types_help"].items() if helps is answer]:
            yield f"Knowing the type of an edge {text} for {_listed(types)}."


def _blend_verdict(estimate: Summary, is_tested: bool) -> Iterator[str]:
    """Of signals."""
    n_groups, beats_chance = estimate["groups"], estimate["beats_chance"] is not False
    if not estimate["tested"]:
        yield "The model has no estimate of its own." if is_tested else "The accuracy is unknown."
        yield f"Too few classes have a second {'group' if n_groups else 'signal'} to test on."
        return
    accuracy, low, high = map(percent, (estimate["accuracy"], *estimate["interval"]))
    scores = {sees: percent(score) for sees, score in estimate["baselines"].items()}
    if not beats_chance:
        yield f"Nothing clearly beats always answering the most common class ({scores['nothing']})."
    about = "By its own estimate, about" if is_tested else "About"
    new = "signals from new groups" if n_groups else "new signals"
    yield f"{about} {accuracy} of {new} should be right."
    groups = f" of {n_groups:,} groups" if n_groups else ""
    yield f"The 90% interval is {low} to {high}, from {estimate['tested']:,} signals{groups}."
    if beats_chance:
        yield f"The most common class gets {scores['nothing']}."
        helps = HELPS[estimate["graph_helps"]].capitalize()
        shuffled = f", {scores['shuffled']} on a shuffled one" if "shuffled" in scores else ""
        yield f"{helps}: {scores['both']} with it{shuffled}, {scores['features']} without."


def _signal_verdict(facts: Summary) -> list[str]:
    outcome = {"chebnet": "ChebNet won", "linear": "The linear model won", "tie": "It is a tie"}
    scores = f"ChebNet {facts['accuracy']:.1%}, linear model {facts['linear_accuracy']:.1%}"
    is_close = not facts["is_clear"] and facts["winner"] != "tie"
    doubt = ", where chance could explain the gap" * is_close
    return [
        f"{outcome[facts['winner']]}: {scores}.",
        f"Both were scored on the {facts['tested']:,} signals of the {facts['tested_on']}{doubt}.",
    ]


def _under(heading: str, texts: list[str]) -> list[Line]:
    return [("" if index else heading, text) for index, text in enumerate(texts)]


def _listed(items: list[str]) -> str:
    return ", ".join(items[:MOST_LISTED]) + f", and {len(items) - MOST_LISTED:,} more" * (
        len(items) > MOST_LISTED
    )
