"""What was done to the input on the user's behalf, kept as data for every summary."""

from typing import NamedTuple, SupportsInt


class Note(NamedTuple):
    """One counted fact: ``kind`` is for programs, ``text`` for people."""

    kind: str
    count: int  # type: ignore[assignment]
    text: str

    def __str__(self) -> str:
        return f"{self.text}: {self.count:,}" if self.count else self.text


Notes = tuple[Note, ...]


def note(kind: str, count: SupportsInt, text: str) -> Notes:
    """Return the note, or none if there is nothing to report."""
    return (Note(kind, int(count), text),) if count else ()
