"""Every Python example and nodewave command of the manual runs, page by page."""

import doctest
import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch

import nodewave as nw
from nodewave.datasets.digits import digit_tables

ROOT = Path(__file__).parent.parent
PAGES = {
    path.name: path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if "```python" in text])
def test_the_examples_run(cli, files, write, page):
    nodes = pl.read_csv("nodes.csv").rename({"label": "topic"})
    nodes.write_csv("nodes.csv")
    nodes[-1].with_columns(id=pl.lit("new")).write_csv("new_nodes.csv")
    write("new_edges.csv", "source,target\nnew,n1\n")
    digit_tables()["signals"][:100].write_csv("signals.csv")
    blocks, scope = (
        re.findall(r"```(python|sh)\n(.*?)```", PAGES[page], re.S),
        {},
    )
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, scope)
        for line in re.findall(r"(?m)^nodewave (.*)", code):
            run = cli(*shlex.split(line, comments=True))
            assert run.code == 0, run.err


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_page_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?:docs/)?([\w-]+\.md|)#?([\w-]*)\)", PAGES[page]):
        headings = re.findall(r"(?m)^#+ (.*)", PAGES[target or page].lower())
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings
        ]


def test_the_api_page_has_every_public_name():
    names = [*nw.__all__, *nw.nn.__all__, *nw.datasets.__all__]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", PAGES["api.md"])] == []


PUBLIC = {
    name: value
    for home in (nw, nw.nn, nw.datasets)
    for name in home.__all__
    if callable(value := getattr(home, name))
}


@pytest.mark.parametrize("name", PUBLIC)
def test_each_public_name_has_an_example_that_runs(request, write, name):
    if name in nw.datasets.__all__:
        request.getfixturevalue("data")
    scope = {"nw": nw, "np": np, "torch": torch}
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, scope, name, None, 0)
    failed, tried = doctest.DocTestRunner().run(example)
    assert tried and not failed
