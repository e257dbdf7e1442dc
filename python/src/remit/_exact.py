"""JSON in which no number is rounded."""

import json
import math
from decimal import Decimal
from json.encoder import encode_basestring as _string
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

_anything: TypeAdapter[Any] = TypeAdapter(Any)
_LITERALS = {None: "null", True: "true", False: "false"}


def _fraction(text: str) -> float | Decimal:
    near, exact = float(text), Decimal(text)
    return near if Decimal(repr(near)) == exact else exact


decode = json.JSONDecoder(parse_float=_fraction).decode
"""Reads JSON. A number that a float would change is a Decimal."""


def encode(value: object, *, non_finite: str = "NaN") -> str:
    """Writes JSON, with a Decimal as a number. By default NaN stays the invalid JSON that it is."""

    # The commonest types come first, since a large result is written here item by item.
    def write(v: object) -> str:
        if isinstance(v, str):
            return _string(v)
        if isinstance(v, dict):
            return "{" + ",".join([f"{_string(name(k))}:{write(item)}" for k, item in v.items()]) + "}"
        if v is None or isinstance(v, bool):
            return _LITERALS[v]
        if isinstance(v, int):
            return int.__repr__(v)
        if isinstance(v, float):
            return float.__repr__(v) if math.isfinite(v) else non_finite
        if isinstance(v, Decimal):
            return str(v) if v.is_finite() else non_finite
        if isinstance(v, list | tuple | set | frozenset):
            return "[" + ",".join(map(write, v)) + "]"
        return write(to_jsonable_python(v))

    return write(value)


def name(key: object) -> str:
    """Returns a mapping's key as JSON has it."""
    return key if isinstance(key, str) else next(iter(to_jsonable_python({key: None})))


def output(value: object) -> str:
    """Returns what a function returned as text.

    An object with no JSON form is an error. Its repr would hide its fields from the policy's `redact`.
    """
    if not isinstance(value, str):
        value = encode(_anything.dump_python(value, by_alias=True), non_finite="null")
    return value.encode(errors="replace").decode()
