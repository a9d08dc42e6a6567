"""Work inside forked workers, such as a DataLoader's.

The threads of Polars and of OpenMP do not survive a fork, and whatever waits for them hangs.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

Value = TypeVar("Value")
_state: dict[str, Any] = {}


def _note_fork() -> None:
    _state.clear()
    _state.update(lock=threading.Lock(), loaded={"polars", "torch"} & sys.modules.keys())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def has_lost_threads(library: str) -> bool:
    return library in _state.get("loaded", ())


def unforked(function: Callable[..., Value], *arguments: Any) -> Value:
    """Call a function that works on tables: here or, after a fork, in a fresh process."""
    if not has_lost_threads("polars"):
        return function(*arguments)
    with _state["lock"]:
        if "helper" not in _state:
            start = f"import sys; sys.path[:] = {sys.path}; import {__name__} as f; f.serve()"
            pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            _state["helper"] = subprocess.Popen([sys.executable, "-c", start], **pipes)
        _send((Path.cwd(), function, arguments), _state["helper"].stdin)
        result, error = pickle.load(_state["helper"].stdout)
    if error is not None:
        raise error
    return result


def serve() -> None:
    """Answer the worker that started this process, until it ends."""
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        folder, function, arguments = pickle.load(sys.stdin.buffer)
        try:
            os.chdir(folder)
            _send((function(*arguments), None), sys.stdout.buffer)
        except Exception as error:
            _send((None, error), sys.stdout.buffer)


def _send(message: Any, pipe: Any) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()
