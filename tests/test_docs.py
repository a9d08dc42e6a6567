"""Every Python example and nodewave command of the manual runs, page by page."""

import re
import shlex
from pathlib import Path

import polars as pl
import pytest

from nodewave.datasets.digits import digit_tables

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("page", ["README.md", "docs/nodes.md", "docs/signals.md"])
def test_the_examples_run(cli, files, write, page):
    nodes = pl.read_csv("nodes.csv").rename({"label": "topic"})
    nodes.write_csv("nodes.csv")
    nodes[-1].with_columns(id=pl.lit("new")).write_csv("new_nodes.csv")
    write("new_edges.csv", "source,target\nnew,n1\n")
    digit_tables()["signals"][:100].write_csv("signals.csv")
    blocks, scope = (
        re.findall(r"```(python|sh)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S),
        {},
    )
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, scope)
        for line in re.findall(r"(?m)^nodewave (.*)", code):
            run = cli(*shlex.split(line, comments=True))
            assert run.code == 0, run.err
