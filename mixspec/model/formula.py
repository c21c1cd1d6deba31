"""The model formula: `milk + fat ~ C(parity) + log(dim) + animal(cow) + (1 | herd:date)`."""

import itertools
import re
from collections.abc import Container
from dataclasses import dataclass

from mixspec.io.cells.numbers import is_number
from mixspec.model.syntax import Tokens

# For each function, the counts of numbers that may follow its first argument.
_FUNCTIONS: dict[str, Container[int]] = {
    **dict.fromkeys(("C", "slope", "log", "sqrt", "month", "year", "count"), (0,)),
    "legendre": (1, 3),
    "cut": range(1, 1000),
}
_RANDOM = ("animal", "maternal", "sire", "pe")
_DEEPEST, _HIGHEST_DEGREE, _LONGEST_PRODUCT = 8, 20, 6


@dataclass(frozen=True)
class Variable:
    """A column, or a function of other variables."""

    name: str
    arguments: tuple["Variable", ...] = ()
    numbers: tuple[float, ...] = ()

    def __str__(self) -> str:
        if not self.arguments:
            return self.name
        numbers = ", ".join(f"{number:g}" for number in self.numbers)
        rest = f", [{numbers}]" if self.name == "cut" else f", {numbers}" * bool(numbers)
        return f"{self.name}({label(self.arguments)}{rest})"

    def quoted(self) -> "Variable":
        plain = re.fullmatch(r"\w[\w.]*", self.name) and not is_number(self.name)
        arguments = tuple(inner.quoted() for inner in self.arguments)
        return Variable(self.name if plain else f"`{self.name}`", arguments, self.numbers)

    def columns(self) -> list[str]:
        return [name for inner in self.arguments for name in inner.columns()] or [self.name]


Interaction = tuple[Variable, ...]


def label(variables: Interaction) -> str:
    return ":".join(map(str, variables))


@dataclass(frozen=True)
class RandomTerm:
    kind: str  # animal, maternal, sire, pe or independent
    variables: Interaction
    curve: Variable | None = None  # legendre(...), for a random regression

    @property
    def is_genetic(self) -> bool:
        return self.kind in ("animal", "maternal", "sire")

    def quoted(self) -> "RandomTerm":
        variables = tuple(variable.quoted() for variable in self.variables)
        return RandomTerm(self.kind, variables, self.curve and self.curve.quoted())

    def __str__(self) -> str:
        inner = label(self.variables)
        if self.kind == "independent":
            return f"({self.curve or 1} | {inner})"
        return f"{self.kind}({inner}{f', {self.curve}' if self.curve else ''})"


@dataclass(frozen=True)
class Formula:
    traits: tuple[Variable, ...]
    intercept: bool
    fixed: tuple[Interaction, ...]
    random: tuple[RandomTerm, ...]

    def predictors(self) -> list[Variable]:
        terms = *self.fixed, *(term.variables for term in self.random)
        curves = (term.curve for term in self.random if term.curve)
        return list(dict.fromkeys([*(variable for term in terms for variable in term), *curves]))

    def __str__(self) -> str:
        """As it could be typed."""

        def typed(variables: Interaction) -> Interaction:
            return tuple(variable.quoted() for variable in variables)

        random = (str(term.quoted()) for term in self.random)
        right = ["1" if self.intercept else "0", *map(label, map(typed, self.fixed)), *random]
        return f"{' + '.join(map(str, typed(self.traits)))} ~ {' + '.join(right)}".strip()


def parse_formula(text: str) -> Formula:
    tokens = Tokens(text, "formula")
    traits: list[Variable] = []
    while not tokens.accept("~"):
        if traits and not tokens.accept("+"):
            tokens.fail("expected '+' or '~' (odd column names go in backticks: `C18:1`)")
        traits.append(_variable(tokens))

    intercept = True
    fixed: dict[frozenset[Variable], Interaction] = {}
    random: list[RandomTerm] = []
    sign = tokens.accept("-") or "+"
    while sign:
        if constant := tokens.accept("0", "1"):
            intercept = (constant == "1") == (sign == "+")
        elif sign == "-":
            tokens.fail("only the intercept can be removed, with '- 1'")
        else:
            _add_term(tokens, fixed, random)
        sign = tokens.accept("+", "-")
    tokens.pop("end", "'+' or the end (odd column names go in backticks: `C18:1`)")

    return Formula(tuple(traits), intercept, tuple(sorted(fixed.values(), key=len)), tuple(random))


def parse_interaction(text: str, what: str) -> Interaction:
    tokens = Tokens(text, what)
    variables = _interaction(tokens)
    tokens.pop("end", "':' or the end")
    return variables


def _add_term(
    tokens: Tokens, fixed: dict[frozenset[Variable], Interaction], random: list[RandomTerm]
) -> None:
    start = tokens.next.start
    kind = "independent" if tokens.accept("(") else tokens.accept(*_RANDOM)
    if kind == "independent":
        curve = _curve(tokens) if tokens.next.value == "legendre" else None
        if not ((curve or tokens.accept("1")) and tokens.accept("|")):
            tokens.fail("a random term is written (1 | column), or (legendre(x, 2) | column)")
    elif not (kind and tokens.accept("(")):
        factors = [_interaction(tokens, first=Variable(kind) if kind else None)]
        while tokens.accept("*"):
            factors.append(_interaction(tokens))
        if len(factors) > _LONGEST_PRODUCT:
            tokens.fail(f"at most {_LONGEST_PRODUCT} effects can be crossed with '*'", start)
        for size in range(1, len(factors) + 1):
            for chosen in itertools.combinations(factors, size):
                crossed = tuple(dict.fromkeys(itertools.chain(*chosen)))
                fixed.setdefault(frozenset(crossed), crossed)
        return

    variables = _interaction(tokens)
    if kind != "independent":
        curve = _curve(tokens) if tokens.accept(",") else None
    tokens.expect(")")
    term = RandomTerm(kind, variables, curve)
    if term.is_genetic and (len(variables) > 1 or variables[0].arguments):
        tokens.fail(f"{kind}() takes the one column that holds the animal's id", start)
    if any((term.kind, set(variables)) == (other.kind, set(other.variables)) for other in random):
        tokens.fail("this random term appears twice", start)
    random.append(term)


def _curve(tokens: Tokens) -> Variable:
    start, curve = tokens.next.start, _variable(tokens)
    if curve.name != "legendre" or not curve.arguments:
        tokens.fail("a random regression is written legendre(x, degree, low, high)", start)
    return curve


def _interaction(tokens: Tokens, depth: int = 0, first: Variable | None = None) -> Interaction:
    variables = [first or _variable(tokens, depth)]
    while tokens.accept(":"):
        variables.append(_variable(tokens, depth))
    return tuple(dict.fromkeys(variables))


def _variable(tokens: Tokens, depth: int = 0) -> Variable:
    start = tokens.next.start
    name = tokens.pop("name", "a column name (odd ones go in backticks: `C18:1`)")
    if not tokens.accept("("):
        return Variable(name)
    name = "C" if name in ("factor", "as.factor") else name
    if name not in _FUNCTIONS or depth > _DEEPEST:
        known = ", ".join([*_FUNCTIONS, *_RANDOM])
        tokens.fail(f"{name}() cannot be used here; the functions are {known}", start)
    takes_several = name in ("C", "count")
    arguments = (
        _interaction(tokens, depth + 1) if takes_several else (_variable(tokens, depth + 1),)
    )
    numbers = []
    if tokens.accept(","):
        if name == "cut":
            tokens.expect("[")
        numbers.append(tokens.number())
        while tokens.accept(","):
            numbers.append(tokens.number())
        if name == "cut":
            tokens.expect("]")
    tokens.expect(")")

    limits = numbers if name == "cut" else numbers[1:]
    bad_degree = name == "legendre" and numbers and numbers[0] not in range(1, _HIGHEST_DEGREE + 1)
    if len(numbers) not in _FUNCTIONS[name] or limits != sorted(set(limits)) or bad_degree:
        usage = {
            "cut": "cut(x, [5, 15, 25]), with rising limits",
            "legendre": f"legendre(x, degree, low, high), with a degree of 1 to {_HIGHEST_DEGREE}",
        }
        tokens.fail(f"write {usage.get(name, name + '(x)')}", start)
    return Variable(name, arguments, tuple(numbers))
