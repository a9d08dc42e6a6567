"""The command line: arguments, progress and exit codes."""

from nodewave.cli.app import main

__all__ = ["main"]
