"""Time whole commands on Cora's tables, beside a plain PyG script."""

import tempfile
from pathlib import Path

from common import citation, heading, process, row
from input_accuracy import write_tables


def best(*arguments, runs=3):
    return min(process(*arguments)[0] for _ in range(runs))


if __name__ == "__main__":
    heading("Whole process, best of 3", "Seconds", "Faster by")
    with tempfile.TemporaryDirectory() as name:
        write_tables(folder := Path(name), citation("cora"), 0)
        peer = best(Path(__file__).with_name("plain_pyg.py"), folder)
        row("Plain PyG script, one GCN", f"{peer:.1f}", "")
        files = folder / "edges.csv", "--nodes", folder / "nodes.csv", "--out", folder / "out.csv"
        for method in "auto", "dgcn", "gcn":
            seconds = best("-m", "nodewave", "label", *files, "--method", method, "--quiet")
            row(f"nodewave label --method {method}", f"{seconds:.1f}", f"{peer / seconds:.1f}×")
    row("nodewave --help", f"{best('-m', 'nodewave', '--help'):.2f}", "")
    row("import torch", f"{best('-c', 'import torch'):.2f}", "")
