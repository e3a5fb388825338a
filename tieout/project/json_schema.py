"""The project file's JSON Schema, for editors: the settings as they are written."""

import ast
import inspect
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from tieout.project.export_layouts import Layout
from tieout.project.file import ProjectFile
from tieout.project.input_options import InputOptions
from tieout_transforms.config.custom_suite import Suite
from tieout_transforms.sites import BUILT_IN
from tieout_transforms.sites.site import Site


def project_schema() -> JsonSchemaValue:
    schema = ProjectFile.model_json_schema(schema_generator=_AsWritten)
    return {"$schema": _AsWritten.schema_dialect, **schema, "title": "A Tieout project file"}


class _AsWritten(GenerateJsonSchema):
    """Generates the schema of the settings as they are written.

    Pydantic's own describes them after their validators.
    """

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        model = schema["cls"]
        if model is Site:
            return self._any_site()
        table = super().model_schema(schema)
        for name, words in setting_descriptions(model).items():
            table["properties"][name].setdefault("description", words)
        if model is Suite:  # its content comes from the file that it names
            del table["properties"]["content"]
            table["required"].remove("content")
        if model is Layout:  # one that changes a built-in layout has that one's columns
            del table["required"]
        return {"anyOf": [{"type": "string"}, table]} if issubclass(model, InputOptions) else table

    def _any_site(self) -> JsonSchemaValue:
        own = {"required": ["site"], "properties": {"site": {"type": "string", "pattern": "[.:]"}}}
        built_in = [
            {"allOf": [self.generate_inner(site.__pydantic_core_schema__), _called(name)]}
            for name, site in BUILT_IN.items()
            if site.model_rebuild() is not False
        ]
        return {"type": "object", "anyOf": [*built_in, own]}

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        kept, validator = super().function_before_schema(schema), schema["function"]["function"]
        if kept.get("type") == "array" and _gives(validator, "a", ["a"], ("a",)):
            return _one_or_many(kept)
        if kept.get("type") == "object" and _gives(validator, {"a": "b"}, {"a": ("b",)}):
            return kept | {"additionalProperties": _one_or_many(kept["additionalProperties"])}
        return kept

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        numbers = {"type": ["string", "number"]} if schema.get("coerce_numbers_to_str") else {}
        return super().str_schema(schema) | numbers

    def date_schema(self, schema: Any) -> JsonSchemaValue:
        """Accepts any value as a date, since JSON has no type for TOML's dates."""
        return {"format": "date"}

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        """Leaves null out, since TOML has none."""
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        if isinstance(schema.get("default"), str | int | float):
            return super().default_schema(schema)
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _called(name: str) -> JsonSchemaValue:
    return {"required": ["site"], "properties": {"site": {"const": name}}}


def _one_or_many(many: JsonSchemaValue) -> JsonSchemaValue:
    return {"anyOf": [many["items"], many]}


def _gives(validator: Callable[[Any], Any], short: Any, *long: Any) -> bool:
    """Returns whether the validator spells out a short form."""
    with suppress(ValueError):
        return validator(short) in long
    return False


def setting_descriptions(model: type[BaseModel]) -> dict[str, str]:
    """Returns the docstring under each of a model's fields, by its key.

    Pydantic can do this itself, but it would parse the source at every start of a command.
    """
    found = {}
    for each in model.__mro__[: model.__mro__.index(BaseModel)][::-1]:
        source: Any = ast.parse(inspect.getsource(each)).body[0]
        for pair in pairwise(source.body):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(words))):
                    if field := model.model_fields.get(name):
                        found[field.alias or name] = " ".join(words.split())
    return found
