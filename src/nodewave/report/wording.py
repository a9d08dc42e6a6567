"""A summary in words, for the terminal and the report."""

from collections.abc import Iterator
from typing import Any

from nodewave.runtime.notes import Note

Summary = dict[str, Any]  # plain data, ready for JSON
Line = tuple[str, str]  # a heading, which may be empty, and its text
MOST_LISTED = 12


def summary_lines(summary: Summary) -> Iterator[str]:
    notes = _under("Read", [str(Note(**found)) for found in summary["notes"]])
    for heading, text in [*input_facts(summary), *notes, *_results(summary), *_files(summary)]:
        yield f"{heading:9}{text}"


def input_facts(facts: Summary) -> list[Line]:
    lines = []
    if "signals" in facts:
        edges = "" if facts["edges"] is None else f", {facts['edges']:,} edges"
        groups = "" if facts["groups"] is None else f", from {facts['groups']:,} groups"
        channels = f" with {facts['channels']:,} channels" * (facts["channels"] > 1)
        nodes = f"{facts['nodes']:,} nodes{channels}"
        lines.append(("Signals", f"{facts['signals']:,} on {nodes}{edges}{groups}"))
    elif "edges" in facts:
        nodes = f"{facts['nodes']:,} nodes ({facts['isolated_nodes']:,} isolated)"
        sizes = "{edges:,} edges, {features:,} features".format(**facts)
        lines.append(("Graph", f"{nodes}, {sizes}"))
    return lines + _under("Labels", list(_label_facts(facts)))


def verdict(facts: Summary) -> list[str]:
    """Return how far the result can be trusted, the main sentence first."""
    if "winner" in facts:
        return _signal_verdict(facts)
    if "tested_on" in facts:
        return [f"{facts['accuracy']:.1%} of the {facts['tested']:,} test signals are right."]
    if "estimate" in facts:
        return _node_verdict(facts["estimate"])
    way_out = "The default method, auto, estimates it." if "status" in facts else "Give a test set."
    return ["The accuracy is unknown.", way_out]


def baselines(facts: Summary) -> list[tuple[str, float]]:
    scores = facts.get("estimate", facts)["baselines"]
    titles = {"both": "Features and graph" if "features" in scores else "The graph"}
    titles |= {"features": "Features alone", "graph": "Graph alone"}
    titles |= {"both": "ChebNet", "features": "Linear model"} if "tested_on" in facts else {}
    titles["nothing"] = "The most common class"
    return [(title, scores[sees]) for sees, title in titles.items() if sees in scores]


def _label_facts(facts: Summary) -> Iterator[str]:
    if not (classes := facts.get("classes")):
        return
    sizes = _listed([f"{name} ({size:,})" for name, size in classes.items()])
    yield f"{facts['labelled']:,} in {len(classes):,} classes: {sizes}"
    if (n_pairs := facts.get("labelled_neighbour_pairs", 0)) > 1:
        share, chance = facts["neighbour_agreement"], f"by chance, {facts['chance_agreement']:.0%}"
        yield f"labelled neighbours agree in {share:.0%} of {n_pairs:,} pairs ({chance})"
    if n_parts := facts.get("parts_without_label"):
        n_nodes = facts["nodes_without_path_to_label"]
        yield f"parts of the graph with no label: {n_parts:,}, with {n_nodes:,} nodes"


def _results(facts: Summary) -> Iterator[Line]:
    if size := facts.get("batch_size"):
        yield "Trained", f"{facts['epochs']:,} epochs, in sampled batches of {size:,} labels"
    if counts := facts.get("status"):
        text = "{predicted:,} predicted, {given:,} given, {no_evidence:,} without evidence"
        yield "Result", text.format(**counts)
    if "predicted" in facts:
        score = f", {facts['accuracy']:.1%} of the labelled right" if "accuracy" in facts else ""
        yield "Result", f"{facts['predicted']:,} predicted{score}"
    if "winner" in facts or "estimate" in facts:
        yield from _under("Verdict", verdict(facts))
    if recall := facts.get("estimate", facts).get("recall"):
        worst_first = sorted(recall, key=recall.get)
        yield "Recall", _listed([f"{name} {recall[name]:.0%}" for name in worst_first])
    doubt = "{id} is given as {label}, but looks like {suggested}"
    yield from _under("Check", [doubt.format(**row) for row in facts.get("suspects", [])[:3]])


def _files(facts: Summary) -> Iterator[Line]:
    if written := [facts[name] for name in ("out", "report") if name in facts]:
        yield "Wrote", " and ".join(written)
    if "model" in facts and "signals" in facts:
        yield "Saved", f"{facts['model']}, trained on all labelled signals"
    elif "model" in facts:
        yield "Saved", f"{facts['model']}, which holds the graph with its ids, features and labels"


def _node_verdict(estimate: Summary) -> list[str]:
    if not estimate["tested"]:
        return ["The accuracy is unknown.", "Too few classes have a second label to test on."]
    (low, high), scores = estimate["interval"], estimate["baselines"]
    is_trivial = "features" in scores and scores["both"] <= scores["nothing"] + 0.01
    helps = {
        True: "The graph helps",
        False: "The graph does not help",
        None: "The labels are too few to tell whether the graph helps",
    }[estimate["graph_helps"]]
    if "features" in scores:
        figures = f"{scores['features']:.0%} from the features alone, "
        figures += f"{scores['graph']:.0%} from the graph alone"
    else:
        figures = f"always answering the most common class gets {scores['nothing']:.0%}"
    return [
        f"About {estimate['accuracy']:.0%} of the predicted labels should be right.",
        f"The 90% interval is {low:.0%} to {high:.0%}, from {estimate['tested']:,} held-out "
        "labels, if those are typical of the rest.",
        f"{helps}: {figures}.",
        *[f"Always answering the most common class does as well ({scores['nothing']:.0%})."]
        * is_trivial,
    ]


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
    return ", ".join(items[:MOST_LISTED]) + ", …" * (len(items) > MOST_LISTED)
