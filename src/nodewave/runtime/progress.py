"""A progress bar, where someone is watching."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from nodewave.runtime import launch

DELAY = 1  # seconds, so that quick fits show nothing


@contextmanager
def progress_bar(is_wanted: bool = True) -> Iterator[Callable[[float], None]]:
    """Yield a function of the share that is done."""
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    is_foremost = launch.is_lead() and threading.current_thread() is threading.main_thread()
    if not (is_wanted and is_watched and is_foremost):
        yield lambda share: None
        return
    from tqdm import tqdm

    look = "Training {bar:30} {percentage:3.0f}% {elapsed}"
    with tqdm(total=1, bar_format=look, delay=DELAY, leave=False) as bar:
        yield lambda share: bar.update(min(share, 1) - bar.n)
