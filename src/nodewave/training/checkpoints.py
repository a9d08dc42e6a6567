"""Keep all that an interrupted fit needs to end with the model of an unbroken one."""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from nodewave.linalg.matrices import Matrix
from nodewave.linalg.rows import row_blocks
from nodewave.runtime import launch
from nodewave.runtime.errors import InputError
from nodewave.runtime.files import PathLike, check_outputs
from nodewave.storage.archive import read_archive, write_archive
from nodewave.training import ranks

WRITING_SHARE = 0.02  # of the time, at most
PAUSE = 1  # seconds between writes, at least
WORTH_KEEPING = 60  # seconds of work that are not overwritten unasked


def fingerprint(settings: str, *matrices: Matrix) -> str:
    """Sum up a job, so that a checkpoint or a rank of another one is noticed."""
    digest = hashlib.sha256(settings.encode())
    for matrix in matrices:
        matrix = matrix[:, None] if len(matrix.shape) == 1 else matrix
        digest.update(str(matrix.shape).encode())
        for block in map(matrix.__getitem__, row_blocks(matrix)):
            parts = [block.data, block.indices, block.indptr] if sparse.issparse(block) else [block]
            for part in parts:
                digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()


class Checkpoint:
    """The file of one fit: its seed, and the state of each of its runs of the loop so far."""

    def __init__(self, path: PathLike, resume: bool, job: Callable[[], str], seed: int) -> None:
        self.path, self.job, self.index = path, job, -1
        saved = ranks.shared(self._read(resume) if launch.is_lead() else None) or [seed, [], 0.0]
        self.seed, self.runs, seconds = saved
        self.due = time.monotonic()
        self.start = self.due - seconds

    def next_run(self, outline: Any) -> dict[str, Any] | None:
        """Turn to the next run, and return its state if it was begun before."""
        self.index, self.outline = self.index + 1, fingerprint(str(outline))
        if self.index >= len(self.runs):
            return None
        if self.runs[self.index]["outline"] != self.outline:
            raise InputError(
                f"{self.path} was made with other batches or another schedule. Go on with the "
                "same memory, device and number of ranks, or delete it."
            )
        return self.runs[self.index]

    def offer(self, state: Callable[[], dict[str, Any]], is_last: bool) -> None:
        """Take the state after an epoch. It is written if that has not been done for a while."""
        is_due = time.monotonic() >= self.due
        if launch.is_lead() and (is_due or is_last):
            self.runs[self.index : self.index + 1] = [state() | {"outline": self.outline}]
            if is_due:
                self._write(is_finished=False)

    def finish(self) -> None:
        if launch.is_lead():
            self._write(is_finished=True)

    def _write(self, is_finished: bool) -> None:
        job, before = self.job(), time.monotonic()
        content = [job, is_finished, self.seed, self.runs, before - self.start]
        write_archive(self.path, "checkpoint", content)
        self.due = before + max((time.monotonic() - before) / WRITING_SHARE, PAUSE)

    def _read(self, resume: bool) -> list[Any] | None:
        if not resume or not Path(self.path).exists():
            check_replaceable(self.path)
            return None
        job, _, *saved = read_archive(self.path, "checkpoint")
        if job != self.job():
            raise InputError(
                f"{self.path} was made with other data or settings, or another seed. Use those, "
                "or delete it."
            )
        return saved


def check_replaceable(path: PathLike, finished_too: bool = False) -> None:
    """Refuse to start afresh over any other kind of file, or over much unfinished work."""
    check_outputs([path], [])
    if Path(path).exists():
        _, is_finished, *_, seconds = read_archive(path, "checkpoint")
        if seconds > WORTH_KEEPING and (finished_too or not is_finished):
            raise InputError(
                f"{path} holds {seconds / 60:,.0f} minutes of an unfinished run. Go on with "
                "--resume, or delete it."
            )
