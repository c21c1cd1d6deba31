"""The model formula: `milk + fat ~ C(parity) + log(dim) + animal(cow) + (1 | herd:date)`."""

import itertools
import re
from collections.abc import Container
from dataclasses import dataclass, replace

from mixspec.errors import InputError
from mixspec.io.numbers import is_number
from mixspec.model.syntax import Tokens

# For each function, the counts of numbers that may follow its first argument.
_FUNCTIONS: dict[str, Container[int]] = {
    **dict.fromkeys(("C", "log", "sqrt", "month", "year", "count"), (0,)),
    "legendre": (1, 3),
    "cut": range(1, 1000),
}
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
    kind: str  # animal, pe or independent
    variables: Interaction
    name: str

    def __str__(self) -> str:
        inner = label(self.variables)
        return f"(1 | {inner})" if self.kind == "independent" else f"{self.kind}({inner})"


@dataclass(frozen=True)
class Formula:
    traits: tuple[Variable, ...]
    intercept: bool
    fixed: tuple[Interaction, ...]
    random: tuple[RandomTerm, ...]

    def predictors(self) -> list[Variable]:
        terms = *self.fixed, *(term.variables for term in self.random)
        return list(dict.fromkeys(variable for term in terms for variable in term))

    def with_traits(self, names: list[str]) -> "Formula":
        return replace(self, traits=tuple(map(Variable, names)))

    def __str__(self) -> str:
        """As it could be typed."""

        def typed(variables: Interaction) -> Interaction:
            return tuple(variable.quoted() for variable in variables)

        random = (str(replace(term, variables=typed(term.variables))) for term in self.random)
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

    formula = Formula(
        tuple(traits), intercept, tuple(sorted(fixed.values(), key=len)), tuple(random)
    )
    if twice := [trait for trait in traits if [*traits, *formula.predictors()].count(trait) > 1]:
        raise InputError(f"The trait {str(twice[0])!r} appears twice in the formula. Remove one.")
    return formula


def parse_interaction(text: str, what: str) -> Interaction:
    tokens = Tokens(text, what)
    variables = _interaction(tokens)
    tokens.pop("end", "':' or the end")
    return variables


def _add_term(
    tokens: Tokens, fixed: dict[frozenset[Variable], Interaction], random: list[RandomTerm]
) -> None:
    start = tokens.next.start
    kind = "independent" if tokens.accept("(") else tokens.accept("animal", "pe")
    if kind == "independent":
        if not (tokens.accept("1") and tokens.accept("|")):
            tokens.fail("a random term is written (1 | column)")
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
    tokens.expect(")")
    if kind == "animal" and (len(variables) > 1 or variables[0].arguments):
        tokens.fail("animal() takes the one column that holds the animal's id", start)
    term = RandomTerm(kind, variables, label(variables) if kind == "independent" else kind)
    if any((term.kind, set(variables)) == (other.kind, set(other.variables)) for other in random):
        tokens.fail("this random term appears twice", start)
    reserved = {"residual", "animal", "pe"} if kind == "independent" else set()
    if term.name in reserved | {other.name for other in random}:
        term = replace(term, name=str(term))
    random.append(term)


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
        known = ", ".join([*_FUNCTIONS, "animal", "pe"])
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
