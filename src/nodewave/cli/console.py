"""Progress and summaries on stderr; data on stdout."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from nodewave.cli.options import Json, Predictions, flag
from nodewave.report.verdicts import Summary
from nodewave.report.wording import summary_lines
from nodewave.runtime import launch
from nodewave.runtime.notes import Notes
from nodewave.runtime.progress import progress_bar


class Console(NamedTuple):
    """Output

    Of several ranks, only the first speaks.
    """

    quiet: flag("--quiet", "Show no progress and no summary.") = False
    json: Json = False

    def say(self, line: str = "") -> None:
        if not self.quiet and launch.is_lead():
            print(harmless(line), file=sys.stderr)

    def summary(self, summary: Summary) -> Summary:
        for line in summary_lines(summary):
            self.say(line)
        if self.json and launch.is_lead():
            print(json.dumps(summary))
        return summary

    @contextmanager
    def working(self) -> Iterator[Callable[[float], None]]:
        """Show a bar for the share that is reported, and say once why a first run is slow."""
        from numba.core import event

        lines, say = ["Compiling for this machine; later runs start faster."], self.say

        class Compiling(event.Listener):
            def on_start(self, _: Any) -> None:
                while lines:
                    say(lines.pop())

            on_end = on_start

        with (
            progress_bar(not self.quiet) as bar,
            event.install_listener("numba:compile", Compiling()),
        ):
            yield bar

    def write(
        self, model: Any, rows: Any, wanted: Predictions, summary: Summary, table: Any = None
    ) -> None:
        """Write predictions to their file, or else to stdout unless the summary goes there."""
        from nodewave.tables.output import as_csv, write_table

        if not launch.is_lead():
            return
        table = (
            model.predict_table(rows, probabilities=wanted.probabilities)
            if table is None
            else table
        )
        notes = Notes()
        if wanted.out is not None:
            notes, summary["out"] = write_table(table, wanted.out), str(wanted.out)
        elif self.json:
            summary["predictions"] = table.to_dicts()
        else:
            text, notes = as_csv(table)
            sys.stdout.buffer.write(text)
            sys.stdout.flush()
        summary["notes"] += [found._asdict() for found in notes]


def harmless(line: str) -> str:
    """Leave users' text as it is, but for the characters that would steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], line)


def check_paths(out: Any, outputs: list[Any], inputs: Any) -> None:
    """Refuse bad paths before any work is done."""
    from nodewave.runtime.files import check_outputs
    from nodewave.tables.output import check_format

    if out is not None:
        check_format(out)
    if launch.is_lead():
        check_outputs([out, *outputs], inputs)
