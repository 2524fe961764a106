"""Fits a client's JSON Schema for the answer to Claude Code, and checks an answer against it."""

import json
import re
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from adapter.claude.messages import Json

# Claude Code knows draft 7 alone, and will not start with a keyword from outside it.
_ONE_SCHEMA = {"items", "contains", "additionalProperties", "propertyNames"}
_ONE_SCHEMA |= {"not", "if", "then", "else"}
_LIST_OF_SCHEMAS = {"allOf", "anyOf", "oneOf"}
_SCHEMAS_BY_NAME = {"properties", "patternProperties", "$defs", "definitions"}
_PLAIN = {
    *("$ref", "type", "enum", "const", "required", "title", "description", "default", "examples"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "pattern", "format"),
    *("minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties"),
}


def for_claude_code(schema: Any) -> Any:
    """The schema with what Claude Code cannot check moved into descriptions, for the model."""
    if not isinstance(schema, dict):
        return schema
    kept: Json = {}
    others: Json = {}
    for keyword, value in schema.items():
        # Beside `prefixItems`, `items` covers only the rest of the array. In draft 7 it covers all.
        if keyword == "items" and ("prefixItems" in schema or isinstance(value, list)):
            others[keyword] = value
        elif keyword in _ONE_SCHEMA:
            kept[keyword] = for_claude_code(value)
        elif keyword in _LIST_OF_SCHEMAS and isinstance(value, list):
            kept[keyword] = [for_claude_code(inner) for inner in value]
        elif keyword in _SCHEMAS_BY_NAME and isinstance(value, dict):
            kept[keyword] = {name: for_claude_code(inner) for name, inner in value.items()}
        elif keyword in _PLAIN and not (keyword.startswith("exclusive") and type(value) is bool):
            kept[keyword] = value
        elif keyword != "$schema":
            others[keyword] = value
    if others:
        note = f"It must also fit: {json.dumps(others, ensure_ascii=False)}"
        kept["description"] = f"{kept.get('description', '')}\n{note}".strip()
    return kept


def validator_class(schema: Json) -> Any:
    return validator_for(
        schema if isinstance(schema.get("$schema"), str) else {}, Draft202012Validator
    )


def fits(value: Any, schema: Json) -> bool | None:
    """Whether `value` is valid, or None if the schema needs what only Claude Code can check."""
    try:
        # With an empty registry, a `$ref` in the client's schema is never fetched.
        return bool(validator_class(schema)(schema, registry=Registry()).is_valid(value))
    except (Unresolvable, re.error, RecursionError):
        return None
