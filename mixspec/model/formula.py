"""The model formula: `milk + fat ~ C(parity) + log(dim) + animal(cow) + (1 | herd:date)`."""

import itertools
import re
from collections.abc import Container, Iterator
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
_DEEPEST = 8  # functions within functions
_HIGHEST_DEGREE = 20
_LONGEST_PRODUCT = 6


@dataclass(frozen=True)
class Variable:
    """A column, or a function of other variables."""

    name: str
    arguments: tuple[Variable, ...] = ()
    numbers: tuple[float, ...] = ()

    def __str__(self) -> str:
        if not self.arguments:
            return self.name
        numbers = ", ".join(f"{number:g}" for number in self.numbers)
        inner = label(self.arguments)
        if self.name == "cut":
            inner += f", [{numbers}]"
        elif numbers:
            inner += f", {numbers}"
        return f"{self.name}({inner})"

    def without_curve(self) -> Variable:
        """The covariate of a legendre(), or else this variable itself."""
        is_curve = self.name == "legendre" and self.arguments
        return self.arguments[0] if is_curve else self

    def quoted(self) -> Variable:
        plain = re.fullmatch(r"\w[\w.]*", self.name) and not is_number(self.name)
        arguments = tuple(inner.quoted() for inner in self.arguments)
        return Variable(self.name if plain else f"`{self.name}`", arguments, self.numbers)

    def columns(self) -> list[str]:
        if not self.arguments:
            return [self.name]
        return [name for inner in self.arguments for name in inner.columns()]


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

    def quoted(self) -> RandomTerm:
        variables = tuple(variable.quoted() for variable in self.variables)
        curve = self.curve.quoted() if self.curve else None
        return RandomTerm(self.kind, variables, curve)

    def __str__(self) -> str:
        inner = label(self.variables)
        if self.kind == "independent":
            return f"({self.curve or 1} | {inner})"
        if self.curve:
            inner += f", {self.curve}"
        return f"{self.kind}({inner})"


@dataclass(frozen=True)
class Formula:
    traits: tuple[Variable, ...]
    intercept: bool
    fixed: tuple[Interaction, ...]
    random: tuple[RandomTerm, ...]

    def predictors(self) -> list[Variable]:
        variables = [variable for term in self.fixed for variable in term]
        variables += [variable for term in self.random for variable in term.variables]
        variables += [term.curve for term in self.random if term.curve]
        return list(dict.fromkeys(variables))

    def __str__(self) -> str:
        """As it could be typed."""
        left = [str(trait.quoted()) for trait in self.traits]
        right = ["1" if self.intercept else "0"]
        for fixed in self.fixed:
            right.append(":".join(str(variable.quoted()) for variable in fixed))
        right += [str(term.quoted()) for term in self.random]
        return f"{' + '.join(left)} ~ {' + '.join(right)}".strip()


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
    word = tokens.accept(*_RANDOM)
    if not tokens.accept("("):
        # Without a bracket after it, such a word is the name of a column.
        for crossed in _fixed_terms(tokens, Variable(word) if word else None, start):
            fixed.setdefault(frozenset(crossed), crossed)
        return
    term = _named_random_term(tokens, word, start) if word else _independent_term(tokens)
    for earlier in random:
        if earlier.kind == term.kind and set(earlier.variables) == set(term.variables):
            tokens.fail("this random term appears twice", start)
    random.append(term)


def _fixed_terms(tokens: Tokens, first: Variable | None, start: int) -> Iterator[Interaction]:
    """One term; or for a * b, the terms a, b and a:b."""
    factors = [_interaction(tokens, first=first)]
    while tokens.accept("*"):
        factors.append(_interaction(tokens))
    if len(factors) > _LONGEST_PRODUCT:
        tokens.fail(f"at most {_LONGEST_PRODUCT} effects can be crossed with '*'", start)
    for size in range(1, len(factors) + 1):
        for chosen in itertools.combinations(factors, size):
            yield tuple(dict.fromkeys(itertools.chain(*chosen)))


def _independent_term(tokens: Tokens) -> RandomTerm:
    """What follows the opening bracket of (1 | herd)."""
    curve = _curve(tokens) if tokens.next.value == "legendre" else None
    has_left_side = curve is not None or tokens.accept("1")
    if not has_left_side or not tokens.accept("|"):
        tokens.fail("a random term is written (1 | column), or (legendre(x, 2) | column)")
    variables = _interaction(tokens)
    tokens.expect(")")
    return RandomTerm("independent", variables, curve)


def _named_random_term(tokens: Tokens, kind: str, start: int) -> RandomTerm:
    """What follows the opening bracket of animal(cow)."""
    variables = _interaction(tokens)
    curve = _curve(tokens) if tokens.accept(",") else None
    tokens.expect(")")
    term = RandomTerm(kind, variables, curve)
    if term.is_genetic and (len(variables) > 1 or variables[0].arguments):
        tokens.fail(f"{kind}() takes the one column that holds the animal's id", start)
    return term


def _curve(tokens: Tokens) -> Variable:
    start = tokens.next.start
    curve = _variable(tokens)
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
    if name in ("factor", "as.factor"):
        name = "C"
    if name not in _FUNCTIONS or depth > _DEEPEST:
        known = ", ".join([*_FUNCTIONS, *_RANDOM])
        tokens.fail(f"{name}() cannot be used here; the functions are {known}", start)
    if name in ("C", "count"):
        arguments = _interaction(tokens, depth + 1)
    else:
        arguments = (_variable(tokens, depth + 1),)
    numbers = _numbers(tokens, in_brackets=name == "cut") if tokens.accept(",") else []
    tokens.expect(")")
    if not _are_valid(name, numbers):
        usage = {
            "cut": "cut(x, [5, 15, 25]), with rising limits",
            "legendre": f"legendre(x, degree, low, high), with a degree of 1 to {_HIGHEST_DEGREE}",
        }
        tokens.fail(f"write {usage.get(name, name + '(x)')}", start)
    return Variable(name, arguments, tuple(numbers))


def _numbers(tokens: Tokens, in_brackets: bool) -> list[float]:
    if in_brackets:
        tokens.expect("[")
    numbers = [tokens.number()]
    while tokens.accept(","):
        numbers.append(tokens.number())
    if in_brackets:
        tokens.expect("]")
    return numbers


def _are_valid(function: str, numbers: list[float]) -> bool:
    if len(numbers) not in _FUNCTIONS[function]:
        return False
    if function == "legendre" and numbers[0] not in range(1, _HIGHEST_DEGREE + 1):
        return False
    limits = numbers if function == "cut" else numbers[1:]
    return limits == sorted(set(limits))
