"""The command as a process of its own."""

import gc

from nodewave.cli import main


def run() -> None:
    # Importing torch and scikit-learn makes 600,000 lasting objects, which are no garbage.
    gc.set_threshold(1_000_000)
    main()


if __name__ == "__main__":
    run()
