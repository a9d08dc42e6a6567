"""The raw folder of a data set of the Open Graph Benchmark."""

from pathlib import Path

from nodewave.runtime.errors import InputError

FILES = {"edges": "edge", "features": "node-feat", "labels": "node-label"}


def files_of_folder(folder: Path) -> dict[str, Path]:
    """Return the files that the folder has, by the argument of `read_graph` that takes each."""
    places = [folder / f"{inner}{{}}.csv{end}" for inner in ("", "raw/") for end in ("", ".gz")]
    paths = (
        (role, place.with_name(place.name.format(name)))
        for role, name in FILES.items()
        for place in places
    )
    if "edges" not in (found := {role: path for role, path in paths if path.is_file()}):
        raise InputError(
            f"{folder} is a folder, and has no edge.csv as OGB's do. Name a file in it."
        )
    return found
