"""Which of a job's processes this is. Asking needs no torch."""

import os
import sys


def by_torchrun() -> bool:
    return all(name in os.environ for name in ("RANK", "WORLD_SIZE", "MASTER_ADDR"))


def is_lead() -> bool:
    """Say whether this process writes the files and the messages: it is rank 0, or alone."""
    group = sys.modules.get("torch.distributed")
    if group and group.is_available() and group.is_initialized():
        return bool(group.get_rank() == 0)
    return not by_torchrun() or os.environ["RANK"] == "0"
