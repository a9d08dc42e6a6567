"""Tables that look like another kind of table."""

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest

import nodewave as nw


def pairs(graph):
    return {frozenset(map(str, graph.ids[[a, b]])) for a, b in zip(*graph.adjacency.nonzero())}


def test_networkx_lists_start_with_any_command(write, monkeypatch):
    monkeypatch.setattr("sys.argv", ["export.py", "--sizes", "3,5", "7"])
    nx.write_adjlist(club := nx.karate_club_graph(), "club.txt")
    assert pairs(nw.Graph("club.txt")) == {frozenset(map(str, edge)) for edge in club.edges}
    nx.write_multiline_adjlist(club, "lines.txt")
    with pytest.raises(nw.InputError, match="multiline"):
        nw.Graph("lines.txt")


def test_a_crosstab_is_joined_by_name(write):
    sources, targets = [f"p{n}" for n in range(8)], [f"p{n}" for n in (3, 4, 5, 6, 7, 8, 1, 2)]
    pd.crosstab(pd.Series(sources), pd.Series(targets)).to_csv("cross.csv")
    assert pairs(nw.Graph("cross.csv")) == set(map(frozenset, zip(sources, targets)))


@pytest.mark.parametrize(
    ("own", "yes", "no"), [("NA", "1", "0"), ("FALSE", "TRUE", "FALSE"), ("0", "0,5", "0")]
)
def test_matrices_as_r_writes_them(write, own, yes, no):
    rows = [
        [a, *(own if i == j else yes if abs(i - j) == 1 else no for j in range(5))]
        for i, a in enumerate("abcde")
    ]
    write("m.csv", ";a;b;c;d;e\n" + "\n".join(map(";".join, rows)))
    assert pairs(nw.Graph("m.csv")) == set(map(frozenset, ["ab", "bc", "cd", "de"]))


def test_columns_of_other_names_are_no_neighbours(write):
    rows = "".join(f"{n},{n // 3},{20 + n * 7 % 40},{n % 13}\n" for n in range(1, 99))
    with pytest.raises(nw.InputError, match="--ends|ends="):
        nw.Graph(write("staff.csv", "employee,manager,age,tenure\n" + rows))


def test_several_recipients_are_several_edges(write):
    write("mail.csv", "from,to,subject\na,b;c,x\na,d,y\nb,a; d,z\nc,b,w\n")
    assert pairs(nw.Graph("mail.csv")) == set(map(frozenset, ["ab", "ac", "ad", "bd", "bc"]))


def test_an_amount_or_a_date_between_the_ends_is_no_type(write):
    graph = nw.Graph(write("a.csv", "from,amount,to\na,10,b\nb,30,c\n"))
    assert graph.adjacency.max() == 30
    graph = nw.Graph(write("d.csv", "from,day,to\na,2024-01-01,b\nb,2024-01-02,c\n"))
    assert list(graph.relations) == ["edge"]


def test_one_id_of_two_kinds_is_refused(write):
    write("e.csv", "x_id,x_type,y_id,y_type\n1,drug,1,gene\n2,drug,1,gene\n")
    with pytest.raises(nw.InputError, match="several kinds"):
        nw.Graph("e.csv")


def test_one_table_may_hold_types_between_other_kinds():
    nodes = {
        "paper": {"id": [1, 2, 3, 4], "label": ["a", "b", None, None]},
        "author": {"id": [1, 2]},
    }
    edges = {
        "source": [1, 2, 1, 2, 3, 4],
        "target": [3, 4, 3, 4, 2, 1],
        "type": ["writes"] * 2 + ["cites"] * 4,
    }
    graph, known, labels = nw.read_graph(edges, nodes=nodes)
    assert {frozenset(["author:1", "3"]), frozenset(["1", "3"])} <= pairs(graph)
    assert set(graph.relations) == {"writes", "cites (out)", "cites (in)"}
    model = nw.GCN(graph, epochs=1).fit(known, labels)
    grown = model.extend([5], [(5, "author:2", "writes"), (5, 1, "cites")]).graph_
    assert pairs(grown) - pairs(graph) == {frozenset(["5", "author:2"]), frozenset(["5", "1"])}


def test_pajeks_two_modes_and_named_relations(write):
    write("two.net", "*Vertices 5 2\n*Matrix\n0 1 1\n1 0 1\n")
    assert pairs(nw.Graph("two.net")) == set(map(frozenset, ["14", "15", "23", "25"]))
    write("mixed.net", '*Vertices 3\n*Arcs :1 "likes"\n2 1\n*Edges :2 "knows"\n2 3\n')
    assert set(nw.Graph("mixed.net").relations) == {"likes (out)", "likes (in)", "knows"}


def test_a_missing_one_of_several_files_is_named(write):
    with pytest.raises(nw.InputError, match=r"nope\.csv: there is no such file"):
        nw.read_graph([write("e.csv", "source,target\na,b\n"), "nope.csv"])


def recordings(**columns):
    n_rows = len(next(iter(columns.values())))
    return pl.DataFrame(columns).with_columns(a=np.arange(n_rows) + 0.5, b=np.arange(n_rows) / 7)


def test_what_has_one_label_across_sessions_is_the_group():
    birds = np.arange(160) // 8
    signals, _ = nw.read_signals(
        recordings(bird=birds, session=np.arange(160) % 8, label=birds % 2)
    )
    assert signals.groups.name == "bird"


def test_a_subject_is_found_by_its_one_number():
    people = np.arange(160) // 8
    signals, _ = nw.read_signals(recordings(who=people, age=20.5 + people * 7 % 23), target="age")
    assert signals.groups.name == "who" and signals.n_nodes == 2


def test_blocks_of_time_follow_dates_in_any_form():
    dates = pd.date_range("2024-01-01", periods=100)
    forms = (dates.strftime(form).tolist() for form in ("%Y-%m-%d", "%d/%m/%Y"))
    one, other = (
        nw.read_signals(recordings(date=own, label=[0, 1] * 50))[0].groups for own in forms
    )
    assert one.equals(other)


@pytest.mark.parametrize("form", ["{}", "9:0{}"])
def test_a_missing_row_of_a_recording_leaves_a_gap(form):
    times = [form.format(step) for step in (3, 2, 1, 0, 0, 1, 3)]
    signals, _ = nw.read_signals(recordings(trial=[*"1111222"], time=times, label=[*"xxxxyyy"]))
    np.testing.assert_array_equal(
        signals.values[:, :4], [[3.5, 2.5, 1.5, 0.5], [4.5, 5.5, np.nan, 6.5]]
    )


def test_later_files_are_cut_into_recordings_as_in_training(cli):
    steps = np.arange(360)
    table = recordings(subject=steps // 60, time=steps % 60, activity=steps // 20 % 3)
    table.write_csv("all.csv"), table.drop("activity").write_csv("bare.csv")
    table[:20].drop("subject", "activity").write_csv("one.csv")
    assert cli("train", "all.csv", "--target", "activity", "--save", "m.nw").code == 0
    assert cli("predict", "m.nw", "all.csv").table().height == 18
    assert cli("predict", "m.nw", "one.csv").table().height == 1
    assert "Cut them alike" in cli("predict", "m.nw", "bare.csv").err


def test_types_that_differ_by_case_are_one(write):
    write("e.csv", "source,target,type\na,b,pays\nb,c,PAYS\na,c,calls\n")
    assert set(nw.Graph("e.csv").relations) == {"pays", "calls"}


def test_a_table_of_signals_without_rows_is_refused(cli, write):
    assert cli("train", write("s.csv", "trial,time,Cz,Pz,label\n")).code == 2
