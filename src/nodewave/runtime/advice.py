"""Messages name the options of the command line. In Python, they name its arguments instead."""

import re

CHOICES = "same|separate|merge|keep|utf-16|class|number|tags|gcn|dgcn"
VALUE = rf"""'[^']*'|"[^"]*"|-?\d+\b|[.,](?= |$)|(?:{CHOICES})\b"""
ADVICE = re.compile(
    r"""(?<![^\s(])'[^']*'|"""  # what users wrote stays as it is
    r"(?<![^\s(])--(?:(?P<pair>ends) (?P<one>[A\d]) (?P<other>[B\d])\b"
    r"|(?P<file>(?:no-)?header) (?P<path>.+?)(?= or |\.$)"
    rf"|(?P<name>[a-z]+(?:-[a-z]+)?)(?: (?P<value>{VALUE}))?)"
)
FLAGS = {"directed": "directed=True", "undirected": "directed=False", "resume": "resume=True"}


def in_python(text: str) -> str:
    """
    >>> in_python("Add --weight '' or --label-case merge, or name it with --id.")
    "Add weight='' or label_case='merge', or name it with id=."
    """
    return ADVICE.sub(_argument, text)


def _argument(found: re.Match[str]) -> str:
    if found["pair"]:
        return f"ends=({found['one']}, {found['other']})"
    name, value = found["file"] or found["name"], found["path"] or found["value"] or ""
    if not name or name in FLAGS:
        return FLAGS.get(name, found[0])
    if name == "method":
        return f"nodewave.{value.upper()}"
    if name == "kind":
        column, _, kind = value[1:-1].rpartition("=")
        return f"kinds={ ({column: kind} if value else '') }"
    is_literal = not value or (not found["path"] and re.match(r"""['"]|-?\d""", value))
    return f"{name.replace('-', '_')}={value if is_literal else repr(value)}"
