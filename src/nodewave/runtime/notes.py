"""What was done to the input on the user's behalf, kept as data for every summary."""

from typing import NamedTuple, SupportsInt

from nodewave.runtime.advice import in_python


class Note(NamedTuple):
    """One counted fact: ``kind`` is for programs, ``text`` for people."""

    kind: str
    count: int  # type: ignore[assignment]
    text: str

    @property
    def line(self) -> str:
        """The note as the command line shows it."""
        return f"{self.text}: {self.count:,}" if self.count else self.text

    def __str__(self) -> str:
        return in_python(self.line)


Notes = tuple[Note, ...]


def note(kind: str, count: SupportsInt, text: str) -> Notes:
    """Return the note, or none if there is nothing to report."""
    return (Note(kind, int(count), text),) if count else ()


def counted(count: int, noun: str) -> str:
    """Write "1 edge" or "2 edges"."""
    return f"{count:,} {noun}{('es' if noun.endswith('s') else 's') * (count != 1)}"


def listed(items: list[str], most: int = 12) -> str:
    rest = f", and {len(items) - most:,} more"
    return ", ".join(items[:most]) + rest * (len(items) > most)


def percent(share: float) -> str:
    """Write a share so that only none is 0%, and only all is 100%."""
    if 0.01 <= share <= 0.99 or share in (0, 1):
        return f"{share:.0%}"
    return "over 99.9%" if share >= 0.9995 else "under 0.1%" if share < 0.0005 else f"{share:.1%}"


def named(node: object, name: str | None) -> str:
    return f"{node}" if name is None else f"{node} ({name})"
