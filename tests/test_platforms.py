"""What differs on other people's machines."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import nodewave as nw
from nodewave.runtime.files import whole_file
from nodewave.runtime.limits import memory
from nodewave.training import devices, ranks


@pytest.mark.parametrize(
    ("listing", "limits"),
    [
        (
            "0::/slurm/job/step",
            {"slurm/job/memory.max": "5000", "slurm/job/step/memory.max": "max"},
        ),
        (
            "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc",
            {"memory/memory.limit_in_bytes": "5000"},
        ),
    ],
)
def test_the_tightest_cgroup_limits_the_memory(tmp_path, listing, limits):
    files = {"proc/self/cgroup": listing} | {f"sys/fs/cgroup/{k}": v for k, v in limits.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert memory(tmp_path) == 5000


def test_the_draft_of_a_killed_save_is_removed_by_the_next(tmp_path):
    code = "import os, sys; from nodewave.runtime.files import whole_file\n"
    subprocess.run(
        [
            sys.executable,
            "-c",
            code + "with whole_file(sys.argv[1]): os._exit(0)",
            tmp_path / "m.nw",
        ]
    )
    assert len([*tmp_path.iterdir()]) == 1
    with whole_file(tmp_path / "m.nw") as draft:
        draft.write_text("new")
    assert [*tmp_path.iterdir()] == [tmp_path / "m.nw"]


def test_a_file_that_is_in_use_loses_neither_version(tmp_path, monkeypatch):
    (final := tmp_path / "m.nw").write_text("old")

    def replace(path, to):
        if to == final:
            raise PermissionError
        path.rename(to)

    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(nw.InputError, match="in use"), whole_file(final) as draft:
        draft.write_text("new")
    assert sorted(path.read_text() for path in tmp_path.iterdir()) == ["new", "old"]


def test_a_card_without_kernels_falls_back_to_the_cpu(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("no kernel image is available")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    monkeypatch.setattr(devices, "_cuda_works", devices._cuda_works.__wrapped__)
    with pytest.warns(UserWarning, match="no kernel image"):
        assert devices.find_device("auto").type == "cpu"


def test_ranks_that_never_met_are_not_called_lost(monkeypatch):
    def fail(*_, **__):
        raise torch.distributed.DistNetworkError("address already in use")

    monkeypatch.setattr(ranks.launch, "by_torchrun", lambda: True)
    monkeypatch.setattr(torch.distributed, "init_process_group", fail)
    with pytest.raises(ConnectionError, match=r"could not meet.*already in use"), ranks.joined():
        pass


def test_any_id_is_explained_under_a_windows_code_page(tmp_path):
    graph = nw.Graph({"source": ["東京", "大阪"], "target": ["大阪", "京都"]})
    nw.GCN(graph, epochs=1).fit(["東京", "京都"], ["a", "b"]).save(tmp_path / "m.nw")
    command = [sys.executable, "-m", "nodewave", "explain", tmp_path / "m.nw", "大阪"]
    run = subprocess.run(
        command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True
    )
    assert "大阪" in run.stdout.decode()


def test_the_sparse_product_is_right_without_masked_loads():
    code = """
import numpy as np
from scipy import sparse
from nodewave.linalg import lanes
lanes.HAS_MASKS = False
from nodewave.linalg.sparse_kernel import multiplier
links = sparse.random_array((30, 30), density=0.3, rng=0, format="csr")
for width in (1, 7, 8, 19, 37, 70):
    x = np.random.default_rng(0).random((30, width), "f")
    np.testing.assert_allclose(multiplier(links)(x), links @ x, rtol=1e-5)
"""
    plain = os.environ | {"NUMBA_CPU_NAME": "generic"}  # which has a cache of its own
    assert subprocess.run([sys.executable, "-c", code], env=plain).returncode == 0
