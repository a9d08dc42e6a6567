"""What ``estimate()`` returns."""

from typing import Any


class Estimate(dict[str, Any]):
    """A plain dict, which shows itself as a line for each key that says something."""

    def __repr__(self) -> str:
        shown = {key: value for key, value in self.items() if key == "interval" or _says(value)}
        width = max(map(len, shown), default=0)
        return "\n".join(f"{key:{width}}  {_text(value)}" for key, value in shown.items())

    def _repr_pretty_(self, printer: Any, _: Any) -> None:
        printer.text(repr(self))


def _says(value: Any) -> bool:
    return value is not None and value not in ([], {})


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return f"({', '.join(f'{key}: {_text(own)}' for key, own in value.items())})"
    if isinstance(value, tuple):
        return " to ".join(map(_text, value))
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return str(value)
