"""`@command`, which makes a function check its arguments, and completes its docstring."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mixspec.errors import CallError, InputError
from mixspec.naming import option
from mixspec.options.declaration import Parameter, parameters_of
from mixspec.options.values import fault_of, plain_argument
from mixspec.options.wording import parameters_section, suggestion

_RETURNS = "Returns\n-------"


@dataclass(frozen=True)
class Call:
    """The arguments of one call that differ from their defaults."""

    chosen: Mapping[str, Any]

    def has(self, *names: str) -> bool:
        """Whether any of these options was chosen."""
        return any(name in self.chosen for name in names)

    def get(self, name: str) -> Any:
        return self.chosen.get(name)

    def refuse(self, names: Sequence[str], circumstance: str) -> None:
        """Stop if any of these was chosen, as it would be ignored in this circumstance."""
        for name in names:
            if name in self.chosen:
                raise InputError(f"{option(name)} has no effect {circumstance}. Leave it out.")

    def require(self, names: Sequence[str], needs: Sequence[str]) -> None:
        """Stop if any of these was chosen without one of the options that it needs."""
        if self.has(*needs):
            return
        needed = " or ".join(option(name) for name in needs)
        for name in names:
            if name in self.chosen:
                raise InputError(
                    f"{option(name)} needs {needed}. Give that too, or leave out {option(name)}."
                )


Rule = Callable[[Call], None]  # it raises an InputError for options that do not go together


@dataclass(frozen=True)
class Command:
    """What is known of a public function, for the command line, study files and the manual."""

    name: str
    description: str  # the docstring, up to its first section
    parameters: dict[str, Parameter]
    returns: Any
    rules: tuple[Rule, ...]

    def name_faults(self, names: Sequence[str]) -> list[str]:
        """Which of these keywords are unknown, and which required ones are not among them."""
        faults = []
        for name in names:
            if name not in self.parameters:
                hint = suggestion(name, self.parameters)
                faults.append(f"{self.name} has no option {option(name)}.{hint}")
        for name, parameter in self.parameters.items():
            if parameter.is_required and name not in names:
                faults.append(f"{self.name} needs {option(name)}.")
        return faults

    def check_combinations(self, arguments: Mapping[str, Any]) -> None:
        call = Call(self.chosen(arguments))
        for rule in self.rules:
            rule(call)

    def chosen(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments that differ from their defaults."""
        return {
            name: value
            for name, value in arguments.items()
            if not _is_default(value, self.parameters[name].default)
        }

    def checked(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments as plain Python values, once nothing is wrong with them."""
        name_faults = self.name_faults(list(arguments))
        if name_faults:
            raise CallError(" ".join(name_faults))
        values = {
            name: plain_argument(self.parameters[name], value) for name, value in arguments.items()
        }
        for name, value in values.items():
            fault = fault_of(self.parameters[name], value)
            if fault:
                raise InputError(fault)
        self.check_combinations(values)
        return values


def command[**P, R](*rules: Rule) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Decorate a public function whose parameters' types are all declarations.

    Its docstring gets a Parameters section, before Returns. `command_of` then describes it.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        description, _, sections = inspect.cleandoc(function.__doc__ or "").partition(_RETURNS)
        signature = inspect.signature(function)
        parameters = parameters_of(function)
        described = Command(
            name=function.__name__,
            description=description.strip(),
            parameters=parameters,
            returns=signature.return_annotation,
            rules=rules,
        )

        @functools.wraps(function)
        def checking(*positional: Any, **keywords: Any) -> Any:
            arguments = _by_name(described.name, signature, positional, keywords)
            return untyped(**described.checked(arguments))

        untyped: Any = function
        section = parameters_section(parameters.values())
        checking.__doc__ = f"{description}{section}\n\n{_RETURNS}{sections}"
        vars(checking).update(command=described, __signature__=_bare(signature, parameters))
        return checking

    return decorate


def command_of(function: Callable[..., Any]) -> Command:
    """The description that `@command` attached to this function."""
    described: Command = vars(function)["command"]
    return described


def _by_name(
    name: str, signature: inspect.Signature, positional: Sequence[Any], keywords: Mapping[str, Any]
) -> dict[str, Any]:
    try:
        arguments = signature.bind_partial(*positional).arguments
    except TypeError:
        raise CallError(f"{name} has too many arguments by position. Use keywords.") from None
    for keyword in keywords:
        if keyword in arguments:
            raise CallError(f"{name} has {option(keyword)} both by position and by keyword.")
    return {**arguments, **keywords}


def _bare(signature: inspect.Signature, parameters: Mapping[str, Parameter]) -> inspect.Signature:
    """With types alone, which is what `help` should show."""
    bare = [
        parameter.replace(annotation=parameters[name].annotation)
        for name, parameter in signature.parameters.items()
    ]
    return signature.replace(parameters=bare)


def _is_default(value: Any, default: Any) -> bool:
    if isinstance(value, list | tuple | dict) and not value:
        return True
    if isinstance(value, str | int | float):
        return bool(value == default)
    return value is default
