"""Words for messages and tables, and users' text made safe to show."""

import re
from collections.abc import Iterable

# An underscore inside a word starts nothing in Markdown, and names read better without the escape.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*|<>\[\]&$~#]|(?<![^\W_])_|_(?![^\W_])")


def one_line(text: object) -> str:
    """The text without line breaks or control characters, which would end a row or steer a terminal."""
    shown = str(text)
    if not shown.isprintable():
        shown = "".join(character if character.isprintable() else " " for character in shown)
    return " ".join(shown.split())


def markdown_text(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", one_line(text))


def setting_text(value: object) -> str:
    """A setting's value as a study file or a flag writes it."""
    return str(value).lower() if isinstance(value, bool | None) else str(value)


def count(number: float, noun: str, plural: str | None = None) -> str:
    return f"{number:,.15g} {noun if number == 1 else plural or noun + 's'}"


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last
