import copy
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from models.write import last_rows
from polars.testing import assert_frame_equal
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from sklearn.base import clone
from test_chebnet import SMALL, waves

import nodewave as nw
from nodewave.ensemble import blend, neighborhood, propagation
from nodewave.features import items
from nodewave.storage import state, upgrade


@pytest.fixture
def saved(write, planted):
    nw.GCN(planted.graph, epochs=5).fit(*planted.train).save("m.nw")
    return Path("m.nw")


@pytest.mark.usefixtures("no_gpu")
def test_a_new_process_gives_identical_predictions(files):
    graph, *train = nw.read_graph("edges.csv", "nodes.csv")
    models = [kind(graph, epochs=20).fit(*train) for kind in (nw.GCN, nw.DGCN)]
    signals, labels = waves()
    np.save("signals.npy", signals)
    for number, model in enumerate([*models, chebnet := nw.ChebNet(**SMALL).fit(signals, labels)]):
        model.save(f"{number}.nw")
    code = """
import numpy as np, nodewave as nw
grown = [nw.load(f"{n}.nw").extend(edges=[("new", "n1")]).predict_proba() for n in (0, 1)]
np.savez("odds.npz", *grown, nw.load("2.nw").predict_proba(np.load("signals.npy")))
"""
    subprocess.run([sys.executable, "-c", code], check=True)
    expected = [model.extend(edges=[("new", "n1")]).predict_proba() for model in models]
    with np.load("odds.npz") as found:
        for ours, theirs in zip([*expected, chebnet.predict_proba(signals)], found.values()):
            np.testing.assert_array_equal(ours, theirs)


@pytest.mark.usefixtures("no_gpu")
def test_a_loaded_model_is_whole(write, planted):
    model = nw.DGCN(planted.graph, epochs=9, class_weight={"red": 2}, random_state=3).fit(
        *planted.train
    )
    model.save("m.nw")
    loaded = nw.load("m.nw")
    assert (
        loaded.predict_table().equals(model.predict_table()) and loaded.history_ == model.history_
    )
    np.testing.assert_array_equal(loaded.predict_views(), model.predict_views())
    np.testing.assert_array_equal(
        clone(loaded).fit(*planted.train).predict_proba(), model.predict_proba()
    )


def test_no_code_is_saved(write, planted):
    nw.DGCN(planted.graph, epochs=2, schedule=lambda t: 1).fit(*planted.train).save("m.nw")
    with pytest.raises(nw.InputError, match="schedule"):
        nw.load("m.nw").fit(*planted.train)


@pytest.mark.parametrize("damage", ["cut", "flipped", "other", "newer"])
def test_a_damaged_or_newer_file_is_refused(saved, damage):
    content = saved.read_bytes()
    if damage == "newer":
        with safe_open(saved, "numpy") as file:
            header = json.loads(file.metadata()["nodewave"]) | {"format": 99}
        save_file(
            {k: v.copy() for k, v in load_file(saved).items()},
            saved,
            {"nodewave": json.dumps(header)},
        )
    else:
        flipped = content[:-9] + bytes([content[-9] ^ 1]) + content[-8:]
        saved.write_bytes(
            {"cut": content[:-100], "flipped": flipped, "other": b"id,label\n"}[damage]
        )
    causes = {
        "cut": "cut short",
        "flipped": "altered",
        "other": "not a nodewave model",
        "newer": "Upgrade",
    }
    with pytest.raises(nw.InputError, match=causes[damage]):
        nw.load(saved)


def test_saving_says_what_the_file_holds(cli, files):
    assert "holds the graph" in cli("label", *files, "--method", "gcn", "--save", "m.nw").err


@pytest.mark.parametrize("name", ["GCN", "DGCN", "NodeClassifier", "echoes", "ChebNet"])
def test_files_of_format_1_still_open(name):
    """These files were saved once, and must never be saved again."""
    folder = Path(__file__).parent / "models"
    model, expected = (
        nw.load(folder / f"{name}-1.nw"),
        json.loads((folder / "answers-1.json").read_text()),
    )
    if name == "ChebNet":
        found = model.predict_proba(np.eye(20)[:1])
    else:
        new = {"id": ["new"], "size": [2.5], "town": ["Oslo"], "bio": ["we like graphs"]}
        found = model.extend(new, [("new", "n1")]).predict_proba(["new"])
        assert model.explain("n9").label in model.classes_
    np.testing.assert_allclose(found[0], expected[name], atol=1e-4)


def test_a_graph_of_format_1_still_opens():
    folder = Path(__file__).parent / "models"
    graph, nodes, labels = nw.read_graph(folder / "graph-1.nwg", target="topic")
    model = nw.load(folder / "NodeClassifier-1.nw")
    assert (graph.adjacency != model.graph_.adjacency).nnz == 0
    assert graph.feature_names == model.graph_.feature_names
    assert model.predict_table(nodes)["label"].to_list() == labels.tolist()


FOLDER = Path(__file__).parent / "models"
SAVED = sorted(str(path.relative_to(FOLDER)) for path in FOLDER.glob("format-*/*.nw"))


def assert_as_stored(model, name):
    path = FOLDER / name
    stored = json.loads(path.with_name("answers.json").read_text())[path.stem]
    if path.stem == "ChebNet":
        np.testing.assert_allclose(model.predict_proba(np.eye(20)), stored, atol=1e-4)
        return
    grown, explanation = model.extend(*stored["new"]), model.explain("n40")
    np.testing.assert_allclose(model.predict_proba()[-63:, :5], stored["before"], atol=1e-5)
    np.testing.assert_allclose(grown.predict_proba()[-63:, :5], stored["after"], atol=1e-4)
    assert grown.predict().tolist() == stored["labels"]
    np.testing.assert_allclose(explanation.labelled["weight"], stored["pulls"], atol=2e-3)
    np.testing.assert_allclose(explanation.features["weight"], stored["effects"], atol=2e-3)
    if "estimate" in stored:
        estimate = json.loads(json.dumps(model.estimate()))
        for key, value in stored["estimate"].items():
            assert estimate[key] == pytest.approx(value)
        assert model.weights_ == stored["weights"]
        assert model.suspects(3).rows() == [pytest.approx(tuple(r)) for r in stored["suspects"]]


@pytest.mark.parametrize("name", SAVED)
def test_saved_models_give_their_stored_answers_also_when_saved_again(name, tmp_path):
    assert_as_stored(model := nw.load(FOLDER / name), name)
    model.save(tmp_path / "again.nw")
    assert_as_stored(nw.load(tmp_path / "again.nw"), name)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/others/*.nw")), ids=lambda path: path.stem)
def test_saved_models_of_other_tasks_give_their_stored_answers(path):
    asked, stored = json.loads(path.with_suffix(".json").read_text())
    found = last_rows(nw.load(path), asked)
    assert_frame_equal(found, pl.DataFrame(stored), check_dtypes=False, abs_tol=5e-3)


@pytest.mark.parametrize("folder", sorted(FOLDER.glob("format-*")), ids=lambda path: path.name)
@pytest.mark.parametrize(("name", "twin"), [("graph", "NodeClassifier"), ("knn", "knn")])
def test_saved_graphs_take_new_nodes_as_the_graphs_of_their_models_do(folder, name, twin):
    graph, nodes, labels = nw.read_graph(folder / f"{name}.nwg")
    new, model = json.loads((folder / "answers.json").read_text())[twin]["new"], nw.GCN(graph)
    found = model.set_params(epochs=1).fit(nodes, labels).extend(*new).graph_
    expected = nw.load(folder / f"{twin}.nw").extend(*new).graph_
    assert labels[:3].tolist() == ["art", "law", "sport"] and len(nodes) == 24
    assert (found.adjacency != expected.adjacency).nnz == 0
    assert (found.features != expected.features).sum() == 0


@pytest.mark.parametrize("name", [name for name in SAVED if "Classifier" in name or "smo" in name])
def test_new_defaults_change_no_saved_model(monkeypatch, name):
    monkeypatch.setattr(blend, "FLOOR", -1.0)
    monkeypatch.setattr(items, "WORD", "x")
    for kind in propagation.Diffusion, neighborhood.Neighborhood, items.Text:
        monkeypatch.setattr(kind.__init__, "__defaults__", (0.5,) * len(kind.__init__.__defaults__))
    monkeypatch.setattr(propagation.Smoothing, "influence", lambda *_: (0, 0))
    monkeypatch.setattr(propagation.Smoothing.__init__, "__defaults__", (1.0, 0.1))
    stored = json.loads((FOLDER / name).with_name("answers.json").read_text())[Path(name).stem]
    grown = nw.load(FOLDER / name).extend(*stored["new"])
    np.testing.assert_allclose(grown.predict_proba()[-63:, :5], stored["after"], atol=1e-4)


def test_a_changed_constant_in_the_file_does_change_the_answers():
    model = nw.load(FOLDER / "format-1/smoothing.nw")
    next(member for member in model.blend_.members if member.name == "echo").power = 1
    assert abs(model.extend().predict_proba() - model.predict_proba()).max() > 1e-3


def test_the_upgrade_is_pure_and_leaves_no_old_tag():
    with safe_open(FOLDER / "format-1/knn.nw", "numpy") as file:
        tree = json.loads(file.get_tensor("model.json").tobytes())
    before = copy.deepcopy(tree)
    assert upgrade.from_format_1(tree) == upgrade.from_format_1(tree) and tree == before
    assert all(tag.islower() for tag in state.CLASSES) and list(tree) == ["NodeClassifier"]
