"""A summary in words, for the terminal and the report."""

from collections.abc import Iterator
from typing import Any

from nodewave.report.verdicts import Summary, compared, number, verdict
from nodewave.runtime.notes import Note, counted, listed, named, percent

Line = tuple[str, str]  # a heading, which may be empty, and its text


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


def baselines(facts: Summary) -> list[tuple[str, float]]:
    scores = compared(facts.get("estimate") or facts.get("test") or facts)[1]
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
    titles["nothing"] = (
        "The labels alone" if {"range", "tags"} & facts.keys() else "The most common class"
    )
    return [(title, scores[sees]) for sees, title in titles.items() if sees in scores]


def groups(facts: Summary) -> list[tuple[str, str]]:
    """Return each group's accuracy or mean error, the worst first."""
    scores = facts.get("estimate", {})
    is_error, found = "r2" in scores, scores.get("by_group", {})
    worst_first = sorted(found, key=found.get, reverse=is_error)
    return [(name, (number if is_error else percent)(found[name])) for name in worst_first]


def cell(label: Any) -> str:
    return number(label) if isinstance(label, float) else str(label)


def _label_facts(facts: Summary) -> Iterator[str]:
    if not facts.get("labelled"):
        return
    if "range" in facts:
        low, middle, high = map(number, facts["range"])
        yield f"{facts['labelled']:,} from {low} to {high}, with a median of {middle}"
    for key, noun in ("classes", "class"), ("tags", "tag"):
        if sizes := [f"{name} ({size:,})" for name, size in facts.get(key, {}).items()]:
            yield f"{facts['labelled']:,} in {counted(len(sizes), noun)}: {listed(sizes)}"
    if (n_pairs := facts.get("labelled_neighbour_pairs", 0)) > 1 and len(
        facts.get("classes", "")
    ) > 1:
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
        score += f", with an R² of {facts['r2']:.2f}" if "r2" in facts else ""
        yield "Result", f"{facts['predicted']:,} predicted{score}"
    if ranked := facts.get("ranked"):
        cut = f", down to the threshold {ranked['threshold']:.3g}" if "threshold" in ranked else ""
        yield "Ranked", f"{counted(ranked['nodes'], 'node')} for {ranked['label']}{cut}"
    if facts.keys() & {"winner", "estimate", "test"}:
        yield from _under("Verdict", verdict(facts))
    if recall := (facts.get("test") or facts.get("estimate") or facts).get("recall"):
        worst_first = sorted(recall, key=recall.get)
        yield "Recall", listed([f"{name} {percent(recall[name])}" for name in worst_first])
    scores = facts.get("test") or facts.get("estimate") or {}
    if by_tag := {tag: own["f1"] for tag, own in scores.get("by_tag", {}).items()}:
        yield (
            "F1",
            listed([f"{tag} {by_tag[tag]:.2f}" for tag in sorted(by_tag, key=by_tag.__getitem__)]),
        )
    if by_group := groups(facts):
        yield "Groups", listed([f"{name} {text}" for name, text in by_group])
    doubts = [
        f"{named(row['id'], row.get('name'))} is given as {cell(row['label'])}, but looks like "
        f"{cell(row['suggested'])}"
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


def _under(heading: str, texts: list[str]) -> list[Line]:
    return [("" if index else heading, text) for index, text in enumerate(texts)]
