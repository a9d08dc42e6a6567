"""A summary in words."""

from collections.abc import Iterator

from nodewave.io.summary import Summary
from nodewave.notes import Note

MOST_CLASSES = 12


def summary_lines(summary: Summary) -> Iterator[str]:
    for part in (_input_lines, _label_lines, _note_lines, _result_lines, _file_lines):
        yield from part(summary)


def _input_lines(facts: Summary) -> Iterator[str]:
    if "signals" in facts:
        edges = "" if facts["edges"] is None else f", {facts['edges']:,} edges"
        groups = "" if facts["groups"] is None else f", from {facts['groups']:,} groups"
        channels = f" with {facts['channels']:,} channels" * (facts["channels"] > 1)
        yield f"Signals {facts['signals']:,} on {facts['nodes']:,} nodes{channels}{edges}{groups}"
    elif "edges" in facts:
        yield (
            f"Graph   {facts['nodes']:,} nodes ({facts['isolated_nodes']:,} isolated), "
            f"{facts['edges']:,} edges, {facts['features']:,} features"
        )


def _label_lines(facts: Summary) -> Iterator[str]:
    if not (classes := facts.get("classes")):
        return
    sizes = _listed([f"{name} ({size:,})" for name, size in classes.items()])
    yield f"Labels  {facts['labelled']:,} in {len(classes):,} classes: {sizes}"
    if facts.get("labelled_neighbour_pairs"):
        yield (
            f"        labelled neighbours agree in {facts['neighbour_agreement']:.0%} of "
            f"{facts['labelled_neighbour_pairs']:,} pairs (by chance, "
            f"{facts['chance_agreement']:.0%})"
        )
    if facts.get("parts_without_label"):
        yield (
            f"        parts of the graph with no label: {facts['parts_without_label']:,}, "
            f"with {facts['nodes_without_path_to_label']:,} nodes"
        )


def _note_lines(facts: Summary) -> Iterator[str]:
    for index, told in enumerate(facts["notes"]):
        yield f"{'' if index else 'Read':8}{Note(**told)}"


def _result_lines(facts: Summary) -> Iterator[str]:
    if counts := facts.get("status"):
        yield (
            f"Result  {counts['predicted']:,} predicted, {counts['given']:,} given, "
            f"{counts['no_evidence']:,} without evidence"
        )
    if "predicted" in facts:
        score = f", {facts['accuracy']:.1%} of the labelled right" if "accuracy" in facts else ""
        yield f"Result  {facts['predicted']:,} predicted{score}"
    if "winner" in facts:
        yield f"Verdict {signal_verdict(facts)}"
    if recall := facts.get("recall"):
        worst = sorted(recall, key=recall.get)
        yield f"Recall  {_listed([f'{name} {recall[name]:.0%}' for name in worst])}"


def _file_lines(facts: Summary) -> Iterator[str]:
    if "out" in facts:
        yield f"Wrote   {facts['out']}"
    if "model" in facts:
        holds = (
            "trained on all labelled signals"
            if "signals" in facts
            else "which holds the graph with its ids, features and labels"
        )
        yield f"Saved   {facts['model']}, {holds}"


def _listed(items: list[str]) -> str:
    return ", ".join(items[:MOST_CLASSES]) + ", …" * (len(items) > MOST_CLASSES)


def signal_verdict(facts: Summary) -> str:
    outcome = {"chebnet": "ChebNet won", "linear": "The linear model won", "tie": "It is a tie"}
    doubt = (
        ""
        if facts["is_clear"] or facts["winner"] == "tie"
        else ", but by no more than chance could explain"
    )
    return (
        f"{outcome[facts['winner']]}{doubt}: ChebNet {facts['accuracy']:.1%}, linear model "
        f"{facts['linear_accuracy']:.1%}, on the {facts['tested']:,} signals of the "
        f"{facts['tested_on']}."
    )
