"""A summary in words."""

from collections.abc import Iterator

from nodewave.io.summary import Summary
from nodewave.notes import Note

MOST_CLASSES = 12


def summary_lines(summary: Summary) -> Iterator[str]:
    if "edges" in summary:
        yield from _graph_lines(summary)
    if summary.get("notes"):
        yield "Notes"
        yield from (f"  {Note(**told)}" for told in summary["notes"])
    if counts := summary.get("status"):
        yield (
            f"Result  {counts['predicted']:,} predicted by {summary['method']}, "
            f"{counts['given']:,} given, {counts['no_evidence']:,} without evidence"
        )
    if "out" in summary:
        yield f"Wrote   {summary['out']}"


def _graph_lines(facts: Summary) -> Iterator[str]:
    yield (
        f"Graph   {facts['nodes']:,} nodes ({facts['isolated_nodes']:,} isolated), "
        f"{facts['edges']:,} edges, {facts['features']:,} features"
    )
    classes = facts.get("classes")
    if not classes:
        return
    sizes = [f"{name} {size:,}" for name, size in classes.items()]
    shown = ", ".join(sizes[:MOST_CLASSES]) + ", …" * (len(sizes) > MOST_CLASSES)
    yield f"Labels  {facts['labelled']:,} in {len(classes):,} classes: {shown}"
    if facts["labelled_neighbour_pairs"]:
        yield (
            f"        labelled neighbours agree in {facts['neighbour_agreement']:.0%} of "
            f"{facts['labelled_neighbour_pairs']:,} pairs (by chance, "
            f"{facts['chance_agreement']:.0%})"
        )
    if facts["parts_without_label"]:
        yield (
            f"        parts of the graph with no label: {facts['parts_without_label']:,}, "
            f"with {facts['nodes_without_path_to_label']:,} nodes"
        )
