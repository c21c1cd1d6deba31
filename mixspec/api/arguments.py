"""From a public function's arguments to those that its job takes."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from mixspec.errors import InputError
from mixspec.vocabulary import listed


def fields_among(group: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that are fields of this dataclass."""
    names = [field.name for field in fields(group)]
    return {name: arguments[name] for name in names if name in arguments}


def option_group[T](group: type[T], arguments: Mapping[str, Any]) -> T:
    """Build a dataclass of options from the arguments that are its fields."""
    return group(**fields_among(group, arguments))


def only_formula(model: str | Sequence[str]) -> str:
    """For the commands whose traits come from spectra, and so all have the same terms."""
    if isinstance(model, str):
        return model
    formulas = listed(model)
    if len(formulas) != 1:
        raise InputError("The traits come from spectra, so give one model, and start it with '~'.")
    return formulas[0]
