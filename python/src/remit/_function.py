"""A Python function as a tool: its schema, and its arguments."""

import dataclasses
import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any
from weakref import WeakKeyDictionary

import pydantic
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from . import _exact


class ToolError(Exception):
    """Raise it in a function to give the model its message. The model learns nothing of any other exception."""


class UnfitArgument(Exception):
    """The function cannot be given the values that were checked. The message is for the model, and holds no value."""

    def __init__(self, name: object) -> None:
        super().__init__(f"The tool cannot take the value of {name} exactly as it is written.")


class Function:
    def __init__(self, function: Callable[..., object]) -> None:
        if not (inspect.isfunction(function) or inspect.ismethod(function)):
            raise TypeError(f"{function} is not a function; pass the plain function, with no framework's decorator")
        self.name, self.run = function.__name__, function
        known = _methods if inspect.ismethod(function) else _functions
        key = function.__func__ if inspect.ismethod(function) else function
        self._model, schema = known.get(key) or known.setdefault(key, _parameters(function))
        self.definition = {"name": self.name, "description": inspect.getdoc(function) or "", "inputSchema": schema}

    def arguments(self, final: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the final arguments in the types that the function asks for."""
        try:
            typed = _members(self._model.model_validate(final, strict=False))
        except pydantic.ValidationError as error:
            raise UnfitArgument(error.errors()[0]["loc"][0]) from error
        for name, given in final.items():
            if not _same(given, typed[name]):
                raise UnfitArgument(name)
        return typed


_Parameters = tuple[type[pydantic.BaseModel], JsonSchemaValue]

# A model takes about a millisecond to build, and a host declares its functions for every run.
_functions: WeakKeyDictionary[object, _Parameters] = WeakKeyDictionary()
_methods: WeakKeyDictionary[object, _Parameters] = WeakKeyDictionary()


def _parameters(function: Callable[..., object]) -> _Parameters:
    """Returns a model of the function's parameters, and its schema."""
    name, hints = function.__name__, typing.get_type_hints(function, include_extras=True)
    # Fields are numbered, because a parameter may have a name that pydantic keeps for itself.
    fields: dict[str, Any] = {
        f"p{i}": _field(name, parameter, hints)
        for i, parameter in enumerate(inspect.signature(function).parameters.values())
    }
    try:
        model = pydantic.create_model(name, __config__=pydantic.ConfigDict(extra="forbid"), **fields)
        schema = model.model_json_schema(schema_generator=_Schema)
    except pydantic.PydanticUserError as error:
        raise TypeError(f"a parameter of {name} has a type that JSON cannot hold") from error
    del schema["title"]
    return model, schema


def _field(function: str, parameter: inspect.Parameter, hints: Mapping[str, Any]) -> tuple[Any, Any]:
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise TypeError(f"{function} must take each argument by a name of its own, and {parameter} does not")
    if parameter.name not in hints:
        raise TypeError(f"the parameter {parameter.name} of {function} needs a type hint")
    hint = hints[parameter.name]
    if text := next((note for note in getattr(hint, "__metadata__", ()) if isinstance(note, str)), None):
        hint = Annotated[hint, pydantic.Field(description=text)]
    default = ... if parameter.default is parameter.empty else parameter.default
    return Annotated[hint, pydantic.Field(alias=parameter.name)], default


class _Schema(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        # Pydantic also allows a string, which a policy's `maximum` would not hold to.
        return typing.cast(JsonSchemaValue, super().decimal_schema(schema)["anyOf"][0])

    def encode_default(self, dft: object) -> object:
        return dft if isinstance(dft, Decimal) else super().encode_default(dft)


_SCALAR = str | int | float | Decimal | None


def _same(given: object, typed: object) -> bool:
    """Reports whether a value is still the one that was checked: no float rounded it, and no validator changed it.

    A type that parses a string, such as a date, is taken to have read it rightly.
    """
    typed = _bare(typed)
    if isinstance(given, dict):
        members = _members(typed)
        return all(name in members and _same(item, members[name]) for name, item in given.items())
    if not isinstance(given, list):
        return not isinstance(typed, _SCALAR | list | dict) or _bare(given) == typed
    if isinstance(typed, set | frozenset):
        checked = {_bare(item) for item in given if isinstance(item, _SCALAR)}
        return all(item in checked for item in map(_bare, typed) if isinstance(item, _SCALAR))
    return isinstance(typed, Sequence) and len(given) == len(typed) and all(map(_same, given, typed))


def _bare(value: object) -> object:
    if isinstance(value, Enum):
        return _bare(value.value)
    if isinstance(value, pydantic.RootModel):
        return _bare(value.root)
    return Decimal(repr(value)) if isinstance(value, float) else value


def _members(value: object) -> dict[str, Any]:
    """Returns an object's values under the names that JSON gives them."""
    if isinstance(value, Mapping):
        return {_exact.name(key): item for key, item in value.items()}
    if fields := getattr(type(value), "__pydantic_fields__", None):
        names = {
            field.validation_alias if isinstance(field.validation_alias, str) else name: name
            for name, field in fields.items()
        }
    else:
        names = (
            {field.name: field.name for field in dataclasses.fields(value)} if dataclasses.is_dataclass(value) else {}
        )
    extra = getattr(value, "__pydantic_extra__", None) or {}
    return {alias: getattr(value, name) for alias, name in names.items()} | extra
