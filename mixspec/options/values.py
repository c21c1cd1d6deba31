"""Whether a value suits its declaration. msgspec judges numbers, words and their limits."""

import os
import reprlib
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, get_args, get_origin

from mixspec.errors import InputError
from mixspec.naming import option
from mixspec.options.declaration import Limits, Parameter, members
from mixspec.options.wording import in_words, suggestion

_SCALARS = (bool, int, float, str)


def plain(value: Any) -> Any:
    """With NumPy's scalars and arrays, and ranges, as Python's own numbers and lists."""
    if hasattr(type(value), "tolist"):
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    if isinstance(value, tuple):
        return tuple(plain(item) for item in value)
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    return value


def plain_argument(parameter: Parameter, value: Any) -> Any:
    """As `plain`. Where a mapping is taken, a pandas Series with names for its labels is one."""
    takes_mapping = any(get_origin(member) is Mapping for member in members(parameter.annotation))
    is_series = hasattr(type(value), "to_dict") and hasattr(type(value), "tolist")
    if takes_mapping and is_series and value.index.is_unique:
        by_label = value.to_dict()
        if all(isinstance(label, str) for label in by_label):
            return plain(by_label)
    return plain(value)


def fault_of(parameter: Parameter, value: Any) -> str | None:
    """What is wrong with this value, if anything."""
    if _suits(value, parameter.annotation, parameter.option.limits):
        return None
    if isinstance(value, (*_SCALARS, list, tuple, dict)) or value is None:
        shown = reprlib.repr(value)
    else:
        shown = f"this {type(value).__name__}"
    fault = f"{option(parameter.name)} takes {in_words(parameter)}; not {shown}."
    first_type = parameter.types[0]
    if isinstance(value, str) and get_origin(first_type) is Literal:
        fault += suggestion(value, get_args(first_type), repr)
    return fault


def check_value(name: str, value: Any, declaration: Any) -> None:
    """For an option that comes by another way than a public function, as an estimator's does."""
    annotation, declared = get_args(declaration)
    parameter = Parameter(name, annotation, declared, default=None)
    fault = fault_of(parameter, plain(value))
    if fault:
        raise InputError(fault)


def _suits(value: Any, annotation: Any, limits: Limits | None = None) -> bool:
    return any(_is_of_type(value, member, limits) for member in members(annotation))


def _is_of_type(value: Any, member: Any, limits: Limits | None) -> bool:
    origin = get_origin(member)
    if member is Any:
        return True
    if member in _SCALARS or origin is Literal:
        return _is_scalar(value, member, limits)
    if origin is os.PathLike:
        return isinstance(value, os.PathLike)
    if origin is Sequence:
        (item_type,) = get_args(member)
        return isinstance(value, list | tuple) and all(_suits(item, item_type) for item in value)
    if origin is Mapping:
        key_type, item_type = get_args(member)
        if not isinstance(value, Mapping):
            return False
        return all(_suits(key, key_type) and _suits(value[key], item_type) for key in value)
    return isinstance(value, member)


def _is_scalar(value: Any, member: Any, limits: Limits | None) -> bool:
    import msgspec  # a command's help does without it

    if limits and member in (int, float):
        lowest, highest = limits
        member = Annotated[member, msgspec.Meta(ge=lowest, le=highest)]
    try:
        msgspec.convert(value, member)
    except msgspec.ValidationError, OverflowError, UnicodeError:
        return False
    return isinstance(value, _SCALARS)
