"""Seeds, so that no global random state is read or changed."""

import numpy as np

from nodewave.runtime.errors import check_count

Seed = int | np.random.Generator | np.random.RandomState | None


def as_seed(random_state: Seed) -> int:
    """Return the whole number that stands for ``random_state``; ``None`` draws a fresh one."""
    if random_state is None:
        random_state = np.random.default_rng()
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(4))
    check_count("random_state (--seed)", random_state, least=0)
    return int(random_state) % 2**63
