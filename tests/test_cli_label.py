import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from conftest import told

import nodewave as nw
from nodewave.runtime.files import whole_file


def test_every_node_gets_a_row(cli, files, planted):
    run = cli("label", *files)
    table = run.table()
    assert table.columns == ["id", "label", "confidence", "status"]
    assert table["id"].to_list() == planted.graph.ids.tolist()
    assert table["status"].to_list() == ["given"] * 18 + ["predicted"] * 132
    assert (table["label"].to_numpy() == planted.labels).mean() > 0.93
    assert "150 nodes" in run.err


def test_the_same_seed_gives_the_same_file(cli, files):
    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        assert cli("label", *files, "--out", f"{name}.csv.gz", "--seed", seed, "--quiet") == (
            0,
            "",
            "",
        )
    a, b, c = (Path(f"{name}.csv.gz").read_bytes() for name in "abc")
    assert a == b != c


def test_json_and_probabilities(cli, files):
    summary = cli(
        "label", *files, "--method", "gcn", "--json", "--probabilities", "--out", "o.parquet"
    ).json()
    assert summary["classes"] == {"blue": 6, "green": 6, "red": 6}
    assert summary["status"] == {"given": 18, "predicted": 132, "no_evidence": 0}
    table = pl.read_parquet("o.parquet")
    sums = table["p_blue"] + table["p_green"] + table["p_red"]
    assert sums.is_null().equals(table["status"] == "given")
    assert sums.drop_nulls().to_list() == pytest.approx([1] * 132)


@pytest.mark.parametrize(
    "out", ["nodes.csv", "./edges.csv", "link.csv", "no/folder.csv", ".", "o.docx"]
)
def test_bad_outputs_are_refused_before_reading(cli, files, out, monkeypatch):
    Path("link.csv").symlink_to("nodes.csv")
    monkeypatch.setattr("nodewave.read_graph", None)
    run = cli("label", *files, "--out", out)
    assert run.code == 2 and run.err.startswith("Error: ") and run.err.count("\n") == 1


def test_an_interrupted_write_leaves_the_earlier_file(write):
    write("out.csv", "earlier")
    with pytest.raises(KeyboardInterrupt), whole_file("out.csv") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in Path().iterdir()] == ["earlier"]


def test_users_text_stays_text(cli, write):
    write("e.csv", "source,target\n=1+1,@alice\n-5,@SUM(A1)\n")
    write("l.csv", "id,label\n=1+1,[red]x[/]\n-5,\x1b[2J\n")
    run = cli("label", "e.csv", "--labels", "l.csv", "--method", "gcn", "--out", "o.csv", "--json")
    assert set(pl.read_csv("o.csv")["id"]) == {"'=1+1", "@alice", "-5", "'@SUM(A1)"}
    assert told(run.json()["notes"])["guarded_cells"] == 2
    assert "[red]x[/]" in run.err and "\x1b" not in run.err
    assert set(nw.read_graph("e.csv", labels="o.csv").nodes) == {"=1+1", "@alice", "-5", "@SUM(A1)"}


def test_a_missing_target_lists_the_columns(cli, write):
    run = cli(
        "label", write("e.csv", "1,2\n"), "--nodes", write("n.csv", "id,age,topic\n1,3,a\n2,4,b\n")
    )
    assert run.code == 2 and "'age', 'topic'" in run.err and "--target" in run.err


def test_help_loads_no_heavy_library():
    code = (
        "import sys, nodewave.cli; print({'torch', 'sklearn', 'numpy', 'polars'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_demo_labels_digits_and_spares_edited_tables(cli, write):
    run = cli("demo", "here")
    nodes, signals = map(float, re.findall(r"([\d.]+)%", run.out))
    assert nodes > 88 and signals > 96
    write("here/nodes.csv", "mine")
    assert cli("demo", "here").code == 2 and Path("here/nodes.csv").read_text() == "mine"
