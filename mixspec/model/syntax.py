"""The words of formulas and edits. They are parsed, never run."""

import re
from typing import NamedTuple, NoReturn

from mixspec.errors import InputError

_TOKEN = re.compile(
    r"""\s*(?:
        `(?P<quoted>[^`]+)` | "(?P<text>[^"]*)" | '(?P<single>[^']*)'
      | (?P<date>\d{4}-\d\d-\d\d)
      | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)(?![\w.])
      | (?P<name>\w[\w.]*)
      | (?P<symbol>[<>=!]=|\S)
    )""",
    re.VERBOSE,
)
_KINDS = {"quoted": "name", "single": "text", "date": "text"}
_LONGEST = 20_000  # characters


class Token(NamedTuple):
    kind: str  # name, number, text, symbol or end
    value: str
    start: int


def names_in(text: str) -> list[str]:
    """The words that may name a column."""
    names = (match["name"] or match["quoted"] for match in _TOKEN.finditer(text))
    return [name for name in names if name]


class Tokens:
    def __init__(self, text: str, what: str) -> None:
        self.text = text
        self.what = what
        if len(text) > _LONGEST:
            raise InputError(f"The {what} is longer than {_LONGEST:,} characters.")
        self._rest = [Token("end", "", len(text))]
        for match in reversed(list(_TOKEN.finditer(text))):
            group = match.lastgroup or ""
            self._rest.append(Token(_KINDS.get(group, group), match[group], match.start(group)))

    @property
    def next(self) -> Token:
        return self._rest[-1]

    def pop(self, kind: str, expected: str) -> str:
        if self.next.kind != kind:
            self.fail(f"expected {expected}")
        return self._rest.pop().value

    def accept(self, *values: str) -> str:
        """The next token if it is one of these symbols, words or numbers; else ''."""
        wanted = self.next.kind != "text" and self.next.value in values
        return self._rest.pop().value if wanted else ""

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            self.fail(f"expected {symbol!r}")

    def number(self) -> float:
        sign = -1 if self.accept("-") else 1
        return sign * float(self.accept("inf", "Inf") or self.pop("number", "a number"))

    def fail(self, problem: str, start: int | None = None) -> NoReturn:
        start = self.next.start if start is None else start
        raise InputError(f"In the {self.what}, {problem}:\n  {self.text}\n  {' ' * start}^")
